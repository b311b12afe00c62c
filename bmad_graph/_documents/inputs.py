"""Finding a workflow's input documents, whole or sharded."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

from bmad_graph._documents.marks import OUTLINE_SUFFIX, is_untouched_outline, ticket_of
from bmad_graph._errors import InputError
from bmad_graph._text.files import read_text
from bmad_graph._text.frontmatter import parse_page

MAX_DEPTH = 3

_BY_PRODUCT = re.compile(
    rf"({re.escape(OUTLINE_SUFFIX)}|\.evidence\.\w+|\.orig|~|\.bak(\.md)?|[._-](backup|archived)[\d._-]*(\.\w+)?)$"
)
_SPARE_COPY = re.compile(r"^\.|[ ._-](old|copy)[\d ._-]*\.md$")
_TICKET = re.compile(r"[A-Z][A-Z0-9_]+-\d+")
_REPORT = re.compile(r"validation[-_]report|readiness[-_]report|^(review|reconcile)-")
_REPORT_SHARD = re.compile(r"(validation|readiness)[-_]report")
_SET_ASIDE = re.compile(r"^(\.|_?(archive[ds]?|backups?|old|node_modules)$)")
_LINK = re.compile(r"\]\(<?([^\])#>\n]+\.md)")


def is_by_product(name: str) -> bool:
    """Outlines, backups and evidence files look like documents, but are never inputs."""
    return bool(_BY_PRODUCT.search(name.lower()))


def find_documents(glob: str, folders: Sequence[Path], ticket: str | None) -> list[Path]:
    """The matches nearest the top of the first folder that has any. A sharded document is given as its folder."""
    for folder in folders:
        found = [path for path in _documents(folder, ticket) if _matches(path, glob) and _is_usable(path, ticket)]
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
    files = {path for path in document.rglob("*.md") if path != index and path.is_file()}
    links = [document / unquote(link).replace("\\", "/") for link in _LINK.findall(read_text(index))]
    # A chapter may be about backups, so the index's word counts for more than such a name.
    linked = [path for path in dict.fromkeys(links) if path in files and not _REPORT_SHARD.search(path.name.lower())]
    unlinked = [path for path in files - set(linked) if _is_shard(path.relative_to(document))]
    return [index, *linked, *sorted(unlinked, key=_natural_order)]


def read_parts(parts: Sequence[Path]) -> str:
    return "\n\n".join(parse_page(read_text(part)).body.strip("\n") for part in parts) + "\n"


def _documents(folder: Path, ticket: str | None) -> Iterator[Path]:
    for name, subfolders, files in os.walk(folder):
        current = Path(name)
        depth = len(current.relative_to(folder).parts)
        if depth and ticket and _belongs_to_another(current, ticket):
            subfolders.clear()
            continue
        if depth and "index.md" in files:
            yield current
        subfolders[:] = sorted(sub for sub in subfolders if depth < MAX_DEPTH and not _SET_ASIDE.match(sub.lower()))
        yield from (current / file for file in sorted(files) if file.lower().endswith(".md"))


def _matches(path: Path, glob: str) -> bool:
    name, glob = path.name.lower() + (".md" if path.is_dir() else ""), glob.lower()
    if not fnmatch(name, glob) or is_by_product(name) or (_REPORT.search(name) and "report" not in glob):
        return False
    if _SPARE_COPY.search(name):
        return False
    # `*ux*` means ux-design.md, and not linux-notes.md.
    word = re.match(r"\*([a-z]+)", glob)
    return not word or bool(re.search(rf"(?<![a-z]){word[1]}", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", path.name).lower()))


def _belongs_to_another(folder: Path, ticket: str) -> bool:
    if _TICKET.fullmatch(folder.name):
        return folder.name != ticket
    return (folder / "index.md").is_file() and not _is_usable(folder, ticket)


def _is_usable(path: Path, ticket: str | None) -> bool:
    """By its frontmatter, it is neither another ticket's nor an outline under a document's name."""
    try:
        page = parse_page(read_text(path / "index.md" if path.is_dir() else path))
    except InputError:
        return True  # Reported when the document is read.
    return not is_untouched_outline(page) and (not ticket or ticket_of(page) in (None, ticket))


def _is_shard(relative: Path) -> bool:
    name = relative.name.lower()
    set_aside = any(_SET_ASIDE.match(part.lower()) for part in relative.parts)
    return not (set_aside or is_by_product(name) or _SPARE_COPY.search(name) or _REPORT_SHARD.search(name))


def _natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(8), path.as_posix())
