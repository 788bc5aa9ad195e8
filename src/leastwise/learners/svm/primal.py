"""The primal problem of a linear machine, and its duality gap."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from leastwise.learners.svm.dual import Dual
from leastwise.learners.svm.kernels import middle_row, shifted
from leastwise.record import Array, Floats
from leastwise.rows.matrix import Matrix, Sparse, operand, readonly, take_rows


def relative_gap(value: float, bound: Any) -> float:
    return float(np.maximum(value - bound, 0.0) / value) if value else 0.0


class Primal:
    """Minimise ½‖w‖² + ½(b / scaling)² + the dual's loss of the scores.

    X has had `origin` subtracted, and θ = (w, c) scores it as X·w + c, so b = c − origin·w.
    A scaling of infinity frees the intercept, and one of zero holds it at zero.
    """

    def __init__(self, X: Matrix, origin: Floats, dual: Dual, scaling: float = math.inf) -> None:
        self.X, self.origin, self.dual, self.scaling = X, origin, dual, scaling
        self.free_intercept = math.isinf(scaling)

    @classmethod
    def centred(cls, X: Matrix, dual: Dual, scaling: float = math.inf) -> "Primal":
        origin = middle_row(X)
        moved = shifted(X, origin)
        return cls(Sparse.of(moved) if isinstance(X, Sparse) else readonly(moved), origin, dual, scaling)

    @cached_property
    def operand(self) -> Any:
        return operand(self.X)

    def take(self, rows: Array) -> "Primal":
        return Primal(take_rows(self.X, rows), self.origin, self.dual.take(rows), self.scaling)

    def scores(self, theta: Floats) -> Floats:
        return self.operand @ theta[:-1] + theta[-1]

    def combine(self, beta: Floats) -> Floats:
        """[X, 1]ᵀβ."""
        return np.append(beta @ self.operand, beta.sum())

    def intercept(self, theta: Floats) -> float:
        return float(theta[-1] - self.origin @ theta[:-1]) if self.scaling else 0.0

    def penalty(self, theta: Floats) -> float:
        return float(theta[:-1] @ theta[:-1] + (self.intercept(theta) / (self.scaling or 1.0)) ** 2) / 2

    def value(self, theta: Floats, scores: Floats) -> float:
        return self.penalty(theta) + self.dual.loss(scores)

    def gap(self, value: float, theta: Floats, beta: Floats) -> float:
        """The share of the primal value at θ by which it exceeds the lower bound that β gives."""
        combined = self.combine(beta)
        coef, total = combined[:-1], combined[-1]
        if self.free_intercept:  # Σβ is zero but for rounding
            rest = abs(total * theta[-1])
        else:
            coef, rest = coef + total * self.origin, (self.scaling * total) ** 2 / 2
        return relative_gap(value, self.dual.gain(beta) - coef @ coef / 2 - rest)
