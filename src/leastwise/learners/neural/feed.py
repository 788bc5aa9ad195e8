"""Shuffles and normalises rows, a chunk at a time, into the one form that the training kernels read."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import intp, uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.product import TILE_ROWS
from leastwise.compute.simd import CACHE_LINE, aligned_zeros, prefetch
from leastwise.learners.neural.objective import Objective
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, readonly
from leastwise.rows.source import ArrayRows, Batch, Rows

_CHUNK_ENTRIES = 1 << 16  # so that a chunk is still in the cache when it is used
_MOST_CHUNK_WORK = 2e9  # multiplications, so that Ctrl-C is answered
_AHEAD = 8  # how many rows early a shuffled row is asked for
_NO_WEIGHT, _NO_TARGETS = readonly(np.empty(0)), readonly(np.empty((0, 0)))


class Chunk(NamedTuple):
    """Normalised rows, each followed by the intercept's input, which is 1 or 0.

    Dense rows lie in a flat array, `padded(columns)` apart. The entries of a sparse row are not sorted.
    """

    X: Any
    targets: Floats
    weight: Floats


def padded(units: int, dtype: Any) -> int:
    """The length of a row of `units` values and the intercept's input, in whole cache lines."""
    line = CACHE_LINE // np.dtype(dtype).itemsize
    return (units + line) // line * line


@kernel
def _shuffle(order: Integers, seed: int) -> None:
    """Fisher and Yates's shuffle, on the high bits of Knuth's 64-bit linear congruential generator."""
    state = (uint64(seed) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    state ^= state >> uint64(29)
    for i in range(len(order) - 1, 0, -1):
        state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
        j = uint64(float(state >> uint64(12)) * 2.0**-52 * (i + 1))
        order[i], order[j] = order[j], order[i]


@kernel
def _gather_dense(
    X: Floats, picks: Integers, origin: Floats, scale: Floats, one: float, out: Floats, stride: int
) -> None:
    p = X.shape[1]
    for i in range(len(picks)):
        if i + _AHEAD < len(picks):
            start = picks[i + _AHEAD] * p
            for j in range(0, min(p, 256), CACHE_LINE // X.itemsize):
                prefetch(X, start + j)
            prefetch(X, start + p - 1)
        row, at = uint64(picks[i]), uint64(i * stride)
        for j in range(p):
            out[at + uint64(j)] = (X[row, j] - origin[j]) * scale[j]
        out[at + uint64(p)] = one


@kernel
def _gather_sparse(
    X: Sparse,
    picks: Integers,
    origin: Floats,
    scale: Floats,
    one: float,
    out: Sparse,
    centred: Integers,
    places: Integers,
) -> None:
    at, held = uint64(0), np.zeros(len(centred) + 1)
    out.starts[0] = at
    for i in range(len(picks)):
        if i + _AHEAD < len(picks):
            for ahead in range(
                intp(X.starts[picks[i + _AHEAD]]), intp(X.starts[picks[i + _AHEAD] + 1]) + 7, 8
            ):
                prefetch(X.values, ahead)
                prefetch(X.columns, ahead)
        for k in range(X.starts[picks[i]], X.starts[picks[i] + 1]):
            # Each entry is written to both places and kept in one, since a branch would be mispredicted.
            column, x = X.columns[k], X.values[k]
            place = uint64(places[column]) if len(centred) else uint64(0)
            out.values[at], out.columns[at], held[place] = x * scale[column], column, x
            at += uint64(place == 0)
        for own in range(1, len(held)):
            j = uint64(centred[own - 1])
            out.values[at], out.columns[at], held[own] = (held[own] - origin[j]) * scale[j], j, 0.0
            at += uint64(1)
        out.values[at], out.columns[at] = one, X.shape[1]
        at += uint64(1)
        out.starts[i + 1] = at


@kernel
def _gather_targets(
    y: Floats,
    weight: Floats,
    picks: Integers,
    origin: Floats,
    scale: Floats,
    targets: Floats,
    weights: Floats,
) -> None:
    for i in range(len(picks)):
        prefetch(y, picks[min(i + 4 * _AHEAD, len(picks) - 1)] * y.shape[1])
        row = uint64(picks[i])
        weights[i] = weight[row] if len(weight) else 1.0
        for k in range(y.shape[1]):
            targets[i, k] = (y[row, k] - origin[k]) * scale[k]


def _in_row_order(batch: Batch) -> Batch:
    """The batch with each row's values side by side, and its targets, if any, as columns."""
    X = batch.X if isinstance(batch.X, Sparse) else readonly(np.ascontiguousarray(batch.X))
    y = None if batch.y is None else np.ascontiguousarray(batch.y).reshape(X.shape[0], -1)
    return Batch(X, None if y is None else readonly(y), batch.weight)


def for_many_passes(rows: Rows) -> Rows:
    """Rows in memory are laid out for shuffling once, rather than at every pass."""
    return ArrayRows(*_in_row_order(rows.whole())) if isinstance(rows, ArrayRows) else rows


class Feed:
    """The chunks of an objective's rows. A chunk is valid until the next is made.

    With `ahead`, chunks are larger and last one longer, so that another thread can make the next.
    """

    def __init__(self, objective: Objective, dtype: Any, *, ahead: bool = False) -> None:
        self.normaliser, self.one = objective.normaliser, float(objective.fit_intercept)
        self.dtype, self.stride = dtype, padded(objective.sizes[0], dtype)
        self.entries = _CHUNK_ENTRIES * (6 if ahead else 1)
        self.first_width, self.deeper = objective.sizes[1], sum(a * b for a, b in objective.shapes[1:])
        self.held: tuple[Rows, Batch] | None = None
        self.buffers = [np.empty(0, dtype)] * (2 if ahead else 1)

    def chunk_rows(self, entries_per_row: float, multiple: int) -> int:
        work = entries_per_row * self.first_width + self.deeper
        most = min(self.entries / (entries_per_row + 8), _MOST_CHUNK_WORK / (work + 1))
        return max(1, int(most) // multiple) * multiple

    def _inputs(self, X: Matrix, picks: Integers) -> Any:
        origin, scale = self.normaliser.origin, self.normaliser.scale
        if isinstance(X, Sparse):
            centred, places = self.normaliser.centred
            room = int((X.starts[picks + 1] - X.starts[picks]).sum()) + len(picks) * (len(centred) + 1)
            parts = np.empty(room, self.dtype), np.empty(room, np.uint32), np.empty(len(picks) + 1, np.uint64)
            out = Sparse(*parts, (len(picks), X.shape[1] + 1))
            _gather_sparse(X, picks, origin, scale, self.one, out, centred, places)
            return out
        self.buffers.reverse()
        size = (len(picks) + TILE_ROWS) * self.stride  # a tile may read past the last row
        if len(self.buffers[0]) < size:
            self.buffers[0] = aligned_zeros(size, self.dtype)
        _gather_dense(X, picks, origin, scale, self.one, self.buffers[0], self.stride)
        return self.buffers[0]

    def of_batch(self, batch: Batch, multiple: int = 1, seed: int | None = None) -> Iterator[Chunk]:
        """All chunks but the last hold a multiple of `multiple` rows. A seed shuffles them."""
        return self._chunks(_in_row_order(batch), multiple, seed)

    def _chunks(self, batch: Batch, multiple: int, seed: int | None) -> Iterator[Chunk]:
        X, y, weight = batch
        y, weight = _NO_TARGETS if y is None else y, _NO_WEIGHT if weight is None else weight
        order = np.arange(X.shape[0], dtype=np.uint32)
        if seed is not None:
            _shuffle(order, seed)
        filled = len(self.normaliser.centred[0]) if isinstance(X, Sparse) else 0
        size = self.chunk_rows(entries_per_row(X) + filled, multiple)
        origin, scale = self.normaliser.target_origin, self.normaliser.target_scale
        for start in range(0, len(order), size):
            picks = order[start : start + size]
            targets, weights = (
                np.empty((len(picks), y.shape[1]), self.dtype),
                np.empty(len(picks), self.dtype),
            )
            _gather_targets(y, weight, picks, origin, scale, targets, weights)
            yield Chunk(self._inputs(X, picks), targets, weights)

    def of_pass(self, rows: Rows, multiple: int = 1, seed: int | None = None) -> Iterator[Chunk]:
        """One pass. Rows in memory are shuffled as they are gathered; any other source shuffles its own."""
        if isinstance(rows, ArrayRows):
            if self.held is None or self.held[0] is not rows:
                self.held = rows, _in_row_order(rows.whole())
            yield from self._chunks(self.held[1], multiple, seed)
            return
        size = max(1, (4096 if rows.is_sparse else (1 << 20) // rows.n_columns) // multiple) * multiple
        for batch in rows.batches(size, seed):
            yield from self.of_batch(batch, multiple)
