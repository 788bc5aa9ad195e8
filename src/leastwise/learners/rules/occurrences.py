"""Baskets arranged for mining: the frequent items only, ranked, with the places where each occurs."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.record import Integers
from leastwise.tables.baskets import Baskets


class Occurrences(NamedTuple):
    """Items are known by rank, the most frequent first, and each basket lists its own in order in `ranks`.

    Item r occurs at the rows starts[r]:starts[r + 1] of `heads`. Each holds the bounds, within `ranks`,
    of the items that come before r in one basket.
    """

    ranks: Integers  # uint32
    heads: Integers  # uint32, (occurrences, 2)
    starts: Integers


@kernel
def item_counts(codes: Integers, starts: Integers, n_items: int) -> Integers:
    """In how many baskets each item is."""
    counts, last = np.zeros(n_items + 1, np.int64), np.zeros(n_items + 1, np.int64)
    for basket in range(1, len(starts)):
        for at in range(uint64(starts[basket - 1]), uint64(starts[basket])):
            item = uint64(codes[at] + 1)
            counts[item] += last[item] != basket
            last[item] = basket
    return counts[1:]


@kernel
def _arrange(
    codes: Integers, bounds: Integers, rank_of: Integers, found: Occurrences, ends: Integers
) -> None:
    """Sort twice by counting: baskets by item, and then items by basket. Rare items share a last rank."""
    ranks, heads, starts = found
    rare, n = len(starts) - 1, len(bounds) - 1
    last, places, used = np.zeros(rare + 1, np.int64), np.empty((n, 2), np.uint32), 0
    for basket in range(n):
        places[basket, 0] = places[basket, 1] = used
        for at in range(uint64(bounds[basket]), uint64(bounds[basket + 1])):
            rank = rank_of[uint64(codes[at] + 1)]
            is_new = (last[rank] != basket + 1) & (rank != rare)
            heads[uint64(ends[rank] if is_new else starts[rare]), 0] = basket
            ends[rank] += is_new
            used += is_new
            last[rank] = basket + 1
    for rank in range(rare):
        for at in range(uint64(starts[rank]), uint64(starts[rank + 1])):
            basket = heads[at, 0]
            first, end = places[basket, 0], places[basket, 1]
            heads[at, 0], heads[at, 1] = first, end
            ranks[end], places[basket, 1] = rank, end + 1


def arranged(baskets: Baskets, frequent: Integers, counts: Integers) -> Occurrences:
    """The occurrences of the items `frequent`, which are in order of rank and have these counts."""
    rank_of = np.full(len(baskets.items) + 1, len(frequent), np.uint32)
    rank_of[frequent + 1] = np.arange(len(frequent))
    starts = np.append(0, counts.cumsum())
    found = Occurrences(np.empty(starts[-1], np.uint32), np.empty((starts[-1] + 1, 2), np.uint32), starts)
    _arrange(baskets.codes, baskets.starts, rank_of, found, starts.copy())
    return found
