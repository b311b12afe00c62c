"""Columns that a line names apart from their table, as in "`erp.vendor` (`id`, `name`)" or in a table's row."""

import re
from collections.abc import Iterator, Sequence

from bmad_graph._checks.grounding.mentions import Line, Mention

# What may stand between the items of a list, and between a list and its table.
_WITHIN_A_LIST = re.compile(r"`(?: \([^()`]{0,40}\))?(?:,|,? and|,? or|;) `")
_TABLE_THEN_LIST = re.compile(
    r"`? ?(?:\(|\(?(?:,? ?(?:has|with|holds|whose|and its|'s|table|the|key) )*(?:columns?|fields?):? )`"
)
_LIST_THEN_TABLE = re.compile(r"`( columns?| fields?)? (?:of|in|on|from) (?:the )?(?:table )?`?")
_CALLED_COLUMNS = re.compile(r"\b(?:columns?|fields?) `$", re.IGNORECASE)
_COLUMN_HEADER = re.compile(r"(?:(?:source|key|join|primary|sensitive) )?(?:columns?|fields?|keys?)(?: used| read)?")
_OTHER_SIDE = re.compile(r"target|output|destination|source(?! (?:column|field))")


def listed_columns(line: Line, tables: Sequence[Mention], header: str) -> Iterator[tuple[Mention, Mention]]:
    """Each such word with the mention of its table. `header` is the first row, if the line is in a Markdown table."""
    words = [each for each in line.mentions if each.setting == "span" and each.name.isidentifier()]
    for group in _lists(line.text, words):
        table = _neighbour(line.text, group, tables)
        if not table and header and len(tables) == 1 and _is_in_a_column_cell(line.text, group[0], tables[0], header):
            table = tables[0]
        yield from ((word, table) for word in group) if table else ()


def _lists(text: str, words: list[Mention]) -> list[list[Mention]]:
    groups: list[list[Mention]] = []
    for word in words:
        if groups and _WITHIN_A_LIST.fullmatch(text[groups[-1][-1].end : word.start]):
            groups[-1].append(word)
        else:
            groups.append([word])
    return groups


def _neighbour(text: str, group: list[Mention], tables: Sequence[Mention]) -> Mention | None:
    first, last = group[0], group[-1]
    for table in tables:
        if 0 < first.start - table.end < 60 and (gap := _TABLE_THEN_LIST.fullmatch(text[table.end : first.start])):
            # A lone word in brackets is as often an alias, a format or a status.
            return table if len(group) > 1 or not gap[0].endswith("(`") else None
        if 0 < table.start - last.end < 60 and (gap := _LIST_THEN_TABLE.fullmatch(text[last.end : table.start])):
            return table if gap[1] or _CALLED_COLUMNS.search(text[max(first.start - 20, 0) : first.start]) else None
    return None


def _is_in_a_column_cell(text: str, word: Mention, table: Mention, header: str) -> bool:
    titles = [cell.strip(" *").lower() for cell in header.split("|")]
    cells = (text.count("|", 0, each.start) for each in (word, table))
    own, tables = (titles[cell] if cell < len(titles) else "" for cell in cells)
    # Beside a source in a mapping, a plain "Column" may be the target's.
    is_a_mapping = (
        _OTHER_SIDE.search(tables) and own in ("column", "field") and titles.index(own) < titles.index(tables)
    )
    return bool(_COLUMN_HEADER.fullmatch(own)) and not is_a_mapping
