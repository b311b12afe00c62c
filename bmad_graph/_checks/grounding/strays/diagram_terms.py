"""The identifiers in Mermaid diagrams."""

import re
from collections.abc import Callable, Iterator, Sequence

from bmad_graph._checks.grounding.mentions import Line
from bmad_graph._checks.grounding.strays.term import Term

_WORD = re.compile(r"(?<![\w./-])[^\W_]++_\w++(?![/(\[{-]|\.\w)")
_NODE = re.compile(r"\b(\w++)[\[({]|\b(?:subgraph|participant|actor) (\w+)")
_RELATION = re.compile(r"\s*(\w+) +[|}o]{2}(?:--|\.\.)[|{o]{2} +(\w+)")
_ENTITY = re.compile(r"\s*\"?([\w.]+)\"? *\{")
_ATTRIBUTE = re.compile(r"\s*\w+(?:\([\d,]+\))? +(\w+)")


def diagram_terms(block: Sequence[Line], is_new: Callable[[str], bool]) -> Iterator[Term]:
    if any(line.text.strip() == "erDiagram" for line in block):
        yield from _entities(block, is_new)
        return
    nodes = {name for line in block for names in _NODE.findall(line.text) for name in names}
    yield from (Term(name, line.number, name in nodes) for line in block for name in _WORD.findall(line.text))


def _entities(block: Sequence[Line], is_new: Callable[[str], bool]) -> Iterator[Term]:
    """A diagram may be of concepts, so its names count only among real ones."""
    entities: list[tuple[str, int]] = []
    attributes: list[tuple[str, list[tuple[str, int]]]] = []
    for line in block:
        if relation := _RELATION.match(line.text):
            entities += [(name, line.number) for name in relation.groups()]
        elif entity := _ENTITY.match(line.text):
            entities += [(entity[1], line.number)] if "." not in entity[1] else []
            attributes.append((entity[1], []))
        elif attributes and (attribute := _ATTRIBUTE.match(line.text)):
            attributes[-1][1].append((attribute[1], line.number))
    existing = tuple(dict.fromkeys(name for name, _ in entities if not is_new(name)))
    yield from (Term(name, at, is_defined=True, listed_with=existing, is_a_table=True) for name, at in entities)
    for table, columns in attributes:
        names = () if is_new(table) else tuple(name for name, _ in columns)
        yield from (Term(name, at, is_defined=True, listed_with=names) for name, at in columns)
