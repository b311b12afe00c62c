"""A pack's CSV file as a step needs it: without the columns that are there for other steps."""

import csv
import io
import re

_IDENTIFIER = re.compile(r"(?<![\w{/.-])[a-z][a-z\d]*(?:_[a-z\d]+)+(?![\w}/.-]\w)")


def narrowed(table: str, step_text: str) -> tuple[str, list[str]]:
    """The table, and the columns that were left out of it. In any doubt it stays whole."""
    try:
        header, *rows = filter(None, csv.reader(io.StringIO(table)))
    except (csv.Error, ValueError):
        return table, []
    lists = [names for line in step_text.split("\n") if (names := set(_IDENTIFIER.findall(line))) & set(header[1:])]
    # A step that lists a column which is not there has to look through all the others for its stand-in.
    if not lists or any(names - set(header) for names in lists) or any(len(row) != len(header) for row in rows):
        return table, []
    words = step_text.lower().replace("_", " ").replace("-", " ")
    # A one-word column may be meant by any sentence.
    kept = [
        at for at, name in enumerate(header) if not at or "_" not in name or name.lower().replace("_", " ") in words
    ]
    if len(kept) == len(header):
        return table, []
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([row[at] for at in kept] for row in (header, *rows))
    return text.getvalue(), [name for at, name in enumerate(header) if at not in kept]
