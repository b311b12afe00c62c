"""What discovery keeps while it answers one question."""

from typing import Any

from typing_extensions import TypedDict

from bmad_graph._discovery.execution.executor import Language


class Queued(TypedDict):
    """A call of `delegate_code_results` that has no result yet."""

    call_id: str | None
    code: str
    language: Language
    place: int
    """Where its result goes among the messages, since results must be in the order of their calls."""
    token: str
    job: dict[str, Any] | None


class Inquiry(TypedDict):
    question: str
    messages: list[dict[str, Any]]
    calls: int
    tables: dict[str, dict[str, Any]]
    files: dict[str, bool]
    queue: list[Queued]
    queries: list[dict[str, Any]]
    answer: str | None


def new_inquiry(question: str) -> Inquiry:
    return Inquiry(question=question, messages=[], calls=0, tables={}, files={}, queue=[], queries=[], answer=None)
