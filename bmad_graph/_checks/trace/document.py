"""One document, whole or sharded, and what kind it is."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any, Literal

from bmad_graph._checks.finding import PlacedFinding
from bmad_graph._documents.backlog import EPIC_WORD, Epic, Story, read_backlog
from bmad_graph._documents.lines import Line, blank_frontmatter, read_lines
from bmad_graph._documents.marks import INPUTS_KEY, TICKET_KEY
from bmad_graph._documents.requirements import Requirement, read_requirements
from bmad_graph._text.files import with_unix_line_ends
from bmad_graph._text.frontmatter import parse_page

Kind = Literal["prd", "epics", "other"]

_KINDS: dict[Kind, re.Pattern[str]] = {
    "other": re.compile(
        r"(validation|readiness)[ _-](\w+ )?report|retrospective|change[ _-]proposal|test[ _-]design|traceability[ _-]m"
        r"|^(review|reconcile)-|addendum|decision[ _-]log|architecture(?![ _-]prd)|^ux[ _-]|ux design|tech[ _-]spec",
        re.IGNORECASE,
    ),
    "epics": re.compile(rf"(?<![a-z])(?:{EPIC_WORD})s?(?![a-z])", re.IGNORECASE),
    "prd": re.compile(r"(?<![a-z])prd(?![a-z])|product[ _-]requirements|产品需求", re.IGNORECASE),
}
_REPORT = re.compile(r"(validation|readiness)[_-]report", re.IGNORECASE)
# Without a heading of its own, a shard would continue the last section of the one before.
_SHARD_BREAK = "\n\n# -\n"


@dataclass(frozen=True, eq=False)
class Document:
    name: str
    parts: Mapping[str, str]
    """Each file's text by its name, in reading order."""

    @cached_property
    def text(self) -> str:
        return _SHARD_BREAK.join(map(blank_frontmatter, self.parts.values()))

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return read_lines(self.text)

    @cached_property
    def frontmatter(self) -> dict[str, Any]:
        pages = (parse_page(with_unix_line_ends(text).removeprefix("\ufeff")) for text in self.parts.values())
        return {key: value for page in reversed(list(pages)) for key, value in page.values.items()}

    @property
    def ticket(self) -> str | None:
        return str(self.frontmatter.get(TICKET_KEY) or "").upper() or None

    @property
    def inputs(self) -> list[str]:
        """The documents that it says it was made from."""
        listed = self.frontmatter.get(INPUTS_KEY)
        values = listed.values() if isinstance(listed, dict) else listed if isinstance(listed, list) else [listed]
        paths = (each.get("path") if isinstance(each, dict) else each for each in values)
        return [str(each).replace("\\", "/") for each in paths if each]

    @cached_property
    def requirements(self) -> list[Requirement]:
        return read_requirements(self.text)

    @cached_property
    def epics(self) -> list[Epic]:
        return read_backlog(self.text)

    @property
    def stories(self) -> list[Story]:
        return [story for epic in self.epics for story in epic.stories]

    @cached_property
    def called(self) -> Kind | None:
        """What its name, or else its title, says that it is."""
        name, title = PurePosixPath(self.name).name, next((line.title for line in self.lines if line.level), "")
        # A product may be called Epic Quest, or be about architecture.
        if not re.search("report|addendum|review", name, re.IGNORECASE):
            if "epics" in name.lower():
                return "epics"
            is_titled = title.lower().startswith("product req") and not kinds_in(name)
            if is_titled or name.lower().startswith("prd") or self.frontmatter.get("workflowType") == "prd":
                return "prd"
        return next(iter(kinds_in(name) or kinds_in(title)), None)

    def place(self, line: int) -> tuple[str, int]:
        """The file and line that a line of `text` came from."""
        part = bisect_right(self._starts, line) - 1
        return list(self.parts)[part], line - self._starts[part] + 1

    def finding(self, code: str, severity: Literal["warning", "error"], message: str, line: int = 1) -> PlacedFinding:
        return PlacedFinding(code, severity, message, *self.place(line))

    @cached_property
    def _starts(self) -> list[int]:
        sizes = (with_unix_line_ends(text).count("\n") + _SHARD_BREAK.count("\n") for text in self.parts.values())
        return list(accumulate(sizes, initial=1))[:-1]


def kinds_in(words: str) -> list[Kind]:
    return [kind for kind, pattern in _KINDS.items() if pattern.search(words)]


def documents_of(texts: Mapping[str, str]) -> list[Document]:
    """The files of a sharded document become one, named for their folder."""
    paths = {name: PurePosixPath(name) for name in texts}
    folders = {path.parent for path in paths.values() if path.name == "index.md" or _is_named_whole(path.parent.name)}
    sharded = {folder for folder in folders if _holds_shards(folder, list(paths.values()))}
    parts: dict[str, dict[str, str]] = {}
    for name, path in paths.items():
        folder = next((str(folder) for folder in path.parents if folder in sharded), name)
        parts.setdefault(name if _REPORT.search(path.name) else folder, {})[name] = texts[name]
    return [Document(name, files) for name, files in parts.items()]


def _holds_shards(folder: PurePosixPath, paths: list[PurePosixPath]) -> bool:
    """An index.md may just as well list whole documents."""
    inside = [path.relative_to(folder) for path in paths if folder in path.parents]
    if any(path.name == "index.md" and len(path.parts) > 1 for path in inside):
        return False
    names = {part.lower().removesuffix(".md") for path in inside for part in path.parts}
    if folder / "index.md" not in paths:
        return not any(name.startswith(folder.name.lower()) for name in names)
    return bool(kinds_in(folder.name)) or not any(map(_is_named_whole, names))


def _is_named_whole(name: str) -> bool:
    return name.lower() in ("prd", "epics", "epics-and-stories")
