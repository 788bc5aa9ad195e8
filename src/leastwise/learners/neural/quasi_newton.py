"""Full-batch training of a network by L-BFGS, which suits small tables."""

import math
from collections import deque

import numpy as np

from leastwise.learners.neural.layout import BLOCK_ROWS, Layout
from leastwise.learners.neural.objective import Objective
from leastwise.optimize.descent import Reading, Trainer
from leastwise.record import Floats
from leastwise.rows.source import Rows

_MEMORY = 10
_MOST_HALVINGS = 30


class QuasiNewtonTrainer(Trainer):
    """The gap is the gradient's largest element. It is zero once no step lowers the cost, as at a kink."""

    rate = baseline = 1.0

    def __init__(self, rows: Rows, objective: Objective, weights: Floats) -> None:
        self.rows, self.objective = rows, objective
        self.layout = Layout(objective, np.float32, min(BLOCK_ROWS, rows.n_rows))
        self.packed, self.l2 = self.layout.zeros(1)[0], self.layout.penalties()[0]
        self.point = self.layout.pack(weights, np.zeros(self.layout.size))
        self.pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)

    def weights(self) -> Floats:
        return self.layout.unpack(self.point)

    def safe_rate(self) -> float:
        return self.rate

    def _at(self, point: Floats) -> tuple[float, Floats]:
        self.packed[...] = point
        loss, gradient = self.layout.mean_loss(self.rows, self.packed)
        shrinking = self.l2 * point
        return loss + 0.5 * float(shrinking @ point), gradient + shrinking

    def _reading(self) -> Reading:
        return Reading(
            self.cost, math.sqrt(self.gradient @ self.gradient), float(np.abs(self.gradient).max())
        )

    def start(self) -> Reading:
        self.cost, self.gradient = self._at(self.point)
        return self._reading()

    def _direction(self) -> Floats:
        """Minus the estimated inverse Hessian times the gradient (Nocedal, 1980)."""
        if not self.pairs:
            return -self.gradient / max(1.0, float(np.linalg.norm(self.gradient)))
        direction, shares = -self.gradient, []
        for moved, change, bend in reversed(self.pairs):
            shares.append(moved @ direction / bend)
            direction -= shares[-1] * change
        _, change, bend = self.pairs[-1]
        direction *= bend / (change @ change)
        for moved, change, bend in self.pairs:
            direction += (shares.pop() - change @ direction / bend) * moved
        return direction

    def epoch(self, pace: float) -> Reading:
        moved = self._direction()
        for _ in range(_MOST_HALVINGS):
            cost, gradient = self._at(self.point + moved)
            if cost < self.cost + 1e-4 * float(self.gradient @ moved):
                change = gradient - self.gradient
                if (bend := float(moved @ change)) > 0:
                    self.pairs.append((moved, change, bend))
                self.point, self.cost, self.gradient = self.point + moved, cost, gradient
                return self._reading()
            moved = moved / 2
        if self.pairs:
            self.pairs.clear()
            return self.epoch(pace)
        return self._reading()._replace(gap=0.0)
