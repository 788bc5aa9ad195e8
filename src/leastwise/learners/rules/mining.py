"""Frequent itemsets from baskets, within a limit on their number."""

import itertools
import math

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.errors import DataError, UsageError
from leastwise.learners.rules.eclat import COUNT, ITEM, LENGTH, PARENT, growing_trees
from leastwise.learners.rules.model import Itemsets
from leastwise.learners.rules.occurrences import arranged, item_counts
from leastwise.record import Integers
from leastwise.tables.baskets import Baskets

MOST_ITEMSETS = 2_000_000
_MOST_ENTRIES = 2**31 - 1


def least_count(share: float, total: int) -> int:
    """The least count, from 1 up, whose share of the total rounds to at least `share`.

    Division rounds as the reading of a decimal does, so 7 of 100 meets 0.07, where 0.07 × 100 > 7.
    """
    count = max(1, math.ceil(share * total) - 1)
    while count / total < share:
        count += 1
    return count


def plain_share(count: int, total: int) -> float:
    """A share with few digits that asks for at least this count, and at most a hundredth more."""
    for digits in range(1, 17):
        unit = 10 ** (digits - 1 - math.floor(math.log10(count / total)))
        for rounded in (count * unit // total / unit, -(-count * unit // total) / unit):
            if count <= least_count(rounded, total) <= count * 1.01:
                return rounded
    return count / total


@kernel
def _spell_out(
    tree: Integers, next_set: Integers, next_member: Integers, members: Integers, counts: Integers
) -> None:
    """Write each set's items in order, at the next free place for sets of its length."""
    places = np.empty(len(tree), np.uint64)
    for row in range(len(tree)):
        length, item = uint64(tree[row, LENGTH]), tree[row, ITEM]
        place = places[row] = uint64(next_member[length])
        counts[uint64(next_set[length])] = tree[row, COUNT]
        next_set[length] += 1
        next_member[length] += tree[row, LENGTH]
        source, last = places[uint64(max(tree[row, PARENT], 0))], length - uint64(1)
        for j in range(last):  # insert the new item among its parent's
            other = members[source + j]
            members[place + j], item = min(other, item), max(other, item)
        members[place + last] = item


class Miner:
    """Finds the itemsets of some baskets, of at most `longest` items, at any least count from `lowest` up."""

    def __init__(self, baskets: Baskets, lowest: int, longest: int | None = None) -> None:
        if max(len(baskets.codes), baskets.n_baskets) > _MOST_ENTRIES:
            raise DataError(
                f"The baskets hold more than {_MOST_ENTRIES:,} items in all. Mine a sample of them."
            )
        counts = item_counts(baskets.codes, baskets.starts, len(baskets.items))
        frequent = np.flatnonzero(counts >= lowest)
        labels = [baskets.items[code] for code in frequent.tolist()]
        try:  # ties in frequency go by label, so that the order of the baskets changes nothing
            by_label = np.array(sorted(range(len(labels)), key=labels.__getitem__), np.intp)
        except TypeError:
            raise DataError("The items mix text with numbers. Make them all text, or all numbers.") from None
        order = by_label[np.argsort(-counts[frequent[by_label]], kind="stable")]
        self.items = np.fromiter((labels[at] for at in order.tolist()), object, len(order))
        self.counts, self.n_baskets, self.lowest = counts[frequent[order]], baskets.n_baskets, lowest
        self.longest = min(longest or len(order), len(order))
        self.codes, self.n_items = frequent[order], int(np.count_nonzero(counts))
        self.found = arranged(baskets, self.codes, self.counts)

    def entries(self, baskets: Baskets) -> tuple[Integers, Integers]:
        """The basket and rank of each item in each basket, once. All rare items have the rank len(items)."""
        rank_of = np.full(len(baskets.items), len(self.codes))
        rank_of[self.codes] = np.arange(len(self.codes))
        owners, real = np.arange(self.n_baskets).repeat(np.diff(baskets.starts)), baskets.codes >= 0
        keys = np.sort(owners[real] * len(rank_of) + baskets.codes[real])
        owners, codes = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(rank_of))
        return owners, rank_of[codes]

    def _trees(self, least: int, limit: int) -> list[Integers] | None:
        """The trees of frequent sets, or None as soon as they are known to hold more than `limit`."""
        n_items = int(np.count_nonzero(self.counts >= least))
        starts = self.found.starts[: n_items + 1]
        work = 4 + (starts[-1] / self.n_baskets) ** 2 / 4  # for each occurrence
        cuts = starts.searchsorted([part.start for part in spans(int(starts[-1]), work)] + [starts[-1]])
        tasks = [range(*pair) for pair in itertools.pairwise(cuts.tolist()) if pair[0] < pair[1]][::-1]
        sizes = dict.fromkeys(tasks, 0)

        def grow(items: range) -> Integers | None:
            if sum(sizes.values()) > limit:
                return None
            for tree in growing_trees(self.found, items, least, self.longest):
                sizes[items] = len(tree)
                if sum(sizes.values()) > limit:
                    return None
            return tree

        trees = [tree for tree in parallel_map(grow, tasks) if tree is not None]
        return trees[::-1] if len(trees) == len(tasks) else None

    def fitting_count(self, limit: int, precision: float = 0.02) -> int | None:
        """Nearly the least count at which there are at most `limit` itemsets. None if no count will do."""
        if self._trees(self.lowest, limit) is not None:
            return self.lowest
        low, high = self.lowest, self.n_baskets
        if self._trees(high, limit) is None:
            return None
        while high > max(low + 1, low * (1 + precision)):
            middle = max(low + 1, math.isqrt(low * high))
            low, high = (middle, high) if self._trees(middle, limit) is None else (low, middle)
        return high

    def _too_many(self, limit: int, names: tuple[str, str]) -> UsageError:
        count, (support, length) = self.fitting_count(limit), names
        problem = f"There are more than {limit:,} frequent itemsets."
        if count is None:
            return UsageError(f"{problem} Too many items are in every basket: drop them, or set {length}.")
        share = plain_share(count, self.n_baskets)
        return UsageError(
            f"{problem} They would fit with {support}{share}, or perhaps with a lower {length}."
        )

    def itemsets(
        self, least: int, limit: int = MOST_ITEMSETS, names: tuple[str, str] = ("min_support=", "max_len")
    ) -> Itemsets:
        """All sets with a count of at least `least`. A refusal calls the two settings by these `names`."""
        trees = self._trees(least, limit)
        if trees is None:
            raise self._too_many(limit, names)
        by_length = [np.bincount(tree[:, LENGTH]) for tree in trees]
        sets = np.zeros((len(trees), max(map(len, by_length), default=1)), np.int64)
        for row, counted in zip(sets, by_length, strict=True):
            row[: len(counted)] = counted
        entries = sets * np.arange(sets.shape[1])
        # Sets go in order of length, and those of one length in order of tree.
        next_set, next_member = (
            (part.T.cumsum().reshape(part.T.shape) - part.T).T.copy() for part in (sets, entries)
        )
        members, counts = np.empty(entries.sum(), np.int32), np.empty(sets.sum(), np.int32)
        parallel_map(
            lambda part: [
                _spell_out(trees[t], next_set[t], next_member[t], members, counts)
                for t in range(len(trees))[part]
            ],
            spans(len(trees), 4 * len(members) / max(1, len(trees))),
        )
        sizes = sets.sum(axis=0)[1:]
        return Itemsets(self.items[: sizes[:1].sum()], sizes, members, counts, self.n_baskets)
