"""Which frequent sets lie just below which, and what follows from that: closed and maximal sets."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.errors import DataError
from leastwise.learners.rules.model import Itemsets
from leastwise.record import Array, Integers


class Lattice(NamedTuple):
    """below[starts[s] + j] is the set s without its j-th item. The empty set is −1, the last in `counts`."""

    starts: Integers
    below: Integers
    counts: Integers

    def _covered(self, edges: Array | slice) -> Array:
        covered = np.zeros(len(self.counts), np.bool_)
        covered[self.below[edges]] = True
        return covered[:-1]

    def maximal(self) -> Array:
        """Whether each set has no frequent superset."""
        return ~self._covered(slice(None))

    def closed(self) -> Array:
        """Whether each set has no superset in as many baskets."""
        return ~self._covered(self.counts[self.below] == np.repeat(self.counts[:-1], np.diff(self.starts)))


@inline
def _hash(members: Integers, start: int, stop: int, keys: Integers) -> int:
    total = uint64(0)
    for at in range(start, stop):
        total ^= keys[uint64(members[at])]
    return total


@kernel
def _fill_table(members: Integers, starts: Integers, keys: Integers, table: Integers) -> None:
    mask = uint64(len(table) - 1)
    for s in range(len(starts) - 1):
        slot = _hash(members, starts[s], starts[s + 1], keys) & mask
        while table[slot] >= 0:
            slot = (slot + uint64(1)) & mask
        table[slot] = s


@kernel
def _link(
    members: Integers,
    starts: Integers,
    keys: Integers,
    table: Integers,
    first: int,
    stop: int,
    below: Integers,
) -> bool:
    """Fill in `below` for some sets, and say whether all their subsets were there."""
    mask = uint64(len(table) - 1)
    for s in range(first, stop):
        start, length = starts[s], starts[s + 1] - starts[s]
        whole = _hash(members, start, start + length, keys)
        below[start] = -1
        for dropped in range(length if length > 1 else 0):
            slot, same = (whole ^ keys[uint64(members[start + dropped])]) & mask, False
            while not same:
                other = table[slot]
                if other < 0:
                    return False
                same = starts[other + 1] - starts[other] == length - 1
                for j in range(length - 1 if same else 0):
                    same &= members[uint64(starts[other] + j)] == members[uint64(start + j + (j >= dropped))]
                below[start + dropped], slot = other, (slot + uint64(1)) & mask
    return True


def lattice_of(sets: Itemsets) -> Lattice:
    starts, n = sets.starts, len(sets.counts)
    members, below = np.require(sets.members, requirements=["C", "W"]), np.empty(len(sets.members), np.int32)
    keys = np.random.default_rng(0).integers(2**64, size=len(sets.items), dtype=np.uint64)
    table = np.full(4 << n.bit_length(), -1, np.int32)
    _fill_table(members, starts, keys, table)
    parts = spans(n, 50 * len(members) / max(1, n))
    if not all(
        parallel_map(lambda part: _link(members, starts, keys, table, part.start, part.stop, below), parts)
    ):
        raise DataError("These itemsets lack some of their own subsets. Fit the model again.")
    return Lattice(starts, below, np.append(sets.counts, np.int32(sets.n_baskets)))
