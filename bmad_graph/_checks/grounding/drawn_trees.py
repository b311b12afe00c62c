"""The files and folders in a drawn tree. It may show what is to be built, so a missing one is only doubtful."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from bmad_graph._checks.grounding.claim import Verdict
from bmad_graph._checks.grounding.file_names import FileNames
from bmad_graph._checks.grounding.mentions import Line

_ENTRY = re.compile(r"([\s\u2500-\u257f|`+\\-]*+)([\w.][\w./+-]*)(\s.*)?")
_SAYS_NEW = re.compile(r"\b(?:new|proposed|planned|to be created|generated)\b", re.IGNORECASE)
_MOST_ENTRIES = 500


@dataclass(frozen=True)
class _Entry:
    line: int
    parts: tuple[str, ...]


def drawn_paths(lines: Sequence[Line], files: FileNames) -> Iterator[tuple[int, Verdict]]:
    """Each with its line. A tree of which less than half exists is a plan, and is left alone."""
    for is_drawn, block in groupby(lines, key=_may_be_drawn):
        entries = list(_entries(list(block))) if is_drawn else []
        if any(len(each.parts) > 1 for each in entries) and len(entries) <= _MOST_ENTRIES:
            verdicts = list(_verdicts(entries, files))
            if 2 * sum(verdict.standing == "found" for _, verdict in verdicts) >= len(verdicts):
                yield from verdicts


def _may_be_drawn(line: Line) -> bool:
    is_plain = line.language in ("", "text", "txt", "plaintext", "tree", "bash", "sh", "shell")
    return line.setting == "code" and is_plain and not line.is_a_fence


def _entries(block: list[Line]) -> Iterator[_Entry]:
    """Without the new ones and what they hold."""
    parents: list[tuple[int, str, bool]] = []
    for line in block:
        if not (entry := _ENTRY.fullmatch(line.text)) or not entry[2].strip("./"):
            continue
        indent, is_drawn = len(entry[1]), bool(entry[1].strip())
        parents = [each for each in parents if each[0] < indent]
        if not is_drawn and not entry[2].endswith("/") and not (parents and parents[-1][1].endswith("/")):
            continue
        parents.append((indent, entry[2], bool(_SAYS_NEW.search(entry[3] or ""))))
        if not any(is_new for *_, is_new in parents):
            yield _Entry(line.number, tuple(name for _, name, _ in parents))


def _verdicts(entries: list[_Entry], files: FileNames) -> Iterator[tuple[int, Verdict]]:
    # A single root is often the clone's own folder, under any name.
    has_one_root = sum(len(each.parts) == 1 for each in entries) == 1
    skipped = int(has_one_root and not files.exists(entries[0].parts[0]))
    missing: set[tuple[str, ...]] = set()
    for entry in (each for each in entries if each.parts[skipped:]):
        path = "/".join([*(part.rstrip("/") for part in entry.parts[skipped:-1]), entry.parts[-1]])
        verdict = None if entry.parts[:-1] in missing else files.look_up(path)
        if not verdict or verdict.standing != "found":
            missing.add(entry.parts)
        if verdict and verdict.standing != "unverified":
            yield entry.line, verdict if verdict.standing == "found" else replace(verdict, standing="doubtful")
