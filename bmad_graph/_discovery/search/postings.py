"""Inverted lists: what belongs to each key, gathered from batches."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmad_graph._discovery.search.arrays import Keys, run_starts, stable_order

_PART_STARTS = np.arange(-128, 128, dtype=np.int64) << 56
"""Batches are merged a range of keys at a time, which takes little memory."""
_BLOCK_BYTES = 2048

Block = tuple[int, memoryview, memoryview, memoryview]
"""A row that `stored.list_of` reads."""


class _Run(NamedTuple):
    keys: Keys
    """Distinct, and in order."""
    counts: NDArray[np.integer[Any]]
    entries: NDArray[Any]


class Postings:
    """The entries of a key keep the order in which they were added."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []

    def add(self, keys: Keys, entries: NDArray[Any]) -> None:
        order = stable_order(keys)
        keys = keys[order]
        starts = run_starts(keys)
        self._runs.append(_Run(keys[starts], np.diff(starts, append=len(keys)).astype(np.int32), entries[order]))

    def drain(self) -> Iterator[Block]:
        """By key, which is the order in which SQLite stores rows fastest."""
        runs, self._runs = self._runs, []
        for part in zip(*map(_parts, runs), strict=True):
            run = _Run(*map(np.concatenate, zip(*part, strict=True)))
            if len(run.keys):
                yield from _blocks(_merged(*run))


def _parts(run: _Run) -> Iterator[tuple[NDArray[Any], ...]]:
    cuts = np.append(np.searchsorted(run.keys, _PART_STARTS), len(run.keys))
    entry_cuts = np.append(0, np.cumsum(run.counts))[cuts]
    keys, counts, entries = run
    for (start, end), (first, last) in zip(pairwise(cuts.data), pairwise(entry_cuts.data), strict=True):
        yield keys[start:end], counts[start:end], entries[first:last]


def _merged(keys: Keys, counts: NDArray[Any], entries: NDArray[Any]) -> _Run:
    order = stable_order(keys)
    sources = (np.cumsum(counts) - counts)[order]
    keys, counts = keys[order], counts[order]
    targets = np.cumsum(counts) - counts
    entries = entries[np.repeat(sources - targets, counts) + np.arange(len(entries))]
    starts = run_starts(keys)
    return _Run(keys[starts], np.diff(targets[starts], append=len(entries)), entries)


def _blocks(run: _Run) -> Iterator[Block]:
    """A long list has a block to itself, so that reading a short one stays cheap."""
    lengths = run.counts * run.entries.itemsize
    bounds, entries = np.append(0, np.cumsum(lengths)), run.entries.view(np.uint8)
    starts = run_starts(bounds[:-1] // _BLOCK_BYTES, lengths > _BLOCK_BYTES).tolist()
    for start, end in pairwise([*starts, len(run.keys)]):
        own = (bounds[start : end + 1] - bounds[start]).astype(np.uint32)
        yield int(run.keys[end - 1]), run.keys[start:end].data, own.data, entries[bounds[start] : bounds[end]].data
