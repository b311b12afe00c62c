"""Words that stand where a column would, anywhere in a sentence that names a table. No phrase ties them to it."""

import re
from collections.abc import Iterator, Sequence

from bmad_graph._checks.grounding.listed_columns import Word
from bmad_graph._checks.grounding.mentions import Line, Mention

_SENTENCE = re.compile(r"(?:[^.;!?]|[.;!?](?!\**\s))+")
_WORD = re.compile(r"`(\w+)`|`[^`]*`|(?<![\w./-])(?=\w*_)(\w+)(?![\w/(-]|\.\w)")
_IN_A_LIST = re.compile(r"\**(?:, (?:[a-z]+, )*|,? and |,? or |(?:, [a-z]+)+,? and )\**")
_KEYED = re.compile(
    r"\b(?:(?:order|sort|group|partition|cluster|filter|dedup|key|uniqu)\w* (?:\S+ )?(?:by|on)|where) \**$", re.I
)
_COMPARED = re.compile(r"\** (?:(?:[!<>=]?=|<>?|>|is(?: not)?) [`*]*(?:-?\d|['\"]|(?i:true|false|null)\b))")
_BEFORE_A_VALUE = re.compile(r"(?:\b(?:is|are|be|equals?|not|to|as|than)|[=<>]) \(?\**$")
_NOT_OF_TODAY = re.compile(
    r"\b(?:add|new|gain|output|comput|deriv|calculat|produc(?:e|ing)|return|emit|writ|creat|build|expos|renam|alias"
    r"|propos|generat|aggregat|payload|response|parameter|argument|metric|lack|missing|without|neither|instead)"
    r"|\b(?:no|not(?! null)|API|will|would)\b|n't\b",
    re.IGNORECASE,
)
_NAMES = re.compile(r"`[^`]*`|\b\w*[._]\w[\w.]*")
_NEARBY = 80
_MOST_TABLES = 5
"""A sentence with more is about the tables, and its lists may be of anything."""


def nearby_columns(line: Line, tables: Sequence[Mention]) -> Iterator[tuple[list[Word], Sequence[Mention]]]:
    """Each list, and the words that a sentence compares or sorts by, with that sentence's tables."""
    if not tables or line.setting != "prose" or line.titles:
        return
    starting_at = {table.start: table for table in tables}
    for sentence in _SENTENCE.finditer(line.text):
        within = (starting_at[at] for at in range(*sentence.span()) if at in starting_at)
        named = list({table.name: table for table in within}.values())
        if 0 < len(named) <= _MOST_TABLES and not _NOT_OF_TODAY.search(_NAMES.sub(" ", sentence[0])):
            for group in _groups(sentence[0]):
                yield [Word(each[1] or each[2], line.number, "nearby") for each in group], named


def _groups(sentence: str) -> list[list[re.Match[str]]]:
    groups, tested = [], []
    for words in _lists(sentence):
        before = sentence[max(words[0].start() - _NEARBY, 0) : words[0].start()]
        if _KEYED.search(before):
            tested += words
            continue
        tested += [word for word in words if _COMPARED.match(sentence, word.end())]
        if not _BEFORE_A_VALUE.search(before):
            groups.append(words)
    return [group for group in (*groups, tested) if len(group) > 1]


def _lists(sentence: str) -> list[list[re.Match[str]]]:
    lists: list[list[re.Match[str]]] = []
    for word in (each for each in _WORD.finditer(sentence) if each.lastindex):
        gap = _IN_A_LIST.fullmatch(sentence, lists[-1][-1].end(), word.start()) if lists else None
        # After a single word, ", and" starts another clause.
        if gap and (len(lists[-1]) > 1 or gap[0].strip("*") not in (", and ", ", or ")):
            lists[-1].append(word)
        else:
            lists.append([word])
    return lists
