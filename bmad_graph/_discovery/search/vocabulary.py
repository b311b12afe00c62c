"""From names and comments to the terms that are indexed and sought."""

import math
import re
import sqlite3
import weakref
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise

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
_COMMON = 5
"""A word of two letters, such as `id`, is part of a compound only where this many tables use it alone."""
_CACHED = 2**16
_SKELETON = re.compile(r"[a-z][b-df-hj-np-tv-xz]{2,6}")

Splits = Mapping[str, tuple[str, ...]]


class Vocabulary:
    """Callers serialise access."""

    def __init__(self, splits: Splits) -> None:
        self._splits = splits
        # SQLite has a Porter stemmer, which can be reached only by indexing a word.
        self._stemmer = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._stemmer.close)
        self._stemmer.executescript(f"""
            CREATE VIRTUAL TABLE word USING fts5(text, content='', columnsize=0, tokenize='{TOKENIZER}');
            CREATE VIRTUAL TABLE stems USING fts5vocab(word, instance);
        """)
        self.term = lru_cache(_CACHED)(self._term)
        self.name_terms = lru_cache(_CACHED)(self._name_terms)

    def parts(self, name: str) -> list[str]:
        """`vendor_bankaccount` gives vendor, bank and account."""
        return [part for word in split_words(name) for part in self._splits.get(word, (word,))]

    def pair(self, first: str, second: str) -> str:
        """Neighbours are a term too, so that "tax id" prefers `tax_id` to `tax_rate` and finds `taxid`."""
        return ABBREVIATIONS.get(first, first) + self.term(second)

    def _term(self, word: str) -> str:
        if word.isdigit():
            return word
        self._stemmer.execute("INSERT INTO word(rowid, text) VALUES (1, ?)", (ABBREVIATIONS.get(word, word),))
        stem = "".join(term for (term,) in self._stemmer.execute("SELECT term FROM stems"))
        self._stemmer.rollback()
        return stem or word

    def _name_terms(self, name: str) -> tuple[str, ...]:
        words = split_words(name)
        parts = [part for word in words for part in self._splits.get(word, (word,))]
        return tuple({*map(self.term, words + parts), *(self.pair(*pair) for pair in pairwise(parts))})

    def prose_terms(self, text: str) -> list[str]:
        return [self.term(word) for word in split_words(text) if word not in STOP_WORDS]


def split_compounds(uses: Mapping[str, int]) -> Splits:
    """The words that run others together, judged by how many tables use each word.

    A word is split where its parts are, on geometric average, more common than it is. More parts need more proof.
    """

    @lru_cache(_CACHED)
    def best(word: str) -> tuple[str, ...]:
        choices: list[tuple[float, tuple[str, ...]]] = [(count(word), (word,))]
        for cut in range(2, len(word) - 1) if len(word) in COMPOUND_LENGTHS else ():
            if is_word(word[:cut]) and all(map(is_word, rest := best(word[cut:]))):
                parts = (word[:cut], *rest)
                choices.append((math.prod(map(count, parts)) ** (1 / len(parts)) / len(rest) ** 2, parts))
        return max(choices, key=lambda choice: choice[0])[1]

    def count(word: str) -> int:
        singular = word.removesuffix("s") if len(word) > _SHORTEST_PART else word
        return uses.get(singular, 0) + (uses.get(f"{singular}s", 0) if len(word) >= _SHORTEST_PART else 0)

    def is_word(word: str) -> bool:
        return count(word) >= (1 if len(word) >= _SHORTEST_PART else _COMMON)

    return {word: parts for word in uses if word.isalpha() and len(parts := best(word)) > 1}


def is_skeleton(word: str) -> bool:
    """Whether it could be a word without its vowels, such as `vndr`."""
    return bool(_SKELETON.fullmatch(word)) and word not in ABBREVIATIONS


def shortens(short: str, word: str) -> bool:
    """Whether `short` is the start of `word`, or some of its consonants in order."""
    letters = iter(word)
    is_drawn_from = word.startswith(short) or (is_skeleton(short) and all(letter in letters for letter in short))
    return is_drawn_from and short[0] == word[0] and _SHORTEST_PART <= len(short) <= len(word) - 2
