"""A tile: a small matrix of floats that lives in SIMD registers, as a type inside kernels.

A tile has `rows` × `width` registers, each of as many lanes as the host's vectors hold. Both counts
are compile-time constants, so every operation is unrolled. Arithmetic broadcasts as in NumPy: a
scalar, a tile of one row or a tile one register wide stretches to fit. A scalar takes the tile's type.

Memory is addressed as a contiguous array plus a flat offset, in elements, with no bounds check.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from leastwise.compute.kernel import inline, kernel
from leastwise.record import Array

_FEATURES = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
_HAS = set(_FEATURES.split(","))

VECTOR_BYTES = 64 if "+avx512f" in _HAS else 32 if "+avx" in _HAS else 16
REGISTERS = 32 if _HAS & {"+avx512f", "+neon"} else 16
LANES32 = VECTOR_BYTES // 4
LANES64 = VECTOR_BYTES // 8
CACHE_LINE = 64

INT32 = ir.IntType(32)


class Tile(types.Type):
    def __init__(self, dtype: Any, rows: int = 1, width: int = 1) -> None:
        self.dtype, self.rows, self.width = dtype, rows, width
        self.lanes = 8 * VECTOR_BYTES // dtype.bitwidth
        self.register = ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.lanes)
        super().__init__(f"Tile({dtype}, {rows}, {width})")

    def places(self) -> list[tuple[int, int]]:
        return [(row, column) for row in range(self.rows) for column in range(self.width)]

    def register_at(self, builder: Any, value: Any, row: int, column: int) -> Any:
        return builder.extract_value(value, row % self.rows * self.width + column % self.width)


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.register, tile.rows * tile.width))


# Pieces of LLVM code, for writing intrinsics


def emit_address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def emit_step(builder: Any, pointer: Any, stride: Any, count: int) -> Any:
    return builder.gep(pointer, [builder.mul(stride, stride.type(count))])


def emit_load(builder: Any, tile: Tile, pointer: Any) -> Any:
    return builder.load(builder.bitcast(pointer, tile.register.as_pointer()), align=1, typ=tile.register)


def emit_splat(builder: Any, tile: Tile, scalar: Any) -> Any:
    first = builder.insert_element(tile.register(ir.Undefined), scalar, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, tile.lanes)(None))


def emit_call(builder: Any, name: str, *registers: Any) -> Any:
    """Call LLVM's lane-wise function of this name."""
    kind = registers[0].type
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind] * len(registers))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), registers)


def emit_minimum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


def emit_maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def broadcast_type(operands: Sequence[Any]) -> Tile | None:
    tiles = [kind for kind in operands if isinstance(kind, Tile)]
    if not tiles or not all(isinstance(kind, Tile | types.Number) for kind in operands):
        return None
    result = Tile(tiles[0].dtype, max(t.rows for t in tiles), max(t.width for t in tiles))
    fits = (
        t.dtype == result.dtype and t.rows in (1, result.rows) and t.width in (1, result.width) for t in tiles
    )
    return result if all(fits) else None


def emit_lanewise(emit: Callable[..., Any], context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Apply `emit(builder, *registers)` at each place of the broadcast operands."""
    result = broadcast_type(kinds)
    assert result is not None

    def register(kind: Any, value: Any, place: tuple[int, int]) -> Any:
        if isinstance(kind, Tile):
            return kind.register_at(builder, value, *place)
        return emit_splat(builder, result, context.cast(builder, value, kind, result.dtype))

    operands = list(zip(kinds, values, strict=True))
    return [emit(builder, *(register(*operand, place) for operand in operands)) for place in result.places()]


def lanewise(emit: Callable[..., Any], *operands: Any) -> Any:
    """The signature and code of an intrinsic that applies `emit(builder, *registers)` to a whole tile."""
    result = broadcast_type(operands)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, emit_lanewise(emit, context, builder, signature.args, values))

    return None if result is None else (result(*operands), generate)


def _shaped(dtype: Any, rows: Any, width: Any) -> Tile | None:
    known = isinstance(rows, types.IntegerLiteral) and isinstance(width, types.IntegerLiteral)
    return Tile(dtype, rows.literal_value, width.literal_value) if known else None


def _row_pointers(context: Any, builder: Any, array_type: Any, values: Any, tile: Tile) -> list[Any]:
    """The address of each register of a tile, given the array, the offset and the stride of its rows."""
    start = emit_address(context, builder, array_type, values[0], values[1])
    return [
        builder.gep(emit_step(builder, start, values[2], row), [INT32(column * tile.lanes)])
        for row, column in tile.places()
    ]


# Memory


@intrinsic(prefer_literal=True)
def load_tile(_: Any, array: Any, offset: Any, stride: Any, rows: Any, width: Any) -> Any:
    """Row r holds `width` registers of the elements from offset + r·stride on."""
    tile = _shaped(array.dtype, rows, width)
    if tile is None:
        return None

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointers = _row_pointers(context, builder, array, values, tile)
        return cgutils.pack_array(builder, [emit_load(builder, tile, pointer) for pointer in pointers])

    return tile(array, types.intp, types.intp, rows, width), generate


@intrinsic
def store_tile(_: Any, array: Any, offset: Any, stride: Any, tile: Any) -> Any:
    """The reverse of `load_tile`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        for index, pointer in enumerate(_row_pointers(context, builder, array, values, tile)):
            target = builder.bitcast(pointer, tile.register.as_pointer())
            builder.store(builder.extract_value(values[3], index), target, align=1)

    return (types.void(array, types.intp, types.intp, tile), generate) if array.dtype == tile.dtype else None


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """One register of the elements from `offset` on."""
    tile = Tile(array.dtype)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return cgutils.pack_array(
            builder, [emit_load(builder, tile, emit_address(context, builder, array, *values))]
        )

    return tile(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, tile: Any) -> Any:
    """Write all of a tile's registers, one after another."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        start = emit_address(context, builder, array, *values[:2])
        for index in range(tile.rows * tile.width):
            target = builder.bitcast(
                builder.gep(start, [INT32(index * tile.lanes)]), tile.register.as_pointer()
            )
            builder.store(builder.extract_value(values[2], index), target, align=1)

    return (types.void(array, types.intp, tile), generate) if array.dtype == tile.dtype else None


@intrinsic(prefer_literal=True)
def spread(_: Any, array: Any, offset: Any, stride: Any, rows: Any) -> Any:
    """A tile one register wide whose row r has the element at offset + r·stride in every lane."""
    tile = _shaped(array.dtype, rows, types.literal(1))
    if tile is None:
        return None

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointers = _row_pointers(context, builder, array, values, tile)
        return cgutils.pack_array(builder, [emit_splat(builder, tile, builder.load(at)) for at in pointers])

    return tile(array, types.intp, types.intp, rows), generate


@intrinsic(prefer_literal=True)
def zeros(_: Any, like: Any, rows: Any, width: Any) -> Any:
    """A tile of zeros, with the element type of the array or tile `like`."""
    tile = _shaped(like.dtype, rows, width)
    return (
        None if tile is None else (tile(like, rows, width), lambda c, b, s, v: c.get_value_type(tile)(None))
    )


@intrinsic
def lanes(_: Any, like: Any) -> Any:
    """How many elements of this array or tile one register holds."""
    return types.intp(like), lambda c, b, s, v: c.get_constant(types.intp, Tile(like.dtype).lanes)


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring the cache line of an element into the second-level cache. Any offset is safe."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        pointer = builder.bitcast(emit_address(context, builder, array, *values), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [pointer, INT32(0), INT32(2), INT32(1)])

    return types.void(array, types.intp), generate


def aligned_zeros(size: int, dtype: Any) -> Array:
    """Flat zeros that start on a cache line, so that no register load straddles two."""
    padded = np.zeros(size + CACHE_LINE, dtype)
    start = -padded.ctypes.data % CACHE_LINE // padded.itemsize
    return padded[start : start + size]


@kernel
def aligned_matrix(like: Array, rows: int | np.intp, columns: int) -> Array:
    """As `aligned_zeros`, for kernels, with the element type of `like`. Each literal size compiles anew."""
    padded = np.zeros(rows * columns + CACHE_LINE, like.dtype)
    start = -np.int64(padded.ctypes.data) % CACHE_LINE // padded.itemsize
    return padded[start : start + rows * columns].reshape(rows, columns)


@inline
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


# Arithmetic


@intrinsic
def fma(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x·y + z, in one instruction where the host has it."""
    return lanewise(lambda builder, *registers: emit_call(builder, "fmuladd", *registers), x, y, z)


@intrinsic
def minimum(_: Any, x: Any, y: Any) -> Any:
    return lanewise(emit_minimum, x, y)


@intrinsic
def maximum(_: Any, x: Any, y: Any) -> Any:
    return lanewise(emit_maximum, x, y)


@intrinsic
def absolute(_: Any, x: Any) -> Any:
    return lanewise(lambda builder, register: emit_call(builder, "fabs", register), x)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return lanewise(lambda builder, register: emit_call(builder, "sqrt", register), x)


@intrinsic
def where_less(_: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where x < y, and `otherwise` in the rest."""
    return lanewise(lambda b, u, v, s, t: b.select(b.fcmp_ordered("<", u, v), s, t), x, y, then, otherwise)


def _define_operator(instruction: str, *symbols: Any) -> None:
    """By typing and lowering. An overload would compile a function for every pair of tiles."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = getattr(ir.IRBuilder, instruction)
        return cgutils.pack_array(builder, emit_lanewise(emit, context, builder, signature.args, values))

    for symbol in symbols:
        type_callable(symbol)(lambda context: lambda x, y: broadcast_type((x, y)))
        for kinds in (Tile, Tile), (Tile, types.Number), (types.Number, Tile):
            lower_builtin(symbol, *kinds)(generate)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv, operator.itruediv)
