"""Checking documents, ours or anyone's, with no model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bmad_graph._checks.finding import PlacedFinding
from bmad_graph._checks.grounding.document import Grounding
from bmad_graph._discovery.access import refusal
from bmad_graph._discovery.sources import Sources
from bmad_graph._documents.inputs import documents_under, parts_of
from bmad_graph._documents.marks import INPUTS_KEY
from bmad_graph._errors import InputError, did_you_mean
from bmad_graph._text.files import is_there, read_text
from bmad_graph._text.frontmatter import parse_page

MAX_FILES = 1_000


@dataclass(frozen=True)
class Checked:
    files: list[str]
    names: int
    """How many names of tables, columns and files were looked up."""
    findings: list[PlacedFinding]


def read_documents(paths: Sequence[Path]) -> dict[Path, str]:
    """A folder stands for its shards or, without an index, for the documents in it."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    if len(files) > MAX_FILES:
        raise InputError(
            "too_many_inputs", f"That is {len(files):,} files, and the limit is {MAX_FILES:,}. Name fewer."
        )
    return {file: read_text(file) for file in files}


def check_documents(project: Path, texts: dict[Path, str], sources: Sources) -> Checked:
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
        PlacedFinding("unverified_name", "warning", claim.describe(), path.as_posix(), claim.lines[0])
        for path, claim in claims
        if claim.verdict.standing == "unverified"
    ]
    findings.sort(key=lambda finding: (finding.file, finding.line))
    # A check that could not look must not pass.
    findings += [PlacedFinding("source_unavailable", "error", trouble, None, None) for trouble in sources.troubles]
    return Checked([path.as_posix() for path in texts], len({claim.verdict for _, claim in claims}), findings)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        if not is_there(path):
            near = did_you_mean(path.name, (each.name for each in path.parent.glob("*.md")))
            raise InputError("missing_input", f"There is no file {path}.{near or ' Check the path.'}")
        return [path]
    files = parts_of(path) if (path / "index.md").is_file() else documents_under(path)
    if not files:
        raise InputError("missing_input", f"{path} holds no Markdown document. Name one, or a folder that has some.")
    return files


def _inputs_of(project: Path, texts: dict[Path, str]) -> Iterator[str]:
    """The documents that these were made from, whose `(new)` marks carry over."""
    waiting, seen = list(texts.items()), {path.resolve() for path in texts}
    while waiting and len(seen) < 2 * MAX_FILES:
        path, text = waiting.pop()
        listed = parse_page(text).values.get(INPUTS_KEY)
        for name in map(str, listed) if isinstance(listed, list) else ():
            name = name.replace("\\", "/").removeprefix("{project-root}/")
            for root, relative in ((project, name), (path.parent, Path(name).name)):
                source = root / relative
                if refusal(root, Path(relative), honour_gitignore=False) or source.resolve() in seen:
                    continue
                try:
                    waiting.append((source, read_text(source)))
                except InputError:
                    continue
                seen.add(source.resolve())
                yield waiting[-1][1]
