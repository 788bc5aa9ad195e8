"""Compiled loops that evaluate a kernel between two sets of points.

A dense point is a row of its coordinates followed by its bias. Points are picked by index.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.product import TILE_ROWS, TILE_WIDTH, add_product
from leastwise.compute.simd import lanes, load, load_tile, minimum, spread, store, store_tile, zeros
from leastwise.compute.simd_math import exp2
from leastwise.compute.simd_reduce import sum_across, total
from leastwise.learners.svm.kernels import GAUSSIAN, POWER, TANH
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Sparse

_GROUP_BYTES = 400_000  # of panels that all rows visit in turn, from the second-level cache
_MOST_PANELS = 32  # in a group, which also limits the length of a sum in float32


@inline
def _finish(tile: Any, form: int, degree: int) -> Any:
    """The kernel, given its argument."""
    if form == POWER:
        power = zeros(tile, 1, 1) + 1.0 + 0.0 * tile
        for _ in range(degree):
            power = power * tile
        return power
    tile = exp2(tile)
    return 1.0 - 2.0 / (tile + 1.0) if form == TANH else tile


class Source(NamedTuple):
    """Where the rows of one small problem's kernel matrix come from, each when it is first needed.

    Without `panels`, `values` is a kernel matrix, and else it holds dense points. `diagonal` goes with the
    rows of `values`. `places` says where each row has been put, or is −1; its last entry is the next place.
    """

    values: Floats
    diagonal: Floats
    rows: Integers
    panels: Floats
    form: int
    degree: int
    places: Integers


@inline
def fetch_row(source: Source, i: int, block: Floats) -> int:
    """The offset in `block` of row i of the problem's kernel matrix."""
    values, rows, panels, places = source.values, source.rows, source.panels, source.places
    if places[i] < 0:
        places[i] = at = places[-1]
        places[-1] += block.shape[1]
        blocks, columns, size = panels.shape
        depth, row = columns - 1, rows[i]
        if blocks == 0:
            line = block[at // block.shape[1]]
            for j in range(len(line)):
                line[j] = values[row, uint64(rows[min(j, len(rows) - 1)])]
        for panel in range(blocks):
            first = panel * columns * size
            tile = load_tile(panels, first + depth * size, 0, 1, TILE_WIDTH) + values[row, depth]
            tile = add_product(
                tile, depth, values, (row * columns, 0, 1), panels, (first, lanes(panels), size)
            )
            store(block, at + panel * size, _finish(tile, source.form, source.degree))
    return places[i]


@kernel
def pack(points: Floats, rows: Integers, panels: Floats) -> None:
    """Copy the chosen points into panels of shape (blocks, columns, panel size)."""
    size = panels.shape[2]
    for i in range(len(rows)):
        row, block, lane = uint64(rows[i]), uint64(i // size), uint64(i % size)
        for j in range(points.shape[1]):
            panels[block, j, lane] = points[row, j]


@kernel
def dense_kernel(
    points: Floats,
    rows: Integers,
    panels: Floats,
    form: int,
    degree: int,
    coef: Floats,
    sums: Floats,
    matrix: Floats,
) -> None:
    """K between the chosen points and the packed ones: written to `matrix`, or as K·coef added to `sums`.

    Whichever is not wanted is empty. `matrix` is flat, and padded to whole tiles both ways.
    """
    blocks, columns, size = panels.shape
    depth, step, width = columns - 1, lanes(panels), blocks * size
    group = max(1, min(_MOST_PANELS, _GROUP_BYTES // (columns * size * panels.itemsize)))
    staged = np.empty(TILE_ROWS * (columns + step), points.dtype)
    partial = TILE_ROWS * columns  # where the lanes of each row's sum are put
    for start in range(0, blocks, group):
        for first in range(0, len(rows), TILE_ROWS):
            for i in range(TILE_ROWS):
                row = uint64(rows[min(first + i, len(rows) - 1)])
                for j in range(columns):
                    staged[uint64(i * columns + j)] = points[row, j]
            summed = zeros(panels, TILE_ROWS, 1)
            for block in range(start, min(start + group, blocks)):
                at = block * columns * size
                tile = spread(staged, depth, columns, TILE_ROWS) + load_tile(
                    panels, at + depth * size, 0, 1, TILE_WIDTH
                )
                tile = add_product(tile, depth, staged, (0, columns, 1), panels, (at, step, size))
                tile = _finish(tile, form, degree)
                if len(sums):
                    summed += sum_across(tile * load_tile(coef, block * size, 0, 1, TILE_WIDTH))
                else:
                    store_tile(matrix, first * width + block * size, width, tile)
            store(staged, partial, summed)
            for i in range(min(TILE_ROWS, len(sums) - first)):
                sums[first + i] += total(load(staged, partial + i * step))


@kernel
def sparse_kernel(
    points: Sparse,
    bias: Floats,
    rows: Integers,
    by_column: Sparse,
    other_bias: Floats,
    form: int,
    degree: int,
    matrix: Floats,
) -> None:
    """K between the chosen points and those whose transpose is `by_column`, by Gustavson's product."""
    width = len(other_bias)
    for i in range(len(rows)):
        row, line = rows[i], matrix[i]
        for j in range(width):
            line[j] = bias[row] + other_bias[j]
        for k in range(points.starts[row], points.starts[row + 1]):
            column, value = np.int64(points.columns[k]), points.values[k]
            for other in range(by_column.starts[column], by_column.starts[column + 1]):
                line[by_column.columns[other]] += value * by_column.values[other]
        for j in range(0, width, lanes(matrix)):
            argument = minimum(load(line, j), 0.0 if form == GAUSSIAN else np.inf)
            store(line, j, _finish(argument, form, degree))


@kernel
def gather(table: Floats, rows: Integers, columns: Integers, matrix: Floats) -> None:
    for i in range(len(rows)):
        line = table[rows[i]]
        for j in range(len(columns)):
            matrix[i, j] = line[uint64(columns[j])]


@kernel
def sum_rows(table: Floats, rows: Integers, coef: Floats, sums: Floats) -> None:
    for i in range(len(rows)):
        line, factor = table[rows[i]], coef[i]
        for j in range(len(sums)):
            sums[j] += factor * line[j]
