"""Data dictionaries: a Markdown table or bullets that list the columns of the table named above them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from bmad_graph._checks.grounding.listed_columns import TYPE, Sureness, Word, cells, is_a_new_row, words_at
from bmad_graph._checks.grounding.mentions import Line

_HEADING = re.compile(r" {0,3}(#{1,6}) ")
_BULLET = re.compile(r"( *)(?:[-*+]|\d{1,3}[.)]) +")
_ENTRY = re.compile(
    r"\*{0,3}(?:`(\w[\w ]*)`|(_*[^\W\d_]\w*))\**"
    rf"(?P<rest>$|:.*| *\(.*| [\u2013\u2014-] .*| `?{TYPE}.*)"
)
_KEYED_BY = re.compile(r"\**(?:partition|cluster)(?:ed|ing)? (?:by|on|key)[:*]* `(\w+)`(?!.*\bfrom\b)", re.IGNORECASE)
_LABEL = re.compile(r"\**(?:(?:key|main|relevant) )?(?:columns|fields)(?: used| read| needed)?\**:\** (?=\S)", re.I)
_TYPED = re.compile(rf"[\W]*{TYPE}(?! [a-z])")
_CELL = re.compile(r"`(\w[\w ]*)`.*|(\w[\w ]*?)\**(?: \(.*\))?")
_TITLE = re.compile(r"(?:column|field|attribute)s?(?:[ _]name)?|col_name")
_SAYS_COLUMNS = re.compile(r"\b(?:columns?|fields?|schema|dictionary|attributes|structure)\b", re.IGNORECASE)
_SAYS_NEW = re.compile(r"\b(?:add(?:s|ed|ing|itions|itional)?|new(?! rows)|gains?|propos\w+|extend\w*|will)\b", re.I)
_SAYS_OTHERWISE = re.compile(
    r"\b(?:values?|statuses|states|codes|outputs?|results?|reports?|derived|computed|responses?|requests?|payloads?"
    r"|exports?|API|endpoints?|events?|forms?|parameters|settings|properties|indexes|metrics|built (?:from|on))\b",
    re.IGNORECASE,
)
_ABOUT_THE_TABLE = re.compile(
    r"owner|grain|refresh|source|(?:primary|foreign)_keys?|row_count"
    r"|(?:partition|cluster)(?:s|ed|ing)?(?:_?(?:by|on|keys?|col(?:umn)?s?|fields?|spec|scheme|strategy|count"
    r"|granularity|policy|type|expiration\w*))?"
)


@dataclass(frozen=True)
class _Subject:
    table: str
    """Empty where what follows is about something else."""
    says_columns: bool
    is_only_the_name: bool
    is_new: bool


def dictionaries(lines: Sequence[Line], named: Callable[[Line], list[str]]) -> Iterator[tuple[list[Word], str]]:
    """Each list with its table. `named` gives what a line names: a table, or "" for a column or a table to be built."""
    headings: list[tuple[int, _Subject | None]] = [(0, None)]
    lead: _Subject | None = None
    parents: list[tuple[int, _Subject | None, list[Word]]] = []
    lists: list[tuple[list[Word], str]] = []
    is_introduced = False
    for line in (line for line in lines if line.setting == "prose" and line.text.strip()):
        if heading := _HEADING.match(line.text):
            headings = [each for each in headings if each[0] < len(heading[1])]
            above = headings[-1][1] if _SAYS_COLUMNS.search(line.text) else None
            lead, parents = _subject(line, named(line), above), []
            headings.append((len(heading[1]), lead))
        elif line.text.lstrip().startswith("|"):
            if lead and (word := _in_a_row(line)):
                lists.append(([replace(word, is_new=word.is_new or lead.is_new)], lead.table))
        elif bullet := _BULLET.match(line.text):
            parents = [each for each in parents or [(-1, lead, [])] if each[0] < len(bullet[1])]
            _, subject, words = parents[-1]
            if subject and (label := _LABEL.match(line.text, bullet.end())):
                lists.append((words_at(line, label.end(), is_new=subject.is_new), subject.table))
            elif subject and (word := _in_a_bullet(line, line.text[bullet.end() :].rstrip(), subject)):
                lists += [] if words else [(words, subject.table)]
                words.append(word)
            is_a_label = _SAYS_COLUMNS.search(line.text) and "`" not in line.text
            parents.append((len(bullet[1]), _subject(line, named(line), subject if is_a_label else None), []))
        elif lead and not parents and (label := _LABEL.match(line.text)):
            lists.append((words_at(line, label.end(), is_new=lead.is_new), lead.table))
        elif not (parents and line.text.startswith(" ")):
            is_a_title = is_introduced and lead and (lead.is_only_the_name or not lead.table)
            lead, parents = _led_in(line, named(line), lead if is_a_title else headings[-1][1]), []
        is_introduced = not parents and not line.text.lstrip().startswith("|")
    return iter(lists)


def _led_in(line: Line, names: list[str], above: _Subject | None) -> _Subject | None:
    """Under a table's name, a sentence describes that table, whatever others it names. A lead-in can change that."""
    own = _subject(line, names, above)
    if not above:
        return own
    is_a_lead_in = line.text.rstrip(" *").endswith(":") or not re.search(r"\w\W+\w", re.sub(r"[\w.]+", "x", line.text))
    if not is_a_lead_in:
        return above
    is_in_passing = own and own.table != above.table and not (own.says_columns or own.is_only_the_name)
    return None if is_in_passing else own


def _subject(line: Line, names: list[str], above: _Subject | None) -> _Subject | None:
    if not names and not above:
        return None
    words = re.sub(r"`[^`]*`|\b\w+(?:\.\w+)+", "", line.text)
    if "" in names:
        return _Subject("", says_columns=False, is_only_the_name=False, is_new=False)
    if len(set(names)) > 1 or _SAYS_OTHERWISE.search(words):
        return None
    says_columns, is_new = bool(_SAYS_COLUMNS.search(words)), bool(_SAYS_NEW.search(words))
    if names:
        return _Subject(names[0], says_columns, len(re.findall(r"[^\W\d]+", words)) < 2, is_new)
    return above and _Subject(above.table, says_columns, False, is_new or above.is_new)


def _in_a_row(line: Line) -> Word | None:
    if any(re.fullmatch(r"(?:target )?table(?: name)?", title) for title in line.titles):
        return None
    has_types = any(title.endswith("type") for title in line.titles)
    for title, cell in cells(line):
        if (_TITLE.fullmatch(title) or (title == "name" and has_types)) and (name := _CELL.fullmatch(cell)):
            # "Field | Value" describes the table itself.
            sureness: Sureness = (
                "possible" if "value" in line.titles and not has_types else "sure" if name[1] else "likely"
            )
            is_about = sureness == "possible" and _ABOUT_THE_TABLE.fullmatch((name[1] or name[2]).lower())
            word = Word(name[1] or name[2], line.number, sureness, is_a_new_row(line), sureness == "possible")
            return None if is_about else word
    return None


def _in_a_bullet(line: Line, text: str, subject: _Subject) -> Word | None:
    if keyed := _KEYED_BY.match(text):
        return Word(keyed[1], line.number, "possible", subject.is_new) if subject.is_only_the_name else None
    if not (entry := _ENTRY.fullmatch(text)):
        return None
    name, is_typed = entry[1] or entry[2], _TYPED.match(entry["rest"])
    is_new = subject.is_new or bool(re.match(r"\W*(?:new|to add|to be added)(?: column|\W*$|[,;:)])", entry["rest"]))
    if is_typed or subject.says_columns:
        return Word(name, line.number, "sure" if entry[1] and is_typed else "likely", is_new, not is_typed)
    is_a_column = subject.is_only_the_name and (entry[1] or "_" in name) and not _ABOUT_THE_TABLE.fullmatch(name)
    return Word(name, line.number, "possible", is_new) if is_a_column else None
