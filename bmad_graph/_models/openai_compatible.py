"""LangChain's OpenAI client, adapted to the other servers that speak its protocol."""

from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import merge_message_runs
from langchain_openai import ChatOpenAI


class CompatibleChat(ChatOpenAI):
    """Joins adjacent messages of one role, because many chat templates insist that roles alternate."""

    def _get_request_payload(self, input_: LanguageModelInput, **kwargs: Any) -> dict[str, Any]:
        messages = merge_message_runs(self._convert_input(input_), chunk_separator="\n\n")
        return super()._get_request_payload(messages, **kwargs)
