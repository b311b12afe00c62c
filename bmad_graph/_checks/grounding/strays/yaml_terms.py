"""The identifiers in YAML, read line by line since it is often a fragment or holds templates."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from bmad_graph._checks.grounding.mentions import Line
from bmad_graph._checks.grounding.strays.keys import HOLDS_COLUMNS, HOLDS_SQL, HOLDS_TABLES, all_defined
from bmad_graph._checks.grounding.strays.sql_terms import expression_terms
from bmad_graph._checks.grounding.strays.term import Term

_KEY = re.compile(r"([\w.-]+):(?: +|$)")
_A_LIST = re.compile(r"( *)(\w+): *")
_NAMED = re.compile(r"( *)- name: [\"']?(\w+)[\"']?(?: *+#.*| *)")
_A_CALL = re.compile(r"(?!ref|source|var|env_var|doc)\w+\(")
_IN_BRACES = re.compile(r"[{,] *(?=\w+: )")


def yaml_terms(block: Sequence[Line], is_new: Callable[[str], bool]) -> Iterator[Term]:
    documented = {term.line: term for term in _documented(block, is_new)}
    yield from documented.values()
    block = [line for line in block if line.number not in documented]
    for (key, _), group in groupby(_values(block), key=lambda each: each[:2]):
        values = [(text, number) for *_, text, number in group]
        yield from all_defined(key, values[0][1])
        names = tuple(text for text, _ in values if text.isidentifier())
        for text, number in values:
            if HOLDS_SQL.fullmatch(key) or _A_CALL.match(text):
                yield from expression_terms(text, number)
            elif not text.isidentifier():
                yield from [] if "ref(" in text or "source(" in text else all_defined(text, number)
            elif (is_a_table := bool(HOLDS_TABLES.fullmatch(key))) or HOLDS_COLUMNS.fullmatch(key):
                yield Term(text, number, is_a_table=is_a_table)
            else:
                yield Term(text, number, is_defined=True, listed_with=names)


def _documented(block: Sequence[Line], is_new: Callable[[str], bool]) -> Iterator[Term]:
    """The tables and columns of a dbt properties file."""
    lists: list[tuple[int, str]] = []
    table = ""
    for line in block:
        if opening := _A_LIST.fullmatch(line.text):
            lists = [*(each for each in lists if each[0] < len(opening[1])), (len(opening[1]), opening[2])]
        elif named := _NAMED.fullmatch(line.text):
            lists = [each for each in lists if each[0] <= len(named[1])]
            kind = lists[-1][1] if lists else ""
            table = named[2] if kind in ("models", "tables", "") else table
            if kind in ("models", "tables", "columns"):
                is_of_a_new_table = kind == "columns" and (not table or is_new(table))
                yield Term(named[2], line.number, is_of_a_new_table, is_a_table=kind != "columns")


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
