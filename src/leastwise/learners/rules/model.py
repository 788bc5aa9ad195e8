"""The frequent itemsets of some baskets."""

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Array, Integers, Record, require, require_array, require_indices


class Itemsets(Record):
    """Sets in order of length: `sizes[0]` of one item, `sizes[1]` of two, and so on.

    `members` holds each set's places in `items`, ascending, one set after another. `counts` says in
    how many of the baskets each set is. Items are in order of falling frequency.
    """

    items: Array
    sizes: Integers
    members: Integers
    counts: Integers
    n_baskets: int

    @property
    def lengths(self) -> Integers:
        return np.repeat(np.arange(1, len(self.sizes) + 1), self.sizes)

    @property
    def starts(self) -> Integers:
        """Where each set begins in `members`, and then where the last one ends."""
        return np.append(0, self.lengths.cumsum())

    def _labels(self) -> pl.Series:
        try:
            labels = pl.Series(self.items.tolist(), dtype=None if len(self.items) else pl.String)
        except TypeError:
            labels = pl.Series(self.items.tolist(), strict=False)  # whole numbers beside fractions
        if labels.dtype == pl.Object or labels.dtype.is_nested():
            raise DataError(
                f"An item must be text, a number or a date, not a {type(self.items[0]).__name__}."
            )
        return labels

    def lists(self) -> pl.Series:
        """Each set's items."""
        labels, parts, start = self._labels(), [], 0
        for length, size in enumerate(self.sizes.tolist(), 1):
            flat = labels.gather(self.members[start : start + length * size].view(np.uint32))
            parts.append(flat.reshape((size, length)).arr.to_list())
            start += length * size
        return pl.concat(parts) if parts else pl.Series(dtype=pl.List(labels.dtype))

    def table(self) -> pl.DataFrame:
        """A row for each set: its items, their number, and the count and share of baskets that hold it."""
        counts = self.counts.astype(np.int64)
        return pl.DataFrame(
            {
                "itemset": self.lists(),
                "length": self.lengths,
                "count": counts,
                "support": counts / self.n_baskets,
            }
        )

    def check(self) -> None:
        require_array(self.items, object, None)
        require_array(self.sizes, np.int64, None)
        require_array(self.counts, np.int32, None)
        require(len(self.sizes) < 32, "sets whose subsets could all be listed")
        require_indices(self.sizes, len(self.counts) + 1)
        require(self.sizes.all() and self.sizes.sum() == len(self.counts), "a count for each set")
        require_array(self.members, np.int32, int(self.lengths.sum()))
        require_indices(self.members, len(self.items))
        require(0 < self.n_baskets < 2**31, "some baskets")
        require_indices(self.counts - 1, self.n_baskets)
