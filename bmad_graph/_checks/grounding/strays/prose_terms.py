"""The identifiers in sentences, bullets and rows."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from bmad_graph._checks.grounding.mentions import Line, title_at
from bmad_graph._checks.grounding.strays.phrases import is_not_there, is_something_else, starts_a_clause
from bmad_graph._checks.grounding.strays.sql_terms import expression_terms
from bmad_graph._checks.grounding.strays.term import Term

_WORD = re.compile(r"`([^\W\d]\w*)`|`([^`]+)`|(?<![\w./@#$%{<:=\[-])([^\W\d_]++\d*+_\w*[^\W_])(?![\w/(@=*-]|\.\w)")
_SETTING = re.compile(r"(?:--)?\w+(?:: |=)[^'\"]*")
_EXPRESSION = re.compile(
    r"[<>(,]|=[ ']| [-+*/] | (?:is|in|like|between|desc|asc|and|or)\b|^(?:not|distinct) | by ", re.I
)
_IN_A_LIST = re.compile(r"\**(?: \([^()]{0,60}\))?(?:,|,? and|,? or|,? nor|,? then| ?/| →| ->) ?(?P<article>an? )?\**")
_A_TABLE_AFTER = re.compile(r"\** (?:table|view)\b")
_OWNED = re.compile(r"\** (?:in|of) [`*]*([^\W\d]\w*(?:\.\w+)+)")
_HOLDS = re.compile(
    r"[`*]*(?: \((?:new|proposed)[^()]*\))?(?:[^.;`]{0,60}?\b(?:holds?|has|have|with|contains?|carr(?:y|ies)|stores?"
    r"|includes?|shows?|exposes?|lists?|columns?:?|keyed (?:by|on)|per)(?: an?| the)? | ?\(|: )\**$"
)
_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,3}[.)]) +\**")
_LABEL = re.compile(r"[-*+ ]*(?:\w+ )?(?:keys?|columns|fields|measures|grain)[:*]+ ", re.IGNORECASE)
_ENTRY_ENDS = re.compile(r"\**(?:$| ?[:(]| [\u2013\u2014-] )")
_READ_UNDER = re.compile(r"source|input|existing|upstream|from|table")
_COLUMNS_UNDER = re.compile(r"(?:\w+ )?(?:columns?|fields?|keys?|grain|name)")
_NOTES = re.compile(r"notes?|description|meaning|comments?|examples?|(?:\w+ )?values")
_NEARBY = 100


def prose_terms(lines: Sequence[Line], is_new: Callable[[str], bool]) -> Iterator[Term]:
    """`is_new` knows the tables that are to be built, whose columns may have any names."""
    is_under_a_new_table = False
    for is_listing, group in groupby(lines, key=lambda line: bool(line.titles or _BULLET.match(line.text))):
        entries: list[Term] = []
        for line in group:
            built = [each.end for each in line.mentions if "/" not in each.name and is_new(each.name)]
            if not is_listing and (built or line.text.startswith("#") or any("." in m.name for m in line.mentions)):
                is_under_a_new_table = bool(built)
            label = _LABEL.match(line.text) if is_under_a_new_table else None
            for term, is_an_entry in _terms_on(line, built, label.end() if label else -1):
                if is_an_entry:
                    entries.append(term)
                else:
                    yield term
        names = () if is_under_a_new_table else tuple(each.name for each in entries)
        yield from (replace(each, is_defined=True, listed_with=names) for each in entries)


def _terms_on(line: Line, built: list[int], label_end: int) -> Iterator[tuple[Term, bool]]:
    """Each with whether it opens a row or a bullet that explains it. A label may announce a new table's columns."""
    text = line.text
    for span in (each[2] for each in _WORD.finditer(text) if each[2]):
        yield from ((term, False) for term in _in_a_span(span, line.number))
    for words in _lists(text):
        start, end = words[0].start(), words[-1].end()
        before, after = text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
        names, owner = tuple(word[1] or word[3] for word in words), _OWNED.match(after)
        is_made = start == label_end or _is_of_a_new_table(line, start, built) or is_not_there(before, after)
        is_other = not owner and is_something_else(before, after, title_at(line.titles, text, start))
        is_other |= _are_values(line, start, len(names) > 1 or after.startswith(" or "))
        term = Term("", line.number, is_made or is_other, () if is_made else names, bool(_A_TABLE_AFTER.match(after)))
        term = replace(term, owner=owner[1] if owner else "")
        yield from ((replace(term, name=name), _is_an_entry(line, start, after)) for name in names)


def _lists(text: str) -> list[list[re.Match[str]]]:
    lists: list[list[re.Match[str]]] = []
    for word in (each for each in _WORD.finditer(text) if not each[2]):
        gap = _IN_A_LIST.fullmatch(text, lists[-1][-1].end(), word.start()) if lists else None
        # In "a `result` of `ok` and a `mark`", the last word is no value.
        before = text[max(lists[-1][0].start() - _NEARBY, 0) : lists[-1][0].start()] if gap else ""
        is_next = gap and (not gap["article"] or before.endswith((" a ", " an ")))
        if is_next and not starts_a_clause(before, text[word.end() : word.end() + _NEARBY]):
            lists[-1].append(word)
        else:
            lists.append([word])
    return lists


def _in_a_span(code: str, number: int) -> Iterator[Term]:
    if _SETTING.fullmatch(code):
        yield from (Term(name, number, is_defined=True) for name in re.findall(r"\w+", code))
    elif _EXPRESSION.search(code):
        yield from expression_terms(code, number)


def _is_of_a_new_table(line: Line, start: int, built: list[int]) -> bool:
    if line.titles and built and line.text.count("|", 0, built[0]) == 1:
        title = title_at(line.titles, line.text, start)
        if _COLUMNS_UNDER.fullmatch(title) and not _READ_UNDER.search(title):
            return True
    return any(_HOLDS.match(line.text, end, start) for end in built if 0 <= start - end <= _NEARBY)


def _are_values(line: Line, start: int, is_a_choice: bool) -> bool:
    """As in a dictionary's notes: "`diesel` or `electric`"."""
    is_in_notes = is_a_choice and _NOTES.fullmatch(title_at(line.titles, line.text, start))
    return bool(is_in_notes and _COLUMNS_UNDER.fullmatch(line.titles[1]) and line.text.endswith("| ", 0, start))


def _is_an_entry(line: Line, start: int, after: str) -> bool:
    if line.titles:
        is_first = len(line.text[:start].strip(" *")) == 1 and after.lstrip(" *").startswith(("|", "("))
        return is_first and not _READ_UNDER.search(title_at(line.titles, line.text, start))
    bullet = _BULLET.match(line.text)
    return bool(bullet and bullet.end() == start and _ENTRY_ENDS.match(after))
