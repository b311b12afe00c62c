"""Tables whose schema a line gives apart from them. The line is rewritten with each name in full."""

import re

_CELL = re.compile(r"[ *`]*(\w+)[ *`]*")
_TABLE_CELL = re.compile(r"[ *`]*(?=\w+[ *`]*(?:\(.*)?$)")
_SCHEMA = r"(?:the )?(?:schema `([\w.]+)`|`([\w.]+)` schema)"
_TABLES_OF_A_SCHEMA = re.compile(
    rf"[\W\d]*(?:(?:the |existing |source )*tables (?:in|of|from) {_SCHEMA}(?: are:?|:)"
    rf"|{_SCHEMA} (?:has|holds|contains) (?:the|these) tables:?)\** "
    r"(?P<list>`\w+`(?:(?: \([^()`]{0,40}\))?(?:,|,? and) `\w+`)*)",
    re.IGNORECASE,
)


def with_schemas(text: str, titles: tuple[str, ...]) -> str:
    """`titles` are those of the Markdown table whose row this is."""
    if titles:
        return _row_with_schema(text, titles)
    if not (found := _TABLES_OF_A_SCHEMA.match(text)):
        return text
    schema = next(filter(None, found.groups()))
    names = re.sub(r"`(\w+)`", rf"`{schema}.\1`", found["list"])
    return text[: found.start("list")] + names + text[found.end() :]


def _row_with_schema(text: str, titles: tuple[str, ...]) -> str:
    cells = text.split("|")
    at = {re.sub(r"[ _]name$", "", title): index for index, title in enumerate(titles[: len(cells)])}
    if not {"schema", "table"} <= at.keys():
        return text
    places = [_CELL.fullmatch(cells[at[title]]) for title in ("catalog", "schema") if title in at]
    if places[-1] and (margin := _TABLE_CELL.match(table := cells[at["table"]])):
        cells[at["table"]] = margin[0] + "".join(f"{each[1]}." for each in places if each) + table[margin.end() :]
    return "|".join(cells)
