"""Figures and times, as a page spells them."""

import re
from datetime import UTC, datetime

MAX_HEADLINE_CHARACTERS = 150


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def number(count: int) -> str:
    return f"{count:,}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return "<$0.001" if 0 < dollars < 0.0005 else f"${dollars:,.{2 if dollars >= 10 or not dollars else 3}f}"


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s" if seconds >= 0.05 else "<0.1 s"
    whole = round(seconds)
    for size, unit, part, smaller in ((86_400, "d", 3_600, "h"), (3_600, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= size:
            return f"{whole // size} {unit} {whole % size // part} {smaller}"
    return f"{whole} s"


def day(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%d %b %Y}".lstrip("0")


def clock(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%H:%M:%S}"


def share(part: float, whole: float) -> str:
    return f"{100 * part / whole if whole else 0:.2f}%"


def headline(statement: str) -> str:
    """A brief's first sentence, or a ticket's title."""
    line = next((line for line in statement.splitlines() if any(map(str.isalnum, line))), statement)
    line = line.strip().lstrip("# ")[: 2 * MAX_HEADLINE_CHARACTERS]
    sentence = re.split(r"(?<=.{20}[.!?])\s+(?![a-z\d])|(?<=[。！？])", line)[0]
    if len(sentence) <= MAX_HEADLINE_CHARACTERS:
        return sentence
    start = sentence[:MAX_HEADLINE_CHARACTERS]
    return (start.rpartition(" ")[0] or start).rstrip(",;:") + "…"
