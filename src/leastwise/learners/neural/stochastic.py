"""The trainer that takes a linear model's steps one row at a time."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from leastwise.compute.simd import aligned_zeros
from leastwise.compute.threads import parallel_map
from leastwise.learners.neural import row_steps as steps
from leastwise.learners.neural.feed import Chunk, Feed, padded
from leastwise.learners.neural.minibatch import Memory
from leastwise.learners.neural.objective import Objective
from leastwise.optimize.descent import Reading, Trainer
from leastwise.optimize.history import Verdict
from leastwise.optimize.losses import EPSILON_INSENSITIVE, HUBER, SQUARED, SQUARED_EPSILON_INSENSITIVE
from leastwise.optimize.updates import Schedule
from leastwise.record import Floats
from leastwise.rows.matrix import entries_per_row
from leastwise.rows.source import Rows

_TALLIES = 8
_SAMPLE_ROWS = 128
_THREADED_WORK = 1 << 19  # entries times outputs, in a pass
_INTERCEPT_CURVATURE = 0.05  # no penalty assures it any, and a rare class gives it little
_MOST_ARREARS = 0.02  # the share of a weight that the penalty may be owed


class RowTrainer(Trainer):
    """Each output has its own weights and rate, so outputs can train side by side.

    `unit` is the size of a typical target, and 1 for classes. With `exact`, the penalty is charged at
    every row, unless the rows are so sparse that this would take most of the time.
    """

    def __init__(
        self,
        rows: Rows,
        objective: Objective,
        weights: Floats,
        *,
        kind: int,
        schedule: Schedule,
        exact: bool,
        unit: float,
        average_from: int,
        seed: int | None,
        memory: Memory | None,
    ) -> None:
        self.rows, self.objective, self.seed, self.seen = rows, objective, seed, 0
        (p, outputs), stride = objective.sizes, padded(objective.sizes[0], np.float64)
        depth = 3 if average_from else 2 if objective.l1 else 1
        self.whole = aligned_zeros(outputs * (depth * stride + _TALLIES), np.float64).reshape(outputs, -1)
        self.state = self.whole[:, _TALLIES:].reshape(outputs, depth, stride)
        self.tallies, self.current = self.whole[:, :_TALLIES], self.state[:, steps.WEIGHTS, : p + 1]
        self.outputs = [(k if outputs > 1 else -1, self.state[k], self.tallies[k]) for k in range(outputs)]
        self.penalty = aligned_zeros(3 * stride, np.float64).reshape(3, stride)
        self.penalty[:2, :p] = objective.column_penalties()
        self.penalty[2, 0] = objective.fit_intercept
        sample = rows.sample(_SAMPLE_ROWS).whole()
        self.sample = next(Feed(objective, np.float64).of_batch(sample))
        values = self.sample.X.values[: self.sample.X.starts[-1]] if rows.is_sparse else self.sample.X
        self.row_length = float(values @ values) / len(self.sample.weight) or 1.0

        entries = entries_per_row(sample.X) + 1
        # A few dense rows are gathered so quickly that handing them to another core would cost more.
        is_out_of_cache = rows.n_rows * entries > 8 * _THREADED_WORK
        is_large = rows.n_rows * entries * outputs > _THREADED_WORK
        self.is_threaded = is_large and (rows.is_sparse or outputs > 1 or is_out_of_cache)
        self.feed = Feed(objective, np.float64, ahead=self.is_threaded)
        sparseness = math.ceil(p / entries)
        strength = float(self.penalty[0].max() + (objective.l1 and self.penalty[1].max() / unit))
        if exact or average_from:
            wait, slack = (1 if exact and sparseness <= 16 else 4 * sparseness), 0.0
        else:
            wait, slack = max(4, sparseness // 2), (_MOST_ARREARS / strength if strength else math.inf)
        convexity = min(float(self.penalty[0, :p].min()), _INTERCEPT_CURVATURE)
        self.method = steps.Method(
            objective.loss,
            objective.width,
            kind,
            schedule,
            unit,
            convexity,
            wait,
            slack,
            objective.l1 > 0,
            average_from,
        )

        slope = {SQUARED: unit, SQUARED_EPSILON_INSENSITIVE: unit, HUBER: min(unit, objective.width)}
        typical_slope = slope.get(objective.loss, 1.0) * float(self.sample.weight.mean()) or 1.0
        self.baseline = outputs * typical_slope * unit
        if memory is None:
            self.tallies[:, steps.TRAVEL] = 4 * typical_slope**2 * self.row_length
        else:
            memory.restore(self.whole)
            self._forgive_debts()
            self.seen = memory.rows
        if not self._is_averaged:
            self.current[...] = weights.reshape(p + 1, outputs).T
        self.tallies[:, steps.NORM] = np.vecdot(self.current, self.current)
        self.rate = schedule.rate
        if kind == steps.OWN:
            self.rate *= unit / math.sqrt(self.tallies[0, steps.TRAVEL])

    @property
    def _is_averaged(self) -> bool:
        return self.state.shape[1] > steps.AVERAGE and self.tallies[0, steps.AVERAGED] > 0

    def _forgive_debts(self) -> None:
        """An L1 debt run up at a higher rate or penalty would hold at zero a weight that should leave it."""
        self.tallies[:, steps.CLOCK] = self.state[:, steps.PAID : steps.PAID + 1] = 0.0

    def memory(self) -> Memory:
        return Memory(self.whole, rows=self.seen)

    def weights(self) -> Floats:
        kept = self.state[:, steps.AVERAGE, : self.current.shape[1]] if self._is_averaged else self.current
        return kept.T.flatten()

    def safe_rate(self) -> float:
        return 0.25 / self.row_length

    def symptom(self, costs: list[float]) -> Verdict | None:
        """A loss whose slope is bounded can be noisy, but cannot feed on its own errors."""
        symptom = super().symptom(costs)
        is_bounded = self.objective.classifies or self.objective.loss in (HUBER, EPSILON_INSENSITIVE)
        return "overshooting but converging" if symptom and is_bounded else symptom

    def _tasks(self, chunk: Chunk, pace: float, is_last: bool, sums: Floats) -> list[Callable[[], Any]]:
        (X, y, weight), shared = chunk, (self.method, pace, self.seen, is_last, self.penalty)
        return [
            functools.partial(steps.row_steps, X, y, weight, own_class, *shared, state, tally, sums[k])
            for k, (own_class, state, tally) in enumerate(self.outputs)
        ]

    def _reading(self, sums: Floats, count: int) -> Reading:
        loss, squares, noise = (sum(column) / count for column in sums.T[:3].tolist())
        # Steps of rate η keep the cost about η·‖gradient‖² / 4 above its minimum.
        return Reading(
            loss + steps.charge(self.whole, _TALLIES, self.penalty), math.sqrt(squares), noise=noise / 4
        )

    def start(self) -> Reading:
        """An estimate, from steps of no length on a sample of the rows."""
        sums, method = np.zeros((len(self.whole), _TALLIES)), self.method
        self.method = method._replace(kind=steps.SCHEDULED, least_wait=2**62)
        tallies = self.tallies.copy()
        for task in self._tasks(self.sample, 0.0, False, sums):
            task()
        self.method, self.tallies[...] = method, tallies
        return self._reading(sums, len(self.sample.weight))

    def epoch(self, pace: float) -> Reading:
        sums, end = np.zeros((len(self.whole), _TALLIES)), self.seen + self.rows.n_rows
        if self.method.kind == steps.OWN and self.method.has_l1:
            self._forgive_debts()
        chunks = self.feed.of_pass(self.rows, seed=None if self.seed is None else self.seed + self.seen)
        chunk = next(chunks, None)
        while chunk is not None:
            count = len(chunk.weight)
            tasks = self._tasks(chunk, pace, self.seen + count >= end, sums)
            if self.is_threaded:  # the next chunk is gathered meanwhile
                tasks.insert(0, functools.partial(next, chunks, None))
                chunk = parallel_map(lambda task: task(), tasks)[0]
            else:
                for task in tasks:
                    task()
                chunk = next(chunks, None)
            self.seen += count
        return self._reading(sums, self.rows.n_rows)
