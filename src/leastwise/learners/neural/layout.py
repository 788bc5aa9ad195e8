"""Where a network's weights and values lie in the flat, padded arrays that the kernels use."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from leastwise.compute.product import TILE_ROWS
from leastwise.compute.simd import CACHE_LINE, aligned_zeros
from leastwise.learners.neural.backprop import (
    Wiring,
    backward,
    forward,
    output_deltas,
    transpose,
    weight_gradient,
)
from leastwise.learners.neural.feed import Chunk, Feed, padded
from leastwise.learners.neural.objective import ACTIVATIONS, Objective
from leastwise.record import Floats
from leastwise.rows.source import Batch, Rows, Sums

BLOCK_ROWS = 480  # rows at a time, where the size of a batch does not say
_BAND_ROWS = 8 * TILE_ROWS * 2


def _whole_tiles(rows: int) -> int:
    return -(-rows // TILE_ROWS) * TILE_ROWS


class Work(NamedTuple):
    """Room for the values and deltas of a batch, the weights' transposes and the loss."""

    values: Floats
    deltas: Floats
    transposed: Floats
    scores: Floats


class Layout:
    """The layout of one objective's network in one float type, for up to `capacity` rows at a time."""

    def __init__(self, objective: Objective, dtype: Any, capacity: int) -> None:
        self.objective, self.dtype, self.capacity = objective, dtype, capacity
        sizes, self.table = objective.sizes, []
        self.n_values = self.size = self.n_transposed = 0
        for layer, units in enumerate(sizes):
            stride = padded(units, dtype)
            self.table.append((units, stride, self.n_values, self.size, self.n_transposed))
            following = sizes[layer + 1] if layer + 1 < len(sizes) else 0
            if layer:
                self.n_values += _whole_tiles(capacity + 1) * stride
                self.n_transposed += following * stride
            if following:
                self.size += _whole_tiles(units + 1) * padded(following, dtype)
        activation, one = ACTIVATIONS.index(objective.activation), float(objective.fit_intercept)
        self.wiring = Wiring(np.array(self.table), activation, one, objective.loss, objective.width)

    def zeros(self, count: int) -> Floats:
        """`count` vectors with a place for each weight."""
        return aligned_zeros(count * self.size, self.dtype).reshape(count, self.size)

    def layers(self, packed: Floats) -> Iterator[Floats]:
        """Views of each layer's matrix."""
        for (inputs, _, _, at, _), (outputs, stride, *_) in zip(self.table, self.table[1:], strict=False):
            yield packed[at : at + (inputs + 1) * stride].reshape(-1, stride)[:, :outputs]

    def pack(self, weights: Floats, packed: Floats) -> Floats:
        for view, layer in zip(self.layers(packed), self.objective.layers(weights), strict=True):
            view[...] = layer
        return packed

    def unpack(self, packed: Floats) -> Floats:
        return np.concatenate([view.ravel() for view in self.layers(packed)])

    def outputs(self, values: Floats, rows: int) -> Floats:
        units, stride, at, *_ = self.table[-1]
        return values[at : at + rows * stride].reshape(rows, stride)[:, :units]

    def bands(self, is_sparse: bool) -> list[tuple[int, int, int]]:
        """The weights cut into (layer, first row, last row + 1). A band of sparse inputs scans them all."""
        bands = []
        for layer, (rows, _) in enumerate(self.objective.shapes):
            size = max(_BAND_ROWS, _whole_tiles(rows // 16)) if is_sparse and layer == 0 else _BAND_ROWS
            bands += [(layer, low, min(low + size, rows)) for low in range(0, rows, size)]
        return bands

    def work(self) -> Work:
        block = -(-self.capacity // CACHE_LINE) * CACHE_LINE
        sizes = self.n_values, self.n_values, self.n_transposed, (2 * self.objective.sizes[-1] + 2) * block
        values, deltas, transposed, scores = (aligned_zeros(size, self.dtype) for size in sizes)
        return Work(values, deltas, transposed, scores.reshape(-1, block))

    def penalties(self) -> Floats:
        """l2 and l1 for each weight, as two rows."""
        objective, penalty = self.objective, self.zeros(2)
        amounts: Any = objective.column_penalties() if objective.is_linear else (objective.l2, objective.l1)
        for row, amount in zip(penalty, amounts, strict=True):
            for view in self.layers(row):
                view[:-1] = np.reshape(amount, (-1, 1))
        return penalty

    def add_gradient(self, chunk: Chunk, packed: Floats, work: Work, gradient: Floats) -> float:
        """The weighted sum of a chunk's losses. Its gradient is added to `gradient`."""
        wiring, summed = self.wiring, 0.0
        bands = [(layer, 0, rows) for layer, (rows, _) in enumerate(self.objective.shapes)]
        for band in bands[1:]:
            transpose(band, wiring.table, packed, work.transposed)
        for first in range(0, len(chunk.weight), self.capacity):
            rows = min(self.capacity, len(chunk.weight) - first)
            forward(chunk.X, first, 0, rows, wiring, packed, work.values)
            summed += output_deltas(
                chunk.targets, chunk.weight, first, rows, 1.0, wiring, work.values, work.deltas, work.scores
            )
            if len(bands) > 1:
                backward(0, rows, wiring, work.transposed, work.values, work.deltas)
            for band in bands:
                weight_gradient(
                    chunk.X, first, rows, band, wiring.table, work.values, work.deltas, gradient, 1
                )
        return summed

    def mean_loss(self, rows: Rows, packed: Floats) -> tuple[float, Floats]:
        """The weighted mean loss of all rows and its gradient, in one pass."""

        def summarise(batch: Batch) -> Sums:
            work, gradient = self.work(), self.zeros(1)[0]
            chunks = Feed(self.objective, self.dtype).of_batch(batch)
            loss = sum(self.add_gradient(chunk, packed, work, gradient) for chunk in chunks)
            return Sums((loss, gradient, batch.X.shape[0] if batch.weight is None else batch.weight.sum()))

        effort = 1 + self.objective.n_weights / (8 * rows.n_columns)
        loss, gradient, weight = rows.reduce(summarise, work=effort, least=max(2048, rows.n_columns))
        return loss / weight, gradient / float(weight)
