"""Faults of a document's form: repeated sections, unfilled slots and shards that the index omits."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from urllib.parse import unquote

from bmad_graph._checks.finding import PlacedFinding
from bmad_graph._documents.backlog import epic_named, story_named
from bmad_graph._documents.lines import Line, read_lines
from bmad_graph._documents.sections import plain_title

_SLOT = re.compile(r"(?<![$\\{])\{\{ ?[A-Za-z_][\w.-]* ?\}\}")
_LONE_SLOT = re.compile(r"[\s>#*_-]*(?:[^{}:]{1,40}:[*_\s]*)?(\{\{?[A-Za-z_][\w.-]*\}\}?)[*_\s]*")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`).+?(?<!`)\1(?!`)")


def repeated_sections(name: str, text: str) -> Iterator[PlacedFinding]:
    """Headings that repeat under one parent. Epics are listed twice by design, and stories are checked apart."""
    parents: list[Line] = []
    first: dict[tuple[int, int, str], int] = {}
    for line in (line for line in read_lines(text) if line.level):
        parents = [parent for parent in parents if parent.level < line.level]
        place = (parents[-1].number if parents else 0, line.level, plain_title(line.title))
        parents.append(line)
        if first.setdefault(place, line.number) != line.number and not (
            epic_named(line.title) or story_named(line.title)
        ):
            message = f'The section "{line.title}" repeats the one at line {first[place]}.'
            yield PlacedFinding("repeated_section", "warning", message, name, line.number)


def unfilled_slots(name: str, text: str) -> Iterator[PlacedFinding]:
    """A slot in a heading, or in place of a value, is an error. Within a sentence it may describe a template."""
    for line in read_lines(text):
        if "{" not in line.text or line.in_code or line.text.startswith(("    ", "\t")):
            continue
        prose = _CODE_SPAN.sub("code", line.text)
        lone = _LONE_SLOT.fullmatch(prose)
        if slots := [lone[1]] if lone else _SLOT.findall(prose):
            message = f"A template slot is unfilled: {', '.join(dict.fromkeys(slots))}."
            yield PlacedFinding(
                "unfilled_slot", "error" if lone or line.level else "warning", message, name, line.number
            )


def unlinked_shards(folder: str, parts: Mapping[str, str]) -> Iterator[PlacedFinding]:
    index = str(PurePosixPath(folder, "index.md"))
    links = unquote(parts.get(index, ""))
    for name in parts if index in parts else ():
        if name != index and PurePosixPath(name).name not in links:
            message = f"{index} does not link to this shard. It was read all the same."
            yield PlacedFinding("unlinked_shard", "warning", message, name, 1)
