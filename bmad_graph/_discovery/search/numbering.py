"""Numbers for 64-bit hashes, in the order in which they first come."""

from array import array

import numpy as np
from numpy.typing import NDArray

from bmad_graph._discovery.search.arrays import Indices, Keys

_FREE = -1


class Numbering:
    """A hash table in arrays, probed a batch at a time. A batch costs the same however many came before it."""

    def __init__(self) -> None:
        self._hashes = array("q")
        self._slots: NDArray[np.int32] = np.full(2, _FREE, np.int32)

    def of(self, hashes: Keys) -> tuple[Indices, Indices]:
        """The number of each, and where each new one first stands."""
        numbers = self._find(hashes)
        unknown = np.flatnonzero(numbers == _FREE)
        _, firsts, which = np.unique(hashes[unknown], return_index=True, return_inverse=True)
        order, known = np.argsort(firsts), len(self._hashes)
        numbers[unknown] = known + np.argsort(order)[which]
        firsts = unknown[firsts[order]]
        self._hashes.frombytes(hashes[firsts].tobytes())
        if 2 * len(self._hashes) > len(self._slots):
            self._slots, known = np.full(1 << (3 * len(self._hashes)).bit_length(), _FREE, np.int32), 0
        self._place(np.arange(known, len(self._hashes)))
        return numbers, firsts

    def _find(self, hashes: Keys) -> Indices:
        known, last = np.asarray(self._hashes), len(self._slots) - 1
        numbers: Indices = self._slots[hashes & last].astype(np.intp)
        if not len(known):
            return numbers
        moved, step = np.flatnonzero((known[numbers] != hashes) & (numbers != _FREE)), 0
        while len(moved):
            step += 1
            numbers[moved] = found = self._slots[(hashes[moved] + step) & last]
            moved = moved[(known[found] != hashes[moved]) & (found != _FREE)]
        return numbers

    def _place(self, numbers: Indices) -> None:
        """Of several that want one free slot, one gets it. The others try the next."""
        slots = np.asarray(self._hashes)[numbers]
        while len(numbers):
            slots &= len(self._slots) - 1
            is_free = self._slots[slots] == _FREE
            self._slots[slots[is_free]] = numbers[is_free]
            is_left = self._slots[slots] != numbers
            numbers, slots = numbers[is_left], slots[is_left] + 1
