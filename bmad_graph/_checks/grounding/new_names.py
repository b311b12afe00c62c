"""The names that documents mark with `(new)`."""

from collections.abc import Iterable

from bmad_graph._checks.grounding.mentions import read_lines
from bmad_graph._discovery.search.query import fold


def marked_new(markdown: str) -> frozenset[str]:
    if "(new" not in (lowered := markdown.lower()) and "create" not in lowered:
        return frozenset()
    return frozenset(fold(each.name) for line in read_lines(markdown) for each in line.mentions if each.is_new)


class NewNames:
    """A mark covers the name however fully it is spelled, a table's columns and a folder's files."""

    def __init__(self, marks: Iterable[str]) -> None:
        self._marks = {mark.removeprefix("./").rstrip("/") for mark in marks}
        self._endings = {ending for mark in self._marks for ending in _endings(mark, "/" if "/" in mark else ".")}

    def covers_name(self, name: str, *, is_column: bool) -> bool:
        """A missing column's table exists, so only a mark on the column counts. A table's may be on its schema."""
        parts = fold(name).split(".")
        if ".".join(parts) in self._endings or self._marks.intersection(_endings(".".join(parts), ".")):
            return True
        return not is_column and any(".".join(parts[:length]) in self._endings for length in range(1, len(parts)))

    def covers_path(self, path: str) -> bool:
        parts = fold(path).removeprefix("./").rstrip("/").split("/")
        heads = ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]
        holds_a_new_file = any(mark.startswith(f"{heads[0]}/") for mark in self._marks)
        return holds_a_new_file or heads[0] in self._endings or parts[-1] in self._marks or bool(self._marks & {*heads})


def _endings(name: str, separator: str) -> list[str]:
    parts = name.split(separator)
    return [separator.join(parts[start:]) for start in range(len(parts))]
