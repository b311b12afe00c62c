"""What a catalog says about a table, whichever source it came from."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    comment: str


@dataclass(frozen=True, slots=True)
class Table:
    full_name: str
    """`catalog.schema.table`, spelled as the source spells it."""
    comment: str
    columns: tuple[Column, ...]


@dataclass(frozen=True, slots=True)
class TableHit:
    table: Table
    matching: tuple[str, ...]
    """Names of the columns that matched the search, best first."""
