"""What both kinds of local data need from DuckDB."""

import os
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from bmad_graph._discovery.tables import one_line
from bmad_graph._errors import missing_extra

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def require_duckdb(purpose: str) -> None:
    if not find_spec("duckdb"):
        raise missing_extra("duckdb", purpose)


def connect() -> "DuckDBPyConnection":
    """In memory. It fetches no extension and writes no file."""
    require_duckdb("Reading local data")
    import duckdb

    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    return duckdb.connect(config={**dict.fromkeys(off, False), "temp_directory": ""})


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def name_part(text: str) -> str:
    """A file's or folder's name as one part of `catalog.schema.table`."""
    return one_line(text).replace(".", "_") or "_"


def stamp(paths: Iterable[Path]) -> str:
    """Changes when one of the files does."""
    found = ((path.name, path.stat()) for path in paths if os.path.exists(path))  # noqa: PTH110
    return repr([(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for name, status in found])


def cause(error: Exception) -> str:
    """The first line alone, because DuckDB goes on to quote rows."""
    return one_line(str(error).partition("\n")[0])[:300].rstrip(".")
