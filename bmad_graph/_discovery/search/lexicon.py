"""The terms that `Vocabulary` gives one text, as keys and for many texts at once."""

from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from bmad_graph._discovery.search.arrays import Indices, Keys, keys_of, owners, shifts_of
from bmad_graph._discovery.search.query import STOP_WORDS, split_words
from bmad_graph._discovery.search.vocabulary import Vocabulary, spelled_out
from bmad_graph._discovery.search.words import WordNumbers


class Terms(NamedTuple):
    keys: Keys
    owners: Indices
    """Which of the texts each came from."""

    @classmethod
    def listed(cls, terms: Sequence[Collection[str]]) -> "Terms":
        return cls(keys_of(chain.from_iterable(terms)), owners(terms))


class Lexicon:
    def __init__(self, vocabulary: Vocabulary, numbers: WordNumbers) -> None:
        self._vocabulary, self._numbers = vocabulary, numbers
        # An item for each numbered word. Unlike NumPy's arrays, these grow without being copied each time.
        self._terms, self._shifts, self._spelled_out = array("q"), array("q"), array("q")
        self._is_stop, self._is_compound = bytearray(), bytearray()

    def prose(self, comments: Sequence[Collection[str]]) -> Terms:
        """Each comment comes in one version or more, and a term counts as often as in the one that says it most."""
        texts = [" ".join(versions if len(versions) == 1 else self._merged(versions)) for versions in comments]
        words, text_of = self._read(texts)
        is_kept = ~np.frombuffer(self._is_stop, bool)[words]
        return Terms(np.asarray(self._terms)[words[is_kept]], text_of[is_kept])

    def names(self, names: Sequence[str]) -> tuple[Terms, Keys]:
        """Their terms, and the key of the last part of each, which is 0 for a name with no word."""
        words, name_of = self._read(names)
        # The few names with a compound in them are read one by one.
        has_compound = np.zeros(len(names), bool)
        has_compound[name_of[np.frombuffer(self._is_compound, bool)[words]]] = True
        others = np.flatnonzero(has_compound)
        read = [self._vocabulary.name(names[number]) for number in others.tolist()]
        of_others = Terms.listed([terms for _, terms in read])

        words, name_of = words[~has_compound[name_of]], name_of[~has_compound[name_of]]
        terms, is_last = np.asarray(self._terms)[words], np.diff(name_of, append=-1) != 0
        firsts = np.flatnonzero(~is_last)
        pairs = np.asarray(self._spelled_out)[words[firsts]] * np.asarray(self._shifts)[words[firsts + 1]]
        pairs += terms[firsts + 1]
        endings = np.zeros(len(names), np.int64)
        endings[name_of[is_last]] = terms[is_last]
        endings[others] = keys_of(parts[-1] for parts, _ in read)
        keys = np.concatenate([terms, pairs, of_others.keys])
        return Terms(keys, np.concatenate([name_of, name_of[firsts], others[of_others.owners]])), endings

    def _merged(self, versions: Collection[str]) -> list[str]:
        word_for: dict[str, str] = {}
        most: Counter[str] = Counter()
        for version in versions:
            self._vocabulary.stems.learn(words := [word for word in split_words(version) if word not in STOP_WORDS])
            most |= Counter(word_for.setdefault(self._vocabulary.term(word), word) for word in words)
        return list(most.elements())

    def _read(self, texts: Sequence[str]) -> tuple[Indices, Indices]:
        found = self._numbers.of(texts)
        if new := self._numbers.words[len(self._terms) :]:
            self._vocabulary.stems.learn(new)
            terms = list(map(self._vocabulary.term, new))
            self._terms.frombytes(keys_of(terms).tobytes())
            self._shifts.frombytes(shifts_of(terms).tobytes())
            self._spelled_out.frombytes(keys_of(map(spelled_out, new)).tobytes())
            self._is_stop.extend(map(STOP_WORDS.__contains__, new))
            self._is_compound.extend(map(self._vocabulary.splits.__contains__, new))
        return found
