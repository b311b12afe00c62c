"""Tables that are one thing to a reader: the date shards of a table, and its copies in other catalogs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from bmad_graph._discovery.search.query import fold, split_words
from bmad_graph._discovery.tables import Column, Table

_DATE = re.compile(r"(?<!\d)(19|20)\d\d([-_]?q[1-4]|[-_]?(0[1-9]|1[0-2])([-_]?[0-3]\d([-_]?[0-2]\d)?)?)?(?!\d)", re.I)
_SHARED_COLUMNS = 0.6
"""Shards and copies drift, but two `public.users` with less than this in common are different tables."""
_COMPARED = 50
_NOT_PRODUCTION = frozenset(
    {"archive", "backup", "dev", "development", "qa", "sandbox", "scratch", "staging", "stg", "test", "tmp", "uat"}
)


@dataclass
class Family:
    first: Table
    members: list[tuple[int, str]] = field(default_factory=list)
    """Each table's number and full name."""
    columns: dict[str, Column] = field(default_factory=dict)
    """Those of all its tables, by folded name."""
    remarks: dict[str, None] = field(default_factory=dict)
    """The comments and tags that its tables and their columns have, and its first table lacks."""
    references: set[str] = field(default_factory=set)
    lineage: set[str] = field(default_factory=set)

    def add(self, number: int, table: Table, columns: dict[str, Column]) -> None:
        if self.members:
            known = {*remarks_of(self.first)}
            self.remarks |= dict.fromkeys(remark for remark in remarks_of(table) if remark not in known)
        self.members.append((number, table.full_name))
        self.columns = columns | self.columns
        self.references.update(key.table for key in table.foreign_keys)
        self.lineage.update(table.upstream, table.downstream)

    def by_preference(self) -> list[tuple[int, str]]:
        """Production before its copies, then the newest shard, then the table that was listed first."""
        if len(self.members) == 1:
            return self.members

        def preference(member: tuple[int, str]) -> tuple[bool, str, int]:
            catalog, _, rest = member[1].partition(".")
            return _NOT_PRODUCTION.isdisjoint(split_words(catalog)), fold(rest), -member[0]

        return sorted(self.members, key=preference, reverse=True)


def remarks_of(table: Table) -> list[str]:
    """Its comments and tags, and those of its columns."""
    remarks = [table.comment, *table.tags]
    for column in table.columns:
        remarks += (column.comment, *column.tags)
    return list(filter(None, remarks))


def undated(name: str) -> str:
    return _DATE.sub("#", name)


def kinship(full_name: str) -> str:
    """What the tables of a family have in common."""
    schema, _, name = fold(full_name).partition(".")[2].rpartition(".")
    return f"{schema}.{undated(name)}"


def gather(kin: Iterable[tuple[int, Table]]) -> list[Family]:
    """Sort numbered tables of one kinship into families, by their columns."""
    families: list[tuple[set[str], Family]] = []
    for number, table in kin:
        columns = {fold(column.name): column for column in table.columns}
        family = next((family for names, family in families[-_COMPARED:] if _are_alike(names, set(columns))), None)
        if family is None:
            families.append((set(columns), family := Family(table)))
        family.add(number, table, columns)
    return [family for _, family in families]


def _are_alike(first: set[str], second: set[str]) -> bool:
    return len(first & second) >= _SHARED_COLUMNS * len(first | second)
