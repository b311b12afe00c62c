"""Writing an index, in two passes: what a name means depends on the words of the whole catalog."""

import gc
import json
import marshal
import sqlite3
import sys
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, combinations, groupby, islice, repeat
from operator import iadd, itemgetter
from pathlib import Path

from bmad_graph._discovery.search.families import Family, Outline, dates_in, gather, kinship, outline, undated
from bmad_graph._discovery.search.joins import Joins
from bmad_graph._discovery.search.query import STOP_WORDS, fold, split_words
from bmad_graph._discovery.search.stored import INDEXES, POSTING, SCHEMA, numbers, pack, rarity, unpack
from bmad_graph._discovery.search.vocabulary import Name, Vocabulary, is_skeleton, split_compounds
from bmad_graph._discovery.tables import Table

# Each field is a BM25 document of its own, or a table's width would be held against its name.
FIELD_WEIGHTS = {"name": 1.5, "columns": 1.0, "place": 0.5, "remarks": 0.5}
_ECHO = 0.5
"""What a term's other fields add to its best one. Comments often only repeat a name."""
_K1, _B = 1.2, 0.5
_SHORT_WORD_LENGTHS = range(3, 8)


def write_index(path: Path, tables: Iterable[Table]) -> None:
    """Index `tables` into a new file. Of two with the same name, the first stays."""
    with closing(sqlite3.connect(path)) as database, database, _collector_paused():
        database.executescript(SCHEMA)
        census = _store_tables(database, tables)
        uses = census.word_uses()
        splits = split_compounds(uses)
        database.executemany("INSERT INTO compounds VALUES (?, ?)", ((w, " ".join(p)) for w, p in splits.items()))
        short = ((w, is_skeleton(w)) for w in uses if len(w) in _SHORT_WORD_LENGTHS and w not in STOP_WORDS)
        database.executemany("INSERT INTO short_words VALUES (?, ?)", short)
        vocabulary = Vocabulary(splits)
        vocabulary.expect(uses)
        census.holders.clear()
        _store_families(database, vocabulary, census)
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


class _Census:
    def __init__(self) -> None:
        self.tables = 0
        self.table_names: set[str] = set()
        self.holders: dict[str, bytearray] = defaultdict(bytearray)
        """The tables that have each column."""
        self._lengths: Counter[str] = Counter()

    def add(self, table: Outline) -> None:
        self.tables += 1
        self.table_names.add(undated(table.full_name.rpartition(".")[2]))
        numbered = repeat(table.number.to_bytes(numbers().itemsize, sys.byteorder))
        deque(map(iadd, map(self.holders.__getitem__, table.columns), numbered), maxlen=0)
        self._lengths.update(_lengths(table))

    def word_uses(self) -> Counter[str]:
        """How many different names use each word."""
        return Counter(split_words(" ".join([*self.table_names, *self.holders])))

    def usual_lengths(self) -> dict[str, float]:
        return {field: max(total / self.tables, 1) for field, total in self._lengths.items()}


def _lengths(table: Outline) -> dict[str, int]:
    place, _, name = table.full_name.rpartition(".")
    return {
        "name": len(split_words(name)),
        "columns": len(table.columns),
        "place": len(place),
        "remarks": len(table.remarks),
    }


def _store_tables(database: sqlite3.Connection, tables: Iterable[Table]) -> _Census:
    census = _Census()
    schemas: dict[str, array[int]] = defaultdict(numbers)
    database.execute("CREATE TEMPORARY TABLE outlines (kinship TEXT, outline BLOB)")
    for table in tables:
        number, definition = census.tables, pack(table)
        if b"?" in definition:  # A name taken from a file's name can hold bytes that are not text.
            table = unpack(definition)
        schema, _, name = table.full_name.rpartition(".")
        row = (number, table.full_name, schema, fold(table.full_name), fold(name), fold(table.comment))
        if not database.execute("INSERT OR IGNORE INTO tables VALUES (?, ?, ?, ?, ?, ?)", row).rowcount:
            continue
        database.execute("INSERT INTO definitions VALUES (?, ?)", (number, definition))
        searched = outline(number, table)
        database.execute("INSERT INTO outlines VALUES (?, ?)", (kinship(table.full_name), marshal.dumps((*searched,))))
        census.add(searched)
        schemas[schema].append(number)
    database.executemany("INSERT INTO schemas VALUES (?, ?)", schemas.items())
    columns = list(map(fold, census.holders))
    database.executemany("INSERT INTO columns VALUES (?, ?)", zip(columns, census.holders.values(), strict=True))
    database.execute("INSERT INTO column_names VALUES (?)", ("\0".join(columns).encode(),))
    return census


def _families(database: sqlite3.Connection) -> Iterator[Family]:
    for _, kin in groupby(database.execute("SELECT * FROM outlines ORDER BY kinship, rowid"), key=itemgetter(0)):
        yield from gather(Outline(*marshal.loads(stored)) for _, stored in kin)


def _store_families(database: sqlite3.Connection, vocabulary: Vocabulary, census: _Census) -> None:
    joins, usual = Joins(vocabulary), census.usual_lengths()
    family_of = array("I", [0]) * census.tables
    postings: dict[str, bytearray] = defaultdict(bytearray)
    names: list[tuple[str, tuple[str, ...]]] = []
    for number, family in enumerate(_families(database)):
        members = family.by_preference()
        database.execute("INSERT INTO members VALUES (?, ?)", (number, json.dumps(members)))
        for member, _ in members:
            family_of[member] = number
        schema, _, name = members[0][1].rpartition(".")
        names.append((schema, vocabulary.name(undated(name))[0]))
        columns = list(map(vocabulary.name, family.columns))
        joins.add(number, family, columns)
        _post(postings, number, _fields(family, columns, vocabulary), _lengths(family.first), usual)

    database.execute("INSERT INTO family_of_each_table VALUES (?)", (family_of,))
    for number, (schema, terms) in enumerate(names):
        rarities = {term: rarity(len(postings[term]) // POSTING.size, len(names)) for term in terms}
        database.execute("INSERT INTO families VALUES (?, ?, ?)", (number, schema, json.dumps(rarities)))
    database.executemany("INSERT INTO terms VALUES (?, ?)", postings.items())
    postings.clear()
    database.executemany(
        "INSERT INTO neighbours VALUES (?, ?)",
        ((number, json.dumps(sorted(strengths.items()))) for number, strengths in sorted(joins.neighbours().items())),
    )


def _fields(family: Family, columns: list[Name], vocabulary: Vocabulary) -> dict[str, Counter[str]]:
    remarks = vocabulary.prose(family.first.remarks)
    for other in islice(family.remarks, 1, None):
        remarks |= vocabulary.prose(other)
    places: set[str] = set()
    for _, full_name in family.members:
        *place, name = full_name.split(".")
        places.update(place, dates_in(name))
    name = undated(family.first.full_name.rpartition(".")[2])
    return {
        "remarks": remarks,
        "columns": Counter(chain.from_iterable(map(itemgetter(1), columns))),
        "name": Counter(set(vocabulary.name(name)[1])),
        "place": Counter({term for place in places for term in vocabulary.name(place)[1]}),
    }


def _post(
    postings: dict[str, bytearray],
    number: int,
    fields: dict[str, Counter[str]],
    lengths: dict[str, int],
    usual: dict[str, float],
) -> None:
    """Add a family to each of its terms, with the BM25 weight that the term has before its rarity is counted."""
    repeated: dict[str, list[float]] = {
        term: [] for first, second in combinations(fields.values(), 2) for term in first.keys() & second.keys()
    }
    for field, counts in fields.items():
        damping, scale = _K1 * (1 - _B + _B * lengths[field] / usual[field]), FIELD_WEIGHTS[field] * (_K1 + 1)
        weights = {count: scale * count / (count + damping) for count in set(counts.values())}
        for term in repeated.keys() & counts.keys():
            repeated[term].append(weights[counts.pop(term)])
        packed = {count: POSTING.pack(number, weight) for count, weight in weights.items()}
        # This is the innermost loop, which `map` keeps out of the interpreter.
        deque(map(iadd, map(postings.__getitem__, counts), map(packed.__getitem__, counts.values())), maxlen=0)
    for term, each in repeated.items():
        postings[term] += POSTING.pack(number, (1 - _ECHO) * max(each) + _ECHO * sum(each))
