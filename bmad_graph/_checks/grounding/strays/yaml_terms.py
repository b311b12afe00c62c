"""The identifiers in YAML, read line by line since it is often a fragment or holds templates."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from bmad_graph._checks.grounding.mentions import Line
from bmad_graph._checks.grounding.strays.keys import HOLDS_COLUMNS, HOLDS_SQL, HOLDS_TABLES, all_defined
from bmad_graph._checks.grounding.strays.sql_terms import expression_terms
from bmad_graph._checks.grounding.strays.term import Term

_KEY = re.compile(r"([\w.-]+):(?: +|$)")
_IN_BRACES = re.compile(r"[{,] *(?=\w+: )")


def yaml_terms(block: Sequence[Line]) -> Iterator[Term]:
    for (key, _), group in groupby(_values(block), key=lambda each: each[:2]):
        values = [(text, number) for *_, text, number in group]
        yield from all_defined(key, values[0][1])
        names = tuple(text for text, _ in values if text.isidentifier())
        for text, number in values:
            if HOLDS_SQL.fullmatch(key):
                yield from expression_terms(text, number)
            elif not text.isidentifier():
                yield from [] if "ref(" in text or "source(" in text else all_defined(text, number)
            elif (is_a_table := bool(HOLDS_TABLES.fullmatch(key))) or HOLDS_COLUMNS.fullmatch(key):
                yield Term(text, number, is_a_table=is_a_table)
            else:
                yield Term(text, number, is_defined=True, listed_with=names)


def _values(block: Sequence[Line]) -> Iterator[tuple[str, int, str, int]]:
    """Each after its key and that key's line, and before its own line."""
    key, keyed_at = "", 0
    for line in block:
        for part in _IN_BRACES.split(line.text.partition(" #")[0].lstrip(" -")):
            if found := _KEY.match(part):
                key, keyed_at = found[1], line.number
            value = part[found.end() if found else 0 :].strip()
            items = value.strip("[]} ").split(",") if value.startswith("[") else [value.rstrip("}")]
            yield from ((key, keyed_at, item.strip(" \"'|>"), line.number) for item in items)
