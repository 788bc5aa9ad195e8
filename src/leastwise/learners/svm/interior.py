"""A primal-dual interior-point method for a linear machine. The scale of the columns does not slow it."""

from typing import Any, NamedTuple

import numpy as np

from leastwise.learners.svm.dual import Dual, Solution
from leastwise.learners.svm.primal import Primal
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.optimize.cholesky import cholesky_solve, damped_cholesky
from leastwise.record import Floats
from leastwise.rows.gram import shifted_gram
from leastwise.rows.source import ArrayRows, Sums

_MOST_ITERATIONS = 300
_ON_MARGIN = 1e-6  # how near a row must be to keep a coefficient between its bounds


class _Newton:
    """Solves (H + AᵀDA)·Δθ = Aᵀβ − Hθ, with A = [X, 1] and H the Hessian of the penalty.

    A penalised intercept adds uuᵀ/s² to H, for u = (−origin, 1). That term would drown the rest if the
    origin were far off, so it is kept out of the factor, and λ = u·θ/s² is a variable of its own.
    """

    def __init__(self, primal: Primal, weight: Floats) -> None:
        self.primal, p = primal, primal.X.shape[1]
        (matrix,) = ArrayRows(primal.X, None, weight).reduce(
            lambda batch: Sums([shifted_gram(batch.X, None, batch.weight, np.zeros(p))]),
            work=p / 16,
            least=2048 + 16 * p,
        )
        matrix[range(p), range(p)] += 1.0
        self.factor, self.u = damped_cholesky(matrix), np.append(-primal.origin, 1.0)
        self.solved_u = cholesky_solve(self.factor, self.u)

    def step(self, theta: Floats, multiplier: float, beta: Floats) -> tuple[Floats, float]:
        """The changes in θ and in λ."""
        pull = self.primal.combine(beta) - multiplier * self.u
        pull[:-1] -= theta[:-1]
        step = cholesky_solve(self.factor, pull)
        if self.primal.free_intercept:
            return step, 0.0
        square = self.primal.scaling**2
        shift = float((self.u @ (theta + step) - square * multiplier) / (square + self.u @ self.solved_u))
        return step - shift * self.solved_u, shift


class _Hinges(NamedTuple):
    """The loss as Σ cost·max(0, margin − sign·score), with a row of each array for each side of the tube.

    A tube of no width needs only one: |r| is 2·max(0, r) − r, and the linear term is an offset to β.
    """

    sign: Floats
    margin: Floats
    cost: Floats
    offset: Floats | float = 0.0

    @classmethod
    def of(cls, dual: Dual) -> "_Hinges":
        span = (dual.upper - dual.lower)[None]
        if not (dual.lower * dual.upper).any():
            sign, cost = np.where(dual.upper > 0, 1.0, -1.0)[None], span
        elif dual.epsilon:
            sign, cost = np.array([[1.0], [-1.0]]), np.array([dual.upper, -dual.lower])
        else:
            return cls(np.ones((1, 1)), dual.target[None], span, dual.lower)
        return cls(sign, sign * dual.target - dual.epsilon, cost)

    def net(self, alpha: Floats) -> Floats:
        return (self.sign * alpha).sum(axis=0) + self.offset


class _Path:
    """Mehrotra's predictor and corrector along α·surplus = (cost − α)·shortfall = μ·cost.

    `point` stacks α, cost − α, and each hinge's surplus over and shortfall from its margin.
    """

    def __init__(self, primal: Primal) -> None:
        self.primal, self.hinges = primal, _Hinges.of(primal.dual)
        _, margin, cost, _ = self.hinges
        self.theta, self.scores = np.zeros(primal.X.shape[1] + 1), np.zeros(primal.X.shape[0])
        self.multiplier, self.total_cost = 0.0, cost.sum()
        self.unit = np.vdot(cost, np.abs(margin)) / self.total_cost or 1.0
        surplus, shortfall = np.maximum(-margin, 0) + self.unit, np.maximum(margin, 0) + self.unit
        self.point = np.array([cost / 2, cost / 2, surplus, shortfall])

    @property
    def complementarity(self) -> float:
        return float(np.vdot(self.point[:2], self.point[2:]))

    def weight(self) -> Floats:
        alpha, room, surplus, shortfall = self.point
        return 1 / (surplus / alpha + shortfall / room)

    def advance(self) -> None:
        hinges, point, weight = self.hinges, self.point, self.weight()
        newton = _Newton(self.primal, weight.sum(axis=0))
        inverse, lack = 1 / point, hinges.margin - hinges.sign * self.scores
        ratio = point[2:] * inverse[:2]

        def direction(aim: Any) -> tuple[Floats, float, Floats, Floats]:
            """The Newton step towards products `aim`, which come divided by α and by cost − α."""
            wanted = lack + (aim[0] - aim[1])
            step, shift = newton.step(self.theta, self.multiplier, hinges.net(point[0] + weight * wanted))
            scores, change = self.primal.scores(step), np.empty_like(point)
            np.multiply(weight, wanted - hinges.sign * scores, out=change[0])
            np.negative(change[0], out=change[1])
            np.subtract(aim - point[2:], ratio * change[:2], out=change[2:])
            return step, shift, scores, change

        change = direction(np.zeros((2, 1, 1)))[-1]
        length = 1 / max(1.0, -(change * inverse).min())
        second_order, now = change[:2] * change[2:], self.complementarity
        reduction = max(1 - length + length**2 * second_order.sum() / now, 0.0)
        centre = reduction**3 * now / (2 * self.total_cost) * hinges.cost
        step, shift, scores, change = direction((centre - length * second_order) * inverse[:2])
        length = 1 / max(1.0, -(change * inverse).min() / 0.995)
        point += length * change
        self.multiplier += length * shift
        self.theta, self.scores = self.theta + length * step, self.scores + length * scores

    def vertex(self) -> Floats:
        """β with each row off the margin at its bound, and the others moved to make up for that."""
        hinges = self.hinges
        lack = hinges.margin - hinges.sign * self.scores
        free = np.abs(lack) < _ON_MARGIN * self.unit
        beta = hinges.net(np.where(free, self.point[0], hinges.cost * (lack > 0)))
        if free.any():
            weight = (self.weight() * free).sum(axis=0)
            newton, theta, multiplier = _Newton(self.primal, weight), self.theta, self.multiplier
            for _ in range(3):
                step, shift = newton.step(theta, multiplier, beta)
                theta, multiplier = theta + step, multiplier + shift
                beta -= weight * self.primal.scores(step)
        dual = self.primal.dual
        beta = np.clip(beta, dual.lower, dual.upper)
        return dual.balanced(beta) if self.primal.free_intercept else beta


def solve_interior(primal: Primal, tolerance: float, progress: Progress, aim: float = 1e-12) -> Solution:
    """Go on to a relative gap of `aim`, since the last digits cost little, but settle for the tolerance."""
    path, iterations, stopped = _Path(primal), 0, False
    least = 1e-40 * path.complementarity  # for a problem whose optimum is zero
    while iterations < _MOST_ITERATIONS and not stopped:
        if not path.complementarity > aim * primal.value(path.theta, path.scores) + least:
            break
        path.advance()
        iterations, stopped = iterations + 1, progress()
    beta, value = path.vertex(), primal.value(path.theta, primal.scores(path.theta))
    gap = min(primal.gap(value, path.theta, each) for each in (beta, path.hinges.net(path.point[0])))
    certificate = Certificate(gap <= tolerance, iterations, gap, stopped)
    return Solution(beta, path.theta[-1], certificate, path.theta[:-1])
