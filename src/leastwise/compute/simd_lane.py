"""The way back from a tile to a scalar, for work on one value with the functions written for tiles."""

from typing import Any

from numba.extending import intrinsic

from leastwise.compute.simd import INT32


@intrinsic
def first_lane(_: Any, tile: Any) -> Any:
    """The first element of the first register."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.extract_element(builder.extract_value(values[0], 0), INT32(0))

    return tile.dtype(tile), generate
