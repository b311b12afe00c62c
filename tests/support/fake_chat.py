"""A LangChain chat model of a user's own, which writes one section a step."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.outputs import ChatGeneration, ChatResult

from support.model_server import HEADER
from support.scripted_model import finish, write


class FakeChat(BaseChatModel):
    fails_in: str = ""

    @property
    def _llm_type(self):
        return "fake"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        step = HEADER.search("\n".join(message.text for message in messages))["step"]
        if step == self.fails_in:
            raise RuntimeError("the model is switched off")
        calls = [write(f"## Part {step}\n\nText."), finish()]
        message = AIMessage("", tool_calls=[ToolCall(name=each.name, args=each.args, id=each.id) for each in calls])
        return ChatResult(generations=[ChatGeneration(message=message)])
