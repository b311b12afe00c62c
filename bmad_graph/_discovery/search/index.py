"""The searchable form of a catalog: one SQLite file, written once and then only read."""

import json
import sqlite3
import weakref
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from bmad_graph._discovery.search.names import NameIndex
from bmad_graph._discovery.search.query import TOKENIZER, Pattern, Query, fold, interleave, name_terms, prose_terms
from bmad_graph._discovery.tables import Column, Table, TableHit

FORMAT = 1
"""Raise it when the schema or the indexed terms change, so that cached indexes are rebuilt."""

# Each field is an FTS table of its own. In a shared one BM25 would hold a table's width against its name.
_FIELD_WEIGHTS = {"name_terms": 1.0, "column_terms": 1.0, "comment_terms": 0.5}

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE tables (
        id INTEGER PRIMARY KEY, full_name TEXT UNIQUE, schema TEXT, folded TEXT, folded_name TEXT, folded_comment TEXT
    );
    CREATE INDEX tables_by_name ON tables (folded_name);
    CREATE TABLE definitions (id INTEGER PRIMARY KEY, json TEXT);
    CREATE TABLE columns (folded_name TEXT, id INTEGER, PRIMARY KEY (folded_name, id)) WITHOUT ROWID;
""" + "".join(
    f"CREATE VIRTUAL TABLE {field} USING fts5(terms, content='', tokenize='{TOKENIZER}');" for field in _FIELD_WEIGHTS
)

_SCORES = " UNION ALL ".join(
    f"SELECT rowid AS id, {weight} * bm25({field}) AS score FROM {field} WHERE {field} MATCH :expression"
    for field, weight in _FIELD_WEIGHTS.items()
)
_BY_WORDS = f"""
    SELECT id FROM (SELECT id, sum(score) AS score FROM ({_SCORES}) GROUP BY id) JOIN tables USING (id)
    ORDER BY
        substr('.' || folded, -length(:text) - 1) = '.' || :text DESC,
        instr(:text, '_') AND id IN (SELECT id FROM columns WHERE folded_name = :text) DESC,
        score, full_name
    LIMIT :limit
"""
_BY_PATTERN = """
    SELECT id, CASE
        WHEN folded_name GLOB :glob THEN 1
        WHEN '.' || folded GLOB '*.' || :glob THEN 2
        WHEN id IN (SELECT id FROM columns WHERE folded_name GLOB :glob) THEN 3
        WHEN folded_comment GLOB :glob THEN 4
    END AS closeness
    FROM tables WHERE closeness ORDER BY closeness, length(folded_name), full_name LIMIT :limit
"""


def write_index(path: Path, tables: Iterable[Table]) -> None:
    """Index `tables` into a new file. Of two with the same name, the first stays."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_SCHEMA)
        for number, table in enumerate(tables):
            _add(database, number, table)


def _add(database: sqlite3.Connection, number: int, table: Table) -> None:
    schema, _, name = table.full_name.rpartition(".")
    row = (number, table.full_name, schema, fold(table.full_name), fold(name), fold(table.comment))
    if not database.execute("INSERT OR IGNORE INTO tables VALUES (?, ?, ?, ?, ?, ?)", row).rowcount:
        return
    definition = [table.full_name, table.comment, [(c.name, c.type, c.comment) for c in table.columns]]
    database.execute("INSERT INTO definitions VALUES (?, ?)", (number, json.dumps(definition)))
    database.executemany("INSERT OR IGNORE INTO columns VALUES (?, ?)", ((fold(c.name), number) for c in table.columns))
    fields = {
        "name_terms": f"{name_terms(name)} {prose_terms(schema)}",
        "column_terms": " ".join(name_terms(column.name) for column in table.columns),
        "comment_terms": prose_terms(" ".join([table.comment, *(column.comment for column in table.columns)])),
    }
    for field, terms in fields.items():
        database.execute(f"INSERT INTO {field}(rowid, terms) VALUES (?, ?)", (number, terms))


class TableIndex:
    """An open index. Callers serialise access."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True, check_same_thread=False)
        weakref.finalize(self, self._database.close)

    def schemas(self) -> list[tuple[str, int]]:
        """Each `catalog.schema` with its number of tables, largest first."""
        return self._database.execute("SELECT schema, count(*) FROM tables GROUP BY 1 ORDER BY 2 DESC, 1").fetchall()

    def search(self, queries: Sequence[Query], limit: int) -> list[TableHit]:
        best = interleave(self._ranking(query, limit) for query in queries)[:limit]
        return [TableHit(table, _matching_columns(table, queries)) for table in map(self._load, best)]

    def named(self, name: str) -> list[Table]:
        """Every table whose full name is `name` or ends with it, in any letter case."""
        rows = self._database.execute(
            "SELECT id, folded FROM tables WHERE folded_name = ?", (fold(name).rpartition(".")[2],)
        )
        return [self._load(number) for number, folded in rows.fetchall() if f".{folded}".endswith(f".{fold(name)}")]

    def _ranking(self, query: Query, limit: int) -> list[int]:
        statement = _BY_PATTERN if isinstance(query, Pattern) else _BY_WORDS
        return [row[0] for row in self._database.execute(statement, {**vars(query), "limit": limit})]

    def _load(self, number: int) -> Table:
        (definition,) = self._database.execute("SELECT json FROM definitions WHERE id = ?", (number,)).fetchone()
        full_name, comment, columns = json.loads(definition)
        return Table(full_name, comment, tuple(Column(*column) for column in columns))


def _matching_columns(table: Table, queries: Sequence[Query]) -> tuple[str, ...]:
    return tuple(NameIndex((column.name, column.comment) for column in table.columns).search(queries))
