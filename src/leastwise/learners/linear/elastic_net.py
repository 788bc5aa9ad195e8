"""Minimising Σᵢ weightᵢ·(yᵢ − w·xᵢ − b)² / 2Σweight + αρ‖w‖₁ + ½α(1 − ρ)‖w‖², for one target.

This solver works on the products of the columns, and stops on the duality gap.
"""

import math
from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import summing_kernel
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.optimize.quadratic import Quadratic
from leastwise.record import Floats


class Settings(NamedTuple):
    intercept: bool = True
    positive: bool = False
    tol: float = 1e-4
    max_iter: int = 1000


class Solution(NamedTuple):
    """`certificate.gap` is the duality gap as a share of the objective, and `duality_gap` the gap itself."""

    model: Linear
    certificate: Certificate
    duality_gap: float


@summing_kernel
def _duality_gap(
    size: Floats, linear: Floats, yy: float, l1: float, l2: float, positive: bool, coef: Floats, slope: Floats
) -> tuple[float, float]:
    """The gap and the objective of ½yy − cᵀw + ½wᵀGw + l1‖w‖₁, where G includes l2 and `size` is √diag(G).

    The dual point is the residual, shrunk until no column's slope exceeds l1. What lies within the
    rounding of a slope is forgiven, or a column of huge values could keep the gap open for ever.
    """
    reach, squares = np.sqrt(yy), yy
    for j in range(len(coef)):
        reach += abs(coef[j]) * size[j]
        squares -= coef[j] * (linear[j] + slope[j])
    squares = max(squares, 0.0)
    steepest, penalty, aligned, unmet = l1, 0.0, 0.0, 0.0
    for j in range(len(coef)):
        ideal = np.copysign(l1, coef[j]) if coef[j] else min(l1, slope[j] if positive else max(-l1, slope[j]))
        excess = np.copysign(max(abs(slope[j] - ideal) - 4e-15 * size[j] * reach, 0.0), slope[j] - ideal)
        steepest = max(steepest, ideal + excess if positive else abs(ideal + excess))
        penalty += l1 * abs(coef[j])
        aligned += coef[j] * (ideal + excess)
        unmet += excess * excess
    shrink = l1 / steepest if steepest > 0 else 1.0
    gap = 0.5 * squares * (1 - shrink) ** 2 + abs(penalty - shrink * aligned)
    return min(gap, unmet / (2 * l2)) if l2 > 0 else gap, 0.5 * squares + penalty


class GramSolver:
    """Solves on the normal equations of one target, each time from the previous solution."""

    def __init__(self, equations: NormalEquations, settings: Settings, target: int = 0) -> None:
        self.settings, self.weight = settings, equations.weight
        self.equations = equations._replace(y_centre=equations.y_centre[target : target + 1])
        self.yy, self.l2 = max(float(equations.yy[target]), 0.0), math.nan
        self.coef, self.l1s = np.zeros((2, len(equations.xx)))
        linear = np.array(equations.xy[:, target])
        self.quadratic = Quadratic(np.array(equations.xx), linear, self.coef, settings.positive)

    def slope(self) -> Floats:
        """Σᵢ weightᵢ·xᵢ·residualᵢ, for centred x."""
        return self.quadratic.linear - self.equations.xx @ self.coef

    def model(self) -> Linear:
        return self.equations.model(self.coef[None].copy())

    def solve(self, alpha: float, l1_ratio: float, progress: Progress = unwatched) -> Solution:
        quadratic, (_, _, tol, max_iter) = self.quadratic, self.settings
        l1, l2 = float(self.weight * alpha * l1_ratio), float(self.weight * alpha * (1 - l1_ratio))
        if l2 != self.l2:
            diagonal = np.maximum(self.equations.xx.diagonal(), 0.0) + l2
            np.fill_diagonal(quadratic.gram, diagonal)
            quadratic.restart()
            self.l2, self.size = l2, np.sqrt(diagonal)
        self.l1s.fill(l1)
        fixed = self.size, quadratic.linear, self.yy, l1, l2, quadratic.positive
        iterations, converged, stopped = 0, False, False
        while not (converged or stopped or iterations >= max_iter):
            quadratic.improve(self.l1s)
            gap, value = _duality_gap(*fixed, self.coef, quadratic.slope)
            iterations, converged = iterations + 1, gap <= tol * tol * value
            stopped = progress(self.model) and not converged
        return Solution(
            self.model(), Certificate(converged, iterations, gap / (value or 1.0), stopped), gap / self.weight
        )


def pull_of(slope: Floats, settings: Settings) -> Floats:
    """For each column, the least L1 penalty, summed over rows, that would keep it at zero."""
    return np.maximum(slope, 0.0) if settings.positive else np.abs(slope)
