"""`doctor`."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING

from bmad_graph._cli.options import AsJson, Project, project_folder
from bmad_graph._cli.output import counted, one_line, print_json

if TYPE_CHECKING:
    from bmad_graph._runs.doctor import Diagnosis, Finding

FOUND_ERRORS = 4

_HEADINGS = {"error": "Errors", "warning": "Warnings", "info": "Notes"}


def doctor(project: Project = None, as_json: AsJson = False) -> int:
    """Find the pack's faults, and check the model, catalog, repositories and output folders."""
    from bmad_graph._runs.doctor import SEVERITIES, diagnose

    diagnosis = diagnose(project_folder(project))
    severities = [finding.severity for finding in diagnosis.findings]
    if as_json:
        print_json(asdict(diagnosis))
    else:
        _print_overview(diagnosis)
        for severity, findings in groupby(diagnosis.findings, lambda finding: finding.severity):
            print(f"\n{_HEADINGS[severity]}")
            _print_findings(list(findings))
        errors, warnings, notes = map(severities.count, SEVERITIES)
        print(f"\n{counted(errors, 'error')}, {counted(warnings, 'warning')}, {counted(notes, 'note')}.")
    return FOUND_ERRORS if "error" in severities else 0


def _print_overview(diagnosis: "Diagnosis") -> None:
    layout = diagnosis.layout
    dialects = ", ".join(f"{count} {dialect}" for dialect, count in sorted(layout.dialects.items()))
    rows = [
        ("project", layout.project),
        ("pack", layout.folder + (f", version {layout.version}" if layout.version else "")),
        ("modules", ", ".join(layout.modules)),
        ("skills", ", ".join(layout.skill_folders)),
        ("workflows", f"{layout.runnable} of {layout.workflows} can run" + (f"; {dialects}" if dialects else "")),
        ("unlisted", ", ".join(layout.unlisted)),
        ("agents", str(len(layout.agents))),
        *((check.what, f"{check.value}: {'ok' if check.usable else 'NOT USABLE'}") for check in diagnosis.checks),
    ]
    for label, value in rows:
        if value:
            print(f"{label.capitalize():<15}{one_line(value)}")


def _print_findings(findings: Sequence["Finding"]) -> None:
    """Findings with one remedy stand together, and a message is given once for all its places."""
    groups: dict[str, dict[str, list[str]]] = {}
    for finding in findings:
        places = groups.setdefault(finding.remedy, {}).setdefault(finding.message, [])
        if finding.file:
            places.append(f"{finding.file}:{finding.line}" if finding.line else finding.file)
    for remedy, messages in groups.items():
        print()
        for message, places in messages.items():
            print(f"  {one_line(message)}", *(f"      {one_line(place)}" for place in places), sep="\n")
        for index, line in enumerate(remedy.splitlines()):
            print(f"  {'   ' if index else '-> '}{one_line(line)}")
