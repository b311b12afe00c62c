"""Which tables are used together: by declared keys, by lineage, and by key columns that they share."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import permutations

from bmad_graph._discovery.search.families import Family
from bmad_graph._discovery.search.query import fold
from bmad_graph._discovery.search.vocabulary import Name, Vocabulary

MAX_FAN_OUT = 12
"""A key that more tables share, such as `tenant_id`, says nothing about any two of them."""
_KEY_ENDINGS = ("id", "key", "code", "number", "uuid", "guid", "sk", "fk")
_LAYER_PREFIXES = ("dim", "fact", "fct", "stg", "raw", "tbl", "lkp", "ref", "d", "f", "t", "v", "vw")

_Subject = tuple[str, tuple[str, ...]]
"""A schema, and the terms of what a table holds or a key identifies in it."""


class Joins:
    """A table leads strongly to the one that it refers to, and shares its strength among those that refer to it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._endings = set(map(vocabulary.term, _KEY_ENDINGS))
        self._prefixes = set(map(vocabulary.term, _LAYER_PREFIXES))
        self._by_full_name: dict[str, int] = {}
        self._by_subject: dict[_Subject, list[int]] = defaultdict(list)
        self._holders: dict[_Subject, list[int]] = defaultdict(list)
        self._references: list[tuple[int, str]] = []
        self._lineage: list[tuple[int, str]] = []

    def add(self, number: int, family: Family, columns: list[Name]) -> None:
        schema = fold(family.first.full_name).rpartition(".")[0]
        self._by_full_name |= {fold(full_name): number for _, full_name in family.members}
        self._references += [(number, fold(name)) for name in family.references]
        self._lineage += [(number, fold(name)) for name in family.lineage]
        subject = self._vocabulary.name(family.first.full_name.rpartition(".")[2])[0]
        is_prefixed = len(subject) > 1 and subject[0] in self._prefixes
        self._by_subject[schema, subject[is_prefixed:]].append(number)
        for key in {parts[:-1] for parts, _ in columns if len(parts) > 1 and parts[-1] in self._endings}:
            self._holders[schema, key].append(number)

    def neighbours(self) -> dict[int, dict[int, float]]:
        """For each family, the strength of its link to others, from 0 to 1."""
        strengths: dict[int, dict[int, float]] = defaultdict(dict)
        for source, target, strength in self._links():
            if source != target and strength > strengths[source].get(target, 0):
                strengths[source][target] = round(strength, 2)
        return strengths

    def _links(self) -> Iterator[tuple[int, int, float]]:
        references = self._resolved(self._references)
        for subject, holders in self._holders.items():
            owners = self._by_subject.get(subject, [])[:MAX_FAN_OUT]
            references |= {(holder, owner) for holder in holders for owner in owners if holder != owner}
            if len(holders) <= MAX_FAN_OUT:
                yield from ((*pair, 1 / (len(holders) - 1)) for pair in permutations(holders, 2))
        yield from ((source, target, 1.0) for source, target in references)
        yield from _shared({(target, source) for source, target in references})
        lineage = self._resolved(self._lineage)
        yield from _shared(lineage | {(target, source) for source, target in lineage})

    def _resolved(self, links: list[tuple[int, str]]) -> set[tuple[int, int]]:
        return {(source, self._by_full_name[name]) for source, name in links if name in self._by_full_name}


def _shared(links: set[tuple[int, int]]) -> Iterator[tuple[int, int, float]]:
    fan_out = Counter(source for source, _ in links)
    return ((source, target, 1 / fan_out[source]) for source, target in links if fan_out[source] <= MAX_FAN_OUT)
