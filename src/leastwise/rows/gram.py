"""Weighted sums of products of shifted columns: the pass behind least squares, PCA and Hessians."""

from typing import Any

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.product import add_product
from leastwise.compute.simd import (
    CACHE_LINE,
    LANES64,
    aligned_matrix,
    lanes,
    load,
    load_tile,
    prefetch,
    round_up,
    store,
    store_tile,
)
from leastwise.record import Array, Floats
from leastwise.rows.access import read_rows
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, readonly

_ROWS = LANES64  # with three registers of width, this fills the register file on each instruction set
_STAGED = (
    16  # rows read at once: whole cache lines of a column-major matrix, yet within the first-level cache
)
_DEPTH = 96  # rows for each visit to the result, such that four panels stay in the first-level cache
_NO_ARRAY, _NO_TARGETS = readonly(np.empty(0)), readonly(np.empty((0, 0)))
_EMPTY: dict[Any, Array] = {dtype: np.empty(0, dtype) for dtype in (np.float32, np.float64)}


@kernel
def _pack(staged: Floats, count: int, root_weight: Floats, panels: Floats, at: int) -> None:
    """Copy staged rows, each times its factor, into panels of shape (columns / lanes, depth, lanes)."""
    width, size = staged.shape[1], lanes(panels)
    for i in range(count):
        for panel in range(panels.shape[0]):
            values = load(staged, i * width + panel * size) * root_weight[i]
            store(panels, (panel * panels.shape[1] + at + i) * size, values)


@kernel
def _add_panel_products(panels: Floats, depth: int, gram: Floats, upcoming: Array, start: int) -> None:
    """Add the products of all pairs of packed columns to the upper triangle of `gram`.

    Meanwhile fetch as many rows again from `upcoming[start:]`, so that memory and arithmetic overlap.
    """
    size, width = lanes(panels), gram.shape[1]
    gap, line = panels.shape[1] * size, CACHE_LINE // upcoming.itemsize
    stop = min(len(upcoming), start + depth * width)
    lines_each = depth * 6 * _ROWS * size // (width * line) + 1
    for end in range(panels.shape[0], 0, -3):
        for i in range(0, end * size, _ROWS):
            for _ in range(min(lines_each, (stop - start) // line)):
                prefetch(upcoming, start)
                start += line
            first = max(end - 3, i // size)
            at = i * width + first * size
            left, right = (i // size * gap + i % size, 1, size), (first * gap, gap, size)
            if end - first == 3:
                three = load_tile(gram, at, width, _ROWS, 3)
                store_tile(gram, at, width, add_product(three, depth, panels, left, panels, right))
            elif end - first == 2:
                two = load_tile(gram, at, width, _ROWS, 2)
                store_tile(gram, at, width, add_product(two, depth, panels, left, panels, right))
            else:
                one = load_tile(gram, at, width, _ROWS, 1)
                store_tile(gram, at, width, add_product(one, depth, panels, left, panels, right))


@kernel
def _symmetric(upper: Floats, size: int) -> Floats:
    full = np.empty((size, size))
    for i in range(size):
        for j in range(uint64(i), uint64(size)):
            full[i, j] = upper[i, j]
    for block in range(0, size, 32):
        for j in range(block, size):
            for i in range(uint64(block), uint64(min(block + 32, j))):
                full[j, i] = full[i, j]
    return full


@kernel
def _dense_products(
    X: Matrix, y: Floats, weight: Floats, origin: Floats, flat: Array, like: Floats
) -> Floats:
    """`flat` is X's memory if its rows are contiguous, and `like` has the type to work in."""
    n, p = X.shape
    width = round_up(len(origin) + 1, lanes(like))
    gram, staged = aligned_matrix(like, width, width), aligned_matrix(like, np.intp(_STAGED), width)
    panels = aligned_matrix(like, np.intp(_DEPTH), width).reshape(width // lanes(like), _DEPTH, lanes(like))
    root_weight = np.ones(_STAGED)
    for first in range(0, n, _DEPTH):
        depth = min(_DEPTH, n - first)
        for at in range(0, depth, _STAGED):
            count = min(_STAGED, depth - at)
            read_rows(X, first + at, count, origin, staged)
            for i in range(count):
                row = uint64(first + at + i)
                for target in range(y.shape[1]):
                    staged[i, p + target] = y[row, target] - origin[p + target]
                staged[i, len(origin)] = 1.0
                if len(weight):
                    root_weight[i] = np.sqrt(weight[row])
            _pack(staged, count, root_weight, panels, at)
        _add_panel_products(panels, depth, gram, flat, (first + _DEPTH) * p)
    return _symmetric(gram, len(origin) + 1)


@kernel
def _add_sparse_products(X: Sparse, y: Floats, weight: Floats, origin: Floats, gram: Floats) -> None:
    """Each row costs the square of its entries, counting every column whose origin is not zero."""
    p = X.shape[1]
    shifted = np.array([j for j in range(p) if origin[j] != 0] + [p], np.uint32)
    columns, values = np.empty(len(origin) + 1, np.uint32), np.empty(len(origin) + 1)
    for row in range(X.shape[0]):
        count, next_shifted, k = 0, 0, np.int64(X.starts[row])
        while True:
            stored = X.columns[k] if k < np.int64(X.starts[row + 1]) else np.uint32(p)
            j = min(stored, shifted[next_shifted])
            if j == p:
                break
            columns[count], values[count] = j, (X.values[k] if stored == j else 0.0) - origin[j]
            k += stored == j
            next_shifted += shifted[next_shifted] == j
            count += 1
        for j in range(p, len(origin) + 1):
            columns[count], values[count] = j, (y[row, j - p] - origin[j] if j < len(origin) else 1.0)
            count += 1
        for a in range(count):
            factor = values[a] * (weight[row] if len(weight) else 1.0)
            for b in range(uint64(a), uint64(count)):
                gram[columns[a], columns[b]] += factor * values[b]


def _is_scattered(X: Matrix) -> bool:
    """Whether visiting stored entries beats dense tiles, which do about 25 products in the time of one."""
    return isinstance(X, Sparse) and entries_per_row(X) < X.shape[1] / 5


def shifted_gram(
    X: Matrix, y: Floats | None, weight: Floats | None, origin: Floats, dtype: Any = np.float64
) -> Floats:
    """Σᵢ wᵢ·zᵢzᵢᵀ for zᵢ = ([xᵢ, yᵢ] − origin, 1), so the last row holds the sums and the total weight.

    With float32 as `dtype` the products, though not the shifts, are rounded to it, at twice the speed.
    """
    size = len(origin) + 1
    y = _NO_TARGETS if y is None else y
    weight, origin = _NO_ARRAY if weight is None else readonly(weight), readonly(origin)
    if isinstance(X, Sparse) and _is_scattered(X):
        gram = np.zeros((size, size))
        _add_sparse_products(X, y, weight, origin, gram)
        return _symmetric(gram, size)

    flat = _NO_ARRAY if isinstance(X, Sparse) or not X.flags.c_contiguous else X.reshape(-1)
    return _dense_products(X, y, weight, origin, flat, _EMPTY[dtype])
