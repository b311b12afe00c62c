"""Which question an answer belongs to. A repeated or stale one never answers the next."""

from dataclasses import dataclass

from bmad_graph._errors import InputError
from bmad_graph._runs.request import RunRequest
from bmad_graph._store.brief import MAX_ANSWER_CHARACTERS
from bmad_graph._store.events import Answered, Notice
from bmad_graph._store.record import BmadResult
from bmad_graph._store.run_store import RunStore


@dataclass(frozen=True)
class Answer:
    question_id: str
    text: str


def open_question(result: BmadResult) -> str | None:
    """The id of the question that the run waits on. A limit is lifted, and not answered."""
    question = result.question if result.status == "waiting" else None
    return str(question["id"]) if question and question["kind"] != "limit" else None


def answer_of(request: RunRequest, store: RunStore, result: BmadResult) -> Answer | None:
    if request.answer is None:
        if request.question_id:
            raise InputError("bad_usage", "--question says which question --answer is for. Give an answer too.")
        return None
    text, waiting_on = request.answer.strip(), open_question(result)
    if not 0 < len(text) <= MAX_ANSWER_CHARACTERS:
        raise InputError(
            "bad_usage", f"An answer is 1 to {MAX_ANSWER_CHARACTERS:,} characters. To accept, say continue."
        )
    if waiting_on and request.question_id in (None, waiting_on):
        return Answer(waiting_on, text)
    given = {event.id: event.text for event in store.events(Answered)}
    meant = request.question_id or next(reversed(given), "")
    if given.get(meant) == text:
        # A retried command. The answer is applied again only if a kill has left that very question open.
        for listener in request.listeners:
            listener(Notice(message=f"Question {meant} has had this answer already."))
        return Answer(meant, text)
    see = f"See how it stands with: bmad-graph show {store.session_id}"
    if request.question_id:
        cause = f"was answered with {given[meant][:80]!r}" if meant in given else "is not open"
        raise InputError("stale_answer", f"Question {meant} of run {store.session_id} {cause}. {see}")
    raise InputError("not_waiting", f"Run {store.session_id} is not waiting for an answer. {see}")
