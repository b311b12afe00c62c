"""One web search, as a model call of its own."""

from langchain_core.messages import HumanMessage, SystemMessage

from bmad_graph._engine.prompting import remark, render
from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Outcome
from bmad_graph._errors import RunError
from bmad_graph._models.web import SEARCH_TOOL, web_sources


def search_web(run: Run, question: str) -> Outcome:
    messages = [
        SystemMessage(render("web", variables=run.variables)),
        HumanMessage(render("question", question=question)),
    ]
    try:
        reply = run.host.ask(run.model, "web", messages, [SEARCH_TOOL], run.emit)
    except RunError as error:
        # An endpoint may refuse search and still write. Any other failure would meet the planner's next call too.
        if error.code != "model_error":
            raise
        return _failure(run, remark("web_refused", cause=error.message))
    sources = web_sources(reply.message)
    if reply.ending != "ok" or not sources:
        return _failure(run, remark("web_found_nothing"))
    listed = "\n".join(f"- {source['title']}: {source['url']}" for source in sources)
    text = f"{reply.message.text.strip()}\n\nSources:\n{listed}"
    return Outcome(text=run.store.put(text), failed=False, sources=sources)


def _failure(run: Run, text: str) -> Outcome:
    return Outcome(text=run.store.put(text), failed=True, sources=[])
