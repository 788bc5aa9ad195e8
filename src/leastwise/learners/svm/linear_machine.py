"""liblinear's problems through their dual: a linear machine whose intercept is penalised.

Coordinate descent is quickest on sparse, wide or well-separated rows. Where it has not finished in a share of
the time that the interior-point method needs, that method takes over.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from leastwise.learners.linear.model import Linear
from leastwise.learners.svm.coordinate import CALL_ENTRIES, row_major, sweep
from leastwise.learners.svm.dual import Dual, Solution
from leastwise.learners.svm.heavy_columns import HeavyColumns
from leastwise.learners.svm.kernels import Kernel, squared_lengths
from leastwise.learners.svm.points import points_of
from leastwise.learners.svm.primal import Primal, relative_gap
from leastwise.learners.svm.screening import MOST_COLUMNS, interior_cycles, is_narrow, solve_screened
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.optimize.cholesky import cholesky_solve, damped_cholesky
from leastwise.record import Floats
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row

_DEAR_PASSES = 2000
_POLISH_ENTRIES = 300_000  # less than the fixed cost of a fit


class _Budget:
    """Counts iterations, and ends them at a limit or when the caller's progress asks."""

    def __init__(self, limit: float, progress: Progress) -> None:
        self.used, self.limit, self.progress, self.stopped = 0.0, limit, progress, False

    def __call__(self, model: Callable[[], Any] | None = None) -> bool:
        return self.spend(1.0)

    def spend(self, iterations: float) -> bool:
        self.used, self.stopped = self.used + iterations, self.progress()
        return self.stopped or self.used >= self.limit


class LinearMachine:
    """The loss is that of the dual or, if `squared`, its square.

    Squaring adds 1 / (2·cost) to the diagonal of K, and lifts the bounds on β. The bounds used in their place
    are ones that cannot bind, since no row's loss can exceed the objective at zero.
    """

    def __init__(self, X: Matrix, dual: Dual, scaling: float, *, squared: bool = False) -> None:
        X, self.squares = row_major(X, 0.0)
        self.primal, self.squared = Primal(X, np.zeros(X.shape[1]), dual, scaling), squared
        self.dual, self.softness = dual, np.zeros(X.shape[0])
        self.beta = np.zeros(X.shape[0])
        if squared:
            cost = np.maximum(dual.upper, -dual.lower)
            lift = 4 * np.sqrt((cost @ dual.target**2 or 1.0) / cost)
            self.dual = dual._replace(lower=lift * dual.lower, upper=lift * dual.upper)
            self.softness = 0.5 / cost

    def solve(self, tol: float, max_iter: int, seed: int, progress: Progress) -> tuple[Linear, Certificate]:
        """Aims for a relative duality gap of tol / 100, or tol² if squared. A gap of tol has converged."""
        X, goal = self.primal.X, max(tol * tol if self.squared else tol / 100, 1e-14)
        (n, p), entries, budget = X.shape, entries_per_row(X), _Budget(max_iter, progress)
        on_columns, passes = is_narrow(X) and not self.squared, float(max_iter)
        cycles = (
            interior_cycles(n, p, entries) if on_columns else interior_cycles(n, n, n) + n * n * entries / 8
        )
        as_passes = cycles / (3 * n * (60 + entries * (1.5 if isinstance(X, Sparse) else 0.3)))
        # A squared loss can turn to Newton's method instead.
        has_interior = (on_columns or n <= MOST_COLUMNS) and not (self.squared and as_passes > _DEAR_PASSES)
        if has_interior:
            passes = min(passes / 2, as_passes)
        theta, value, gap = self.descend(goal, passes, seed, budget, relax=not has_interior)
        if gap > goal and has_interior and budget.used < max_iter and not budget.stopped:
            other, other_value, other_gap = self._on_columns(budget) if on_columns else self._on_rows(budget)
            theta, gap = other if other_value < value else theta, min(gap, other_gap)
        certificate = Certificate(gap <= tol, min(math.ceil(budget.used), max_iter), gap, budget.stopped)
        return Linear(theta[None, :-1].copy(), theta[-1:].copy()), certificate

    def _judged(self, theta: Floats, beta: Floats, combined: Floats) -> tuple[Floats, float, float]:
        """θ with its objective and its relative gap from β, whose own θ is `combined`."""
        primal = self.primal
        if primal.free_intercept:
            value = primal.value(theta, primal.scores(theta))
            return theta, value, primal.gap(value, theta, beta)
        value = primal.penalty(theta) + primal.dual.loss(primal.scores(theta), 1 + self.squared)
        bound = self.dual.gain(beta) - primal.penalty(combined) - beta @ (self.softness * beta) / 2
        return theta, value, relative_gap(value, bound)

    def _theta_of(self, beta: Floats) -> Floats:
        theta = self.primal.combine(beta)
        theta[-1] *= self.primal.scaling**2
        return theta

    def descend(
        self, goal: float, passes: float, seed: int, budget: _Budget, *, relax: bool
    ) -> tuple[Floats, float, float]:
        """At most so many passes' worth of visits to rows. Leaves its β in `beta`."""
        heavy, dual, beta = (
            HeavyColumns(self.primal.X, self.primal.scaling, search=relax),
            self.dual,
            self.beta,
        )
        X, square, is_tied = heavy.X, heavy.bias_square, heavy.tie.any()
        curvature = (self.squares if X is self.primal.X else squared_lengths(X)) + square + self.softness
        (n, p), entries, unit = X.shape, entries_per_row(X) + 30, float(np.abs(dual.target).mean())
        theta, order = np.zeros(p + 1), np.random.default_rng(seed).permutation(n)

        def run(aim: float, most_entries: float) -> float:
            most = math.ceil(min((passes - budget.used) * n, most_entries / entries))
            visits, steepest = sweep(X, dual, curvature, self.softness, square, beta, theta, order, aim, most)
            budget.spend(visits / n)
            return steepest

        def judged() -> tuple[Floats, float, float]:
            needs_sum = is_tied and not self.primal.free_intercept
            return self._judged(theta * heavy.shrink, beta, self._theta_of(beta) if needs_sum else theta)

        aim, found = (0.1 if is_tied else 1e-3) * unit, (theta, math.inf, 1.0)
        while found[2] > goal and budget.used < passes and not budget.stopped:
            steepest, found = (
                run(aim, min(CALL_ENTRIES, 10 * n * entries) if is_tied else CALL_ENTRIES),
                judged(),
            )
            if steepest <= aim:  # the gap falls in step with the slopes, or with their square
                share = (0.5 * goal / max(found[2], goal)) ** (1 / (1 + self.squared))
                aim = steepest * min(max(share, 0.2 if is_tied else 0.01), 0.5)
            if is_tied:
                aim = max(aim, min(0.1 * heavy.move_ties(theta), 0.1 * unit))
        if found[2] <= goal and 100 * n * entries < _POLISH_ENTRIES:
            run(1e-14 * unit, _POLISH_ENTRIES)
            return judged()
        return found

    def _on_columns(self, budget: _Budget) -> tuple[Floats, float, float]:
        centred = Primal.centred(self.primal.X, self.dual, self.primal.scaling)
        found = solve_screened(centred, 0.0, budget)
        theta = np.append(found.theta[:-1], centred.intercept(found.theta))
        return theta, self.primal.value(theta, self.primal.scores(theta)), found.certificate.gap

    def _on_rows(self, budget: _Budget) -> tuple[Floats, float, float]:
        """With K = RᵀR, the rows of Rᵀ pose the same problem in as many columns as there are rows."""
        primal, n = self.primal, len(self.softness)
        points = points_of(Kernel("linear", 1.0, 1, 0.0, primal.origin), primal.X)
        factor = damped_cholesky(points.matrix(points)[:, :n] + primal.scaling**2 + np.diag(self.softness))
        factor = np.triu(factor)
        found = solve_screened(Primal.centred(factor.T, self.dual, 0.0), 0.0, budget)
        coef = solve_triangular(factor, found.theta[:-1])
        theta = self._theta_of(coef)
        # Forming K squared the condition number, and one step of refinement wins the digits back.
        missed = found.theta[:-1] @ factor - primal.scores(theta) - self.softness * coef
        refined = theta + self._theta_of(cholesky_solve(factor, missed))
        duals = found.beta, np.clip(coef, self.dual.lower, self.dual.upper)
        judged = (
            self._judged(each, beta, self._theta_of(beta)) for each in (theta, refined) for beta in duals
        )
        return min(judged, key=lambda each: each[2])


def solve_with_free_intercept(
    X: Matrix, dual: Dual, goal: float, passes: float, progress: Progress
) -> Solution:
    """libsvm's linear machine, by coordinate descent alone, to a relative duality gap of `goal`."""
    machine, budget = LinearMachine(X, dual, math.inf), _Budget(passes, progress)
    theta, _, gap = machine.descend(goal, passes, 0, budget, relax=True)
    certificate = Certificate(gap <= goal, round(budget.used * X.shape[0]), gap, budget.stopped)
    return Solution(dual.balanced(machine.beta), theta[-1], certificate, theta[:-1])
