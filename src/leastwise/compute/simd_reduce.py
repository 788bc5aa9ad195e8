"""Sums, minima and comparisons across the rows, registers or lanes of a tile."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from leastwise.compute.simd import INT32, Tile, broadcast_type, emit_lanewise, emit_maximum, emit_minimum

Combine = Callable[[Any, Any, Any], Any]


def _emit_add(builder: Any, x: Any, y: Any) -> Any:
    return builder.fadd(x, y)


def _pairwise(builder: Any, combine: Combine, items: list[Any]) -> Any:
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return combine(
        builder, _pairwise(builder, combine, items[:half]), _pairwise(builder, combine, items[half:])
    )


def _folded(combine: Combine, tile: Tile, result: Tile) -> Any:
    """An intrinsic that combines the registers which broadcast to each place of `result`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        groups: dict[tuple[int, int], list[Any]] = {place: [] for place in result.places()}
        for row, column in tile.places():
            groups[row % result.rows, column % result.width].append(
                tile.register_at(builder, values[0], row, column)
            )
        return cgutils.pack_array(builder, [_pairwise(builder, combine, group) for group in groups.values()])

    return result(tile), generate


def _to_scalar(combine: Combine, tile: Tile) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        register = _pairwise(
            builder, combine, [tile.register_at(builder, values[0], *at) for at in tile.places()]
        )
        while (half := register.type.count // 2) > 0:
            masks = (ir.VectorType(INT32, half)(list(range(start, start + half))) for start in (0, half))
            register = combine(builder, *(builder.shuffle_vector(register, register, mask) for mask in masks))
        return builder.extract_element(register, INT32(0))

    return tile.dtype(tile), generate


@intrinsic
def sum_down(_: Any, tile: Any) -> Any:
    """The sum of the rows, as a tile of one row."""
    return _folded(_emit_add, tile, Tile(tile.dtype, 1, tile.width))


@intrinsic
def sum_across(_: Any, tile: Any) -> Any:
    """The lane-wise sum of each row's registers, as a tile one register wide."""
    return _folded(_emit_add, tile, Tile(tile.dtype, tile.rows, 1))


@intrinsic
def min_down(_: Any, tile: Any) -> Any:
    return _folded(emit_minimum, tile, Tile(tile.dtype, 1, tile.width))


@intrinsic
def min_across(_: Any, tile: Any) -> Any:
    return _folded(emit_minimum, tile, Tile(tile.dtype, tile.rows, 1))


@intrinsic
def total(_: Any, tile: Any) -> Any:
    """The sum of every lane, as a scalar."""
    return _to_scalar(_emit_add, tile)


@intrinsic
def smallest(_: Any, tile: Any) -> Any:
    return _to_scalar(emit_minimum, tile)


@intrinsic
def largest(_: Any, tile: Any) -> Any:
    return _to_scalar(emit_maximum, tile)


@intrinsic
def below(_: Any, x: Any, y: Any) -> Any:
    """A mask whose bit i is set where x < y in lane i, counting along a row, of any row."""
    tile = broadcast_type((x, y))
    if tile is None or tile.width * tile.lanes > 64:
        return None
    word = ir.IntType(64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = emit_lanewise(
            lambda b, u, v: b.fcmp_ordered("<", u, v), context, builder, signature.args, values
        )
        mask = word(0)
        for column in range(tile.width):
            any_row = _pairwise(builder, lambda b, u, v: b.or_(u, v), flags[column :: tile.width])
            bits = builder.zext(builder.bitcast(any_row, ir.IntType(tile.lanes)), word)
            mask = builder.or_(mask, builder.shl(bits, word(column * tile.lanes)))
        return mask

    return types.uint64(x, y), generate


@intrinsic
def row_totals(_: Any, tile: Any) -> Any:
    """One register whose lane r is the sum of row r, for a tile of one register for each lane."""
    if (tile.rows, tile.width) != (tile.lanes, 1):
        return None

    def halve(builder: Any, x: Any, y: Any) -> Any:
        masks = (ir.VectorType(INT32, tile.lanes)(list(range(start, 2 * tile.lanes, 2))) for start in (0, 1))
        return builder.fadd(*(builder.shuffle_vector(x, y, mask) for mask in masks))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        rows = [tile.register_at(builder, values[0], *at) for at in tile.places()]
        return cgutils.pack_array(builder, [_pairwise(builder, halve, rows)])

    return Tile(tile.dtype)(tile), generate
