"""Minimising Σᵢ weightᵢ·(yᵢ − w·xᵢ − b)² / 2Σweight + αρ‖w‖₁ + ½α(1 − ρ)‖w‖², for one target.

The work is done on the products of a working set of columns, and one pass over the rows then
shows whether any other column belongs in it.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import summing_kernel
from leastwise.errors import DataError
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.optimize.linear_pass import Loss
from leastwise.optimize.losses import SQUARED
from leastwise.optimize.objective import Objective, Penalty
from leastwise.optimize.quadratic import descend, working_set
from leastwise.optimize.smooth import minimise
from leastwise.record import Floats, Integers
from leastwise.rows.derived import only_columns
from leastwise.rows.finite import TOO_LARGE
from leastwise.rows.source import Batch, Rows, Sums

_LARGEST_SET = 3000  # columns, beyond which their products cost more than passes over the rows
_LEAST_GROWTH = 100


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
        self.settings, self.gram = settings, np.array(equations.xx)
        self.equations = equations._replace(y_centre=equations.y_centre[target : target + 1])
        self.linear, self.yy = np.array(equations.xy[:, target]), max(float(equations.yy[target]), 0.0)
        self.weight, self.coef = equations.weight, np.zeros(len(self.gram))

    def pull(self) -> Floats:
        """For each column, the least L1 penalty, summed over rows, that would keep it at zero."""
        slope = self.linear - self.equations.xx @ self.coef
        return np.maximum(slope, 0.0) if self.settings.positive else np.abs(slope)

    def solve(self, alpha: float, l1_ratio: float, progress: Progress = unwatched) -> Solution:
        _, positive, tol, max_iter = self.settings
        weight, coef = self.equations.weight, self.coef
        l1, l2 = float(weight * alpha * l1_ratio), float(weight * alpha * (1 - l1_ratio))
        diagonal = np.maximum(self.equations.xx.diagonal(), 0.0) + l2
        self.gram.reshape(-1)[:: len(coef) + 1], size = diagonal, np.sqrt(diagonal)

        def model() -> Linear:
            return self.equations.model(coef[None].copy())

        slopes = descend(self.gram, self.linear, np.full(len(coef), l1), bool(positive), coef)
        for iteration, slope in enumerate(islice(slopes, max_iter), 1):  # noqa: B007
            gap, value = _duality_gap(size, self.linear, self.yy, l1, l2, bool(positive), coef, slope)
            converged = gap <= tol * tol * value
            if (stopped := progress(model) and not converged) or converged:
                break
        return Solution(
            model(), Certificate(converged, iteration, gap / (value or 1.0), stopped), gap / weight
        )


def _target_sums(batch: Batch) -> Sums:
    weight = batch.weights()
    return Sums((weight.sum(), weight @ batch.targets()[:, 0]))


class WorkingSetSolver:
    """Solves on rows with one target, each time from the previous solution."""

    def __init__(self, rows: Rows, settings: Settings) -> None:
        self.rows, self.settings = rows, settings
        self.loss = Objective(rows, Loss(SQUARED), Penalty(intercept=settings.intercept))
        self.weight, y_sum = rows.reduce(_target_sums, work=1 / rows.n_columns)
        self.coef, self.intercept = (
            np.zeros(rows.n_columns),
            np.array([y_sum / self.weight * settings.intercept]),
        )
        self.columns: Integers = np.empty(0, np.intp)
        self.inner: GramSolver | None = None

    def model(self) -> Linear:
        return Linear(self.coef[None].copy(), self.intercept)

    def pull(self) -> Floats:
        """As for `GramSolver`, from one pass over the rows."""
        with np.errstate(all="ignore"):
            slope = -self.loss.loss_at(self.loss.centred(self.coef[None], self.intercept))[1][0, :-1]
        if not np.isfinite(slope).all():
            self.rows.require_finite()
            raise DataError(TOO_LARGE)
        return np.maximum(slope, 0.0) if self.settings.positive else np.abs(slope)

    def _first_set(self, alpha: float, l1_ratio: float) -> Integers:
        """The columns that a fit to a sample uses, or nearly does, if the rows are many."""
        count = 4096 + 8 * self.rows.n_columns
        if self.coef.any() or self.rows.n_rows < 8 * count or self.rows.is_sparse:
            return working_set(self.coef, self.pull(), _LEAST_GROWTH)
        rough = WorkingSetSolver(self.rows.sample(count), self.settings._replace(tol=1e-2))
        rough.solve(alpha, l1_ratio)
        return np.flatnonzero((rough.pull() >= 0.7 * rough.weight * alpha * l1_ratio) | (rough.coef != 0))

    def _work_on(self, columns: Integers) -> GramSolver:
        p = self.rows.n_columns
        self.columns = np.arange(p) if len(columns) > 0.6 * p else columns if len(columns) else np.arange(1)
        equations = NormalEquations.of(only_columns(self.rows, self.columns), self.settings.intercept)
        inner = GramSolver(equations, self.settings)
        inner.coef[:] = self.coef[self.columns]
        return inner

    def _solve_without_products(self, alpha: float, l1_ratio: float, progress: Progress) -> Solution:
        intercept, _, tol, max_iter = self.settings
        penalty = Penalty(l1_ratio, 1 - l1_ratio, intercept).times(self.weight * alpha)
        start = self.coef[None], self.intercept
        model, certificate = minimise(
            self.rows,
            Loss(SQUARED),
            penalty,
            Linear,
            tol=tol,
            max_iter=10 * max_iter,
            start=start,
            progress=progress,
        )
        self.coef, self.intercept, self.inner = model.coef[0].copy(), model.intercept, None
        value = self.loss.loss_at(self.loss.centred(model.coef, model.intercept))[0]
        value += penalty.l1 * np.abs(self.coef).sum() + penalty.l2 * (self.coef @ self.coef) / 2
        return Solution(model, certificate, certificate.gap * value / self.weight)

    def solve(self, alpha: float, l1_ratio: float, progress: Progress = unwatched) -> Solution:
        inner, iterations = self.inner, 0
        pull: Floats
        columns = self.columns if inner else self._first_set(alpha, l1_ratio)
        while True:
            if len(columns) > _LARGEST_SET and not self.settings.positive:
                return self._solve_without_products(alpha, l1_ratio, progress)
            self.inner = inner = inner or self._work_on(columns)
            model, certificate, duality_gap = inner.solve(alpha, l1_ratio)
            converged, gap, pull = certificate.converged, certificate.gap, np.ones(len(self.coef))
            self.coef[self.columns], self.intercept = model.coef[0], model.intercept
            iterations += certificate.iterations
            if len(self.columns) < self.rows.n_columns:
                pull = self.pull()
                pull[self.columns] = 0.0
                excess = pull.max() - self.weight * alpha * l1_ratio * (1 + 1e-10)
                if excess > 0:
                    converged, gap = False, max(gap, (excess / pull.max()) ** 2)
            stopped = progress(self.model) and not converged
            if converged or stopped or iterations >= self.settings.max_iter:
                return Solution(self.model(), Certificate(converged, iterations, gap, stopped), duality_gap)
            inner, columns = None, working_set(self.coef, pull, _LEAST_GROWTH)


def prefers_gram(rows: Rows, solves: int) -> bool:
    """Whether the products of all columns cost less than the passes that a working set would take."""
    n, p = rows.n_rows, rows.n_columns
    return p <= _LEAST_GROWTH or (p <= min(_LARGEST_SET, 2 * n) and (solves >= 5 or n * p * p < 1e8))
