"""The elastic net on many columns: solve on a working set, then check all others in one pass."""

import math

import numpy as np

from leastwise.errors import DataError
from leastwise.learners.linear.column_products import column_products
from leastwise.learners.linear.elastic_net import GramSolver, Settings, Solution, pull_of
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.optimize.linear_pass import Loss
from leastwise.optimize.losses import SQUARED
from leastwise.optimize.objective import Penalty
from leastwise.optimize.quadratic import working_set
from leastwise.optimize.smooth import minimise
from leastwise.record import Floats, Integers
from leastwise.rows.finite import TOO_LARGE
from leastwise.rows.source import ArrayRows, Rows

_LARGEST_SET = 3000  # columns, beyond which their products cost more than passes over the rows
_SMALLEST_SET = 100
_NEARLY = 0.85  # of the pull that would select a column: such columns tend to be selected next


def prefers_gram(rows: Rows, solves: int) -> bool:
    """Whether the products of all columns cost less than the passes that a working set would take."""
    n, p = rows.n_rows, rows.n_columns
    if not isinstance(rows, ArrayRows):  # a pass may have to read files, so make only one
        return p <= _LARGEST_SET
    return p <= _SMALLEST_SET or (p <= min(_LARGEST_SET, 2 * n) and (solves >= 5 or n * p * p < 1e8))


class WorkingSetSolver:
    """Solves on rows with one target, each time from the previous solution."""

    def __init__(self, rows: Rows, settings: Settings) -> None:
        self.rows, self.settings = rows, settings
        self.source = column_products(rows, settings.intercept)
        self.weight, self.coef, self.intercept = (
            self.source.weight,
            np.zeros(rows.n_columns),
            self.source.y_centre,
        )
        self.columns: Integers = np.empty(0, np.intp)
        self.inner: GramSolver | None = None
        # Passes over sparse rows are so cheap that they win much sooner.
        entries = rows.n_rows * self.source.loss.entries
        self.largest_set = min(_LARGEST_SET, max(500, math.sqrt(entries))) if rows.is_sparse else _LARGEST_SET

    def model(self) -> Linear:
        return Linear(self.coef[None].copy(), self.intercept)

    def slope(self, model: Linear | None = None) -> Floats:
        with np.errstate(all="ignore"):
            slope = self.source.slope(model or self.model())
        if not np.isfinite(slope).all():
            self.rows.require_finite()
            raise DataError(TOO_LARGE)
        return slope

    def _next_set(self, pull: Floats, l1: float) -> Integers:
        # The products of this many columns cost about as much as a pass.
        growth = max(_SMALLEST_SET, int(3 * math.sqrt(len(pull))))
        return working_set(self.coef, pull - _NEARLY * l1, growth)

    def _first_set(self, alpha: float, l1_ratio: float) -> Integers:
        """Where rows are many, the columns of a fit to a sample, corrected by one pass over all."""
        rows, count = self.rows, 3000 + 6 * self.rows.n_columns
        if self.coef.any() or rows.n_rows < 8 * count or rows.is_sparse or rows.n_columns > _LARGEST_SET:
            return self._next_set(pull_of(self.slope(), self.settings), self.weight * alpha * l1_ratio)
        equations = NormalEquations.of(rows.sample(count), self.settings.intercept)
        rough = GramSolver(equations, self.settings._replace(tol=0.01, max_iter=10))
        true_slope = self.slope(rough.solve(alpha, l1_ratio).model) * (rough.weight / self.weight)
        rough.quadratic.linear += true_slope - rough.slope()
        rough.quadratic.restart()
        rough.solve(alpha, l1_ratio)
        pull = pull_of(rough.slope(), self.settings)
        return np.flatnonzero((pull > _NEARLY * rough.weight * alpha * l1_ratio) | (rough.coef != 0))

    def _work_on(self, wanted: Integers) -> GramSolver:
        self.columns, equations = self.source.products(wanted if len(wanted) else np.arange(1))
        inner = GramSolver(equations, self.settings)
        inner.coef[:] = self.coef[self.columns]
        return inner

    def _solve_without_products(self, alpha: float, l1_ratio: float, progress: Progress) -> Solution:
        intercept, _, tol, max_iter = self.settings
        penalty = Penalty(l1_ratio, 1 - l1_ratio, intercept).times(self.weight * alpha)
        start, steps = (self.coef[None], self.intercept), 10 * max_iter
        model, certificate = minimise(
            self.rows, Loss(SQUARED), penalty, Linear, tol=tol, max_iter=steps, start=start, progress=progress
        )
        self.coef, self.intercept, self.inner = model.coef[0].copy(), model.intercept, None
        value = self.source.loss.loss_at(self.source.loss.centred(model.coef, model.intercept))[0]
        value += penalty.l1 * np.abs(self.coef).sum() + penalty.l2 * (self.coef @ self.coef) / 2
        return Solution(model, certificate, certificate.gap * value / self.weight)

    def solve(self, alpha: float, l1_ratio: float, progress: Progress = unwatched) -> Solution:
        inner, iterations, l1 = self.inner, 0, self.weight * alpha * l1_ratio
        wanted = np.flatnonzero(self.coef) if inner else self._first_set(alpha, l1_ratio)
        while True:
            if len(wanted) > self.largest_set and not self.settings.positive:
                return self._solve_without_products(alpha, l1_ratio, progress)
            self.inner = inner = inner or self._work_on(wanted)
            model, certificate, duality_gap = inner.solve(alpha, l1_ratio)
            self.coef[self.columns], self.intercept = model.coef[0], model.intercept
            iterations += certificate.iterations
            is_whole = len(self.columns) == len(self.coef)
            pull = np.zeros(len(self.coef)) if is_whole else pull_of(self.slope(), self.settings)
            outside = np.delete(pull, self.columns).max(initial=0.0)
            converged, gap = certificate.converged, certificate.gap
            if outside > l1 * (1 + 1e-10):
                converged, gap = False, max(gap, (1 - l1 / outside) ** 2)
            stopped = progress(self.model) and not converged
            if converged or stopped or iterations >= self.settings.max_iter:
                return Solution(self.model(), Certificate(converged, iterations, gap, stopped), duality_gap)
            inner, wanted = None, self._next_set(pull, l1)
