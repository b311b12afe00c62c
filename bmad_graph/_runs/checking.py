"""Checking documents, ours or anyone's, with no model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bmad_graph._checks.finding import PlacedFinding
from bmad_graph._checks.grounding.document import Grounding
from bmad_graph._checks.trace.coverage import Trace
from bmad_graph._checks.trace.on_disk import named_prds, places_of
from bmad_graph._checks.trace.report import trace_documents
from bmad_graph._discovery.sources import Sources
from bmad_graph._documents.digests import body_digest
from bmad_graph._documents.inputs import documents_under, parts_of, read_parts
from bmad_graph._documents.marks import INPUT_DIGESTS_KEY, INPUTS_KEY, OUTLINE_SUFFIX
from bmad_graph._errors import InputError, did_you_mean
from bmad_graph._text.files import is_there, read_text
from bmad_graph._text.frontmatter import parse_page

MAX_FILES = 1_000

_NOT_A_PLAN = re.compile(r"(^|/)(_bmad|bmad-core|templates)/|[._-]template\.md$|(^|/)template\.md$")


@dataclass(frozen=True)
class Checked:
    files: list[str]
    names: int
    """How many names of tables, columns and files were looked up."""
    findings: list[PlacedFinding]
    traces: list[Trace]


def read_documents(paths: Sequence[Path]) -> dict[Path, str]:
    """A folder stands for its shards or, without an index, for the documents in it."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    if len(files) > MAX_FILES:
        raise InputError(
            "too_many_inputs", f"That is {len(files):,} files, and the limit is {MAX_FILES:,}. Name fewer."
        )
    return {file: read_text(file) for file in files}


def check_documents(project: Path, texts: dict[Path, str], sources: Sources, chosen: Sequence[Path] = ()) -> Checked:
    """Epics are traced to the PRD that they name, unless another is among the paths that the user has `chosen`."""
    folders = {project, *(path.parent for path in texts)}
    earlier = [*texts.values(), *_inputs_of(project, texts)]
    grounding = Grounding(sources, earlier, lambda name: any(is_there(folder / name) for folder in folders))
    claims = [(path, claim) for path, text in texts.items() for claim in grounding.claims(text)]
    findings = [
        PlacedFinding("unknown_name", "error", claim.describe(), path.as_posix(), line)
        for path, claim in claims
        if claim.verdict.standing == "absent"
        for line in claim.lines
    ]
    findings += [
        PlacedFinding(f"{claim.verdict.standing}_name", "warning", claim.describe(), path.as_posix(), claim.lines[0])
        for path, claim in claims
        if claim.verdict.standing in ("unverified", "doubtful")
    ]
    read = texts | named_prds(project, texts, chosen)
    report = trace_documents({path.as_posix(): text for path, text in read.items()})
    findings += [*report.findings, *_changed_inputs(project, texts)]
    findings.sort(key=lambda finding: (finding.file, finding.line))
    # A check that could not look must not pass.
    findings += [PlacedFinding("source_unavailable", "error", trouble, None, None) for trouble in sources.troubles]
    names = len({claim.verdict for _, claim in claims})
    return Checked([path.as_posix() for path in read], names, findings, report.traces)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        if not is_there(path):
            near = did_you_mean(path.name, (each.name for each in path.parent.glob("*.md")))
            raise InputError("missing_input", f"There is no file {path}.{near or ' Check the path.'}")
        is_index = path.name == "index.md" and path.parent.name.lower() in ("prd", "epics")
        return parts_of(path.parent) if is_index else [path]
    found = parts_of(path) if (path / "index.md").is_file() else _shards_in_order(documents_under(path))
    files = [file for file in found if not _NOT_A_PLAN.search(file.relative_to(path).as_posix())]
    if not files:
        aside = " An outline is none." if any(path.rglob(f"*{OUTLINE_SUFFIX}")) else ""
        raise InputError(
            "missing_input", f"{path} holds no Markdown document.{aside} Name one, or a folder that has some."
        )
    return files


def _shards_in_order(files: list[Path]) -> list[Path]:
    shards = dict.fromkeys(part for file in files if file.name == "index.md" for part in parts_of(file.parent))
    return [*(file for file in files if file not in shards), *shards]


def _changed_inputs(project: Path, texts: dict[Path, str]) -> Iterator[PlacedFinding]:
    for path, text in texts.items():
        stored = parse_page(text).values.get(INPUT_DIGESTS_KEY)
        for name, digest in stored.items() if isinstance(stored, dict) else ():
            now = digest_now(project, path, str(name))
            # Documents that were copied together are checked together, as their trace is.
            beside = texts.get(path.with_name(Path(str(name)).name or path.name))
            if now != str(digest) and (beside is None or body_digest(beside) != str(digest)):
                code, state = ("changed_input", "has changed") if now else ("missing_input", "has gone")
                message = f"Its input {name} {state} since it was written. Review it, or run its workflow again."
                line = text.count("\n", 0, max(text.find(INPUT_DIGESTS_KEY), 0)) + 1
                yield PlacedFinding(code, "warning", message, path.as_posix(), line)


def digest_now(project: Path, document: Path, name: str) -> str | None:
    for source in places_of(project, document, name):
        try:
            return body_digest(read_parts(parts_of(source)))
        except InputError:
            continue
    return None


def _inputs_of(project: Path, texts: dict[Path, str]) -> Iterator[str]:
    """The documents that these were made from, whose `(new)` marks carry over."""
    waiting, seen = list(texts.items()), {path.resolve() for path in texts}
    while waiting and len(seen) < 2 * MAX_FILES:
        path, text = waiting.pop()
        listed = parse_page(text).values.get(INPUTS_KEY)
        for name in map(str, listed) if isinstance(listed, list) else ():
            for source in places_of(project, path, name):
                if source.resolve() in seen:
                    continue
                try:
                    waiting.append((source, read_text(source)))
                except InputError:
                    continue
                seen.add(source.resolve())
                yield waiting[-1][1]
