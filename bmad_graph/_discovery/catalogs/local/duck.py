"""What both kinds of local data need from DuckDB."""

from importlib.util import find_spec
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


def cause(error: Exception) -> str:
    """The first line alone, because DuckDB goes on to quote rows."""
    return one_line(str(error).partition("\n")[0])[:300].rstrip(".")
