"""What the first pass learns of the whole catalog: which tables hold each column, and how often words are used."""

import marshal
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from bmad_graph._discovery.search.arrays import Keys, hashes_of, keys_of, run_starts, sizes
from bmad_graph._discovery.search.families import Outline, undated
from bmad_graph._discovery.search.lexicon import WordNumbers
from bmad_graph._discovery.search.postings import Postings
from bmad_graph._discovery.search.query import fold, split_words
from bmad_graph._discovery.search.weights import FIELD_WEIGHTS, field_lengths


class Census:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.tables = 0
        self.numbers = WordNumbers()
        self._database = database
        self._holders = Postings()
        self._lengths = np.zeros(len(FIELD_WEIGHTS), np.int64)
        self._uses = np.zeros(0, np.int64)
        self._table_names = _Distinct(database, "table_spellings")
        self._column_names = _Distinct(database, "column_spellings")

    def add(self, tables: Sequence[Outline]) -> None:
        self.tables += len(tables)
        self._lengths += field_lengths(tables).sum(axis=0)
        self._table_names.add([undated(table.full_name.rpartition(".")[2]) for table in tables])
        self._column_names.add(names := [name for table in tables for name in table.columns])
        numbers = np.array([table.number for table in tables], np.uint32)
        self._holders.add(keys_of(map(fold, names)), np.repeat(numbers, sizes(table.columns for table in tables)))

    def finish(self) -> dict[str, int]:
        """Store the columns, and say how many different names use each word."""
        self._database.executemany("INSERT INTO columns VALUES (?, ?)", self._holders.drain())
        for names in self._column_names.drain():
            self._database.execute("INSERT INTO column_names VALUES (?)", (fold("\0".join(names)).encode(),))
            self._count_words(names)
        for names in self._table_names.drain():
            self._count_words(names)
        return dict(zip(self.numbers.words, self._uses.tolist(), strict=True))

    def usual_lengths(self) -> NDArray[np.float64]:
        return np.maximum(self._lengths / max(self.tables, 1), 1)

    def _count_words(self, names: list[str]) -> None:
        uses = np.bincount(self.numbers.of(split_words(" ".join(names))), minlength=len(self._uses))
        uses[: len(self._uses)] += self._uses
        self._uses = uses


class _Distinct:
    """A set of names that holds only their hashes in memory."""

    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._database, self._table = database, table
        self._hashes: list[Keys] = [np.empty(0, np.int64)]
        database.execute(f"CREATE TEMPORARY TABLE {table} (names BLOB)")

    def add(self, names: list[str]) -> None:
        names = list(dict.fromkeys(names))
        self._hashes.append(hashes_of(names))
        self._database.execute(f"INSERT INTO {self._table} VALUES (?)", (marshal.dumps(names),))

    def drain(self) -> Iterator[list[str]]:
        hashes, self._hashes = np.concatenate(self._hashes), []
        order = np.argsort(hashes)
        is_first = np.zeros(len(hashes), bool)
        is_first[np.minimum.reduceat(order, run_starts(hashes[order]))] = True
        for (stored,) in self._database.execute(f"SELECT names FROM {self._table} ORDER BY rowid"):
            names = marshal.loads(stored)
            yield list(compress(names, is_first[: len(names)].tolist()))
            is_first = is_first[len(names) :]
