"""A file, a part at a time."""

from dataclasses import dataclass
from itertools import islice

from bmad_graph._errors import InputError

MAX_READ_BYTES = 12_000


@dataclass(frozen=True)
class FileText:
    """Lines `first_line` to `last_line` of a file, counted from 1. An empty file's `last_line` is 0."""

    path: str
    text: str
    first_line: int
    last_line: int
    total_lines: int


def excerpt(name: str, text: str, first_line: int) -> FileText:
    lines = text.removesuffix("\n").split("\n") if text else []
    if first_line > max(len(lines), 1):
        raise InputError("line_out_of_range", f"{name} ends at line {len(lines)}. Start at or before that line.")
    taken: list[str] = []
    size = 0
    for line in islice(lines, first_line - 1, None):
        size += len(line.encode()) + 1
        if size > MAX_READ_BYTES:
            taken = taken or [_shortened(line)]
            break
        taken.append(line)
    return FileText(name, "\n".join(taken), first_line, first_line + len(taken) - 1, len(lines))


def _shortened(line: str) -> str:
    kept = line.encode()[:MAX_READ_BYTES].decode(errors="ignore")
    return f"{kept} [{len(line) - len(kept):,} more characters on this line]" if kept != line else line
