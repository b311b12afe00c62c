"""The one node that waits for a person. Each resume repeats it from its top."""

from typing import Any

from langgraph.types import interrupt

from bmad_graph._engine.people.answers import take_answer
from bmad_graph._engine.people.questions import UNATTENDED, question_of
from bmad_graph._engine.result import result_of
from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Update
from bmad_graph._engine.storable import storable
from bmad_graph._store.brief import MAX_ANSWER_CHARACTERS
from bmad_graph._store.events import Answered, QuestionAsked


def review(run: Run) -> Update:
    question, answer = question_of(run), None
    if not run.is_reviewed(run.step.id):
        return take_answer(run, question, UNATTENDED, is_persons=False)
    last = run.store.load().last_answer
    if not last or last.question_id != question["id"]:
        run.store.update(result=result_of(run, "waiting").model_copy(update={"question": question}))
    if run.store.first_time(f"asked:{question['id']}"):
        run.emit(QuestionAsked(id=question["id"], step=question["step"], text=question["text"]))
    while answer is None:
        answer = _answer_in(sent := interrupt(question), question["id"])
    by = str(storable(sent.get("by", "")))[:200] if isinstance(sent, dict) else "Studio"
    run.store.update(result=result_of(run, "running"))
    run.emit(Answered(id=question["id"], text=answer, by=by))
    return take_answer(run, question, answer, is_persons=True)


def _answer_in(sent: Any, question_id: str) -> str | None:
    """Studio may send text, or `{"id": …, "answer": …}`. What is no answer to this question has it asked again."""
    if isinstance(sent, dict):
        sent = sent.get("answer") if sent.get("id", question_id) == question_id else None
    text = str(storable(sent)).strip() if isinstance(sent, str | int) and not isinstance(sent, bool) else ""
    return text if 0 < len(text) <= MAX_ANSWER_CHARACTERS else None
