"""The node where finished tasks come back to the planner."""

from typing import cast

from bmad_graph._checks.finding import warning
from bmad_graph._engine.planner.drafting import write_result
from bmad_graph._engine.prompting import remark
from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Document, Hash, Outcome, PlannerState, Task, Update
from bmad_graph._errors import InputError

MAX_REPORT_CHARACTERS = 6_000


def join(run: Run) -> Update:
    state, outcomes = run.state, cast(PlannerState, run.state).get("task_outcomes", {})
    turn = state["turn"] = run.turn.copy()
    reviewers = {reviewer.name for reviewer in run.step.reviewers}
    done = [task for task in turn["tasks"] if task["id"] in outcomes]
    for task in done:
        outcome = outcomes[task["id"]]
        if "document" in outcome:
            _adopt(run, run.setup["document"] or "", outcome["document"])
        if task["id"] in reviewers and outcome["failed"]:
            message = f"In {turn['step']} the review {task['label']} gave no usable reply, and was left out."
            state["findings"] = [*state["findings"], warning("review_failed", message)]
        known = {source["url"] for source in state["web_sources"]}
        state["web_sources"] = [*state["web_sources"], *(s for s in outcome["sources"] if s["url"] not in known)]
        turn["outcomes"] = {**turn["outcomes"], task["id"]: _saved(run, task, outcome)}
    turn["tasks"] = [task for task in turn["tasks"] if task not in done]
    return {
        "turn": turn,
        "findings": state["findings"],
        "web_sources": state["web_sources"],
        "documents": state["documents"],
        "tasks_run": state["tasks_run"] + len(done),
        "task_outcomes": None,
    }


def _saved(run: Run, task: Task, outcome: Outcome) -> Outcome:
    """A result that goes to a file reaches the planner only in part, which is what a subagent is for."""
    if not task["save_as"] or outcome["failed"]:
        return outcome
    text = run.store.get(outcome["text"])
    try:
        write_result(run, task["save_as"], text)
    except InputError as error:
        return {**outcome, "text": run.store.put(f"{text}\n\n[This was not saved: {error.message}]")}
    key = "saved_whole" if len(text) <= MAX_REPORT_CHARACTERS else "saved_in_part"
    return {**outcome, "text": run.store.put(f"{text[:MAX_REPORT_CHARACTERS]}\n\n{remark(key, name=task['save_as'])}")}


def _adopt(run: Run, name: str, key: Hash) -> None:
    """What a script wrote to the run's document is the step's draft, and no hand edit."""
    document = run.state["documents"][name]
    run.turn["drafts"] = {**run.turn["drafts"], name: key}
    adopted = Document(text=document["text"], published=key, seen=[*document["seen"], key], replaces=None)
    run.state["documents"] = {**run.state["documents"], name: adopted}
