"""The identifiers in SQL of any kind, whether or not its tables are known."""

import re
from collections.abc import Iterator
from itertools import pairwise

from bmad_graph._checks.grounding.listed_columns import TYPE
from bmad_graph._checks.grounding.sql_columns import (
    KEYWORDS,
    STARTS,
    Token,
    defined_in_brackets,
    keeps_its_name,
    tokens_of,
)
from bmad_graph._checks.grounding.strays.term import Term

_BEFORE_A_PLACE = frozenset({"from", "join", "using", "update", "into", "table", "optimize", "mask", "filter"})
_QUERIES = frozenset({"select", "merge", "update", "delete", "optimize", "insert", "alter"})
_DBT_TABLE = re.compile(r"""\b(?:ref\(|source\(\s*['"]\w+['"],)\s*['"](\w+)['"]\s*\)""")
_VALUE = re.compile(r"""^['"$@{]+(\w+)['"}]*$""")
_ENGINES_OWN = re.compile(r"\b(?:information_schema|pg_catalog|system|sys)\.\w|\bpg_\w")
_IS_A_TYPE = re.compile(TYPE)


def sql_terms(code: str, number: int) -> Iterator[Term]:
    for tokens in tokens_of(code, number):
        yield from _terms_in(tokens)


def expression_terms(expression: str, number: int) -> Iterator[Term]:
    return sql_terms(f"select {expression}", number)


def dbt_terms(code: str, number: int) -> Iterator[Term]:
    for offset, text in enumerate(code.split("\n")):
        yield from (Term(name, number + offset, is_a_table=True) for name in _DBT_TABLE.findall(text))


def _terms_in(tokens: list[Token]) -> Iterator[Term]:
    texts = [text.lower() if kind != "value" else "''" for kind, text, _ in tokens]
    if _ENGINES_OWN.search(" ".join(texts)):
        return
    made = defined_in_brackets(texts) | {text for text, following in pairwise(texts) if following == "->"}
    # What comes before the query, such as a new table's columns, is being made.
    start = next((at for at, text in enumerate(texts) if text in _QUERIES), len(texts))
    start = len(texts) if texts[:1] in (["grant"], ["revoke"]) else start
    for at, (kind, written, number) in enumerate(tokens):
        before, after = texts[max(at - 3, 0) : at][::-1] + [""] * 3, texts[at + 1 : at + 3]
        if kind == "value":
            yield from (Term(name, number, is_defined=True) for name in _VALUE.findall(written))
        elif before[0] in ("function", "procedure"):
            yield Term(written.rpartition(".")[2], number, is_defined=True)
        elif kind != "word" or texts[at] in KEYWORDS or after[:1] == ["("]:
            continue
        elif "." not in written:
            is_used = at >= start and texts[at] not in made and _is_used(before, after)
            is_used |= before[0] in ("as", ":") and keeps_its_name(texts, at)
            # In `extract(day from x)`, no table is read.
            is_a_table = before[0] in ("from", "join") and before[2] != "(" and before[1] != "distinct"
            yield Term(written, number, is_defined=not is_used, is_a_table=is_a_table)
        elif before[0] not in _BEFORE_A_PLACE and at >= start:
            owner, column, *_ = written.split(".")
            is_a_field = before[0] == ":" or owner.lower() in made or owner.lower() == "window"
            yield from [] if is_a_field or column == "*" else [Term(column, number, owner=owner)]


def _is_used(before: list[str], after: list[str]) -> bool:
    """`before` has the nearest word first. A word that starts no expression is an alias or a keyword."""
    if after == ["as", "("] or after[:1] in (["->"], ["=>"], ["''"]):
        return False
    if before[0] == "column":
        return before[1] != "add"
    return before[0] in ("from", "join") or (before[0] in STARTS and not (after and _IS_A_TYPE.fullmatch(after[0])))
