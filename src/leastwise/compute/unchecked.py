"""Bare pointers to flat arrays, for kernels that hand many arrays from helper to helper.

An array is seven words and a reference count, and each signed index is tested for wrapping. A pointer
is one word and has none of that, so such kernels run and compile faster. Under NUMBA_BOUNDSCHECK the
arrays stay arrays, and their indices are checked.
"""

from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from leastwise.compute.simd import INT32, Tile, emit_address, emit_load


def _bare(kind: Any) -> Any:
    if isinstance(kind, types.Array) and not numba.config.BOUNDSCHECK:
        return types.CPointer(kind.dtype)
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([_bare(part) for part in kind], kind.instance_class)
    return kind


def _emit_bare(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if _bare(kind) == kind:
        context.nrt.incref(builder, kind, value)
        return value
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
    return context.make_tuple(builder, _bare(kind), [_emit_bare(context, builder, *part) for part in parts])


@intrinsic
def unchecked(_: Any, value: Any) -> Any:
    """A contiguous array as a pointer, or a named tuple with each array so. Anything else is unchanged.

    A pointer does not keep its array alive, so use this on a kernel's arguments only.
    """
    return _bare(value)(value), lambda context, builder, _, values: _emit_bare(
        context, builder, value, *values
    )


@intrinsic
def _advanced(_: Any, pointer: Any, offset: Any) -> Any:
    return pointer(pointer, types.intp), lambda context, builder, _, values: builder.gep(
        values[0], values[1:]
    )


def after(pointer: Any, offset: int) -> Any:
    """The elements from `offset` on."""
    return pointer[offset:]


@overload(after, jit_options={"forceinline": True})
def _after(pointer, offset):  # type: ignore[no-untyped-def]  # Numba wants the signature of the lambda below
    if isinstance(pointer, types.Array):
        return lambda pointer, offset: pointer[offset:]
    return lambda pointer, offset: _advanced(pointer, offset)


def _register_pointers(context: Any, builder: Any, kind: Any, values: Any, tile: Tile) -> list[Any]:
    if isinstance(kind, types.Array):
        start = emit_address(context, builder, kind, *values[:2])
    else:
        start = builder.gep(values[0], [values[1]])
    return [builder.gep(start, [INT32(column * tile.lanes)]) for column in range(tile.width)]


@intrinsic(prefer_literal=True)
def fetch(_: Any, pointer: Any, offset: Any, width: Any) -> Any:
    """A tile of one row: `width` registers of the elements from `offset` on."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    tile = Tile(pointer.dtype, 1, width.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        places = _register_pointers(context, builder, pointer, values, tile)
        return cgutils.pack_array(builder, [emit_load(builder, tile, place) for place in places])

    return tile(pointer, types.intp, width), generate


@intrinsic
def put(_: Any, pointer: Any, offset: Any, tile: Any) -> Any:
    """The reverse of `fetch`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        for column, place in enumerate(_register_pointers(context, builder, pointer, values, tile)):
            target = builder.bitcast(place, tile.register.as_pointer())
            builder.store(builder.extract_value(values[2], column), target, align=1)

    return (types.void(pointer, types.intp, tile), generate) if pointer.dtype == tile.dtype else None
