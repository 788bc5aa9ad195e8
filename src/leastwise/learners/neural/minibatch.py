"""Steps on mini-batches: the kernel that takes them, and the trainer of networks."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import intp

from leastwise.compute.kernel import kernel
from leastwise.compute.product import TILE_ROWS
from leastwise.compute.simd import lanes
from leastwise.compute.threads import parallel_map, spans
from leastwise.learners.neural.backprop import (
    STRIDE,
    UNITS,
    WEIGHTS_AT,
    backward,
    forward,
    output_deltas,
    transpose,
    weight_gradient,
)
from leastwise.learners.neural.feed import Chunk, Feed
from leastwise.learners.neural.layout import Layout, Work
from leastwise.learners.neural.objective import Objective
from leastwise.optimize.descent import Reading, Trainer
from leastwise.optimize.updates import GRADIENT, VELOCITY, WEIGHTS, Schedule, Update, take_step
from leastwise.record import Floats, Integers, Record, require_array
from leastwise.rows.source import Rows, Sums

_THREADED_STEP = 40_000_000  # multiplications in a step that repay handing it to other threads


class Memory(Record):
    """What a trainer carries from one call of `partial_fit` to the next, besides the weights."""

    state: Floats
    steps: int = 0
    rows: int = 0

    def restore(self, state: Floats) -> None:
        """Copy it into a trainer's state, whose rows a change of settings may have made longer or shorter."""
        require_array(self.state, state.dtype, len(state), None)
        state[:, : self.state.shape[1]] = self.state[:, : state.shape[1]]


def mean_weight(rows: Rows) -> float:
    sums = rows.reduce(lambda batch: Sums([batch.weights().sum()]), work=1 / rows.n_columns)
    return float(sums[0]) / rows.n_rows


class Plan(NamedTuple):
    """How a network takes its steps. With no `seed`, the rows keep their order."""

    update: Update
    schedule: Schedule
    batch_size: int
    alpha: float
    seed: int | None


@kernel
def _learn(
    X: Any,
    first: int,
    rows: int,
    bands: Integers,
    table: Integers,
    work: Work,
    state: Floats,
    update: Update,
    rate: float,
    steps: int,
    l2: float,
) -> tuple[float, float]:
    """Find the gradient of each band of weights, and step along it while it is in the cache."""
    decay, no_decay = np.zeros((2, lanes(state)), state.dtype), np.zeros((2, lanes(state)), state.dtype)
    for j in range(lanes(state)):
        decay[0, j] = l2
    squares = penalty = 0.0
    for b in range(len(bands)):
        layer, low, high = band = bands[b, 0], bands[b, 1], bands[b, 2]
        weight_gradient(X, first, rows, band, table, work.values, work.deltas, state[GRADIENT], intp(0))
        at, stride = table[layer, WEIGHTS_AT], table[layer + 1, STRIDE]
        start, intercepts = at + low * stride, at + min(high, table[layer, UNITS]) * stride
        for part in range(2):
            stop = at + high * stride if part else intercepts
            square, charge = take_step(update, rate, steps, state, start, stop, no_decay if part else decay)
            squares, penalty, start = squares + square, penalty + charge, stop
        transpose(band, table, state[WEIGHTS], work.transposed)
    return squares, penalty


class NetworkTrainer(Trainer):
    """Back-propagation in float32. A batch of weight W costs (Σ w·loss + ½·alpha·‖weights‖²) / W.

    W is the batch's rows times the mean weight of all rows, so a heavy row counts fully in any batch.
    """

    def __init__(
        self, rows: Rows, objective: Objective, weights: Floats, plan: Plan, memory: Memory | None
    ) -> None:
        self.rows, self.objective, self.plan, self.rate = rows, objective, plan, plan.schedule.rate
        self.baseline = float(objective.sizes[-1])
        self.layout = layout = Layout(objective, np.float32, plan.batch_size)
        self.feed, self.work, self.state = Feed(objective, np.float32), layout.work(), layout.zeros(4)
        self.mean_weight, self.steps, self.rows_seen = mean_weight(rows), 0, 0
        layout.pack(weights, self.state[WEIGHTS])
        if memory is not None:
            memory.restore(self.state[VELOCITY:])
            self.steps, self.rows_seen = memory.steps, memory.rows
        bands = layout.bands(rows.is_sparse)
        for band in bands:
            transpose(band, layout.wiring.table, self.state[WEIGHTS], self.work.transposed)
        self.bands = np.array(bands)
        dense_weights = objective.n_weights - rows.is_sparse * math.prod(objective.shapes[0])
        self.is_threaded = 3 * dense_weights * plan.batch_size + 30 * objective.n_weights > _THREADED_STEP

    def memory(self) -> Memory:
        return Memory(self.state[VELOCITY:], self.steps, self.rows_seen)

    def weights(self) -> Floats:
        return self.layout.unpack(self.state[WEIGHTS])

    def safe_rate(self) -> float:
        return min(1e-3, self.rate / 10) if self.rate > 1e-3 else 1e-3

    def start(self) -> Reading:
        """An estimate, from a sample of the rows."""
        weights, work, gradient = self.state[WEIGHTS], self.work, self.state[GRADIENT]
        chunk = next(self.feed.of_pass(self.rows.sample(self.plan.batch_size), self.plan.batch_size))
        weight = float(chunk.weight.sum()) or 1.0
        loss = self.layout.add_gradient(chunk, weights, work, gradient)
        squares = sum(float(np.square(view[:-1]).sum()) for view in self.layout.layers(weights))
        return Reading(
            loss / weight + 0.5 * self.objective.l2 * squares, float(np.linalg.norm(gradient)) / weight
        )

    def epoch(self, pace: float) -> Reading:
        plan, cost, squares = self.plan, 0.0, 0.0
        rate = pace * plan.schedule.rate / (1 + self.rows_seen) ** plan.schedule.power
        seed = None if plan.seed is None else plan.seed + self.steps
        for chunk in self.feed.of_pass(self.rows, plan.batch_size, seed):
            for first in range(0, len(chunk.weight), plan.batch_size):
                rows = min(plan.batch_size, len(chunk.weight) - first)
                self.steps += 1
                batch_cost, square = self._step(chunk, first, rows, rate)
                cost, squares = cost + rows * batch_cost, squares + rows * square
        self.rows_seen += self.rows.n_rows
        return Reading(cost / self.rows.n_rows, math.sqrt(squares / self.rows.n_rows))

    def _step(self, chunk: Chunk, first: int, rows: int, rate: float) -> tuple[float, float]:
        """The cost of a batch and its squared gradient norm. Threads share out rows, and then bands."""
        wiring, work, state = self.layout.wiring, self.work, self.state
        share = 1 / (rows * self.mean_weight)
        parts = (
            spans(rows, _THREADED_STEP, least=8 * TILE_ROWS, multiple=TILE_ROWS)
            if self.is_threaded
            else [slice(0, rows)]
        )
        each = parallel_map if self.is_threaded else lambda function, tasks: [function(*tasks)]
        each(
            lambda part: forward(chunk.X, first, part.start, part.stop, wiring, state[WEIGHTS], work.values),
            parts,
        )
        loss = output_deltas(
            chunk.targets, chunk.weight, first, rows, share, wiring, work.values, work.deltas, work.scores
        )
        each(
            lambda part: backward(part.start, part.stop, wiring, work.transposed, work.values, work.deltas),
            parts,
        )
        rest = wiring.table, work, state, self.plan.update, rate, self.steps, self.plan.alpha * share
        groups = list(self.bands[:, None]) if self.is_threaded else [self.bands]
        squares, penalty = map(
            sum, zip(*each(lambda bands: _learn(chunk.X, first, rows, bands, *rest), groups), strict=True)
        )
        return loss + penalty, squares
