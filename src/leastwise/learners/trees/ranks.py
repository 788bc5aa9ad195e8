"""Columns as ranks, which is all that a grower needs to know of them.

A rank counts a column's distinct values from 1, and 0 marks a missing one. Ranks lose no order, and
they spread any distribution evenly, so equal ranges of rank make good bins.
"""

from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse

MISSING = 0
_FEW_VALUES = 1024
_HASH_BITS = 12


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
def _number_values(
    bits: Integers, distinct: Integers, numbers: Integers, table: Integers, few: Array
) -> None:
    """Number each column's values as they appear, by hashing, and mark those with few enough to list."""
    for j in range(len(bits)):
        for slot in range(len(table)):
            table[slot] = -1
        count = 0
        for i in range(bits.shape[1]):
            word = bits[j, i]
            at = ((word ^ word >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(
                64 - _HASH_BITS
            )
            while table[at] >= 0 and distinct[j, np.uint64(table[at])] != word:
                at = (at + np.uint64(1)) & np.uint64(len(table) - 1)
            if table[at] < 0:
                if count == distinct.shape[1]:
                    few[j] = False
                    break
                table[at], distinct[j, count] = count, word
                count += 1
            numbers[j, i] = table[at]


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


def _rank_block(columns: Floats, ranks: Integers, highest: Integers) -> None:
    """Sorting is slowest where values repeat most, so a long column of few values has only those sorted."""
    values = _missing_first(columns)
    few = np.full(len(values), values.shape[1] > 2 * _FEW_VALUES)
    distinct = np.full((few.sum(), _FEW_VALUES), -np.inf)
    if few.any():
        table = np.empty(1 << _HASH_BITS, np.int32)
        _number_values(values.view(np.uint64), distinct.view(np.uint64), ranks, table, few)
    if not few.any():
        _rank_dense(values, np.argsort(values), ranks, highest)
        return
    for j in range(len(values)):
        one = slice(j, j + 1)
        if few[j]:
            renumbered = np.empty((1, _FEW_VALUES), np.int32)
            _rank_dense(distinct[one], np.argsort(distinct[one]), renumbered, highest[one])
            ranks[j] = renumbered[0].take(ranks[j])
        else:
            _rank_dense(values[one], np.argsort(values[one]), ranks[one], highest[one])


def rank_columns(X: Matrix) -> Ranks:
    if isinstance(X, Sparse):
        return _of_sparse(X)
    n, p = X.shape
    ranks, highest = np.empty((p, n), np.int32), np.empty(p, np.int32)

    parallel_map(lambda part: _rank_block(X[:, part].T, ranks[part], highest[part]), spans(p, 30 * n))
    return Ranks(ranks.ravel(), highest, None)
