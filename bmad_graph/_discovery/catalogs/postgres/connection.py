"""Connecting by URL. The password goes to the driver and nowhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from bmad_graph._discovery.tables import one_line
from bmad_graph._errors import InputError, SourceError, missing_extra
from bmad_graph._locations import POSTGRES, without_password
from bmad_graph._text.redaction import without_credentials

if TYPE_CHECKING:
    from psycopg import Connection

CONNECT_SECONDS = 8
"""For each address. A name often has two."""
QUERY_SECONDS = 120


def connection_options(url: str) -> dict[str, Any]:
    if not find_spec("psycopg"):
        raise missing_extra("postgres", "Postgres")
    options, public = _parsed(url), _parsed(without_password(url))
    # libpq takes the rest of a password with a bare @ or / for the host, and names it in its errors.
    if options is None or public != {key: value for key, value in options.items() if not _is_secret(key)}:
        raise InputError(
            "invalid_catalog",
            "The Postgres URL is not valid. Write postgresql://USER@HOST:PORT/DATABASE and set PGPASSWORD, "
            "or percent-encode characters such as @, / and % in its password and options.",
        )
    return options


@contextmanager
def connected(url: str) -> Iterator["Connection[Any]"]:
    """One read-only view of the database. Whatever goes wrong inside is a SourceError."""
    defaults = {"connect_timeout": CONNECT_SECONDS, "application_name": "bmad-graph", "keepalives_idle": 10}
    options: dict[str, Any] = {**defaults, **connection_options(url), "client_encoding": "utf8"}
    import psycopg

    try:
        with psycopg.connect(**options) as connection:
            connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
            connection.execute(f"SET LOCAL statement_timeout = '{QUERY_SECONDS}s'")
            connection.execute("SET LOCAL search_path = pg_catalog")
            yield connection
    except (psycopg.Error, UnicodeError) as error:
        secrets = [value for key, value in options.items() if _is_secret(key)]
        cause = one_line(without_credentials(str(error).partition("\n")[0], secrets))[:400].rstrip(".")
        code = "refused" if isinstance(error, psycopg.ProgrammingError) else "unreachable"
        advice = "Check the URL, the password or PGPASSWORD, and your network."
        raise SourceError(code, f"Postgres could not be read: {cause}. {advice}") from None


def _parsed(url: str) -> dict[str, Any] | None:
    from psycopg import Error
    from psycopg.conninfo import conninfo_to_dict

    try:
        return conninfo_to_dict(POSTGRES.sub("postgresql://", url, count=1))
    except (Error, UnicodeError):
        return None  # Its text quotes the URL.


def _is_secret(option: str) -> bool:
    return option.endswith(("password", "secret", "token"))
