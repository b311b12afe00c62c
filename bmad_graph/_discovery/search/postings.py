"""Inverted lists: what belongs to each key, gathered from batches."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bmad_graph._discovery.search.arrays import Keys, run_starts

_PART_STARTS = np.arange(-128, 128, dtype=np.int64) << 56
"""Batches are merged a range of keys at a time, which takes little memory."""


class _Run(NamedTuple):
    keys: Keys
    """Distinct, and in order."""
    counts: NDArray[np.int32]
    entries: NDArray[Any]


class Postings:
    """The entries of a key keep the order in which they were added."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []

    def add(self, keys: Keys, entries: NDArray[Any]) -> None:
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = run_starts(keys)
        self._runs.append(_Run(keys[starts], np.diff(starts, append=len(keys)).astype(np.int32), entries[order]))

    def drain(self) -> Iterator[tuple[int, bytearray]]:
        """Each key with its entries as bytes, by key, which is the order in which SQLite stores rows fastest."""
        runs, self._runs = self._runs, []
        for part in zip(*map(_parts, runs), strict=True):
            if filled := [run for run in part if len(run.keys)]:
                yield from _merged(filled)


def _parts(run: _Run) -> Iterator[_Run]:
    cuts = np.append(np.searchsorted(run.keys, _PART_STARTS), len(run.keys))
    entry_cuts = np.append(0, np.cumsum(run.counts))[cuts]
    for (start, end), (first, last) in zip(pairwise(cuts), pairwise(entry_cuts), strict=True):
        yield _Run(run.keys[start:end], run.counts[start:end], run.entries[first:last])


def _merged(runs: list[_Run]) -> Iterator[tuple[int, bytearray]]:
    keys, counts, entries = map(np.concatenate, zip(*runs, strict=True))
    order = np.argsort(keys, kind="stable")
    sources = (np.cumsum(counts) - counts)[order]
    keys, counts = keys[order], counts[order]
    targets = np.cumsum(counts) - counts
    merged = bytearray(entries[np.repeat(sources - targets, counts) + np.arange(len(entries))].data)
    starts = run_starts(keys)
    spans = pairwise([*(targets[starts] * entries.itemsize).tolist(), len(merged)])
    return zip(keys[starts].tolist(), [merged[start:end] for start, end in spans], strict=True)
