"""What a build does to many items at once. Only a build imports NumPy, so that a search starts without it.

A dictionary with an item for each term or column would outgrow the processor's caches, and each use of it would cost
more as the catalog grew. So the items are keys in arrays, which are handled a batch at a time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bmad_graph._discovery.search.stored import KEY_BASE, KEY_BYTES

BATCH_CHARACTERS = 500_000

Keys = NDArray[np.int64]
Indices = NDArray[np.intp]
Item = TypeVar("Item")

_POWERS: Keys = np.cumprod([1, *[KEY_BASE] * KEY_BYTES], dtype=np.int64)  # Overflow is the modulus.


def batches(items: Iterable[Item], characters: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch, held = [], 0
    for item in items:
        batch.append(item)
        if (held := held + characters(item)) >= BATCH_CHARACTERS:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def sizes(groups: Iterable[Sized]) -> Indices:
    return np.fromiter(map(len, groups), np.intp)


def byte_sizes(texts: Sequence[str]) -> Indices:
    return sizes(texts if all(map(str.isascii, texts)) else map(str.encode, texts))


def owners(groups: Iterable[Sized]) -> Indices:
    """For the items of all the groups in a row, the group that each is in."""
    each = sizes(groups)
    return np.repeat(np.arange(len(each)), each)


def run_starts(*columns: NDArray[Any]) -> Indices:
    """The rows that differ from the one before."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)


def stable_order(keys: Keys) -> Indices:
    """A stable `argsort`, several times quicker for hashes: NumPy sorts plain numbers with vector instructions.

    Each key's last bits give way to its place. That leaves little for the second sort, which is exact.
    """
    places = (1 << len(keys).bit_length()) - 1
    rough = np.sort(keys & ~places | np.arange(len(keys))) & places
    order: Indices = rough[np.argsort(keys[rough], kind="stable")]
    return order


def hashes_of(texts: Sequence[str]) -> Keys:
    """Quicker than keys, but of no use to another process. With 64 bits, texts of one hash are taken to be equal."""
    return np.fromiter(map(hash, texts), np.int64, len(texts))


def keys_of(texts: Iterable[str]) -> Keys:
    """`stored.key_of` each text."""
    texts = list(texts)
    if (lengths := byte_sizes(texts)).max(initial=0) <= KEY_BYTES:
        joined = "".join(texts).encode()
    else:
        joined, lengths = b"".join([text.encode()[:KEY_BYTES] for text in texts]), np.minimum(lengths, KEY_BYTES)
    ends = np.cumsum(lengths)
    data = np.frombuffer(joined, np.uint8) + 1  # UTF-8 has no byte 255.
    sums = np.zeros(len(data) + 1, np.int64)
    np.cumsum(data * _POWERS[np.repeat(ends, lengths) - np.arange(len(data))], out=sums[1:])
    keys: Keys = sums[ends] - sums[ends - lengths]
    return keys


def shifts_of(texts: Sequence[str]) -> Keys:
    """The key of two texts joined is that of the first, times the shift of the second, plus the key of the second."""
    return _POWERS.take(byte_sizes(texts), mode="clip")
