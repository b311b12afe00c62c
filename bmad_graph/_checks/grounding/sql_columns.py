"""The columns that SQL names without their table. Fragments and any dialect must do, so there is no parser.

A word counts only where an expression starts. One that stands anywhere else is an alias or a keyword.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bmad_graph._checks.grounding.mentions import Line

_TOKEN = re.compile(
    r"(?P<skip>--[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|\s+)"
    r"|(?P<value>(?i:struct)<(?:[^<>]|<(?:[^<>]|<[^<>]{0,999}>){0,999}+>){0,9999}+>"
    r"|'(?:[^'\\]|\\.)*'|\"[^\"\n]*\"|\d[\w.]*|[\w.]*(?:\$?\{[^\n{}]*\}+|<\w+>|[$@]\w+)[\w.]*)"
    r"|(?P<word>(?:\w+|`[^`\n]+`)(?:\.(?:\w+|\*))*)|->>?|=>|::|."
)
_IN_A_STRING = re.compile(r"(\"\"\"|'''|\")\s*((?:SELECT|WITH)\s.*?)\1", re.DOTALL | re.IGNORECASE)
_ADJACENT_STRINGS = re.compile(r'(?<!")"(\s++)f?"(?!")')
_ADDED_STRING = re.compile(r"""\+=? *f?["']|["'] *\+""")
_IN_PROSE = re.compile(r"`((?i:select|with|update|delete)\s[^`]+)`|\b(SELECT [\w, ]{1,300} FROM \w+(?:\.\w+)+)")
_ADDED = re.compile(
    r"\balter\s+table\s+(?:if\s+exists\s+)?([\w.]+)\s+(?:add\b|rename\s+column\s+\S+\s+to\b)([^;]{0,2000})", re.I
)
_ADDED_NAME = re.compile(r"(?:^|,)\s*+(?:add\s++)?(?:columns?\b\s*+)?(?:if\s+not\s+exists\s++)?\(?\s*[`\"]?(\w+)", re.I)
STARTS = frozenset(
    "select distinct where and or not on by when then else case having qualify set between like in "  # noqa: SIM905
    ", ( = < > + - * / % |".split()
)
KEYWORDS = STARTS | frozenset(
    """
    all any array as asc at both cube current current_catalog current_date current_role current_schema current_time
    current_timestamp current_user date day days dayofweek dayofyear default delete desc dow doy end epoch escape
    except exclude exists false from getdate group grouping groups hour hours ilike insert intersect interval into is
    isodow isoweek join leading limit localtime localtimestamp matched microsecond millisecond minute minutes month
    months null order partition quarter range recursive regexp replace rlike rollup rowid rownum rows second seconds
    session_user similar some sysdate time timestamp top trailing true unbounded union update user week weeks with year
    years bigint boolean decimal double float int integer string text varchar dd mm yy yyyy nvarchar datetime2 nolock
    """.split()  # noqa: SIM905
)
_CLAUSES = frozenset({"select", "where", "group", "order", "having", "qualify", "window", "set", "limit"})
# These bring in names that no table has.
_NOT_READ = frozenset({"lateral", "pivot", "unpivot", "unnest", "values", "match_recognize", "function", "procedure"})
_LONGEST_ITEM = 80

Token = tuple[str, str, int]
"""Its kind, its text and its line."""


@dataclass
class Statement:
    tables: list[str] = field(default_factory=list)
    """Without its CTEs."""
    words: list[tuple[str, int]] = field(default_factory=list)
    """Each with its line. It is a column of one of the tables, or is wrong."""


def statements(lines: Sequence[Line]) -> Iterator[Statement]:
    for code, number in _pieces(lines):
        yield from _statements_in(code, number)


def columns_in_expression(expression: str) -> list[str]:
    found = _statements_in(f"select {expression} from _", 0)
    return [word for each in found if each.tables == ["_"] for word, _ in each.words]


def added_columns(lines: Sequence[Line]) -> Iterator[str]:
    """Each `table.column` that an ALTER TABLE makes."""
    for table, rest in _ADDED.findall("\n".join(line.text.replace("```", ";") for line in lines).replace("`", "")):
        yield from (f"{table}.{name}" for name in _ADDED_NAME.findall(rest.partition("\n\n")[0]))


def tokens_of(code: str, number: int) -> Iterator[list[Token]]:
    """Those of each statement."""
    tokens: list[Token] = []
    for token in _TOKEN.finditer(f"{code}\n;"):
        if token[0] == ";":
            yield tokens
            tokens = []
        elif token.lastgroup != "skip":
            tokens.append((token.lastgroup or "", token[0].strip("`") or "`", number))
        number += token[0].count("\n")


def _statements_in(code: str, number: int) -> Iterator[Statement]:
    return filter(None, map(_read, tokens_of(code, number)))


def _pieces(lines: Sequence[Line]) -> Iterator[tuple[str, int]]:
    for setting, group in groupby(lines, key=lambda line: line.setting):
        block = list(group)
        text = "\n".join(";" if line.is_a_fence else line.text for line in block)
        if setting == "sql":
            yield text, block[0].number
        elif setting == "code":
            text = _ADJACENT_STRINGS.sub(r"\1", text).replace("\\n", " ")
            # A query that is put together from pieces may join more tables than its first shows.
            for match in () if _ADDED_STRING.search(text) else _IN_A_STRING.finditer(text):
                yield match[2], block[0].number + text.count("\n", 0, match.start(2))
        else:
            yield from (
                (match[1] or match[2], line.number) for line in block for match in _IN_PROSE.finditer(line.text)
            )


def _read(tokens: list[Token]) -> Statement | None:
    """None where it can't be told what the words may be columns of."""
    texts = [text.lower() if kind != "value" else "''" for kind, text, _ in tokens]
    start = next((at for at, text in enumerate(texts) if text in ("select", "with", "update", "delete")), None)
    if start is None or not _NOT_READ.isdisjoint(texts) or "merge" in texts[:start]:
        return None
    statement, defined, clauses = Statement(), defined_in_brackets(texts), [""]
    ctes = {texts[at] for at in range(len(texts)) if texts[at + 1 : at + 3] == ["as", "("]}
    of_ctes = ctes | _aliases_of(ctes, texts)
    for at in range(start, len(tokens)):
        (kind, written, number), text = tokens[at], texts[at]
        before, after = texts[at - 1] if at > start else "", texts[at + 1 : at + 3]
        is_read = clauses[-1] == "from" and before in ("from", "join", "update", ",") and texts[at - 2] != "distinct"
        if _moves(clauses, text, before, is_read):
            continue
        if is_read:
            statement.tables.append(written)
        elif kind == "word" and text.rpartition(".")[0] in of_ctes and not text.endswith("*"):
            if (column := written.rpartition(".")[2]).lower() not in KEYWORDS:
                statement.words.append((column, number))
        elif kind != "word" or "." in text or text in KEYWORDS or before == ":":
            continue
        elif before not in STARTS or after == ["as", "("] or after[:1] in (["->"], ["=>"]):
            defined |= set() if before not in STARTS and keeps_its_name(texts, at) else {text}
        elif after[:1] not in (["("], ["''"]) and text.strip("_"):
            statement.words.append((written, number))
    statement.tables = [name for name in statement.tables if name.lower() not in ctes]
    defined |= {name.rpartition(".")[2].lower() for name in statement.tables}
    statement.words = [(word, number) for word, number in statement.words if word.lower() not in defined]
    return statement if statement.tables else None


def _moves(clauses: list[str], text: str, before: str, is_read: bool) -> bool:
    """Keeps `clauses` at the clause of each open bracket, and says whether the token changed that."""
    if text == "(":
        clauses.append("from" if is_read else "")
    elif text == ")":
        clauses[:] = clauses[:-1] or [""]
    elif text in _CLAUSES or text == "delete":
        clauses[-1] = text
    elif text == "update" or (text == "from" and clauses[-1] and before != "distinct"):
        clauses[-1] = "from"
    else:
        return False
    return True


def keeps_its_name(texts: list[str], alias: int) -> bool:
    """As in `sum(tax) AS tax`, where the alias does not make the column."""
    depth = 0
    for at in range(alias - 1, max(alias - _LONGEST_ITEM, -1), -1):
        depth += (texts[at] == ")") - (texts[at] == "(")
        if depth < 0 or texts[at] in ("select", "from", "join") or (texts[at] == "," and not depth):
            return False
        if texts[at] == texts[alias] and texts[at + 1] != "(":
            return True
    return False


def _aliases_of(ctes: set[str], texts: list[str]) -> set[str]:
    """Without those that the statement gives to a table too."""
    named = re.findall(r"\b(?:from|join) (\S+) (?:as )?(?=(\w+))", " ".join(texts))
    return {alias for name, alias in named if name in ctes} - {alias for name, alias in named if name not in ctes}


def defined_in_brackets(texts: list[str]) -> set[str]:
    """The lists in `(a, b) -> …`, `AS t (a, b)` and `AS (a, b)`."""
    lists = re.finditer(r"\( ((?:\w+ , )*\w+) \) ->|(?:\)|\bas) (\w+) \( ((?:\w+ , )*\w+) \)", " ".join(texts))
    return {
        name
        for each in lists
        if each[2] not in (KEYWORDS | _CLAUSES) - {"as"}
        for name in (each[1] or each[3]).split(" , ")
    }
