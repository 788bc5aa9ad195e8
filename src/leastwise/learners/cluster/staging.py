"""Turning chosen rows into a float32 panel, with a row in each lane."""

from typing import Any

from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from leastwise.compute.kernel import inline
from leastwise.compute.product import TILE_WIDTH
from leastwise.compute.simd import INT32, LANES32, emit_address, emit_step
from leastwise.record import Floats, Integers

BLOCK = TILE_WIDTH * LANES32
"""The rows in a panel."""


def _emit_transpose(builder: Any, registers: list[Any]) -> list[Any]:
    """Interleaving the first half of the registers with the second, log₂(lanes) times, transposes them."""
    half = LANES32 // 2
    masks = [
        ir.VectorType(INT32, LANES32)([start + lane // 2 + lane % 2 * LANES32 for lane in range(LANES32)])
        for start in (0, half)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(registers[:half], registers[half:], strict=True)
        registers = [builder.shuffle_vector(low, high, mask) for low, high in pairs for mask in masks]
    return registers


@intrinsic
def _stage_square(
    _: Any, X: Any, rows: Any, lane: Any, column: Any, origin: Any, scale: Any, panel: Any
) -> Any:
    """Stage a register's worth of rows, from `lane` on, by as many adjacent columns, from `column` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        doubles, singles = ir.VectorType(ir.DoubleType(), LANES32), ir.VectorType(ir.FloatType(), LANES32)

        def address(argument: int, offset: Any) -> Any:
            return emit_address(context, builder, signature.args[argument], values[argument], offset)

        def read(pointer: Any, dtype: Any) -> Any:
            kind = doubles if dtype.bitwidth == 64 else singles
            vector = builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1, typ=kind)
            return vector if kind is doubles else builder.fpext(vector, doubles)

        lane, column = values[2:4]
        array = context.make_array(X)(context, builder, values[0])
        stride = builder.sdiv(
            cgutils.unpack_tuple(builder, array.strides)[0], lane.type(X.dtype.bitwidth // 8)
        )
        shift = read(address(4, column), origin.dtype)
        factor = builder.insert_element(doubles(ir.Undefined), values[5], INT32(0))
        factor = builder.shuffle_vector(factor, factor, ir.VectorType(INT32, LANES32)(None))
        registers = []
        for i in range(LANES32):
            row = builder.load(address(1, builder.add(lane, lane.type(i))))
            x = read(address(0, builder.add(builder.mul(row, stride), column)), X.dtype)
            registers.append(builder.fptrunc(builder.fmul(builder.fsub(x, shift), factor), singles))
        start = address(6, builder.add(builder.mul(column, lane.type(BLOCK)), lane))
        for j, register in enumerate(_emit_transpose(builder, registers)):
            target = emit_step(builder, start, lane.type(BLOCK), j)
            builder.store(register, builder.bitcast(target, singles.as_pointer()), align=1)

    return types.void(X, rows, types.intp, types.intp, origin, types.float64, panel), generate


@inline
def stage(X: Floats, rows: Integers, origin: Floats, scale: float, panel: Floats) -> None:
    """Set panel[0, j, i] to (X[rows[i], j] − origin[j]) · scale, for BLOCK rows."""
    p = X.shape[1]
    if p >= LANES32 and X.strides[1] == X.itemsize and X.strides[0] % X.itemsize == 0:
        for lane in range(0, BLOCK, LANES32):
            for column in range(0, p, LANES32):  # the last square overlaps the one before
                _stage_square(X, rows, lane, min(column, p - LANES32), origin, scale, panel)
    else:
        for j in range(p):
            shift = origin[j]
            for i in range(BLOCK):
                panel[0, j, i] = (X[uint64(rows[i]), j] - shift) * scale
