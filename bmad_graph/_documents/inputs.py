"""Finding a workflow's input documents, whole or sharded."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

from bmad_graph._documents.marks import OUTLINE_SUFFIX, ticket_of
from bmad_graph._errors import InputError
from bmad_graph._text.files import read_text
from bmad_graph._text.frontmatter import parse_page

MAX_DEPTH = 3

_BY_PRODUCT = re.compile(rf"({re.escape(OUTLINE_SUFFIX)}|\.evidence\.\w+|\.bak|\.orig|~)$|[.-](backup|archived)\b")
_REPORT = re.compile(r"validation[-_]report|readiness[-_]report|^(review|reconcile)-")
_SET_ASIDE = re.compile(r"^(\.|_?(archived?|backups?|old|node_modules)$)")
_LINK = re.compile(r"\]\(<?([^)#>]+\.md)")


def is_by_product(name: str) -> bool:
    """Outlines, backups and evidence files look like documents, but are never inputs."""
    return bool(_BY_PRODUCT.search(name.lower()))


def find_documents(glob: str, folders: Sequence[Path], ticket: str | None) -> list[Path]:
    """The matches nearest the top of the first folder that has any. A sharded document is given as its folder."""
    for folder in folders:
        found = [path for path in _documents(folder) if _matches(path, glob) and _is_for(path, ticket)]
        if found:
            depth = min(len(path.parts) for path in found)
            nearest = [path for path in found if len(path.parts) == depth]
            return [path for path in nearest if path.is_file()] or nearest
    return []


def parts_of(document: Path) -> list[Path]:
    """A whole document's one file, or a sharded one's index, then its linked shards, then the unlinked."""
    if not document.is_dir():
        return [document]
    index = document / "index.md"
    if not index.is_file():
        raise InputError("missing_input", f"{document} is a folder with no index.md. Name a file in it instead.")
    shards = [path for path in document.rglob("*.md") if path != index and _is_shard(path)]
    links = [document / unquote(link) for link in _LINK.findall(read_text(index))]
    linked = [path for path in dict.fromkeys(links) if path in shards]
    return [index, *linked, *sorted(set(shards) - set(linked), key=_natural_order)]


def read_parts(parts: Sequence[Path]) -> str:
    return "\n\n".join(parse_page(read_text(part)).body.strip("\n") for part in parts) + "\n"


def _documents(folder: Path) -> Iterator[Path]:
    for name, subfolders, files in os.walk(folder):
        current = Path(name)
        depth = len(current.relative_to(folder).parts)
        if depth and "index.md" in files:
            yield current
        subfolders[:] = sorted(sub for sub in subfolders if depth < MAX_DEPTH and not _SET_ASIDE.match(sub.lower()))
        yield from (current / file for file in sorted(files) if file.lower().endswith(".md"))


def _matches(path: Path, glob: str) -> bool:
    name, glob = path.name.lower() + (".md" if path.is_dir() else ""), glob.lower()
    if not fnmatch(name, glob) or is_by_product(name) or (_REPORT.search(name) and "report" not in glob):
        return False
    # `*ux*` means ux-design.md, and not linux-notes.md.
    word = re.match(r"\*([a-z]+)", glob)
    return not word or bool(re.search(rf"(?<![a-z]){word[1]}", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", path.name).lower()))


def _is_for(path: Path, ticket: str | None) -> bool:
    if not ticket:
        return True
    try:
        page = parse_page(read_text(path / "index.md" if path.is_dir() else path))
    except InputError:
        return True  # Reported when the document is read.
    return ticket_of(page) in (None, ticket)


def _is_shard(path: Path) -> bool:
    return not is_by_product(path.name) and not re.search(r"(validation|readiness)[-_]report", path.name.lower())


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(8), path.as_posix())
