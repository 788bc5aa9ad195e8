"""Row operations for kernels. Each takes a dense or a sparse matrix, so a kernel is written once for both."""

from collections.abc import Callable
from typing import Any

from numba import types, uint64
from numba.extending import overload

from leastwise.compute.simd import CACHE_LINE, prefetch
from leastwise.record import Floats
from leastwise.rows.matrix import Sparse


def by_storage(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels that compiles to `dense` or to `sparse`, to suit its first argument."""

    def chosen(*arguments: Any) -> Any:
        raise TypeError("only kernels can call this")

    @overload(chosen, strict=False, jit_options={"fastmath": {"reassoc", "contract"}, "forceinline": True})
    def _(*arguments: Any) -> Any:
        return dense if isinstance(arguments[0], types.Array) else sparse

    return chosen


def _dense_dot(X: Floats, row: int, vector: Floats) -> float:
    total = 0.0
    for j in range(X.shape[1]):
        total += X[uint64(row), j] * vector[j]
    return total


def _sparse_dot(X: Sparse, row: int, vector: Floats) -> float:
    total = 0.0
    for k in range(X.starts[row], X.starts[row + 1]):
        total += X.values[k] * vector[X.columns[k]]
    return total


def _dense_add(X: Floats, row: int, factor: float, vector: Floats) -> None:
    for j in range(X.shape[1]):
        vector[j] += factor * X[uint64(row), j]


def _sparse_add(X: Sparse, row: int, factor: float, vector: Floats) -> None:
    for k in range(X.starts[row], X.starts[row + 1]):
        vector[X.columns[k]] += factor * X.values[k]


def _dense_read(X: Floats, first: int, count: int, origin: Floats, block: Floats) -> None:
    if X.strides[1] == X.itemsize:
        for i in range(count):
            for j in range(X.shape[1]):
                block[i, j] = X[uint64(first + i), j] - origin[j]
    else:
        for j in range(X.shape[1]):
            # The processor cannot follow a stream for each column, so ask for the next rows.
            ahead = (j * X.strides[1] + (first + count) * X.strides[0]) // X.itemsize
            for i in range(0, count, CACHE_LINE // X.itemsize):
                prefetch(X, ahead + i + CACHE_LINE // X.itemsize)
            for i in range(count):
                block[i, j] = X[uint64(first + i), j] - origin[j]


def _sparse_read(X: Sparse, first: int, count: int, origin: Floats, block: Floats) -> None:
    for i in range(count):
        for j in range(X.shape[1]):
            block[i, j] = -origin[j]
        for k in range(X.starts[first + i], X.starts[first + i + 1]):
            block[i, X.columns[k]] = X.values[k] - origin[X.columns[k]]


row_entries = by_storage(
    lambda X, row: range(uint64(X.shape[1])), lambda X, row: range(X.starts[row], X.starts[row + 1])
)
"""row_entries(X, i) is the range of k for which entry(X, i, k) lists row i."""

entry = by_storage(lambda X, row, k: (k, X[uint64(row), k]), lambda X, row, k: (X.columns[k], X.values[k]))
"""entry(X, i, k) is a column and its value in row i."""

row_dot = by_storage(_dense_dot, _sparse_dot)
"""row_dot(X, i, vector) is X[i] · vector."""

add_row = by_storage(_dense_add, _sparse_add)
"""add_row(X, i, factor, vector) adds factor · X[i] to the vector."""

read_rows = by_storage(_dense_read, _sparse_read)
"""read_rows(X, first, count, origin, block) starts block[i] with X[first + i] − origin, for i < count."""
