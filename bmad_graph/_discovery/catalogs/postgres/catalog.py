"""The database is the catalog."""

import os
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bmad_graph._discovery.catalogs.copied import CopiedCatalog, Crawled, OnProgress, raise_if_stopped
from bmad_graph._discovery.catalogs.postgres.connection import connected, connection_options
from bmad_graph._discovery.catalogs.source import SyncProgress
from bmad_graph._discovery.tables import Column, ForeignKey, Table, one_line
from bmad_graph._errors import SourceError
from bmad_graph._locations import without_password

if TYPE_CHECKING:
    from psycopg import Connection

_ENVIRONMENT = ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE")
_KINDS = {"v": "view", "m": "materialized view", "f": "foreign"}
_SCHEMAS = "SELECT nspname, oid, has_schema_privilege(oid, 'USAGE') FROM pg_namespace"
_OWN_SCHEMAS = f"{_SCHEMAS} WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY 1"
_NAMED_SCHEMAS = f"{_SCHEMAS} WHERE lower(nspname) = lower(%s)"
_FULL_NAME = """(SELECT concat_ws('.', current_database(), n.nspname, o.relname)
    FROM pg_class o JOIN pg_namespace n ON n.oid = o.relnamespace WHERE o.oid = {})"""
_COLUMN_NAMES = """ARRAY(SELECT attname FROM unnest({}) WITH ORDINALITY AS u(number, place)
    JOIN pg_attribute ON attrelid = {} AND attnum = number ORDER BY place)"""
_READS = """FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
    WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid <> r.ev_class AND r.ev_type = '1'"""
_TABLES = f"""
    SELECT {_FULL_NAME.format("c.oid")}, obj_description(c.oid, 'pg_class'), c.relkind, pg_get_userbyid(c.relowner),
        (SELECT json_agg(json_build_array(attname, format_type(atttypid, atttypmod), col_description(c.oid, attnum))
            ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
        (SELECT json_agg(json_build_array({_COLUMN_NAMES.format("k.conkey", "k.conrelid")},
            {_FULL_NAME.format("k.confrelid")}, {_COLUMN_NAMES.format("k.confkey", "k.confrelid")}) ORDER BY k.conname)
            FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype IN ('p', 'f') AND k.conparentid = 0),
        ARRAY(SELECT DISTINCT {_FULL_NAME.format("d.refobjid")} {_READS} AND r.ev_class = c.oid ORDER BY 1),
        ARRAY(SELECT DISTINCT {_FULL_NAME.format("r.ev_class")} {_READS} AND d.refobjid = c.oid ORDER BY 1)
    FROM pg_class c WHERE c.relnamespace = %(schema)s AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
        AND coalesce(lower(c.relname) = lower(%(name)s), NOT c.relispartition)
    ORDER BY c.relname"""


class PostgresCatalog(CopiedCatalog):
    """Partitions are left out of the copy, where they would crowd out their table. `confirm` finds them."""

    def __init__(self, url: str, cache: Path) -> None:
        self._url = url
        label = without_password(url)
        super().__init__(label, repr([label, *map(os.environ.get, _ENVIRONMENT)]), cache)

    def check(self) -> None:
        connection_options(self._url)

    def confirm(self, name: str) -> Table | None:
        if name.count(".") < 2 or "\0" in name:
            return None
        database, schema, table = name.split(".", 2)
        if connection_options(self._url).get("dbname", database).lower() != database.lower():
            return None
        found: list[Table] = []
        with connected(self._url) as connection:
            for spelled, key, is_usable in connection.execute(_NAMED_SCHEMAS, [schema]).fetchall():
                if not is_usable:
                    raise SourceError("denied", _denial(spelled))
                found += (each for each in _tables(connection, key, table) if each.full_name.lower() == name.lower())
        return max(found, key=lambda each: each.full_name == name, default=None)

    def _crawl(self, on_progress: OnProgress, stop: threading.Event, full: bool) -> Crawled:
        began, denied = datetime.now(UTC), {}
        tables: list[Table] = []
        with connected(self._url) as connection:
            [(database,)] = connection.execute("SELECT current_database()")
            schemas = connection.execute(_OWN_SCHEMAS).fetchall()
            for done, (schema, key, is_usable) in enumerate(schemas, start=1):
                raise_if_stopped(stop)
                if is_usable:
                    tables += _tables(connection, key)
                else:
                    denied[f"{database}.{schema}"] = _denial(schema)
                on_progress(SyncProgress(done, len(schemas), len(tables)))
        return Crawled(began, tables, denied)


def _denial(schema: str) -> str:
    return f"This role lacks USAGE on the schema {schema}."


def _tables(connection: "Connection[Any]", schema: int, name: str | None = None) -> Iterator[Table]:
    # Prepared statements break behind some connection poolers.
    rows = connection.execute(_TABLES, {"schema": schema, "name": name}, prepare=False)
    for full_name, comment, kind, owner, columns, keys, upstream, downstream in rows:
        yield Table(
            full_name,
            one_line(comment),
            tuple(Column(column, type_, one_line(text)) for column, type_, text in columns or ()),
            kind=_KINDS.get(kind, ""),
            owner=one_line(owner),
            primary_key=next((tuple(own) for own, other, _ in keys or () if not other), ()),
            foreign_keys=tuple(
                ForeignKey(tuple(own), other, tuple(theirs)) for own, other, theirs in keys or () if other
            ),
            upstream=tuple(upstream),
            downstream=tuple(downstream),
        )
