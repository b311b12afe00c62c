"""The checks of `check`, inside a run: requirements against stories, and the brief's constraints against a PRD."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from bmad_graph._checks.constraints import unaddressed_constraints
from bmad_graph._checks.finding import Finding, PlacedFinding, error, warning
from bmad_graph._checks.form import repeated_sections
from bmad_graph._checks.trace.coverage import Trace, repeated_requirements
from bmad_graph._checks.trace.document import Document
from bmad_graph._checks.trace.report import trace_texts
from bmad_graph._documents.backlog import read_backlog
from bmad_graph._documents.digests import body_digest, requirement_digests
from bmad_graph._documents.inputs import documents_under
from bmad_graph._documents.marks import INPUT_DIGESTS_KEY, REQUIREMENT_DIGESTS_KEY
from bmad_graph._documents.requirements import key_of, read_requirements
from bmad_graph._engine.run import Run
from bmad_graph._errors import InputError
from bmad_graph._store.events import Notice
from bmad_graph._text.files import read_text
from bmad_graph._text.frontmatter import parse_page
from bmad_graph._workflow.model import OUTPUT_FOLDERS
from bmad_graph._workflow.revision import UPDATE

_EPICS = re.compile(r"(?<![a-z])epics(?![a-z])", re.IGNORECASE)
_PRD = re.compile(r"(?<![a-z])prd(?![a-z])", re.IGNORECASE)


def trace_of(run: Run, text: str) -> Trace | None:
    """None unless the run writes epics."""
    name, prd = run.setup["document"] or "", _prd_input(run)
    return trace_texts(dict([prd] if prd else []), {name: text}) if _writes(run, _EPICS) else None


def gaps(trace: Trace | None) -> list[PlacedFinding]:
    """What the planner can repair. A stale story is its to judge, and it is told of those beforehand."""
    return [
        each for each in (trace.findings if trace else []) if each.severity == "error" and each.code != "stale_story"
    ]


def closing_checks(run: Run) -> list[str]:
    """For the prompt of a step that can end the workflow, so that a repair seldom needs a call of its own."""
    text = run.text(run.setup["document"] or "") or ""
    trace = trace_of(run, text)
    found = [each for each in trace.findings if each.severity == "error"] if trace and trace.stories else []
    constraints = [f"The brief's constraint is not yet addressed: {each}" for each in missed_constraints(run, text)]
    return [*(each.message for each in found), *constraints]


def missed_constraints(run: Run, text: str) -> list[str]:
    if not _writes(run, _PRD) or run.edits_a_document:
        return []
    questions = [item["text"] for item in run.state["open_questions"] if not item["settled"]]
    return unaddressed_constraints(run.brief.discovered_context.constraints, "\n\n".join([text, *questions]))


def moved_stories(before: str, after: str) -> list[str]:
    """The numbers of stories that have gone, or that now stand for another story."""
    old, new = ({s.id: s.title.casefold() for e in read_backlog(text) for s in e.stories} for text in (before, after))
    return [key for key, title in old.items() if key not in new or (new[key] != title and title in new.values())]


def digests(run: Run) -> dict[str, Any]:
    """Frontmatter that says what the document was built on, so that `check` can tell when that changes."""
    output = run.workflow.output
    if not output or (output.kind != "new" and run.workflow.first != UPDATE):
        return {}
    inputs = {each["path"]: each["digest"] for each in run.setup["inputs"] if each["digest"]}
    prd = _prd_input(run) if _writes(run, _EPICS) else None
    values = {INPUT_DIGESTS_KEY: inputs, REQUIREMENT_DIGESTS_KEY: requirement_digests(prd[1]) if prd else {}}
    return {key: value for key, value in values.items() if value}


def closing_digests(run: Run, text: str, settled: list[str]) -> dict[str, Any]:
    """A stale story stays so until it is rewritten, or the planner says that it still holds."""
    values, seen = digests(run), run.state["documents"][run.setup["document"] or ""]["seen"]
    before = run.store.get(seen[0]) if seen and run.edits_a_document else ""
    stored, was = parse_page(before).values.get(REQUIREMENT_DIGESTS_KEY), trace_of(run, before)
    if not was or not isinstance(stored, dict) or REQUIREMENT_DIGESTS_KEY not in values:
        return values
    bodies = {story.id: story.body.split() for epic in read_backlog(text) for story in epic.stories}
    confirmed = set(re.findall(r"\b[^\W\d]*+(\d\w*+\.\d\w*)", " ".join(settled)))
    untouched = [s for s in was.stories if s.id in {*was.stale} - confirmed and bodies.get(s.id) == s.body.split()]
    cited = {key for story in untouched for key in story.cites}
    values[REQUIREMENT_DIGESTS_KEY] |= {name: digest for name, digest in stored.items() if key_of(str(name)) in cited}
    return values


def wrong_ids(run: Run, name: str) -> list[str]:
    """Those that the epics cite and the PRD lacks. To drop one is a repair, and no loss."""
    trace = trace_of(run, run.text(name) or "") if name == run.setup["document"] else None
    return trace.unknown if trace else []


def is_stale(run: Run, text: str) -> bool:
    values = parse_page(text).values
    pairs = [(values[key], now) for key, now in digests(run).items() if isinstance(values.get(key), dict)]
    return any(str(stored.get(name, digest)) != digest for stored, now in pairs for name, digest in now.items())


def trace_findings(run: Run) -> list[Finding]:
    """Of the finished document, hand edits included."""
    name = run.setup["document"] or ""
    if not name.endswith(".md"):
        return []
    text = run.text(name) or ""
    trace, findings = trace_of(run, text), list(_stale_documents(run, name, text))
    if _writes(run, _PRD) and not read_requirements(text):
        run.emit(Notice(message=f"{name} has no requirement ids such as FR1, so stories can't be traced to it."))
    if trace and trace.uncited:
        findings.append(error("uncited_requirement", f"No story in {name} cites {', '.join(trace.uncited)}."))
    placed = [*(trace.findings if trace else []), *([] if run.edits_a_document else repeated_sections(name, text))]
    placed += repeated_requirements(Document(name, {name: text})) if _writes(run, _PRD) else []
    for each in placed:
        if each.code == "untraceable":
            run.emit(Notice(message=f"{each.file}: {each.message}"))
        elif each.code != "uncited_requirement":
            kind = error if each.severity == "error" else warning
            findings.append(kind(each.code, f"In {each.file}, line {each.line}: {each.message}"))
    return findings


def _stale_documents(run: Run, name: str, text: str) -> Iterator[Finding]:
    """The documents that were built on an earlier text of this one."""
    own, now = run.host.portable(run.folder.directory / name), body_digest(text)
    folders = [run.host.usual_folder(run.workflow, variable).directory for variable in OUTPUT_FOLDERS[:3]]
    is_rewritten = run.edits_a_document or run.setup["overwrite"]
    is_last = run.setup["position"] == len(stages := run.store.load().stages) - 1
    # The rest of a chain is about to write its own documents afresh.
    if not is_rewritten or not (is_last or stages[-1].revises is not None):
        return
    for path in dict.fromkeys(path for folder in dict.fromkeys(folders) for path in documents_under(folder)):
        try:
            built = read_text(path)
        except InputError:
            continue
        stored = parse_page(built).values.get(INPUT_DIGESTS_KEY)
        if isinstance(stored, dict) and str(stored.get(own, now)) != now:
            stale = trace_texts({name: text}, {path.name: built}).stale if _EPICS.search(path.name) else []
            stories = f" So are its stories {', '.join(stale)}." if stale else ""
            yield warning(
                "stale_document",
                f"{run.host.shown(path)} is stale: it was built on an earlier {name}.{stories} "
                "Run its workflow with --intent update.",
            )


def _writes(run: Run, kind: re.Pattern[str]) -> bool:
    output, name = run.workflow.output, PurePosixPath(run.setup["document"] or "").name
    return bool(
        output and output.kind != "report" and not run.is_outline and name.endswith(".md") and kind.search(name)
    )


def _prd_input(run: Run) -> tuple[str, str] | None:
    """By its name or, failing that, as the one input that defines requirements."""
    texts = {each["path"]: run.store.get(each["text"]) for each in run.setup["inputs"]}
    named = [path for path in texts if _PRD.search(PurePosixPath(path).name)]
    defining = [path for path in named or texts if any(each.functional for each in read_requirements(texts[path]))]
    chosen = (defining or named)[:1] if named or len(defining) == 1 else []
    return (chosen[0], texts[chosen[0]]) if chosen else None
