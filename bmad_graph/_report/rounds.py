"""Discovery's rounds, with their sources and their code. A query's rows are never taken from the store."""

from dataclasses import dataclass

from bmad_graph._report.stored import StoredRun
from bmad_graph._report.timeline import Entry, Timeline
from bmad_graph._store.events import DiscoveryFinished


@dataclass(frozen=True)
class Round:
    number: int
    question: str
    answer: str | None
    tables: dict[str, str]
    """Comments by full name."""
    files: list[str]
    code: list[tuple[str, str]]
    """Each piece after its language."""
    entry: Entry | None
    """None for a round that a fork inherited."""


def rounds_of(run: StoredRun, timeline: Timeline) -> list[Round]:
    entries = {entry.round: entry for entry in timeline.of("discovery")}
    # Inherited rounds have no events, and those of older runs no hash.
    states = [run.inherited, *run.states, *(run.values(stage.handed_on) for stage in run.record.stages)]
    keys = dict(enumerate(max((state.get("evidence", []) for state in states), key=len), 1))
    keys |= {each.round: each.evidence for each in run.events if isinstance(each, DiscoveryFinished) and each.evidence}
    return [_round(run, number, keys.get(number), entries.get(number)) for number in sorted({*keys, *entries})]


def _round(run: StoredRun, number: int, key: str | None, entry: Entry | None) -> Round:
    results = run.values(key)
    return Round(
        number=number,
        question=results.get("question") or (entry.label if entry else ""),
        answer=results.get("answer"),
        tables={table["full_name"]: table["comment"] for table in results.get("tables", [])},
        files=results.get("files", []),
        code=[(query["language"], query["code"]) for query in results.get("queries", [])],
        entry=entry,
    )
