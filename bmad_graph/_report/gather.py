"""Everything that a report says, as plain values."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from bmad_graph._checks.trace.coverage import Trace
from bmad_graph._documents.decision_log import is_decision_log
from bmad_graph._documents.marks import EVIDENCE_SUFFIX, OUTLINE_SUFFIX
from bmad_graph._report.matrix import traces_of
from bmad_graph._report.rounds import Round, rounds_of
from bmad_graph._report.stages import StageReport, stages_of
from bmad_graph._report.stored import StoredRun
from bmad_graph._report.timeline import Timeline, timeline_of
from bmad_graph._store.events import Answered, QuestionAsked, RunStarted
from bmad_graph._store.record import RunRecord
from bmad_graph._store.run_store import RunStore


@dataclass(frozen=True)
class Published:
    path: str
    text: str
    is_main: bool

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name


@dataclass(frozen=True)
class Exchange:
    place: str
    question: str
    """Empty where a person spoke unasked."""
    answer: str | None
    by: str = ""


@dataclass(frozen=True)
class RunReport:
    record: RunRecord
    models: list[str]
    last_event: datetime
    stages: list[StageReport]
    timeline: Timeline
    documents: list[Published]
    rounds: list[Round]
    traces: list[Trace]
    exchanges: list[Exchange]
    missing: list[str]


def gather(store: RunStore, record: RunRecord) -> RunReport:
    """The caller gives the record, since only it can tell a run that goes on from one that was killed."""
    run = StoredRun(store, record)
    timeline = timeline_of(run.events)
    stages, documents = stages_of(run, timeline), _documents(run)
    plans = {each.path: each.text for each in documents if _is_plan(each.path)}
    return RunReport(
        record=record,
        models=_models(run),
        last_event=run.events[-1].at if run.events else record.created,
        stages=stages,
        timeline=timeline,
        documents=documents,
        rounds=rounds_of(run, timeline),
        traces=traces_of(run, plans),
        exchanges=_exchanges(run, timeline, stages),
        missing=sorted(run.missing),
    )


def _models(run: StoredRun) -> list[str]:
    names = [event.model for event in run.events if isinstance(event, RunStarted)]
    names = names or [run.record.model or "", *(state["setup"]["model"] for state in run.states)]
    return list(dict.fromkeys(filter(None, names)))


def _documents(run: StoredRun) -> list[Published]:
    """As the run last published them, so a revision replaces its original."""
    stages = run.record.stages
    keys = {PurePosixPath(stage.folder, name): key for stage in stages for name, key in stage.documents.items()}
    main = {PurePosixPath(stage.folder, stage.document) for stage in stages if stage.document}
    texts = {path: run.text(key) for path, key in keys.items()}
    documents = [Published(path.as_posix(), text, path in main) for path, text in texts.items() if text is not None]
    return sorted(documents, key=lambda document: not document.is_main)


def _is_plan(path: str) -> bool:
    return path.endswith(".md") and not path.endswith((EVIDENCE_SUFFIX, OUTLINE_SUFFIX)) and not is_decision_log(path)


def _exchanges(run: StoredRun, timeline: Timeline, stages: list[StageReport]) -> list[Exchange]:
    fork = run.record.fork
    exchanges = [
        Exchange("At or before the fork", run.text(said["question"]) or "", run.text(said["answer"]))
        for said in run.inherited.get("said", [])
    ]
    asked = {event.id for event in run.events if isinstance(event, QuestionAsked)}
    afterwards = [event for event in run.events if isinstance(event, Answered) and event.id not in asked]
    for position, (stage, stored) in enumerate(zip(stages, run.record.stages, strict=True)):
        # One answer revises every document that has open questions.
        is_repeat = position > 0 and run.record.stages[position - 1].answer == stored.answer
        if stored.answer and not is_repeat and not (fork and position <= fork.position):
            text = run.text(stored.answer)
            by = next((each.by for each in afterwards if each.text == text), "")
            exchanges.append(Exchange("On the open questions", "", text, by))
        exchanges += [
            Exchange(stage.title_of(entry.step), entry.label, entry.outcome if entry.ended else None, entry.by)
            for entry in timeline.of("wait")
            if entry.position == position
        ]
    return exchanges
