"""Columns that a line names apart from their table, as in "`erp.vendor` (`id`, `name`)" or in a table's row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bmad_graph._checks.grounding import cues
from bmad_graph._checks.grounding.mentions import Line, Mention, title_at

TYPE = (
    r"(?i:string|text|n?(?:var)?char|(?:big|small|tiny)?int(?:eger)?|long|decimal|numeric|number|float|double|bool"
    r"(?:ean)?|date(?:time)?|timestamp\w*|binary|uuid|jsonb?|array|struct|map|variant)\b"
)

_ITEM = re.compile(
    rf"\*{{0,3}}(?:`(\w[\w ]*?)(?: {TYPE}[^`]*)?`|(\w+)(?![\w.]\w)(?: {TYPE}(?:\([\d, ]+\))?)?)\*{{0,3}}"
)
_NEXT_ITEM = re.compile(r"(?: \([^()`]{0,40}\))?(?:,? and |,? or |, ?|; )(?:an? )?")
_WITHIN_A_LIST = re.compile(r"`(?: \([^()`]{0,40}\))?(?:,|,? and|,? or|;) `")
_TABLE_THEN_LIST = re.compile(
    r"[`*]*(?: table)?(?:(?P<called> ?\(?(?:,? ?(?:has|with|holds|contains|whose|and its|'s|the|key|these) )*"
    r"(?:columns?|fields?):? )|(?P<bracket> ?\()|(?::\**| [\u2013\u2014-]) "
    r"|(?P<verb>,? (?:which |also |already )?(?:has|holds|contains|includes|provides|exposes|stores|carries|'s"
    r"|is (?:keyed|partitioned|clustered) (?:by|on)) (?:an? |the |both )?))"
)
_LIST_THEN_TABLE = re.compile(r"`( columns?| fields?)? (?:of|in|on|from) (?:the )?(?:table )?[`*]*")
_CALLED_COLUMNS = re.compile(r"\b(?:columns?|fields?) `$", re.IGNORECASE)
_TAKEN = re.compile(
    r"\b(?:(?:read|select|take|pull|get|fetch|use|extract|sum|need)s?|using|(?:based|depends?|rel(?:y|ies)) on)"
    r" (?:the |only )?`$",
    re.IGNORECASE,
)
_NAMED_COLUMNS = re.compile(r" (?:columns?|fields?)\b")
# In "contains `on_hold` vendors", the word is a value.
_QUALIFIES_A_NOUN = re.compile(
    r" (?!(?:above|and|as|below|between|but|equal|for|from|greater|in|less|of|on|or|per|so|that|to|which|with)\b)[a-z]"
)
_COLUMN_HEADER = re.compile(
    r"(?:(?:source|key|join|primary|sensitive|main|relevant|required|needed|important) )?(?:columns?|fields?|keys?)"
    r"(?: names?| of interest|(?: that)?(?: we| it| to)? (?:use|read|need|require)(?:s|d|ed)?)?"
)
_OTHER_SIDE = re.compile(r"target|output|destination|source(?! (?:column|field))")
_NEW_ROW = re.compile(
    r"\| *[*_]*\(?(?:new|add(?:ed)?|to add|to be added|proposed|planned)(?: column\b|\b[*_)]* *[|:;,.])", re.I
)

Sureness = Literal["sure", "likely", "possible", "unsure", "nearby"]
"""A likely word must be in the table's letter case. An unsure one also needs a real column by it, and a possible one
needs that or an underscore. A nearby one is unsure, and also must have no other meaning in the document."""


@dataclass(frozen=True)
class Word:
    name: str
    line: int
    sureness: Sureness
    is_new: bool = False
    may_be_a_table: bool = True
    """A sentence or a bullet may go on to name another table, where a query or a "Column" cell can't."""


def listed_columns(line: Line, tables: Sequence[Mention]) -> Iterator[tuple[list[Word], Sequence[Mention]]]:
    """Each list of words, with the tables of which one should have them."""
    for table in tables:
        if not table.is_new and (gap := _TABLE_THEN_LIST.match(line.text, table.end)):
            yield _after_a_table(line, gap), [table]
    if line.setting != "prose":
        return
    starting_at = {table.start: table for table in tables}
    for group in _lists(line):
        if (gap := _LIST_THEN_TABLE.match(line.text, group[-1].end)) and gap.end() in starting_at:
            before = line.text[max(group[0].start - 20, 0) : group[0].start]
            is_called = gap[1] or _CALLED_COLUMNS.search(before)
            sureness: Sureness = "sure" if is_called else "likely" if _TAKEN.search(before) else "unsure"
            if sureness != "unsure" or len(group) > 1:
                words = [Word(each.name, line.number, sureness) for each in group]
                yield [] if group[0].is_denied else words, [starting_at[gap.end()]]
    if line.titles and len(tables) == 1:
        yield from ((words, tables) for words in _in_column_cells(line, tables[0]))


def words_at(line: Line, position: int, *, is_new: bool) -> list[Word]:
    """The list that starts there, after a label that calls it columns. Plain words count if it ends the line."""
    items = list_items(line.text, position)
    is_whole = len(items) > 1 and not line.text[items[-1].end() :].strip(" .*")
    return [
        Word(
            i[1] or i[2],
            line.number,
            "likely" if i[1] or "_" in i[2] else "unsure",
            is_new or cues.is_new("", "", line.text[i.end() : i.end() + 100]),
        )
        for i in items
        if i[1] or "_" in i[2] or is_whole
    ]


def is_a_new_row(line: Line) -> bool:
    return bool(_NEW_ROW.search(line.text))


def cells(line: Line) -> Iterator[tuple[str, str]]:
    """Each with its title."""
    return zip(line.titles, (cell.strip(" *") for cell in line.text.split("|")), strict=False)


def _after_a_table(line: Line, gap: re.Match[str]) -> list[Word]:
    items = list_items(line.text, gap.end())
    if not items or (line.setting != "prose" and not gap["bracket"]):
        return []
    end, is_bare = items[-1].end(), not items[0][1]
    is_called = gap["called"] or _NAMED_COLUMNS.match(line.text, end)
    is_cut_short = _QUALIFIES_A_NOUN.match(line.text, end) and not _NAMED_COLUMNS.match(line.text, end)
    if is_bare and gap["bracket"] and not line.text.startswith(")", end):
        return []
    if is_cut_short and (is_bare or not is_called):
        items.pop()
    is_likely = not is_bare and (gap["verb"] or (gap["bracket"] and len(items) > 1)) and not is_cut_short
    is_a_signature = gap[0] == "("
    sureness: Sureness = (
        "sure" if is_called and not is_bare else "likely" if is_likely or is_a_signature else "possible"
    )
    # Among plain words, "and more" or "one row" is no column.
    kept = (i for i in items if i[1] or "_" in i[2] or (is_bare and (gap["bracket"] or gap["called"])))
    return [Word(i[1] or i[2], line.number, sureness, cues.is_new("", "", line.text[i.end() :])) for i in kept]


def list_items(text: str, position: int) -> list[re.Match[str]]:
    items, has_ended = [], False
    while item := _ITEM.match(text, position):
        items.append(item)
        if not (separator := _NEXT_ITEM.match(text, item.end())):
            break
        if has_ended and ", and " in separator[0]:  # "`a` and `b`, and `c` does…" is another clause.
            break
        position, has_ended = separator.end(), separator[0].endswith(" and ")
    return items


def _lists(line: Line) -> list[list[Mention]]:
    groups: list[list[Mention]] = []
    for word in (each for each in line.mentions if each.setting == "span" and each.name.isidentifier()):
        if groups and _WITHIN_A_LIST.fullmatch(line.text, groups[-1][-1].end, word.start):
            groups[-1].append(word)
        else:
            groups.append([word])
    return groups


def _in_column_cells(line: Line, table: Mention) -> Iterator[list[Word]]:
    tables = title_at(line.titles, line.text, table.start)
    for title, cell in cells(line):
        # Beside a source in a mapping, a plain "Column" may be the target's. So it is in a dictionary's notes.
        is_first = title in ("column", "field", "column name") and line.titles.index(title) < line.titles.index(tables)
        if _COLUMN_HEADER.fullmatch(title) and not (is_first and (_OTHER_SIDE.search(tables) or "table" not in tables)):
            items = list_items(cell, 0)
            is_whole = bool(items) and items[-1].end() == len(cell) and cell.lower() not in ("all", "none", "tbd")
            yield [
                Word(i[1] or i[2], line.number, "sure" if i[1] else "likely", is_a_new_row(line))
                for i in items
                if i[1] or is_whole or "_" in i[2]
            ]
