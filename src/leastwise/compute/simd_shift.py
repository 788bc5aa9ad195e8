"""Moving values between the lanes of a tile."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from leastwise.compute.simd import INT32, emit_splat


@intrinsic
def shift_up(_: Any, tile: Any, first: Any) -> Any:
    """A one-row tile with each value moved a lane along. The scalar `first` enters, and the last leaves."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        registers = [tile.register_at(builder, values[0], *at) for at in tile.places()]
        earlier = [emit_splat(builder, tile, values[1]), *registers[:-1]]
        mask = ir.VectorType(INT32, tile.lanes)(list(range(tile.lanes - 1, 2 * tile.lanes - 1)))
        return cgutils.pack_array(
            builder, [builder.shuffle_vector(*pair, mask) for pair in zip(earlier, registers, strict=True)]
        )

    return (tile(tile, tile.dtype), generate) if tile.rows == 1 else None
