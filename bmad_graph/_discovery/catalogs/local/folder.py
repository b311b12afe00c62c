"""A folder of CSV or Parquet files. The folder is the catalog, and the folders inside it are schemas."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bmad_graph._discovery.catalogs.local import duck
from bmad_graph._discovery.catalogs.local.csv_files import CsvFault, clean_csv
from bmad_graph._discovery.catalogs.local.layout import PARQUET_SUFFIXES, FileTable, file_tables
from bmad_graph._discovery.catalogs.source import UNREADABLE, LocalData, RowSource
from bmad_graph._discovery.catalogs.stamps import digest, stamp
from bmad_graph._discovery.tables import Column, Table, one_line
from bmad_graph._errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Dates that are not ISO 8601 stay text, because 01/02/2026 can be read in two ways.
_CSV_OPTIONS = (
    "header = true, skip = 0, quote = '\"', escape = '\"', comment = '', sample_size = -1, "
    "dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d %H:%M:%S', "
    "auto_type_candidates = ['BOOLEAN', 'BIGINT', 'DOUBLE', 'TIME', 'DATE', 'TIMESTAMP', 'VARCHAR']"
)


class DataFolder(LocalData):
    """A file that can't be read stays in the catalog as an UNREADABLE table, so it is never called absent."""

    def __init__(self, path: Path, cache: Path) -> None:
        self._path, self._copies = path.absolute(), cache.absolute() / "csv"

    def check(self) -> None:
        self._listed()

    def fingerprint(self) -> str:
        stamps = [(each.full_name, each.fault, stamp(each.files)) for each in self._listed()]
        return digest(repr(stamps))

    def tables(self) -> Iterator[Table]:
        listed = self._listed()
        with duck.connect() as database:
            for each in listed:
                try:
                    _, columns = self._read(database, each)
                except InputError as error:
                    yield Table(each.full_name, one_line(error.message), (), kind=UNREADABLE, has_more_columns=True)
                else:
                    yield Table(each.full_name, "", columns)

    def rows(self, full_name: str) -> RowSource | None:
        """Raises InputError for a file that can't be read."""
        for each in self._listed():
            if each.full_name.casefold() == full_name.casefold():
                with duck.connect() as database:
                    return RowSource(self._read(database, each)[0])
        return None

    def _listed(self) -> list[FileTable]:
        if not (listed := file_tables(self._path)):
            raise InputError(
                "invalid_catalog",
                f"{self._path} holds no CSV or Parquet files. Name a folder that does, or a file: "
                "a .jsonl snapshot, a DuckDB database or a dbt manifest.json.",
            )
        duck.require_duckdb("A folder of CSV or Parquet files")
        return listed

    def _read(self, database: "DuckDBPyConnection", table: FileTable) -> tuple[str, tuple[Column, ...]]:
        import duckdb

        fault = table.fault
        try:
            if not fault:
                relation = self._relation(table)
                return relation, _columns(database, relation)
        except CsvFault as error:
            fault = str(error)
        except OSError as error:
            fault = f"{error.strerror}. Check its permissions, and those of the cache."
        except (duckdb.Error, UnicodeError) as error:
            fault = f"{duck.cause(error).replace(str(self._path), self._path.name)}. Save it again."
        raise InputError("unreadable_file", f"Cannot read {table.place}: {fault}")

    def _relation(self, table: FileTable) -> str:
        options = f"hive_partitioning = {table.is_partitioned}, union_by_name = {len(table.files) > 1}"
        formats = {file.name.lower().endswith(PARQUET_SUFFIXES) for file in table.files}
        if formats == {True}:
            return f"read_parquet({_paths(list(table.files))}, {options})"
        if True in formats:
            raise CsvFault("It mixes CSV and Parquet files. Keep one kind.")
        cleaned = [clean_csv(file, self._copies) for file in table.files]
        delimiter, *others = {each.delimiter for each in cleaned}
        if others:
            raise CsvFault("Its files have different delimiters. Save them alike.")
        paths, options = _paths([each.path for each in cleaned]), f"{options}, delim = {duck.literal(delimiter)}"
        mark = "," if any(each.has_decimal_commas for each in cleaned) else "."
        return f"read_csv({paths}, {options}, {_CSV_OPTIONS}, decimal_separator = '{mark}')"


def _paths(files: list[Path]) -> str:
    return f"[{', '.join(duck.literal(glob.escape(str(file))) for file in files)}]"


def _columns(database: "DuckDBPyConnection", relation: str) -> tuple[Column, ...]:
    described = database.execute(f"DESCRIBE FROM {relation}").fetchall()
    return tuple(Column(name, type_, "") for name, type_, *_ in described)
