"""From names and comments to the terms that are indexed and sought."""

import math
import re
import sqlite3
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import filterfalse, repeat
from operator import add

from bmad_graph._discovery.search.query import STOP_WORDS, TOKENIZER, split_words

ABBREVIATIONS = dict(
    pair.split("=")
    for pair in """
    acct=account addr=address amt=amount attr=attribute avg=average bal=balance bldg=building cd=code cfg=configuration
    cnt=count config=configuration ctry=country curr=currency cust=customer dept=department desc=description
    descr=description dt=date emp=employee grp=group hist=history info=information loc=location max=maximum
    mgr=manager min=minimum msg=message nbr=number nm=name no=number num=number org=organization pct=percent
    pmt=payment qtr=quarter qty=quantity ref=reference seq=sequence src=source stat=statistic tel=telephone
    ts=timestamp trx=transaction txn=transaction wk=week yr=year
    """.split()  # noqa: SIM905
)
COMPOUND_LENGTHS = range(6, 41)
_SHORTEST_PART = 3
_LONG_PART = 5
_RARE = 2
_COMMON = 5
"""A word of two letters, such as `id`, is part of a compound only where this many names use it alone."""
_CACHED = 2**16
_SKELETON = re.compile(r"[a-z][b-df-hj-np-tv-xz]{2,6}")

Splits = Mapping[str, tuple[str, ...]]
Name = tuple[tuple[str, ...], tuple[str, ...]]
"""The terms of its parts, in order, and all the terms by which it is found."""


class Stems(dict[str, str]):
    """The term for any word: its Porter stem, or that of the word that it commonly abbreviates."""

    def __init__(self) -> None:
        # SQLite has a stemmer, which can be reached only by indexing words.
        self._stemmer = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._stemmer.close)
        self._stemmer.executescript(f"""
            CREATE VIRTUAL TABLE words USING fts5(word, content='', columnsize=0, tokenize='{TOKENIZER}');
            CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance);
        """)

    def __missing__(self, word: str) -> str:
        self.learn([word])
        return self[word]

    def learn(self, words: Iterable[str]) -> None:
        """Many words at once are much quicker than one at a time."""
        if new := list(filterfalse(self.__contains__, set(words))):
            rows = enumerate(ABBREVIATIONS.get(word, word) for word in new)
            self._stemmer.executemany("INSERT INTO words(rowid, word) VALUES (?, ?)", rows)
            stems = [""] * len(new)
            for number, stem in self._stemmer.execute("SELECT doc, term FROM stems ORDER BY doc, offset"):
                stems[number] += stem
            self._stemmer.rollback()
            self.update((word, stem or word) for word, stem in zip(new, stems, strict=True))


class Vocabulary:
    """Callers serialise access."""

    def __init__(self, splits: Splits) -> None:
        self._splits = splits
        self.stems = Stems()
        self._plain: dict[str, str] = {}
        self.term = self.stems.__getitem__
        self.name = lru_cache(_CACHED)(self._name)

    def parts(self, words: Iterable[str]) -> list[str]:
        """The words, with compounds split."""
        return [part for word in words for part in self._splits.get(word, (word,))]

    def prose(self, text: str) -> Counter[str]:
        """The terms of a comment in lower case."""
        return Counter(map(self.term, filterfalse(STOP_WORDS.__contains__, split_words(text))))

    def expect(self, words: Iterable[str]) -> None:
        """Get ready for many names that are made of these words."""
        self.stems.learn(words := set(words))
        self._plain |= {
            word: self.term(word) for word in words if word not in self._splits and word not in ABBREVIATIONS
        }

    def _name(self, name: str) -> Name:
        words = (name.lower() if name.isupper() else name).split("_")
        if all(parts := tuple(map(self._plain.get, words, repeat("")))):  # As below, in half the time.
            return parts, (*parts, *map(add, words, parts[1:]))
        words = split_words(name)
        if not self._splits.keys().isdisjoint(words):
            parts, terms = self.phrase(self.parts(words))
            return parts, tuple({*terms, *map(self.term, words)})
        return self.phrase(words)

    def phrase(self, words: Sequence[str]) -> Name:
        """Neighbours joined are terms too, so that "tax id" prefers `tax_id` to `tax_rate` and finds `taxid`."""
        parts = tuple(map(self.term, words))
        return parts, (*parts, *map(add, map(ABBREVIATIONS.get, words, words), parts[1:]))


def split_compounds(uses: Mapping[str, int]) -> Splits:
    """The words that run others together, judged by how many names use each word.

    A word is split where its parts are, on geometric average, more common than it is. More parts need more proof.
    A rare word also gives up a long, well-known start or end, whatever is left.
    """

    @lru_cache(_CACHED)
    def best(word: str) -> tuple[str, ...]:
        choices: list[tuple[float, tuple[str, ...]]] = [(count(word), (word,))]
        for cut in range(2, len(word) - 1) if len(word) in COMPOUND_LENGTHS else ():
            if is_word(word[:cut]) and all(map(is_word, rest := best(word[cut:]))):
                parts = (word[:cut], *rest)
                choices.append((math.prod(map(count, parts)) ** (1 / len(parts)) / len(rest) ** 2, parts))
        if len(choices) == 1 and count(word) <= _RARE and len(word) in COMPOUND_LENGTHS:
            for cut in range(len(word) - _LONG_PART, _LONG_PART - 1, -1):
                if count(word[:cut]) > _RARE:
                    return word[:cut], *best(word[cut:])
                if count(word[-cut:]) > _RARE:
                    return *best(word[:-cut]), word[-cut:]
        return max(choices, key=lambda choice: choice[0])[1]

    def count(word: str) -> int:
        singular = word.removesuffix("s") if len(word) > _SHORTEST_PART else word
        return uses.get(singular, 0) + (uses.get(f"{singular}s", 0) if len(word) >= _SHORTEST_PART else 0)

    def is_word(word: str) -> bool:
        return word not in STOP_WORDS and count(word) >= (1 if len(word) >= _SHORTEST_PART else _COMMON)

    return {word: parts for word in uses if word.isalpha() and len(parts := best(word)) > 1}


def is_skeleton(word: str) -> bool:
    """Whether it could be a word without its vowels, such as `vndr`."""
    return bool(_SKELETON.fullmatch(word)) and word not in ABBREVIATIONS


def shortens(short: str, word: str) -> bool:
    """Whether `short` is the start of `word`, or some of its consonants in order."""
    letters = iter(word)
    is_drawn_from = word.startswith(short) or (is_skeleton(short) and all(letter in letters for letter in short))
    return is_drawn_from and short[0] == word[0] and _SHORTEST_PART <= len(short) <= len(word) - 2
