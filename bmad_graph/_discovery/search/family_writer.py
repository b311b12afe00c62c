"""The second pass: each family with its members, its terms and the families that it joins."""

import marshal
import sqlite3
from array import array
from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np
from pydantic_core import to_json

from bmad_graph._discovery.search.arrays import keys_of, owners
from bmad_graph._discovery.search.census import Census
from bmad_graph._discovery.search.families import Family, undated
from bmad_graph._discovery.search.joins import Joins
from bmad_graph._discovery.search.lexicon import Lexicon, Terms
from bmad_graph._discovery.search.postings import Postings
from bmad_graph._discovery.search.stored import POSTING, list_of, rarity
from bmad_graph._discovery.search.vocabulary import Vocabulary
from bmad_graph._discovery.search.weights import field_lengths, weigh


class FamilyWriter:
    """Families are numbered in the order in which they are added."""

    def __init__(self, database: sqlite3.Connection, vocabulary: Vocabulary, census: Census) -> None:
        self._database, self._vocabulary = database, vocabulary
        self._lexicon = Lexicon(vocabulary, census.numbers)
        self._usual_lengths = census.usual_lengths()
        self._family_of = array("I", [0]) * census.tables
        self._families = 0
        self._names: list[bytes] = []
        """For each batch, the schema and the name's terms of each family. Packed, they take less memory."""
        self._postings = Postings()
        self._joins = Joins(vocabulary)

    def add(self, families: Sequence[Family]) -> None:
        first = self._families
        self._families += len(families)
        columns = [name for family in families for name in family.columns]
        family_of = owners(family.columns for family in families)
        column_terms, endings = self._lexicon.names(columns)
        key_columns: list[list[str]] = [[] for _ in families]
        is_key = np.isin(endings, keys_of(self._joins.key_endings))
        for column, family in zip(np.flatnonzero(is_key).tolist(), family_of[is_key].tolist(), strict=True):
            key_columns[family].append(columns[column])

        shown, names, places, read = [], [], [], self._vocabulary.name
        self._store_members(first, preferred := [family.by_preference() for family in families])
        for number, (family, members, joining) in enumerate(zip(families, preferred, key_columns, strict=True), first):
            schema, _, name = members[0][1].rpartition(".")
            shown.append((schema, read(undated(name))[0]))
            self._joins.add(number, family, joining)
            names.append(set(read(undated(family.first.full_name.rpartition(".")[2]))[1]))
            places.append({term for place in family.places() for term in read(place)[1]})
        self._names.append(marshal.dumps(shown))
        fields = {
            "name": Terms.listed(names),
            "columns": Terms(column_terms.keys, family_of[column_terms.owners]),
            "place": Terms.listed(places),
            "remarks": self._lexicon.prose([family.remarks for family in families]),
        }
        lengths = field_lengths([family.first for family in families]) / self._usual_lengths
        self._postings.add(*weigh(first, fields, lengths))

    def finish(self) -> None:
        self._database.execute("INSERT INTO family_of_each_table VALUES (?)", (self._family_of,))
        self._database.executemany("INSERT INTO terms VALUES (?, ?, ?, ?)", self._postings.drain())
        rarity_of = cache(self._rarity)
        rows = (
            (number, schema, to_json({term: rarity_of(term) for term in terms}))
            for number, (schema, terms) in enumerate(chain.from_iterable(map(marshal.loads, self._names)))
        )
        self._database.executemany("INSERT INTO families VALUES (?, ?, ?)", rows)
        neighbours = ((number, to_json(strengths)) for number, strengths in self._joins.neighbours())
        self._database.executemany("INSERT INTO neighbours VALUES (?, ?)", neighbours)

    def _store_members(self, first: int, families: list[list[tuple[int, str]]]) -> None:
        self._database.executemany("INSERT INTO members VALUES (?, ?)", enumerate(map(to_json, families), first))
        for number, members in enumerate(families, first):
            for member, _ in members:
                self._family_of[member] = number

    def _rarity(self, term: str) -> float:
        return rarity(len(list_of(self._database, "terms", term)) // POSTING.size, self._families)
