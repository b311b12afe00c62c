"""Which columns' values a model may not see."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bmad_graph._discovery.tables import Column, Table

_DENIALS = ("false", "no", "none")


@dataclass(frozen=True)
class Sensitivity:
    """Patterns take `*` or `%`, and ignore letter case."""

    tags: tuple[str, ...]
    columns: tuple[str, ...]

    def tagged(self, table: Table) -> set[str]:
        """Folded names. A tag on the table covers all of its columns, which is given as `*`."""
        if self._has_tag(table.tags):
            return {"*"}
        return {column.name.casefold() for column in table.columns if column.tags and self._has_tag(column.tags)}

    def is_listed(self, table: Table, column: Column) -> bool:
        """A pattern's parts are matched from the right. A struct is sensitive whole if one of its fields is."""
        path = [*table.full_name.split("."), column.name]
        fields = re.findall(r"\w+", column.type)[1:] if "struct" in column.type.casefold() else []
        paths = [path, *([*start, field] for field in fields for start in (path, path[:-1]))]
        return any(
            _matches(column.name, pattern) or any(_ends_with(each, pattern.split(".")) for each in paths)
            for pattern in self.columns
        )

    def _has_tag(self, tags: Iterable[str]) -> bool:
        for tag in tags:
            key, _, value = (part.strip() for part in tag.partition("="))
            forms = [tag] if value.casefold() in _DENIALS else [tag, key, value, *re.findall(r"[^\W_]+", tag)]
            if any(_matches(form, pattern) for form in forms for pattern in self.tags):
                return True
        return False


def _ends_with(path: list[str], patterns: list[str]) -> bool:
    return len(patterns) <= len(path) and all(map(_matches, reversed(path), reversed(patterns)))


def _matches(text: str, pattern: str) -> bool:
    plain = pattern.strip().replace("`", "").replace("%", "*").replace("[", "[[]")
    return fnmatchcase(text.casefold(), plain.casefold())
