"""What discovery can see as a run begins, and what it makes of the names in the brief."""

import time
from dataclasses import asdict
from typing import Any

from bmad_graph._checks.finding import Finding, warning
from bmad_graph._checks.grounding.claim import Claim, Verdict
from bmad_graph._checks.grounding.document import Grounding
from bmad_graph._discovery.catalogs.source import SyncProgress
from bmad_graph._engine.run import Run
from bmad_graph._errors import RunError
from bmad_graph._store.events import Notice

SECONDS_BETWEEN_NOTICES = 10


def look_around(run: Run) -> dict[str, Any]:
    host, named = run.host, run.brief.discovered_context
    if host.has_sources:
        _refresh(run)
    verdicts = list(Grounding(host.sources).listed(named.tables, named.files))
    found = [verdict for verdict in verdicts if verdict.standing == "found"]
    tables = dict.fromkeys(".".join(verdict.name.split(".")[:3]) for verdict in found if verdict.kind != "file")
    catalogs = host.sources.catalogs
    surroundings = {
        "sources": host.sources.describe() if host.has_sources else "",
        "can_discover": host.has_sources or host.has_own_discovery,
        "facts": list(host.settings.facts),
        "tables": [asdict(table) for name in tables if (table := catalogs.table(name) or catalogs.confirm(name))],
        "files": [verdict.name for verdict in found if verdict.kind == "file"],
        "unknown": [verdict.name for verdict in verdicts if verdict.standing == "absent"],
        "unknown_described": [_described(verdict) for verdict in verdicts if verdict.standing == "absent"],
    }
    if host.sources.troubles and run.store.load().strict:
        cause = " ".join(host.sources.troubles)
        raise RunError(
            "source_unavailable", f"{cause} Under --strict, the run stops instead. Resume it when that is mended."
        )
    return surroundings


def with_source_findings(run: Run, findings: list[Finding]) -> list[Finding]:
    troubles = [warning("source_unavailable", message) for message in run.host.sources.troubles]
    new = [finding for finding in troubles if finding not in findings]
    for finding in new:
        run.emit(Notice(message=finding["message"]))
    return [*findings, *new]


def brief_findings(run: Run) -> list[Finding]:
    return [warning("unknown_name", message) for message in run.surroundings["unknown_described"]]


def _described(verdict: Verdict) -> str:
    return f"In the brief: {Claim(verdict, ()).describe()}"


def _refresh(run: Run) -> None:
    due = 0.0

    def report(label: str, progress: SyncProgress) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + SECONDS_BETWEEN_NOTICES
            run.emit(Notice(message=progress.describe(label)))

    catalogs = run.host.sources.catalogs
    catalogs.refresh(report, run.host.cancelled)
    for message in catalogs.ages():
        run.emit(Notice(message=message))
