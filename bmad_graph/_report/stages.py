"""Each of a run's workflows, and the way that the run took through it."""

from dataclasses import dataclass

from bmad_graph._report.stored import StoredRun
from bmad_graph._report.timeline import Timeline
from bmad_graph._store.events import Usage
from bmad_graph._store.record import FINISHED
from bmad_graph._workflow.model import END, Workflow


@dataclass(frozen=True)
class Course:
    path: list[str]
    """Step ids in the order taken, and END if the workflow has finished."""
    current: str | None = None
    """The step that has begun and not finished."""
    earlier: frozenset[str] = frozenset()
    """Steps that were done before this run: in the run that it was forked from, or in the document that it found."""


@dataclass(frozen=True)
class StageReport:
    name: str
    workflow: Workflow | None
    status: str | None
    """None for one that has not begun."""
    course: Course
    usage: dict[str, Usage]

    def title_of(self, step_id: str) -> str:
        steps = self.workflow.steps if self.workflow else ()
        return next((step.title for step in steps if step.id == step_id and step.title), step_id)


def stages_of(run: StoredRun, timeline: Timeline) -> list[StageReport]:
    record, stages = run.record, []
    for position, (stage, workflow) in enumerate(zip(record.stages, run.workflows, strict=True)):
        name = workflow.name if workflow else f"Workflow {position + 1}"
        status = record.result.status if position == record.position else None
        stages.append(
            StageReport(
                name=name if stage.revises is None else f"{name}, revised",
                workflow=workflow,
                status=stage.result.status if stage.result else status,
                course=_course(run, timeline, position),
                usage={step: usage for (at, step), usage in timeline.by_step.items() if at == position},
            )
        )
    return stages


def _course(run: StoredRun, timeline: Timeline, position: int) -> Course:
    fork, result = run.record.fork, run.record.stages[position].result
    visits = [entry for entry in timeline.of("step", "skipped") if entry.position == position]
    recorded = result.steps_completed if result else []
    inherited = [] if not fork or position > fork.position else recorded
    if fork and position == fork.position:
        inherited = run.inherited.get("steps_completed", [])
    path = [*inherited, *(entry.step for entry in visits)] or recorded
    earlier = {*inherited, *(entry.step for entry in visits)} - {entry.step for entry in visits if entry.kind == "step"}
    if result and result.status in FINISHED:
        return Course([*path, END], None, frozenset(earlier))
    is_open = bool(visits) and visits[-1].kind == "step" and not visits[-1].ended
    return Course(path, visits[-1].step if is_open else None, frozenset(earlier))
