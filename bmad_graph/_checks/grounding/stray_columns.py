"""Words that look like columns, stand near a real table and have no other meaning. No phrase proves them columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from bmad_graph._checks.grounding import cues
from bmad_graph._checks.grounding.claim import Judged, Verdict
from bmad_graph._checks.grounding.mentions import Line, read_lines
from bmad_graph._checks.grounding.table_names import TableNames
from bmad_graph._discovery.search.query import fold

_OPENS_A_PASSAGE = re.compile(r"\s*(?:$|[-*+] |\d{1,3}[.)] |#|\|)")
_SPAN = re.compile(r"`([^`]+)`")
_AN_EXPRESSION = re.compile(r"\w+(?: (?:[-+*/<>]|[<>!=]=) \w+)*|\w+ = '[^']*'")
_WORD = re.compile(r"\b(?!test_)[a-z][a-z\d]*(?:_[a-z\d]+)+\b(?!')")
_ENTRY = re.compile(r"\s*(?:\||[-*+] ) *[`*]*(\w+)[`*]*(?: ?[|:(]| [\u2013\u2014-] )")
_THING = (
    r"(?:job|task|DAG|test|script|notebook|model|macro|secret|role|group|mode|state|status|value|tag|label|rule|check"
    r"|table|view|schema|catalog|index|constraint|step|stage|service|cluster|warehouse|branch|widget|pipeline|workflow"
    r"|endpoint|alert|metric|gauge|dashboard|CTE|alias|type|reason)s?"
)
_MAKES = r"output|emit|return|produce|compute|derive|calculate|expose|feed|show|write|no"
_LIST = r"(?:`[^`]+`(?:,|,? and|,? or| ?/) ?)*"
_SOMETHING_ELSE_BEFORE = re.compile(
    rf"(?:\b(?:{_THING}(?: are| is|:| of)?|called|named|as|one of|{_MAKES})s?(?: (?:an?|the))? \(?"
    r"|[\w`] (?:set to|equals?|becomes|==?) "
    r"|`(?: column| field)?(?: (?:is|are|be|of|to|in)(?: not)?(?: either)? \(?|: | ))"
    rf"{_LIST}\**`$",
    re.IGNORECASE,
)
_SOMETHING_ELSE_AFTER = re.compile(rf"`\**(?:(?:,|,? and|,? or) `[^`]+`)* (?:{_THING}|rows|records)\b|`\** = \d")
_IN_A_TABLE = re.compile(r"`\** (?:in|of) [`*]*")
_NEARBY = 200
_MOST_TABLES = 10


def stray_columns(
    lines: Sequence[Line], judged: Judged, names: TableNames, is_known: Callable[[str], bool]
) -> Iterator[tuple[int, Verdict]]:
    """Each with its line."""
    for passage in _passages(lines):
        verdicts = [each for line in passage for each in judged[line.number].values() if each.kind != "file"]
        found = (".".join(each.name.split(".")[:3]) for each in verdicts if each.standing == "found")
        tables = [table for name in dict.fromkeys(found) for table in names.tables_called(name)]
        for line in passage if 0 < len(tables) <= _MOST_TABLES else ():
            starts = {each.start for each, verdict in judged[line.number].items() if verdict.kind == "table"}
            for word, is_owned in _words(line, starts):
                if not is_known(word) and not names.is_a_place(word):
                    verdict = names.judge_column(tables, word)
                    if verdict.standing == "absent" and (verdict.near or is_owned):
                        yield line.number, replace(verdict, standing="doubtful")


@lru_cache(maxsize=32)
def words_defined_in(markdown: str) -> frozenset[str]:
    """Those of its code, and those that open a row or a bullet which explains them."""
    words: set[str] = set()
    for line in read_lines(markdown):
        if line.setting != "prose":
            words.update(_WORD.findall(fold(line.text)))
        elif entry := _ENTRY.match(line.text):
            words.add(fold(entry[1]))
    return frozenset(words)


def _passages(lines: Sequence[Line]) -> list[list[Line]]:
    """Paragraphs, bullets and rows."""
    passages: list[list[Line]] = [[]]
    for line in lines:
        if line.setting != "prose" or _OPENS_A_PASSAGE.match(line.text):
            passages.append([])
        if line.setting == "prose":
            passages[-1].append(line)
    return passages


def _words(line: Line, table_starts: set[int]) -> Iterator[tuple[str, bool]]:
    """Each with whether the text says that it belongs to a table. In a row, titles say what the others are."""
    for span in (each for each in _SPAN.finditer(line.text) if _AN_EXPRESSION.fullmatch(each[1])):
        start, end = span.span(1)
        before, after = line.text[max(start - _NEARBY, 0) : start], line.text[end : end + _NEARBY]
        if not (words := _WORD.findall(span[1])) or cues.cue(before, after, "span") == "other":
            continue
        is_something_else = _SOMETHING_ELSE_BEFORE.search(before) or _SOMETHING_ELSE_AFTER.match(after)
        if not is_something_else and not cues.is_denied(before, after):
            link = _IN_A_TABLE.match(line.text, end)
            is_owned = before.endswith(("whose `", " its `")) or bool(link and link.end() in table_starts)
            yield from ((word, is_owned) for word in words if is_owned or not line.titles)
