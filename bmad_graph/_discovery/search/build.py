"""Writing an index, in two passes: what a name means depends on the words of the whole catalog."""

import json
import marshal
import sqlite3
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, groupby, islice, repeat
from operator import iadd, itemgetter
from pathlib import Path

from bmad_graph._discovery.search.families import Family, Outline, dates_in, gather, kinship, outline, undated
from bmad_graph._discovery.search.joins import Joins
from bmad_graph._discovery.search.query import STOP_WORDS, fold, split_words
from bmad_graph._discovery.search.stored import POSTING, SCHEMA, numbers, pack, rarity, unpack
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
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        census = _store_tables(database, tables)
        splits = split_compounds(census.uses)
        database.executemany("INSERT INTO compounds VALUES (?, ?)", ((w, " ".join(p)) for w, p in splits.items()))
        short = ((w, is_skeleton(w)) for w in census.in_names if len(w) in _SHORT_WORD_LENGTHS and w not in STOP_WORDS)
        database.executemany("INSERT INTO short_words VALUES (?, ?)", short)
        vocabulary = Vocabulary(splits)
        vocabulary.stems.learn(census.uses)
        _store_families(database, vocabulary, census)


class _Census:
    def __init__(self) -> None:
        self.tables = 0
        self.uses: Counter[str] = Counter()
        """How many tables use each word."""
        self.in_names: set[str] = set()
        self._lengths: Counter[str] = Counter()

    def add(self, table: Outline) -> None:
        self.tables += 1
        named = set(split_words(" ".join([table.full_name.rpartition(".")[2], *table.columns])))
        self.in_names |= named
        self.uses.update(named.union(split_words(table.remarks)))
        self._lengths.update(_lengths(table))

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
    columns: dict[str, array[int]] = defaultdict(numbers)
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
        for column in set(fold("\0".join(searched.columns)).split("\0")):
            columns[column].append(number)
    database.executemany("INSERT INTO schemas VALUES (?, ?)", schemas.items())
    database.executemany("INSERT INTO columns VALUES (?, ?)", _in_order(columns))
    database.execute("INSERT INTO column_names VALUES (?)", ("\n".join(columns),))
    return census


def _in_order(rows: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    keys = sorted(rows)
    return zip(keys, map(rows.__getitem__, keys), strict=True)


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
        weights = _weigh(_fields(family, columns, vocabulary), _lengths(family.first), usual)
        # This is the innermost loop, which `map` keeps out of the interpreter.
        packed = map(POSTING.pack, repeat(number), weights.values())
        deque(map(iadd, map(postings.__getitem__, weights), packed), maxlen=0)

    database.execute("INSERT INTO family_of_each_table VALUES (?)", (family_of,))
    for number, (schema, terms) in enumerate(names):
        rarities = {term: rarity(len(postings[term]) // POSTING.size, len(names)) for term in terms}
        database.execute("INSERT INTO families VALUES (?, ?, ?)", (number, schema, json.dumps(rarities)))
    database.executemany("INSERT INTO terms VALUES (?, ?)", _in_order(postings))
    postings.clear()
    database.executemany(
        "INSERT INTO neighbours VALUES (?, ?)",
        ((number, json.dumps(sorted(strengths.items()))) for number, strengths in sorted(joins.neighbours().items())),
    )


def _fields(family: Family, columns: list[Name], vocabulary: Vocabulary) -> dict[str, Counter[str]]:
    remarks = Counter(vocabulary.prose(family.first.remarks))
    for other in islice(family.remarks, 1, None):
        remarks |= Counter(vocabulary.prose(other))
    places = set()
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


def _weigh(fields: dict[str, Counter[str]], lengths: dict[str, int], usual: dict[str, float]) -> dict[str, float]:
    """Each term's BM25 weight, before its rarity is counted."""
    weights: dict[str, float] = {}
    for field, counts in fields.items():
        damping, scale = _K1 * (1 - _B + _B * lengths[field] / usual[field]), FIELD_WEIGHTS[field] * (_K1 + 1)
        by_count = {count: scale * count / (count + damping) for count in set(counts.values())}
        own = dict(zip(counts, map(by_count.__getitem__, counts.values()), strict=True))
        for term in own.keys() & weights.keys():
            first, second = own[term], weights[term]
            own[term] = first + _ECHO * second if first > second else second + _ECHO * first
        weights |= own
    return weights
