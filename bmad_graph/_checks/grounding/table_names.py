"""Whether a dotted name is meant as a table or a column, and whether the catalog has it."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache

from bmad_graph._checks.grounding.claim import Standing, Verdict
from bmad_graph._checks.grounding.mentions import Mention
from bmad_graph._discovery.catalogs.known import Catalogs
from bmad_graph._discovery.search.query import fold, split_words
from bmad_graph._discovery.tables import Table
from bmad_graph._errors import SourceError

MAX_LIVE_LOOKUPS = 200
MAX_CATALOGS_ASKED = 4

_FILE_ENDING = re.compile(
    r"avro|bak|bat|c|cfg|conf|cpp|cs|css|csv|db|docx|duckdb|env|exe|go|gz|h|html|ini|ipynb|jar|java|jpg|jsx?|jsonl?|kt"
    r"|lock|log|md|orc|parquet|pdf|php|png|properties|proto|ps1|py|r|rb|rs|scala|sh|sql|sqlite|svg|tar|tf|tmp|toml"
    r"|tsx?|tsv|txt|whl|xlsx?|xml|ya?ml|zip"
)
_HOST_ENDING = re.compile(r"ai|app|ca|cloud|com?|corp|de|dev|edu|eu|example|fr|gov|internal|io|local|net|org|uk|us")
_ENGINES_OWN = frozenset({"information_schema", "pg_catalog", "system", "sys", "samples"})
_WAREHOUSE_NAME = re.compile(r"(dim|fact|fct|stg|vw|tbl|agg)_\w+|\w+_(dim|fact|tbl|vw)")


class TableNames:
    def __init__(self, catalogs: Catalogs) -> None:
        self._catalogs = catalogs
        self._named = cache(catalogs.named)
        self._asked: set[str] = set()
        self._homes: dict[str, list[str]] = defaultdict(list)
        """The catalogs that have a schema, by its name."""
        denied = [name for each in catalogs.remote if (last := each.synced()) for name in last.denied]
        self._denied = {fold(name) for name in denied}
        for name in (*(name for name, _ in catalogs.schemas()), *denied):
            catalog, _, schema = fold(name).partition(".")
            self._homes[schema].append(catalog)
        self._known_catalogs = {catalog for homes in self._homes.values() for catalog in homes}

    def is_a_place(self, word: str) -> bool:
        """Whether a single word names a catalog, a schema or a table."""
        return fold(word) in self._homes or fold(word) in self._known_catalogs or bool(self._named(fold(word)))

    def judge(self, mention: Mention, in_use: Collection[str] = ()) -> Verdict | None:
        """None for a name that is meant as neither. `in_use` holds the tables that the document names in full."""
        parts = mention.name.split(".")
        if not self._is_known_prefix(parts) and "-" in parts[0] and self._is_known_prefix(cut := _uncompounded(parts)):
            parts = cut
        readings = [(tables, parts[size:]) for size in (3, 2, 1) if (tables := self._tables(parts, size))]
        # What follows a column is a struct's field, but not where a longer reading makes it the column.
        for tables, rest in readings[:1] + [reading for reading in readings[1:] if len(reading[1]) == 1]:
            if found := _found(tables, rest[0] if rest else None):
                return found
        if "-" in parts[-1] and mention.setting == "prose":
            bare = ".".join([*parts[:-1], parts[-1].partition("-")[0]])
            return self.judge(replace(mention, name=bare), in_use)
        if self._is_something_else(parts, mention):
            return None
        for tables, rest in readings:
            # `user.email` is about a table only where the document has made that plain.
            used = [table for table in tables if table.full_name in in_use]
            if len(parts) - len(rest) > 1 or used or ("_" in parts[0] and _is_about_data(mention)):
                return self.judge_column(used or tables, rest[0])
        size = self._size_of_table_name(parts, mention)
        return self._missing_table(parts[:size], parts[size:]) if size else None

    def look_up(self, name: str) -> list[Verdict]:
        """For a name that is surely meant as a table or a column. A short one may mean several tables."""
        if tables := self.tables_called(name):
            return [Verdict("table", table.full_name, "found") for table in tables[:MAX_CATALOGS_ASKED]]
        if "." not in name:
            return [Verdict("table", name, self._ask([])[1], self._near(name))]
        verdict = self.judge(Mention(name, 0, 0, 0, "span", is_called_a_table=True))
        return [verdict or self._missing_table(name.split(".")[:3], [])]

    def judge_column(self, tables: Sequence[Table], column: str) -> Verdict:
        if found := _found(tables, column):
            return found
        live, standing = self._ask([table.full_name for table in tables])
        if live and (found := _found([live], column)):
            return found
        if not live and any(table.has_more_columns or not table.columns for table in tables):
            standing = "unverified"
        names = {fold(each.name): each.name for each in tables[0].columns}
        words = set(split_words(column))
        near = get_close_matches(fold(column), names) or [name for name in names if words & {*split_words(name)}]
        return Verdict("column", f"{tables[0].full_name}.{column}", standing, tuple(names[name] for name in near[:3]))

    def tables_called(self, name: str) -> list[Table]:
        return self._named(fold(name))

    def _tables(self, parts: list[str], size: int) -> list[Table]:
        return self._named(fold(".".join(parts[:size]))) if len(parts) >= max(size, 2) else []

    def _is_something_else(self, parts: list[str], mention: Mention) -> bool:
        """A function, a file or a host, unless the name begins too much like a table's."""
        first, second, last = fold(parts[0]), fold(parts[1]), fold(parts[-1])
        is_in_a_schema = first in self._homes.get(second, ())
        if is_in_a_schema and len(parts) == 3:
            return False
        is_a_host = _HOST_ENDING.fullmatch(last) and not is_in_a_schema and not self._tables(parts[:-1], 2)
        return bool(_FILE_ENDING.fullmatch(last) or ((mention.is_call or is_a_host) and not mention.is_called_a_table))

    def _is_known_prefix(self, parts: list[str]) -> bool:
        return fold(parts[0]) in self._known_catalogs or fold(parts[0]) in self._homes

    def _size_of_table_name(self, parts: list[str], mention: Mention) -> int:
        """How many of the parts name a table that the index lacks. 0 if none do."""
        first, second, *rest = map(fold, parts)
        if first in self._homes.get(second, ()):
            return 3 if rest else 0
        if not _is_about_data(mention) or _ENGINES_OWN & {first, second}:
            return 0
        if first in self._known_catalogs and rest:
            return 3
        if first in self._homes:
            return 2
        for size, name in ((3, rest[0] if rest else ""), (2, second)):
            is_table_like = _WAREHOUSE_NAME.fullmatch(name) or ("_" in name and self._named(name))
            if is_table_like or (size == 3 and second in self._homes and ("_" in name or self._named(name))):
                return size if len(first) > 2 and not mention.is_call else 0
        return min(len(parts), 3) if mention.is_called_a_table and mention.setting != "prose" else 0

    def _missing_table(self, parts: list[str], rest: list[str]) -> Verdict:
        name = ".".join(parts)
        homes = self._homes.get(fold(parts[0]), []) or sorted(self._known_catalogs)
        live, standing = self._ask([name] if len(parts) == 3 else [f"{home}.{name}" for home in homes])
        if live:
            return self.judge_column([live], rest[0]) if rest else Verdict("table", live.full_name, "found")
        places = [fold(".".join(parts[:2])), fold(parts[0])] if len(parts) == 3 else []
        places += [f"{home}.{fold(parts[0])}" for home in homes] if len(parts) == 2 else []
        if self._denied.intersection(places):
            return Verdict("table", name, "unverified")
        return Verdict("table", name, standing, self._near(name))

    def _ask(self, names: list[str]) -> tuple[Table | None, Standing]:
        """The table as a server has it now, and how a name that it lacks then stands."""
        standing: Standing = "absent"
        for name in names[:MAX_CATALOGS_ASKED] if self._catalogs.remote else ():
            self._asked.add(name)
            if len(self._asked) > MAX_LIVE_LOOKUPS:
                return None, "unverified"
            try:
                if table := self._catalogs.confirm(name):
                    return table, "absent"
            except SourceError:
                standing = "unverified"
        # A catalog that never synced may hold anything.
        return None, "unverified" if any(not each.synced() for each in self._catalogs.remote) else standing

    def _near(self, name: str) -> tuple[str, ...]:
        own = name.rpartition(".")[2]
        if namesakes := self._named(fold(own)):
            return tuple(table.full_name for table in namesakes[:3])
        hits = [hit.table.full_name for hit in self._catalogs.search(" ".join(split_words(own)), 20)]
        hits += [hit.table.full_name for hit in self._catalogs.search(f"{name[: -len(own)]}{own[:3]}%", 20)]
        by_name = {fold(hit.rpartition(".")[2]): hit for hit in reversed(hits)}
        return tuple([by_name[each] for each in get_close_matches(fold(own), by_name, cutoff=0.7)] or hits[:2])


def _found(tables: Sequence[Table], column: str | None) -> Verdict | None:
    if column is None:
        return Verdict("table", tables[0].full_name, "found")
    names = (f"{table.full_name}.{c.name}" for table in tables for c in table.columns if fold(c.name) == fold(column))
    return next((Verdict("column", name, "found") for name in names), None)


def _is_about_data(mention: Mention) -> bool:
    """In a program, `sales.total` is an attribute unless it stands in a string."""
    return mention.setting != "code" or mention.is_quoted or mention.is_called_a_table


def _uncompounded(parts: list[str]) -> list[str]:
    return [parts[0].rpartition("-")[2], *parts[1:]]
