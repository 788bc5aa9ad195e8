"""Columns as ranks, which is all that a grower needs to know of them.

A rank counts a column's distinct values from 1, and 0 marks a missing one. Ranks lose no order, and
they spread any distribution evenly, so equal ranges of rank make good bins.
"""

from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse

MISSING = 0


class Stored(NamedTuple):
    """Where a sparse matrix has entries: column j's are at starts[j]:starts[j + 1], in order of row."""

    rows: Integers
    starts: Integers
    zero_rank: Integers  # for each column


class Ranks(NamedTuple):
    ranks: Integers  # int32, one column after another
    highest: Integers  # for each column
    stored: Stored | None


@kernel
def _rank_dense(values: Floats, order: Integers, ranks: Integers, highest: Integers) -> None:
    for j in range(len(values)):
        rank, last = MISSING, -np.inf
        for i in range(values.shape[1]):
            row = np.uint64(order[j, i])
            rank += values[j, row] != last
            last = values[j, row]
            ranks[j, row] = rank
        highest[j] = rank


@kernel
def _rank_entries(
    values: Floats, columns: Integers, order: Integers, last: Floats, ranks: Integers, highest: Integers
) -> None:
    for entry in order:
        j = columns[entry]
        highest[j] += values[entry] != last[j]
        last[j] = values[entry]
        ranks[entry] = highest[j]


def _missing_first(values: Floats) -> Floats:
    """A float64 copy with −∞ for NaN, which also keeps NumPy's sort on its vectorised path."""
    return np.fmax(values, -np.inf, dtype=np.float64, order="C")


def _of_sparse(X: Sparse) -> Ranks:
    p = X.shape[1]
    by_column = X.to_scipy().tocsc()
    starts = by_column.indptr.astype(np.int64)
    every = np.arange(p, dtype=np.int32)
    # One more entry for each column stands for its zeros.
    values = _missing_first(np.concatenate([by_column.data, np.zeros(p)]))
    columns = np.concatenate([np.repeat(every, np.diff(starts)), every])
    ranks, highest = np.empty(len(values), np.int32), np.zeros(p, np.int32)
    _rank_entries(values, columns, np.argsort(values), np.full(p, -np.inf), ranks, highest)
    return Ranks(ranks, highest, Stored(by_column.indices.astype(np.int32), starts, ranks[-p:]))


def rank_columns(X: Matrix) -> Ranks:
    if isinstance(X, Sparse):
        return _of_sparse(X)
    n, p = X.shape
    ranks, highest = np.empty((p, n), np.int32), np.empty(p, np.int32)

    def rank(columns: slice) -> None:
        values = _missing_first(X[:, columns].T)
        _rank_dense(values, np.argsort(values), ranks[columns], highest[columns])

    parallel_map(rank, spans(p, 30 * n))
    return Ranks(ranks.ravel(), highest, None)
