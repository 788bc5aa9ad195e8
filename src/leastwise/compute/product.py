"""The tiled matrix product that every fused kernel is built on.

A kernel starts a tile, adds a product to it, and then applies its own epilogue (keep the nearest,
take the argmin, exponentiate and sum) while the result is still in registers:

    for block in range(len(panels)):
        for first in range(0, len(queries), TILE_ROWS):
            tile = dot_tile(zeros(panels, TILE_ROWS, TILE_WIDTH), queries, first, panels, block)
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from leastwise.compute.kernel import inline
from leastwise.compute.simd import (
    REGISTERS,
    VECTOR_BYTES,
    aligned_zeros,
    emit_address,
    emit_call,
    emit_load,
    emit_splat,
    emit_step,
    lanes,
)
from leastwise.record import Floats

# The accumulators, one row of the right factor and one broadcast element must all fit in registers.
TILE_ROWS = 6
TILE_WIDTH = 4 if REGISTERS == 32 else 2


@intrinsic
def add_product(_: Any, tile: Any, depth: Any, left: Any, left_at: Any, right: Any, right_at: Any) -> Any:
    """The tile plus Σₖ left(r, k) · right(k, c) over k < depth, for its rows r and registers c.

    Each factor is a contiguous array with a tuple (offset, stride, step) in elements: left(r, k) is the
    element at offset + r·stride + k·step, and right(k, c) the register at offset + c·stride + k·step.
    """
    place = types.UniTuple(types.intp, 3)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        left_offset, left_stride, left_step = cgutils.unpack_tuple(builder, values[3])
        right_offset, right_stride, right_step = cgutils.unpack_tuple(builder, values[5])
        left_start = emit_address(context, builder, left, values[2], left_offset)
        right_start = emit_address(context, builder, right, values[4], right_offset)
        sums = {
            at: cgutils.alloca_once_value(builder, tile.register_at(builder, values[0], *at))
            for at in tile.places()
        }
        with cgutils.for_range(builder, values[1]) as loop:
            left_k = builder.gep(left_start, [builder.mul(loop.index, left_step)])
            right_k = builder.gep(right_start, [builder.mul(loop.index, right_step)])
            strip = [
                emit_load(builder, tile, emit_step(builder, right_k, right_stride, c))
                for c in range(tile.width)
            ]
            for row in range(tile.rows):
                factor = emit_splat(builder, tile, builder.load(emit_step(builder, left_k, left_stride, row)))
                for column, register in enumerate(strip):
                    total = sums[row, column]
                    builder.store(emit_call(builder, "fmuladd", factor, register, builder.load(total)), total)
        return cgutils.pack_array(builder, [builder.load(total) for total in sums.values()])

    if not tile.dtype == left.dtype == right.dtype:
        return None
    return tile(tile, types.intp, left, place, right, place), generate


def panel_size(dtype: Any) -> int:
    """How many points one tile covers along its width."""
    return TILE_WIDTH * VECTOR_BYTES // np.dtype(dtype).itemsize


def pack_panels(points: Floats, dtype: Any) -> Floats:
    """Points as aligned panels of shape (blocks, columns, panel_size), the last one padded with zeros."""
    size, (count, columns) = panel_size(dtype), points.shape
    whole, blocks = count // size, -(-count // size)
    panels = aligned_zeros(blocks * columns * size, dtype).reshape(blocks, columns, size)
    panels[:whole] = points[: whole * size].reshape(whole, size, columns).transpose(0, 2, 1)
    panels[whole:, :, : count - whole * size] = points[whole * size :].T
    return panels


@inline
def dot_tile(tile: Any, queries: Floats, first: int, panels: Floats, block: int) -> Any:
    """The tile plus the dot products of the C-ordered queries from `first` on with one panel's points.

    There must be a query for each row of the tile, so pad their number to a multiple of its rows.
    """
    columns, size = panels.shape[1], panels.shape[2]
    left_at = (first * queries.shape[1], queries.shape[1], 1)
    return add_product(tile, columns, queries, left_at, panels, (block * columns * size, lanes(panels), size))
