"""The terms that `Vocabulary` gives one text, as keys and for many texts at once."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bmad_graph._discovery.search.arrays import Indices, Keys, hashes_of, keys_of, owners, shifts_of
from bmad_graph._discovery.search.query import STOP_WORDS, split_words
from bmad_graph._discovery.search.vocabulary import Vocabulary, spelled_out

_ENTRY = np.dtype(
    [("term", np.int64), ("shift", np.int64), ("spelled_out", np.int64), ("is_stop", bool), ("is_compound", bool)],
    align=True,
)


class Terms(NamedTuple):
    keys: Keys
    owners: Indices
    """Which of the texts each came from."""

    @classmethod
    def listed(cls, terms: Sequence[Collection[str]]) -> "Terms":
        return cls(keys_of(chain.from_iterable(terms)), owners(terms))


class WordNumbers:
    """Gives each new word the next number. Words are looked up in a sorted array of their hashes."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._hashes: Keys = np.empty(0, np.int64)
        self._numbers: Indices = np.empty(0, np.intp)

    def of(self, words: Sequence[str]) -> Indices:
        hashes, hash_of = np.unique(hashes_of(words), return_inverse=True)
        rows = np.searchsorted(self._hashes, hashes)
        is_known = self._hashes.take(rows, mode="clip") == hashes if self.words else np.zeros(len(hashes), bool)
        if len(new := np.flatnonzero(~is_known)):
            self._hashes = np.insert(self._hashes, rows[new], hashes[new])
            self._numbers = np.insert(self._numbers, rows[new], np.arange(len(new)) + len(self.words))
            rows += np.searchsorted(new, np.arange(len(hashes)))  # Each moved down by the new ones before it.
            occurrence = np.empty(len(hashes), np.intp)
            occurrence[hash_of] = np.arange(len(words))
            self.words += map(words.__getitem__, occurrence[new].tolist())
        return self._numbers[rows][hash_of]


class Lexicon:
    def __init__(self, vocabulary: Vocabulary, numbers: WordNumbers) -> None:
        self._vocabulary, self._numbers = vocabulary, numbers
        self._entries = bytearray()
        """One for each numbered word. Unlike an array, it grows without being copied each time."""

    def prose(self, comments: Sequence[Collection[str]]) -> Terms:
        """Each comment comes in one version or more, and a term counts as often as in the one that says it most."""
        texts = [split_words(*versions) if len(versions) == 1 else self._merged(versions) for versions in comments]
        words = self._look_up(texts)
        is_kept = ~words["is_stop"]
        return Terms(words["term"][is_kept], owners(texts)[is_kept])

    def names(self, names: Sequence[str]) -> tuple[Terms, Keys]:
        """Their terms, and the key of the last part of each, which is 0 for a name with no word."""
        texts = list(map(split_words, names))
        words, name_of = self._look_up(texts), owners(texts)
        # The few names with a compound in them are read one by one.
        has_compound = np.zeros(len(names), bool)
        has_compound[name_of[words["is_compound"]]] = True
        others = np.flatnonzero(has_compound)
        read = [self._vocabulary.name(names[number]) for number in others.tolist()]
        of_others = Terms.listed([terms for _, terms in read])

        words, name_of = words[~has_compound[name_of]], name_of[~has_compound[name_of]]
        is_last = np.diff(name_of, append=-1) != 0
        pairs = (words["spelled_out"][:-1] * words["shift"][1:] + words["term"][1:])[~is_last[:-1]]
        endings = np.zeros(len(names), np.int64)
        endings[name_of[is_last]] = words["term"][is_last]
        endings[others] = keys_of(parts[-1] for parts, _ in read)
        keys = np.concatenate([words["term"], pairs, of_others.keys])
        return Terms(keys, np.concatenate([name_of, name_of[~is_last], others[of_others.owners]])), endings

    def _merged(self, versions: Collection[str]) -> list[str]:
        word_for: dict[str, str] = {}
        most: Counter[str] = Counter()
        for version in versions:
            self._vocabulary.stems.learn(words := [word for word in split_words(version) if word not in STOP_WORDS])
            most |= Counter(word_for.setdefault(self._vocabulary.term(word), word) for word in words)
        return list(most.elements())

    def _look_up(self, texts: Sequence[Sequence[str]]) -> np.ndarray:
        numbers = self._numbers.of(list(chain.from_iterable(texts)))
        if new := self._numbers.words[len(self._entries) // _ENTRY.itemsize :]:
            self._vocabulary.stems.learn(new)
            terms = list(map(self._vocabulary.term, new))
            entries = np.empty(len(new), _ENTRY)
            entries["term"], entries["shift"] = keys_of(terms), shifts_of(terms)
            entries["spelled_out"] = keys_of(map(spelled_out, new))
            entries["is_stop"] = list(map(STOP_WORDS.__contains__, new))
            entries["is_compound"] = list(map(self._vocabulary.splits.__contains__, new))
            self._entries += entries.tobytes()
        return np.frombuffer(self._entries, _ENTRY).take(numbers)
