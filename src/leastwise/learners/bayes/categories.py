"""Category codes: a table of chances for each class and column.

The tables of all columns are stacked, with a row for each category and a column for each class.
"""

import functools

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.errors import DataError
from leastwise.learners.bayes.counts import batch_totals, log_shares
from leastwise.record import Floats, Integers, Record, require, require_array
from leastwise.rows.matrix import Matrix, take_rows, to_dense
from leastwise.rows.source import Batch, Rows

MOST_CELLS = 100_000_000


@kernel
def _raise_to_highest(X: Floats, weight: Floats, highest: Floats) -> bool:
    """Find each column's largest code, and whether every value is a code: neither negative nor NaN."""
    complete = True
    for i in range(X.shape[0]):
        if weight[i] > 0:
            for j in range(X.shape[1]):
                highest[j] = X[i, j] if X[i, j] > highest[j] else highest[j]
                complete &= X[i, j] >= 0
    return complete


@kernel
def _tally(X: Floats, codes: Integers, weight: Floats, starts: Integers, table: Floats) -> None:
    for i in range(X.shape[0]):
        w, c = weight[i], uint64(codes[i])
        if w > 0:
            for j in range(X.shape[1]):
                if X[i, j] >= 0:
                    table[uint64(starts[j] + np.int64(X[i, j])), c] += w


@kernel
def _look_up(X: Floats, sizes: Integers, table: Floats, out: Floats) -> None:
    """Sum the rows of the table that each row of X names, passing over codes that it does not hold."""
    named = np.empty(X.shape[1], np.uint64)
    for i in range(X.shape[0]):
        count = start = 0
        for j in range(X.shape[1]):
            if 0 <= X[i, j] < sizes[j]:
                named[count] = start + np.int64(X[i, j])
                count += 1
            start += sizes[j]
        for c in range(table.shape[1]):
            total = 0.0
            for k in range(count):
                total += table[named[k], c]
            out[i, c] = total


def _starts(sizes: Integers) -> Integers:
    return np.cumsum(sizes) - sizes


def _empty_table(sizes: Floats | Integers, classes: int) -> Floats:
    if sizes.sum(dtype=np.float64) * classes > MOST_CELLS:
        raise DataError(
            f"Category codes reach {sizes.max() - 1:g}, which needs over {MOST_CELLS:,} counts. "
            "Number each column's categories 0, 1, 2 and so on, as OrdinalEncoder does."
        )
    return np.zeros((int(sizes.sum()), classes))


def _check_table(sizes: Integers, table: Floats) -> None:
    require_array(sizes, np.int64, None)
    require(((sizes > 0) & (sizes <= MOST_CELLS)).all(), "a number of categories for each column")
    require_array(table, np.float64, int(sizes.sum()), None)


def by_column(sizes: Integers, table: Floats) -> list[Floats]:
    """A stacked table as one of shape (classes, categories) for each column."""
    return np.split(table.T, _starts(sizes)[1:], axis=1)


class CategoryCounts(Record):
    """The weight of each class, and of each category within it. NaN and negative codes are not counted."""

    total: Floats
    sizes: Integers
    table: Floats
    complete: bool

    @classmethod
    def of(cls, batch: Batch, classes: int) -> "CategoryCounts":
        X, weight, highest = to_dense(batch.X), batch.weights(), np.zeros(batch.X.shape[1])
        complete = _raise_to_highest(X, weight, highest)
        sizes = np.floor(highest) + 1
        table = _empty_table(sizes, classes)
        _tally(X, batch.targets(), weight, _starts(sizes.astype(np.int64)), table)
        return cls(batch_totals(batch, classes), sizes.astype(np.int64), table, complete)

    def widened(self, sizes: Integers) -> "CategoryCounts":
        """The same counts, with room for at least this many categories in each column."""
        if (sizes <= self.sizes).all():
            return self
        sizes = np.maximum(sizes, self.sizes)
        table = _empty_table(sizes, len(self.total))
        shift = np.repeat(_starts(sizes) - _starts(self.sizes), self.sizes)
        table[np.arange(len(self.table)) + shift] = self.table
        return CategoryCounts(self.total, sizes, table, self.complete)

    def merge(self, other: "CategoryCounts") -> "CategoryCounts":
        mine, theirs = self.widened(other.sizes), other.widened(self.sizes)
        complete = self.complete and other.complete
        return CategoryCounts(self.total + other.total, mine.sizes, mine.table + theirs.table, complete)

    def check(self) -> None:
        _check_table(self.sizes, self.table)
        require_array(self.total, np.float64, self.table.shape[1])


def category_counts_of(rows: Rows, classes: int) -> CategoryCounts:
    """The counts of all rows, in one pass that also checks that every value is a code."""
    try:
        counts = rows.reduce(
            functools.partial(CategoryCounts.of, classes=classes), work=2, least=256 * classes
        )
    except DataError:  # too large a code, which may be infinity
        rows.require_finite()
        raise
    if not counts.complete:
        rows.require_finite()
        raise DataError("Negative values in data passed to CategoricalNB. Number the categories from 0.")
    return counts


class Categories(Record):
    """ln P(category | class). A code outside a column's table is no evidence for any class."""

    sizes: Integers
    table: Floats

    @classmethod
    def of(cls, counts: CategoryCounts, alpha: float) -> "Categories":
        sizes, smoothed = counts.sizes, counts.table + alpha
        totals = np.repeat(np.add.reduceat(smoothed, _starts(sizes)), sizes, axis=0)
        return cls(sizes, log_shares(smoothed, totals, np.repeat(sizes, sizes)[:, None]))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.shape[1], len(self.sizes)

    def log_likelihood(self, X: Matrix) -> Floats:
        out = np.empty((X.shape[0], self.table.shape[1]))
        parallel_map(
            lambda rows: _look_up(to_dense(take_rows(X, rows)), self.sizes, self.table, out[rows]),
            spans(len(out), X.shape[1] * (2 + out.shape[1])),
        )
        return out

    def check(self) -> None:
        _check_table(self.sizes, self.table)
