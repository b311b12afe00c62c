"""`query.split_words` for many texts at once. A word becomes a string only the first time that it is seen."""

from collections.abc import Sequence

import numpy as np

from bmad_graph._discovery.search.arrays import Indices, Keys, byte_sizes
from bmad_graph._discovery.search.numbering import Numbering
from bmad_graph._discovery.search.query import split_words
from bmad_graph._discovery.search.stored import KEY_BASE, KEY_BYTES

_SPACE, _LETTER, _DIGIT = range(3)
_KINDS = bytes(
    _DIGIT if bytes([byte]).isdigit() else _LETTER if bytes([byte]).isalpha() or byte > 127 else _SPACE
    for byte in range(256)
)
_CHUNK = 8
_FIRST_BYTES = np.array([256**count - 1 for count in range(_CHUNK + 1)], np.uint64)


class WordNumbers:
    """Gives each new word the next number."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._numbering = Numbering()

    def of(self, texts: Sequence[str]) -> tuple[Indices, Indices]:
        """The number of each word of the texts, and the text that it is in."""
        if not all(map(str.isascii, texts)):  # Bytes don't tell which other characters are letters.
            texts = [text if text.isascii() else " ".join(split_words(text)) for text in texts]
        written = " ".join(["", *texts, " " * _CHUNK]).encode()
        lowered = written.lower()
        starts, ends = _spans(written, has_capitals=lowered != written)
        numbers, new = self._numbering.of(_hashes(lowered, starts, ends))
        spans = zip(starts[new].tolist(), ends[new].tolist(), strict=True)
        self.words += [lowered[start:end].decode() for start, end in spans]
        counts = np.diff(np.searchsorted(starts, np.cumsum(byte_sizes(texts) + 1)), prepend=0)
        return numbers, np.repeat(np.arange(len(texts)), counts)


def _spans(text: bytes, *, has_capitals: bool) -> tuple[Indices, Indices]:
    """Where each word starts and ends, in a text that has spaces around it."""
    kinds = np.frombuffer(text.translate(_KINDS), np.uint8)
    is_last = kinds[:-1] != kinds[1:]
    if has_capitals:
        codes = np.frombuffer(text, np.uint8)
        lower, upper = ((codes >= ord(first)) & (codes <= ord(last)) for first, last in ("az", "AZ"))
        is_last |= lower[:-1] & upper[1:]
        is_last[:-2] |= upper[:-3] & upper[1:-2] & lower[2:-1] & lower[3:]
    is_in_a_word = kinds != _SPACE
    return np.flatnonzero(is_last & is_in_a_word[1:]) + 1, np.flatnonzero(is_last & is_in_a_word[:-1]) + 1


def _hashes(text: bytes, starts: Indices, ends: Indices) -> Keys:
    """Words are read eight bytes at a time, and most have no more. As in a key, the end of a huge one is left out."""
    chunk_at: np.ndarray = np.ndarray(len(text) - _CHUNK + 1, "<u8", text, strides=(1,))
    lengths = np.minimum(ends - starts, KEY_BYTES)
    hashes = _mixed(chunk_at[starts] & _FIRST_BYTES.take(lengths, mode="clip"))
    longer, read = np.flatnonzero(lengths > _CHUNK), _CHUNK
    while len(longer):
        chunks = chunk_at[starts[longer] + read] & _FIRST_BYTES.take(lengths[longer] - read, mode="clip")
        hashes[longer] = _mixed(hashes[longer] ^ chunks)
        read += _CHUNK
        longer = longer[lengths[longer] > read]
    return hashes.view(np.int64)


def _mixed(bits: np.ndarray) -> np.ndarray:
    """Each step can be undone, so no two inputs give one result."""
    for _ in range(2):
        bits *= np.uint64(KEY_BASE)
        bits ^= bits >> np.uint64(32)
    return bits
