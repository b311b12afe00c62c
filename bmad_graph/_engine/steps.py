"""A step's node, which opens the step and later sends the run on, and the node that ends the run."""

from bmad_graph._documents.progress import next_after
from bmad_graph._engine.publish import publish
from bmad_graph._engine.run import Run
from bmad_graph._engine.state import Turn, Update
from bmad_graph._store.events import StepFinished, StepSkipped, StepStarted
from bmad_graph._store.record import Status


def visit_step(step_id: str, run: Run) -> Update:
    turn, done_before = run.state["turn"], run.state["done_before"]
    if turn and turn["ending"]:
        run.emit(StepFinished(step=step_id, summary=turn["ending"]["summary"]))
        return {"turn": None, "next_step": turn["ending"]["next_step"]}
    if step_id in done_before:
        run.emit(StepSkipped(step=step_id))
        remaining = [step for step in done_before if step != step_id]
        return {"done_before": remaining, "next_step": next_after(run.workflow, step_id, set(remaining))}
    run.emit(StepStarted(step=step_id, title=run.workflow.step(step_id).title))
    opened = Turn(
        step=step_id,
        rounds_before=len(run.state["evidence"]),
        messages=[],
        unanswered=0,
        faulted=False,
        calls=0,
        setbacks=[],
        tried=[],
        drafts={},
        sections_read=[],
        sections_seen=[],
        objections=[],
        ending=None,
    )
    return {"turn": opened}


def finish(run: Run) -> Update:
    # A run that was resumed in a fresh checkout may have nothing on disk yet.
    update = publish(run)
    result = run.result("complete")
    status: Status = "partial" if result.open_questions or result.findings else "complete"
    result.status = "outline" if run.is_outline else status
    run.store.update(result=result)
    return update | {"bmad_result": result.model_dump(mode="json")}
