"""The terminal as a client of a waiting run: show the question, read the answer, resume, and again."""

import signal
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bmad_graph._cli.attending.dialogue import Dialogue
from bmad_graph._cli.attending.limits import SETTINGS
from bmad_graph._cli.attending.menus import Question
from bmad_graph._cli.live import LiveDisplay
from bmad_graph._errors import InputError
from bmad_graph._runs.history import inspect_run
from bmad_graph._runs.request import RunRequest
from bmad_graph._store.events import RunStarted
from bmad_graph._store.record import BmadResult
from bmad_graph._store.run_store import RunStore

_OVERTAKEN = "That question was answered from somewhere else meanwhile, so your answer was not used."


def attend(
    result: BmadResult, request: RunRequest, resume: Callable[[RunRequest], BmadResult], display: LiveDisplay
) -> BmadResult:
    """Until the run stops waiting or the person quits."""
    store = RunStore(request.project, result.session_id)
    dialogue = Dialogue(store)
    # The run remembers its limits and reviews, and answers may change them. The flags must not change them back.
    flags = {name: value for name, value in request.flags.items() if name not in SETTINGS.values()}
    request = replace(request, review=None, answer=None, question_id=None)
    is_on_screen = False
    while result.status == "waiting" and (question := result.question) and not request.cancelled.is_set():
        if not is_on_screen:
            place = _catch_up(display, store, result, question)
            dialogue.show(question, place, display.take_work())
        reply = _hear(dialogue, question)
        if reply is None:
            return inspect_run(request.project, result.session_id).result
        try:
            result = resume(replace(request, **reply | {"flags": flags | reply.get("flags", {})}))
            is_on_screen = False
        except InputError as error:
            if error.code == "stale_answer":
                dialogue.say(_OVERTAKEN)
                result = inspect_run(request.project, result.session_id).result
            else:
                dialogue.say(error.message)
            is_on_screen = result.question == question
    return result


def _catch_up(display: LiveDisplay, store: RunStore, result: BmadResult, question: Question) -> str:
    """Prints what this terminal has not seen happen, and gives the step's place in the workflow."""
    started = next(reversed(list(store.events(RunStarted))), None)
    if started is None:
        return ""
    display.catch_up(started.model_copy(update={"completed": result.steps_completed}))
    display.end_paragraph()
    steps = list(started.steps)
    return f"step {steps.index(question['step']) + 1} of {len(steps)}" if question["step"] in steps else ""


def _hear(dialogue: Dialogue, question: Question) -> dict[str, Any] | None:
    # SIGTERM quits as Ctrl-C does, so that the terminal is left in order.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return dialogue.hear(question)
    except (EOFError, KeyboardInterrupt):
        return None
    finally:
        signal.signal(signal.SIGTERM, earlier)
