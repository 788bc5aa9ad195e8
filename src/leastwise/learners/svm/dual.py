"""The one problem behind every machine with a hinge or an ε-insensitive loss."""

from typing import NamedTuple

import numpy as np

from leastwise.optimize.certificate import Certificate
from leastwise.record import Array, Floats, Integers


class Dual(NamedTuple):
    """Maximise tᵀβ − ε‖β‖₁ − ½βᵀKβ over lower ≤ β ≤ upper, with Σβ = 0 if the intercept is free.

    The fitted function is f(x) = Σ βᵢ·K(xᵢ, x) + b. No row may have lower = upper.
    """

    target: Floats
    lower: Floats
    upper: Floats
    epsilon: float

    @classmethod
    def of_classes(cls, positive: Array, cost: Floats) -> "Dual":
        """The hinge loss, with `cost` the product of C and each row's weight."""
        upper = cost * positive
        return cls(2.0 * positive - 1.0, upper - cost, upper, 0.0)

    @classmethod
    def of_numbers(cls, target: Floats, cost: Floats, epsilon: float) -> "Dual":
        return cls(np.array(target), -cost, np.array(cost), float(epsilon))

    def take(self, rows: Array) -> "Dual":
        return Dual(self.target[rows], self.lower[rows], self.upper[rows], self.epsilon)

    def balanced(self, beta: Floats) -> Floats:
        """β with a sum of zero. What is in excess shrinks, sparing the rows at a bound if it can."""
        excess = beta.sum()
        guilty = beta * (beta * excess > 0)
        inside = guilty * ((self.lower < beta) & (beta < self.upper))
        share = inside if abs(inside.sum()) >= abs(excess) else guilty
        return beta - share * min(excess / share.sum(), 1.0) if excess else beta

    def gain(self, beta: Floats) -> float:
        """The objective without its quadratic term."""
        return float(self.target @ beta - self.epsilon * np.abs(beta).sum())

    def loss(self, scores: Floats, power: int = 1) -> float:
        """The weighted loss of the primal problem, which adds ½‖f‖² to it."""
        residual = self.target - scores
        under, over = np.maximum(residual - self.epsilon, 0), np.maximum(-residual - self.epsilon, 0)
        return float(self.upper @ under**power - self.lower @ over**power)


class Duals(NamedTuple):
    """Several problems, end to end. Problem k is on the points `rows[starts[k]:starts[k + 1]]`.

    Here a row may have both bounds at zero. It then has no say, and so gets a held-out decision.
    """

    rows: Integers
    starts: Integers
    dual: Dual

    def owners(self) -> Integers:
        """The problem that each entry belongs to."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


class Solution(NamedTuple):
    """`coef` is Σ βᵢxᵢ for the linear kernel. On unscaled columns that sum cancels, so it is kept apart."""

    beta: Floats
    intercept: float
    certificate: Certificate
    coef: Floats | None = None

    @classmethod
    def of_one_class(cls, dual: Dual) -> "Solution":
        """The constant that puts every row on its margin, where one class or both have no rows."""
        return cls(np.zeros(len(dual.target)), float(dual.target[:1].sum()), Certificate(True, 0, 0.0))

    @property
    def theta(self) -> Floats:
        assert self.coef is not None
        return np.append(self.coef, self.intercept)
