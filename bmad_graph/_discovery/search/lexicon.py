"""The terms that `Vocabulary` gives one text, as keys and for many texts at once."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bmad_graph._discovery.search.arrays import Keys, Places, keys_of, owners, shifts_of
from bmad_graph._discovery.search.query import STOP_WORDS, split_words
from bmad_graph._discovery.search.vocabulary import Vocabulary, spelled_out

_ENTRY = np.dtype(
    [("term", np.int64), ("shift", np.int64), ("spelled_out", np.int64), ("is_stop", bool), ("is_compound", bool)],
    align=True,
)


class Terms(NamedTuple):
    keys: Keys
    texts: Places
    """The text that each came from."""

    @classmethod
    def listed(cls, terms: Sequence[Collection[str]]) -> "Terms":
        return cls(keys_of(chain.from_iterable(terms)), owners(terms))


class WordNumbers:
    """Gives each new word the next number."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._hashes: Keys = np.empty(0, np.int64)
        self._numbers: Places = np.empty(0, np.intp)

    def of(self, words: Sequence[str]) -> Places:
        hashes, spread = np.unique(np.fromiter(map(hash, words), np.int64, len(words)), return_inverse=True)
        places = np.searchsorted(self._hashes, hashes)
        is_known = self._hashes.take(places, mode="clip") == hashes if self.words else np.zeros(len(hashes), bool)
        if len(new := np.flatnonzero(~is_known)):
            uses = np.empty(len(hashes), np.intp)
            uses[spread] = np.arange(len(words))
            self._hashes = np.insert(self._hashes, places[new], hashes[new])
            self._numbers = np.insert(self._numbers, places[new], np.arange(len(new)) + len(self.words))
            self.words += map(words.__getitem__, uses[new].tolist())
            places += np.searchsorted(new, np.arange(len(hashes)))
        return self._numbers[places][spread]


class Lexicon:
    def __init__(self, vocabulary: Vocabulary, numbers: WordNumbers) -> None:
        self._vocabulary, self._numbers = vocabulary, numbers
        self._entries = bytearray()
        """One for each numbered word. Unlike an array, it grows without being copied each time."""

    def prose(self, texts: Sequence[Sequence[str]]) -> Terms:
        """Each text is the words of a comment."""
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
        return Terms(keys, np.concatenate([name_of, name_of[~is_last], others[of_others.texts]])), endings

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
