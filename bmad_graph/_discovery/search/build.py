"""Writing an index, in two passes: what a name means depends on the words of the whole catalog."""

import json
import math
import sqlite3
import struct
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path

from bmad_graph._discovery.search.families import Family, gather, kinship, remarks_of, undated
from bmad_graph._discovery.search.joins import Joins
from bmad_graph._discovery.search.query import STOP_WORDS, fold, split_words
from bmad_graph._discovery.search.stored import SCHEMA, numbers, pack, unpack, weights
from bmad_graph._discovery.search.vocabulary import Vocabulary, is_skeleton, split_compounds
from bmad_graph._discovery.tables import Table

# Each field is a BM25 document of its own, or a table's width would be held against its name.
FIELD_WEIGHTS = {"name": 1.5, "columns": 1.0, "place": 0.5, "remarks": 0.5}
_ECHO = 0.5
"""What a term's other fields add to its best one. Comments often only repeat a name."""
_K1, _B = 1.2, 0.5
_SHORT_WORD_LENGTHS = range(3, 8)
_POSTING = struct.Struct("If")
"""A family and a weight. Packed, they take a tenth of the memory that Python's own numbers would."""


def write_index(path: Path, tables: Iterable[Table]) -> None:
    """Index `tables` into a new file. Of two with the same name, the first stays."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        census = _store_tables(database, tables)
        splits = split_compounds(census.uses)
        database.executemany("INSERT INTO compounds VALUES (?, ?)", ((w, " ".join(p)) for w, p in splits.items()))
        short = ((w, is_skeleton(w)) for w in census.in_names if len(w) in _SHORT_WORD_LENGTHS and w not in STOP_WORDS)
        database.executemany("INSERT INTO short_words VALUES (?, ?)", short)
        _store_families(database, Vocabulary(splits), census)


class _Census:
    def __init__(self) -> None:
        self.kinships: list[str] = []
        self.uses: Counter[str] = Counter()
        """How many tables use each word."""
        self.in_names: set[str] = set()
        self._lengths: Counter[str] = Counter()

    def add(self, table: Table) -> None:
        self.kinships.append(kinship(table.full_name))
        named = {*split_words(" ".join([table.full_name.rpartition(".")[2], *(c.name for c in table.columns)]))}
        self.in_names |= named
        self.uses.update(named.union(split_words(" ".join(remarks_of(table)).lower())))
        self._lengths.update(_lengths(table))

    def usual_lengths(self) -> dict[str, float]:
        return {field: max(total / len(self.kinships), 1) for field, total in self._lengths.items()}


def _lengths(table: Table) -> dict[str, int]:
    place, _, name = table.full_name.rpartition(".")
    return {
        "name": len(split_words(undated(name))),
        "columns": len(table.columns),
        "place": len(split_words(place)),
        "remarks": sum(map(len, remarks_of(table))),
    }


def _store_tables(database: sqlite3.Connection, tables: Iterable[Table]) -> _Census:
    census = _Census()
    schemas: dict[str, array[int]] = defaultdict(numbers)
    columns: dict[str, array[int]] = defaultdict(numbers)
    for table in tables:
        number, full_name = len(census.kinships), _text(table.full_name)
        schema, _, name = full_name.rpartition(".")
        row = (number, full_name, schema, fold(full_name), fold(name), fold(_text(table.comment)))
        if database.execute("INSERT OR IGNORE INTO tables VALUES (?, ?, ?, ?, ?, ?)", row).rowcount:
            database.execute("INSERT INTO definitions VALUES (?, ?)", (number, pack(table)))
            census.add(table)
            schemas[schema].append(number)
            for column in {fold(_text(column.name)) for column in table.columns}:
                columns[column].append(number)
    database.executemany("INSERT INTO schemas VALUES (?, ?)", schemas.items())
    database.executemany("INSERT INTO columns VALUES (?, ?)", ((name, columns[name]) for name in sorted(columns)))
    return census


def _text(text: str) -> str:
    """A name taken from a file's name can hold bytes that are not text."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _families(database: sqlite3.Connection, kinships: list[str]) -> Iterator[Family]:
    def load(number: int) -> tuple[int, Table]:
        return number, unpack(
            *database.execute("SELECT definition FROM definitions WHERE id = ?", (number,)).fetchone()
        )

    for _, kin in groupby(sorted(enumerate(kinships), key=itemgetter(1)), key=itemgetter(1)):
        yield from gather(load(number) for number, _ in kin)


def _store_families(database: sqlite3.Connection, vocabulary: Vocabulary, census: _Census) -> None:
    joins, usual = Joins(vocabulary), census.usual_lengths()
    family_of = numbers(bytes(len(census.kinships) * numbers().itemsize))
    postings: dict[str, bytearray] = defaultdict(bytearray)
    names: list[tuple[str, list[str]]] = []
    for number, family in enumerate(_families(database, census.kinships)):
        members = family.by_preference()
        database.execute("INSERT INTO members VALUES (?, ?)", (number, json.dumps(members)))
        for member, _ in members:
            family_of[member] = number
        schema, _, name = members[0][1].rpartition(".")
        names.append((schema, list(map(vocabulary.term, vocabulary.parts(undated(name))))))
        joins.add(number, family)
        for term, weight in _weigh(family, vocabulary, usual).items():
            postings[term] += _POSTING.pack(number, weight)

    def rarity(term: str) -> float:
        holders = len(postings.get(term, b"")) // _POSTING.size
        return math.log(1 + (len(names) - holders + 0.5) / (holders + 0.5))

    database.execute("INSERT INTO family_of_each_table VALUES (?)", (family_of,))
    database.executemany(
        "INSERT INTO families VALUES (?, ?, ?)",
        ((n, schema, json.dumps({term: rarity(term) for term in terms})) for n, (schema, terms) in enumerate(names)),
    )
    database.executemany(
        "INSERT INTO terms VALUES (?, ?, ?, ?)",
        (
            (term, rarity(term), numbers(postings[term])[::2], weights(postings[term])[1::2])
            for term in sorted(postings)
        ),
    )
    postings.clear()
    database.executemany(
        "INSERT INTO neighbours VALUES (?, ?)",
        ((number, json.dumps(sorted(strengths.items()))) for number, strengths in sorted(joins.neighbours().items())),
    )


def _weigh(family: Family, vocabulary: Vocabulary, usual: dict[str, float]) -> dict[str, float]:
    """Each term's BM25 weight in the family, before its rarity is counted."""
    name = vocabulary.name_terms(undated(family.first.full_name.rpartition(".")[2]))
    # A shard's date is a part of where it is.
    places = {part for _, full_name in family.members for part in full_name.split(".")[:-1]}
    places.update(word for _, full_name in family.members for word in split_words(full_name) if word.isdigit())
    fields = {
        "columns": Counter(chain.from_iterable(vocabulary.name_terms(c.name) for c in family.columns.values())),
        "remarks": Counter(vocabulary.prose_terms(" ".join([*remarks_of(family.first), *family.remarks]))),
        "name": Counter(name),
        "place": Counter({term for place in places for term in vocabulary.name_terms(place)}),
    }
    lengths = _lengths(family.first)
    found: dict[str, list[float]] = defaultdict(list)
    for field, counts in fields.items():
        damping, scale = _K1 * (1 - _B + _B * lengths[field] / usual[field]), FIELD_WEIGHTS[field] * (_K1 + 1)
        for term, count in counts.items():
            found[term].append(scale * count / (count + damping))
    return {
        term: each[0] if len(each) == 1 else (1 - _ECHO) * max(each) + _ECHO * sum(each) for term, each in found.items()
    }
