"""Writing an index, in two passes: what a name means depends on the words of the whole catalog."""

import gc
import marshal
import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from bmad_graph._discovery.search.arrays import batches
from bmad_graph._discovery.search.census import Census
from bmad_graph._discovery.search.families import Family, Outline, gather, kinship, outline
from bmad_graph._discovery.search.family_writer import FamilyWriter
from bmad_graph._discovery.search.query import STOP_WORDS, fold
from bmad_graph._discovery.search.stored import INDEXES, SCHEMA, numbers, pack, unpack
from bmad_graph._discovery.search.vocabulary import Vocabulary, is_skeleton, split_compounds
from bmad_graph._discovery.tables import Table

_SHORT_WORD_LENGTHS = range(3, 8)


class _Entry(NamedTuple):
    outline: Outline
    comment: str
    definition: bytes


def write_index(path: Path, tables: Iterable[Table]) -> None:
    """Index `tables` into a new file. Of two with the same name, the first stays."""
    with closing(sqlite3.connect(path)) as database, database, _collector_paused():
        database.executescript(SCHEMA)
        census = Census(database)
        for outlines in _store_tables(database, tables):
            census.add(outlines)
        _store_listings(database)
        writer = FamilyWriter(database, _store_vocabulary(database, census.finish()), census)
        for families in batches(_families(database), lambda family: family.characters):
            writer.add(families)
        writer.finish()
        database.executescript(INDEXES)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A build makes millions of objects and no cycles, so looking for cycles would only cost a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _store_tables(database: sqlite3.Connection, tables: Iterable[Table]) -> Iterator[list[Outline]]:
    schemas: dict[str, array[int]] = defaultdict(numbers)
    database.execute("CREATE TEMPORARY TABLE outlines (kinship TEXT, outline BLOB)")
    database.execute("CREATE INDEX outlines_by_kinship ON outlines (kinship)")  # Spares sorting a copy of them all.
    database.execute("CREATE TEMPORARY TABLE unlisted (id INTEGER PRIMARY KEY, full_name TEXT, comment TEXT)")
    for batch in batches(_entries(tables), lambda entry: len(entry.definition)):
        outlines = [entry.outline for entry in batch]
        named = ((each.number, fold(each.full_name), fold(each.full_name.rpartition(".")[2])) for each in outlines)
        database.executemany("INSERT INTO tables VALUES (?, ?, ?)", named)
        described = ((each.number, each.full_name, fold(comment)) for each, comment, _ in batch)
        database.executemany("INSERT INTO unlisted VALUES (?, ?, ?)", described)
        database.executemany("INSERT INTO definitions VALUES (?, ?)", ((each.number, text) for each, _, text in batch))
        by_kinship = ((kinship(each.full_name), marshal.dumps((*each,))) for each in outlines)
        database.executemany("INSERT INTO outlines VALUES (?, ?)", by_kinship)
        for each in outlines:
            schemas[each.full_name.rpartition(".")[0]].append(each.number)
        yield outlines
    database.executemany("INSERT INTO schemas VALUES (?, ?)", schemas.items())


def _entries(tables: Iterable[Table]) -> Iterator[_Entry]:
    seen: set[str] = set()
    for table in tables:
        definition = pack(table)
        if b"?" in definition:  # A name taken from a file's name can hold bytes that are not text.
            table = unpack(definition)
        if table.full_name not in seen:
            yield _Entry(outline(len(seen), table), table.comment, definition)
            seen.add(table.full_name)


def _store_listings(database: sqlite3.Connection) -> None:
    """What patterns are sought in, shortest name first."""
    rows = database.execute("""
        SELECT id, folded_name, '.' || folded, comment FROM tables JOIN unlisted USING (id)
        ORDER BY length(folded_name), full_name
    """)
    for batch in batches(rows, lambda row: sum(map(len, row[1:]))):
        tables, *fields = zip(*batch, strict=True)
        texts = ("\0".join([text.replace("\0", " ") for text in field]).encode() for field in fields)
        database.execute("INSERT INTO listings VALUES (?, ?, ?, ?)", (array("I", tables), *texts))


def _store_vocabulary(database: sqlite3.Connection, uses: dict[str, int]) -> Vocabulary:
    splits = split_compounds(uses)
    database.executemany("INSERT INTO compounds VALUES (?, ?)", ((w, " ".join(p)) for w, p in splits.items()))
    short = sorted(word for word in uses if len(word) in _SHORT_WORD_LENGTHS and word not in STOP_WORDS)
    database.executemany("INSERT INTO short_words VALUES (?, ?)", ((word, is_skeleton(word)) for word in short))
    return Vocabulary(splits)


def _families(database: sqlite3.Connection) -> Iterator[Family]:
    for _, kin in groupby(database.execute("SELECT * FROM outlines ORDER BY kinship, rowid"), key=itemgetter(0)):
        yield from gather(Outline(*marshal.loads(stored)) for _, stored in kin)
