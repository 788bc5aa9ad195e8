"""The penalised loss of a linear model over some rows."""

import math
from typing import NamedTuple

import numpy as np

from leastwise.optimize.linear_pass import Loss, loss_and_gradient, with_hessians
from leastwise.record import Floats
from leastwise.rows.matrix import entries_per_row
from leastwise.rows.moments import rows_for_products, typical_row
from leastwise.rows.source import Batch, Rows, Sums


class Penalty(NamedTuple):
    """l1·‖W‖₁ + ½·l2·‖W‖², and the same for the intercept, if there is one, with its own strengths."""

    l1: float = 0.0
    l2: float = 0.0
    intercept: bool = True
    intercept_l1: float = 0.0
    intercept_l2: float = 0.0

    @property
    def frees_intercept(self) -> bool:
        return self.intercept and not (self.intercept_l1 or self.intercept_l2)

    def times(self, factor: float) -> "Penalty":
        l1, l2, intercept, intercept_l1, intercept_l2 = self
        return Penalty(l1 * factor, l2 * factor, intercept, intercept_l1 * factor, intercept_l2 * factor)


class Point(NamedTuple):
    """Parameters θ = [W, c], the objective there, and the gradient of all of it but the L1 term."""

    theta: Floats
    value: float
    gradient: Floats
    loss_hessian: Floats | None = None


class Objective:
    """F(θ) = Σᵢ weightᵢ·loss(W(xᵢ − origin) + c, yᵢ) + penalty, for θ = [W, c] with a row for each output.

    A free intercept absorbs any shift, so the origin is put among the data, where nothing cancels.
    """

    def __init__(self, rows: Rows, loss: Loss, penalty: Penalty) -> None:
        self.rows, self.loss, self.penalty = rows, loss._replace(width=float(loss.width)), penalty
        p = rows.n_columns
        probe = rows.probe()
        self.entries = entries_per_row(probe.X)
        self.origin = (
            typical_row(Batch(probe.X, None, probe.weight)) if penalty.frees_intercept else np.zeros(p)
        )
        self.l1, self.l2 = strengths = np.empty((2, p + 1))
        strengths[0], strengths[1] = penalty.l1, penalty.l2
        strengths[:, p] = penalty.intercept_l1, penalty.intercept_l2
        self.has_l1 = penalty.l1 > 0
        self.carries_hessian = False  # set by a method that will want one at every point, to share the pass
        # A batch must repay the setting up and merging of a gradient for every column.
        self.least_rows = int(64 + 24 * p / max(self.entries, 1))

    def loss_at(self, theta: Floats) -> Sums:
        loss, origin = self.loss, self.origin
        return self.rows.reduce(
            lambda batch: loss_and_gradient(batch, loss, theta, origin),
            work=(2 + loss.outputs) * (1 if self.rows.is_sparse else 0.3),
            least=self.least_rows,
        )

    def at(self, theta: Floats) -> Point:
        hessian = None
        if self.carries_hessian:
            loss, origin, rows = self.loss, self.origin, self.rows
            value, gradient, hessian = rows.reduce(
                lambda batch: with_hessians(batch, loss, theta, origin),
                work=2 + theta.size / 32,
                least=rows_for_products(rows),
            )
        else:
            value, gradient = self.loss_at(theta)
        pull = self.l2 * theta
        gradient += pull
        if not self.penalty.intercept:
            gradient[:, -1] = 0.0
        value += 0.5 * np.vdot(pull, theta) + self.l1_term(theta)
        return Point(theta, float(value) if value == value else math.inf, gradient, hessian)

    def l1_term(self, theta: Floats) -> float:
        return float((np.abs(theta) @ self.l1).sum()) if self.has_l1 else 0.0

    def steepest(self, point: Point) -> Floats:
        """The subgradient of least norm, which is zero exactly at the optimum."""
        if not self.has_l1:
            return point.gradient
        at_zero = np.clip(-point.gradient, -self.l1, self.l1)
        return point.gradient + np.where(point.theta == 0, at_zero, self.l1 * np.sign(point.theta))

    def centred(self, coef: Floats, intercept: Floats) -> Floats:
        return np.column_stack([coef, (intercept + coef @ self.origin) * self.penalty.intercept])

    def uncentred(self, theta: Floats) -> tuple[Floats, Floats]:
        coef = theta[:, :-1].copy()
        return coef, theta[:, -1] - coef @ self.origin
