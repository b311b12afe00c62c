"""The identifiers in Python, Scala and JSON. A fragment must do, so nothing is parsed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from bmad_graph._checks.grounding.ordinary import OBJECT, OF_A_DATA_FRAME
from bmad_graph._checks.grounding.strays.keys import HOLDS_COLUMNS, HOLDS_SQL, HOLDS_TABLES, all_defined
from bmad_graph._checks.grounding.strays.sql_terms import expression_terms, sql_terms
from bmad_graph._checks.grounding.strays.term import Term

_TOKEN = re.compile(
    r"#.*|(?<!:)//.*|[fr]?(?:\"\"\"(?P<long>(?s:.*?))(?:\"\"\"|\Z)|\"(?P<double>[^\"\n]*)\"|'(?P<single>[^'\n]*)')"
    r"|(?P<word>\w+)|[=!<>]=+|\S"
)
_TAKES_COLUMNS = re.compile(
    r"(?i:select|group_?by|(?:order|sort|partition|cluster)_?by|sort(?:_values)?|drop(?:_?duplicates|na)?|join|merge"
    r"|col|column|sum|min|max|avg|mean|count(?:_?distinct)?|asc\w*|desc\w*|first|last|lag|lead|collect_(?:set|list)"
    r"|coalesce|round|abs|lower|upper|trim|length|explode\w*|struct|concat|greatest|least|(?:min|max)_by|stddev\w*"
    r"|executeZOrderBy|cube|rollup|pivot|isnull|size|datediff|months_between|withColumnRenamed|withWatermark|window"
    r"|to_(?:date|timestamp)|unix_timestamp|date_(?:add|sub|format)|year|month|hour|percentile\w*|regexp_\w+|set_index)"
)
_TAKES_OTHER_WORDS = re.compile(
    r"alias|name|withColumn|toDF|lit|isin|when|otherwise|like|rlike|\w*(?i:with)|contains|get\w*|options?|format|mode"
    r"|set\w*|text|dropdown|\w*View|view|cast|\w*(?:log|_param|_metric|Field|Error|Exception)\w*|print|info|warning"
    r"|debug|error|fill(?:na)?|replace|queryName|appName|outputMode|parametrize|add_argument|expect\w*|"
)
"""The empty name is that of no call at all."""
_TAKES_SQL = re.compile(r"expr|selectExpr|merge|expect\w*|eval")
_IS_A_QUERY = re.compile(r"\s*(?:select|with|merge|insert|update|delete|create|alter)\s", re.IGNORECASE)
_A_JOIN = re.compile(r"inner|left|right|outer|full|cross|semi|anti|(?:left|right|full)_?(?:anti|semi|outer)")
_A_FRAME = re.compile(r"\b(\w++)(?:: DataFrame| = \(?\s*+(?:spark|dlt)\s*+\.(?:table|read|sql))")
_NAME = re.compile(r"(?:\w+\.)?(\w+)")
_LOOK_BACK = 3


@dataclass
class _Bracket:
    owner: str
    """The function, variable or key that it belongs to."""
    is_a_call: bool = False
    makes_a_column: bool = False
    commas: int = 0
    listed: list[Term] = field(default_factory=list)

    def close(self) -> Iterator[Term]:
        names = tuple(each.name for each in self.listed)
        return (replace(each, listed_with=names) for each in self.listed)


def program_terms(code: str, number: int) -> Iterator[Term]:
    terms = list(_terms(code.replace("\\n", " "), number))
    # In `tax = F.sum("tax").alias("tax")`, nothing makes the column.
    read = {(term.name, term.line) for term in terms if not term.is_defined}
    return (term for term in terms if not term.is_defined or (term.name, term.line) not in read)


def _terms(code: str, number: int) -> Iterator[Term]:
    brackets, recent, position = [_Bracket("")], [""] * _LOOK_BACK, 0
    frames = set(_A_FRAME.findall(code))
    for token in _TOKEN.finditer(code):
        number, position = number + code.count("\n", position, token.start()), token.start()
        text, inner, following = token[token.lastgroup or 0], brackets[-1], code[token.end() : token.end() + 100]
        key = recent[-2] if recent[-1] in ("=", ":") else ""
        if token.lastgroup == "word":
            if recent[-1] != ".":
                yield Term(text, number, is_defined=True)
            elif _is_a_column(text, recent, following, brackets, frames):
                yield Term(text, number)
        elif token.lastgroup:
            is_a_value = recent[-1] in ("==", "!=", "===") or following.startswith(":")
            yield from all_defined(text, number) if is_a_value else _in_a_string(text, number, key, inner)
        elif text in "([{":
            brackets.append(_opened(text, recent[-1], key or inner.owner, following, inner))
        elif text in ")]}" and len(brackets) > 1:
            yield from brackets.pop().close()
        inner.commas += token[0] == ","
        recent = [*recent[1:], text]
    yield from (term for bracket in brackets for term in bracket.close())


def _opened(bracket: str, before: str, owner: str, following: str, outer: _Bracket) -> _Bracket:
    is_after_a_name = before.isidentifier() and before not in ("in", "return")
    if bracket == "(" and is_after_a_name:
        return _Bracket(before, is_a_call=True, makes_a_column=outer.owner in ("select", "withColumn", "agg"))
    if bracket == "[" and (is_after_a_name or before in (")", "]")):
        is_read = (not is_after_a_name or _may_be_a_frame(before)) and not re.match(r"[^\]\n]*\] = ", following)
        return _Bracket("col" * is_read)
    return _Bracket("" if bracket == "{" else owner, is_a_call=outer.is_a_call and owner == outer.owner)


def _in_a_string(text: str, number: int, key: str, inner: _Bracket) -> Iterator[Term]:
    owner, name = key or inner.owner, _NAME.fullmatch(text)
    is_a_new_name = (owner == "withColumnRenamed" and inner.commas) or (owner.startswith("expect") and not inner.commas)
    if _IS_A_QUERY.match(text):
        yield from sql_terms(text, number)
    elif is_a_new_name or _A_JOIN.fullmatch(text):
        yield from all_defined(text, number)
    elif HOLDS_TABLES.fullmatch(owner):
        yield from [Term(text, number, is_a_table=True)] if text.isidentifier() else []
    elif name and (_TAKES_COLUMNS.fullmatch(owner) or (HOLDS_COLUMNS.fullmatch(owner) and owner != "key")):
        yield Term(name[1], number)
    elif _TAKES_SQL.fullmatch(owner) or HOLDS_SQL.fullmatch(owner):
        yield from expression_terms(text, number)
    elif text.isidentifier() and (key or _TAKES_OTHER_WORDS.fullmatch(owner)):
        yield Term(text, number, is_defined=True)
    elif text.isidentifier():
        # A function of the project's own may take anything. So may a list, whose other words then decide.
        inner.listed.append(
            Term(text, number, is_defined=not (inner.makes_a_column or (inner.is_a_call and "_" in text)))
        )


def _is_a_column(word: str, recent: list[str], following: str, brackets: list[_Bracket], frames: set[str]) -> bool:
    """As in `orders.total`, where that is a data frame or stands within a call that takes columns."""
    if following.startswith("(") or word in OF_A_DATA_FRAME or recent[-3] == "." or not _may_be_a_frame(recent[-2]):
        return False
    if recent[-2] in frames:
        return word.islower() and word not in ("na", "stat")
    owners = (each.owner for each in brackets[-_LOOK_BACK:])
    return any(_TAKES_COLUMNS.fullmatch(name) or name in ("filter", "where", "withColumn", "when") for name in owners)


def _may_be_a_frame(variable: str) -> bool:
    is_an_object = OBJECT.fullmatch(variable) or variable in ("cfg", "environ", "kwargs", "list", "dict")
    return variable == "df" or (variable.isidentifier() and variable.islower() and not is_an_object)
