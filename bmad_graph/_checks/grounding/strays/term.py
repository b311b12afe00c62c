"""An identifier in a document, and whether that place uses it or says what it is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    name: str
    line: int
    is_defined: bool = False
    """The text makes it, or says that it is something other than a table or a column."""
    listed_with: tuple[str, ...] = ()
    """If most of these are real columns, it is meant as one too, whatever the text seems to say."""
    is_a_table: bool = False
    owner: str = ""
    """What the text gives it to: the table in "`x` in `erp.vendor`", or the alias in `v.x`."""
