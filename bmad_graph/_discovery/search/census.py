"""What the first pass learns of the whole catalog: which tables hold each column, and how often words are used."""

import sqlite3
from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bmad_graph._discovery.search.arrays import Indices, hashes_of, keys_of, sizes
from bmad_graph._discovery.search.families import Outline, undated
from bmad_graph._discovery.search.numbering import Numbering
from bmad_graph._discovery.search.postings import Postings
from bmad_graph._discovery.search.query import fold
from bmad_graph._discovery.search.weights import FIELD_WEIGHTS, field_lengths
from bmad_graph._discovery.search.words import WordNumbers


class Census:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.tables = 0
        self.numbers = WordNumbers()
        self._database = database
        self._holders = Postings()
        self._lengths = np.zeros(len(FIELD_WEIGHTS), np.int64)
        self._uses = array("q")
        self._table_names, self._column_names = Numbering(), Numbering()
        self._column_keys = array("q")
        """For each numbered spelling of a column."""

    def add(self, tables: Sequence[Outline]) -> None:
        self.tables += len(tables)
        self._lengths += field_lengths(tables).sum(axis=0)
        columns = [name for table in tables for name in table.columns]
        numbers = np.array([table.number for table in tables], np.uint32)
        spellings, new = _numbered(columns, self._column_names)
        if folded := list(map(str.lower if all(map(str.isascii, new)) else fold, new)):
            self._column_keys.frombytes(keys_of(folded).tobytes())
            self._database.execute("INSERT INTO column_names VALUES (?)", ("\0".join(folded).encode(),))
        holders = np.repeat(numbers, sizes(table.columns for table in tables))
        self._holders.add(np.asarray(self._column_keys)[spellings], holders)
        names = [undated(table.full_name.rpartition(".")[2]) for table in tables]
        words, _ = self.numbers.of(new + _numbered(names, self._table_names)[1])
        self._uses.extend([0] * (len(self.numbers.words) - len(self._uses)))
        np.add.at(np.asarray(self._uses), words, 1)

    def finish(self) -> dict[str, int]:
        """Store the columns, and say how many different names use each word."""
        del self._table_names, self._column_names, self._column_keys
        self._database.executemany("INSERT INTO columns VALUES (?, ?, ?, ?)", self._holders.drain())
        return dict(zip(self.numbers.words, self._uses, strict=True))

    def usual_lengths(self) -> NDArray[np.float64]:
        return np.maximum(self._lengths / max(self.tables, 1), 1)


def _numbered(names: Sequence[str], seen: Numbering) -> tuple[Indices, list[str]]:
    """The number of each name, and the new names."""
    numbers, new = seen.of(hashes_of(names))
    return numbers, list(map(names.__getitem__, new.tolist()))
