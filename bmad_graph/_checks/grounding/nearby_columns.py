"""Words that stand where a column would, anywhere in a sentence that names a table: keys, conditions and lists."""

import re
from collections.abc import Iterator, Sequence

from bmad_graph._checks.grounding.listed_columns import Word, list_items
from bmad_graph._checks.grounding.mentions import Line, Mention

_SENTENCE = re.compile(r"(?:[^.;!?]|[.;!?](?!\**\s))+")
_WORD = re.compile(r"`(\w+)`|`[^`]*`|(?<![\w./-])(?=\w*_)(\w+)(?![\w/(-]|\.\w)")
_IN_A_LIST = re.compile(r"\**(?:, (?:[a-z]+, )*|,? and |,? or |(?:, [a-z]+)+,? and )\**")
# What one groups by, shows or watches is as often derived, so only these verbs count.
_KEYED = re.compile(r"\b(?:(?:order|sort|partition|cluster|filter|dedup)\w* (?:\S+ )?(?:by|on)|where) \**$", re.I)
_TAKEN = re.compile(r"(?:\b(?:read|select|take|pull|fetch|extract|need)s?(?: the| only)?|, with|['\u2019]s) \**$", re.I)
_ROWS = re.compile(r"\b(?:row|record)s? (?:in|of|from) [`*]*$")
_WITH = re.compile(r"[`*]* (?:with|where|whose) `(\w+)`")
_ITS_COLUMN = re.compile(r"\bits `(\w+)` column\b")
_OF_THE_SAME_TABLE = re.compile(r" *(?:It|Th(?:e|is) table) (?:also )?(?:has|holds|contains|includes|stores|carries) ")
_GLOSSED = re.compile(r"(?<=[a-z]) \(`(\w+)`\)")
_GIVES = re.compile(r"[`*]*(?: table)? (?:gives|has|holds|contains|includes|provides|records|stores|carries) ")
_JOINED_ON = re.compile(r"[`*]* (?:on|using) (?=`)")
_COMPARED = re.compile(r"\** (?:(?:[!<>=]?=|<>?|>|is(?: not)?) [`*]*(?:-?\d|['\"]|(?i:true|false|null)\b))")
_NOT_OF_TODAY = re.compile(
    r"\b(?:add|new|gain|output|comput|deriv|calculat|produc(?:e|ing)|return|emit|writ|creat|build|expos|renam|alias"
    r"|propos|generat|aggregat|payload|response|parameter|argument|metric|lack|missing|without|neither|instead)"
    r"|\b(?:no|not(?! null)|API|will|would)\b|n't\b",
    re.IGNORECASE,
)
_NAMES = re.compile(r"`[^`]*`|\b\w*[._]\w[\w.]*")
_NEARBY = 80
_MOST_TABLES = 10
"""A sentence with more is about the tables, and its lists may be of anything."""


def nearby_columns(line: Line, tables: Sequence[Mention]) -> Iterator[tuple[list[Word], Sequence[Mention]]]:
    """Each list of words, with the tables of which one should have them."""
    if not tables or line.setting != "prose":
        return
    starting_at = {table.start: table for table in tables}
    named: list[Mention] = []
    for sentence in _SENTENCE.finditer(line.text):
        within = [starting_at[at] for at in range(*sentence.span()) if at in starting_at]
        if len(named) == 1 and not within and (lead := _OF_THE_SAME_TABLE.match(line.text, sentence.start())):
            yield [Word(item[1], line.number, "nearby") for item in list_items(line.text, lead.end()) if item[1]], named
            continue
        named = list({table.name: table for table in within}.values())
        if not 0 < len(named) <= _MOST_TABLES:
            continue
        if len(within) > 1 and "join" in sentence[0].lower():
            yield from ((_join_keys(line, table), named) for table in within[1:])
        if line.titles or _NOT_OF_TODAY.search(_NAMES.sub(" ", sentence[0])):
            continue
        yield from ((_condition(line, table), [table]) for table in within)
        owned = _ITS_COLUMN.findall(line.text, within[0].end, sentence.end())
        yield [Word(name, line.number, "likely") for name in owned], named
        if len(within) == 1 and _GIVES.match(line.text, within[0].end):
            glossed = _GLOSSED.findall(line.text, within[0].end, sentence.end())
            yield [Word(name, line.number, "nearby") for name in glossed], named
        for group in _groups(sentence[0]):
            yield [Word(each[1] or each[2], line.number, "nearby") for each in group], named


def _join_keys(line: Line, table: Mention) -> list[Word]:
    gap = _JOINED_ON.match(line.text, table.end)
    return [Word(item[1], line.number, "likely") for item in list_items(line.text, gap.end()) if item[1]] if gap else []


def _condition(line: Line, table: Mention) -> list[Word]:
    """As in "a row in `T` with `status` = 1"."""
    word = _WITH.match(line.text, table.end)
    is_of_rows = _ROWS.search(line.text, max(table.start - _NEARBY, 0), table.start)
    return (
        [Word(word[1], line.number, "likely")] if word and is_of_rows and _COMPARED.match(line.text, word.end()) else []
    )


def _groups(sentence: str) -> list[list[re.Match[str]]]:
    groups, tested = [], []
    for words in _lists(sentence):
        before = sentence[max(words[0].start() - _NEARBY, 0) : words[0].start()]
        if _KEYED.search(before):
            tested += words
            continue
        tested += [word for word in words if _COMPARED.match(sentence, word.end())]
        if _TAKEN.search(before):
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
