"""The tables that fit a pattern. Texts are parted by NUL: one long text is searched many times quicker than rows."""

import fnmatch
import heapq
import re
import sqlite3
from collections.abc import Iterator, Sequence
from functools import cached_property

from bmad_graph._discovery.search.stored import holders_of, numbers

_PIECES_COUNTED = 4


class PatternFinder:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._loaded: dict[tuple[str, str], list[str]] = {}

    def tiers(self, glob: str) -> Iterator[list[int]]:
        """Those that fit by name, by full name, by a column and by comment. Each is sought only when asked for.

        Within a tier, the shortest name comes first.
        """
        yield self._tables("names", glob)
        yield self._tables("full_names", f"*.{glob}" if glob[0] != "*" else glob)
        fitting = _Glob(glob).fitting
        holders: set[int] = set()
        for text in self._texts("names", "column_names"):
            holders.update(*(holders_of(self._database, text[start:end]) for start, end in fitting(text)))
        yield [table for tables in self._listed for table in filter(holders.__contains__, tables)] if holders else []
        yield self._tables("comments", glob)

    @cached_property
    def _listed(self) -> list[Sequence[int]]:
        return [numbers(tables) for (tables,) in self._database.execute("SELECT tables FROM listings")]

    def _texts(self, field: str, table: str) -> list[str]:
        if (field, table) not in self._loaded:
            rows = self._database.execute(f"SELECT {field} FROM {table}")
            self._loaded[field, table] = [text.decode() for (text,) in rows]
        return self._loaded[field, table]

    def _tables(self, field: str, glob: str) -> list[int]:
        fitting, found = _Glob(glob).fitting, []
        for tables, text in zip(self._listed, self._texts(field, "listings"), strict=True):
            place = counted = 0
            for start, _ in fitting(text):
                place += text.count("\0", counted, start)
                counted = start
                found.append(tables[place])
        return found


class _Glob:
    def __init__(self, glob: str) -> None:
        self._pieces = heapq.nlargest(_PIECES_COUNTED, filter(None, re.split(r"\*|\[.\]", glob)), key=len) or [""]
        self._fits = re.compile(fnmatch.translate(glob)).match

    def fitting(self, text: str) -> Iterator[tuple[int, int]]:
        """The span of each part that fits. Only those that hold the pattern's rarest piece are tried."""
        piece = min(self._pieces, key=text.count) if len(self._pieces) > 1 else self._pieces[0]
        end = -1
        while (found := text.find(piece, end + 1)) >= 0:
            start, end = text.rfind("\0", 0, found) + 1, text.find("\0", found)
            if end < 0:
                end = len(text)
            if self._fits(text, start, end):
                yield start, end
