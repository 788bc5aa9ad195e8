"""One machine with a free intercept: decomposition first, and the interior-point method where that stalls.

Decomposition stalls when K is nearly singular next to C: unscaled columns, a polynomial far from the origin,
a wide Gaussian in few dimensions. Just then K has a factor of few columns, on which the machine is linear.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.learners.svm import smo
from leastwise.learners.svm.decomposition import Decomposition
from leastwise.learners.svm.dual import Dual, Duals, Solution
from leastwise.learners.svm.kernels import Kernel, shifted
from leastwise.learners.svm.linear_machine import solve_with_free_intercept
from leastwise.learners.svm.points import Points
from leastwise.learners.svm.primal import Primal
from leastwise.learners.svm.screening import MOST_COLUMNS, interior_cycles, is_narrow, solve_screened
from leastwise.learners.svm.small import SmallProblems
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, take_rows

MOST_STEPS = 200_000_000
_FACTOR_ENTRIES = 1 << 25
_MOST_PASSES = 2000  # of coordinate descent
_HEALTHY_STEPS = 30  # for each row


def low_rank_factor(points: Points, most: int, negligible: float, progress: Progress) -> Floats | None:
    """L with K = LLᵀ up to a negligible diagonal, by pivoted Cholesky; None if `most` columns are too few."""
    n = len(points)
    left = points.diagonal()
    noise = 8 * np.finfo(np.float64).eps * points.sizes
    factor = np.zeros((most + 1, n))
    for rank in range(most + 1):
        significant = np.where(left > noise + negligible, left, 0.0)
        if not significant[pivot := significant.argmax()]:
            return factor[: max(rank, 1)].T
        column = points.take(slice(pivot, pivot + 1)).matrix(points)[0, :n]
        factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(left[pivot])
        left -= factor[rank] ** 2
        left[pivot] = 0.0
        if rank % 32 == 31 and progress():
            break
    return None


class Solutions(NamedTuple):
    """For each entry of some duals its β and, if it was held out, its decision; the rest is by problem.

    Intercepts are for rows less the kernel's origin. `coefs` holds the slopes that were solved for directly.
    """

    beta: Floats
    decisions: Floats
    intercept: Floats
    certificates: list[Certificate]
    coefs: dict[int, Floats]


class Solver:
    """Solves duals on subsets of one set of points, which are the rows of X."""

    def __init__(
        self, kernel: Kernel, X: Matrix, points: Points, tolerance: float, most_steps: int, *, problems: int
    ) -> None:
        self.kernel, self.X, self.points = kernel, X, points
        self.tolerance, self.most_steps = tolerance, most_steps
        self.small = SmallProblems(points, problems=problems)

    def solve(self, duals: Duals, progress: Progress) -> Solutions:
        beta, residual, intercept, violation, steps = self.small.attempt(
            duals, self.tolerance, self.most_steps
        )
        certificates = [
            Certificate(True, k, max(gap, 0.0))
            for k, gap in zip(steps.tolist(), violation.tolist(), strict=True)
        ]
        decisions, coefs = duals.dual.target - residual + intercept[duals.owners()], {}
        progress()
        for k in np.flatnonzero(~(violation <= self.tolerance)).tolist():
            own = np.arange(duals.starts[k], duals.starts[k + 1])
            counts = duals.dual.lower[own] < duals.dual.upper[own]
            used, held = own[counts], own[~counts]
            points = self.points.take(duals.rows[used])
            found = self._solve_one(points, duals.dual.take(used), beta[used], int(steps[k]), progress)
            beta[used], intercept[k], certificates[k] = found.beta, found.intercept, found.certificate
            if found.coef is not None:
                coefs[k] = found.coef
            if len(held):
                decisions[held] = self._decide(duals.rows[held], points, found)
        return Solutions(beta, decisions, intercept, certificates, coefs)

    def _decide(self, rows: Integers, points: Points, found: Solution) -> Floats:
        if found.coef is not None:
            return shifted(take_rows(self.X, rows), self.kernel.origin) @ found.coef + found.intercept
        (support,) = found.beta.nonzero()
        return self.points.take(rows).expand(points.take(support), found.beta[support]) + found.intercept

    def _solve_one(
        self, points: Points, dual: Dual, start: Floats, spent: int, progress: Progress
    ) -> Solution:
        if not (dual.upper.any() and dual.lower.any()):
            return Solution.of_one_class(dual)
        if self.kernel.name == "linear" and len(points) > MOST_COLUMNS and not is_narrow(self.X):
            found = self._by_coordinates(points, dual, progress)
            if found.certificate.converged or found.certificate.stopped:
                return found
        descent, n = Decomposition(points, dual, self.tolerance, progress), len(points)
        if spent:
            descent.steps = spent
            descent.offer(start)

        def stalls(rank: int, entries: float, least_steps: int) -> bool:
            """Descend for about as long as the other method would take."""
            steps = max(least_steps, int(interior_cycles(n, rank, entries) / (n * points.cost + 2000)))
            descent.run(min(steps, self.most_steps))
            return not (descent.converged or descent.stopped or descent.steps >= self.most_steps)

        if self.kernel.name == "linear" and is_narrow(self.X):
            if stalls(self.X.shape[1], entries_per_row(self.X), 1):
                return self._on_columns(points, dual, descent.steps, progress)
        elif self.kernel.name != "sigmoid":
            most, rank, least_steps = min(n, MOST_COLUMNS, _FACTOR_ENTRIES // n), 128, _HEALTHY_STEPS * n
            negligible = 0.1 * self.tolerance / (dual.upper - dual.lower).max()
            while stalls(rank := min(rank, most), rank, least_steps):
                if (factor := low_rank_factor(points, rank, negligible, progress)) is not None:
                    descent.offer(solve_screened(Primal.centred(factor, dual), 0.0, progress).beta)
                    self._finish(descent, 4 * descent.steps + 1_000_000)
                    return descent.solution()
                if rank == most:
                    break
                rank, least_steps = 2 * rank, 2 * descent.steps
        self._finish(descent, self.most_steps)
        return descent.solution()

    def _finish(self, descent: Decomposition, steps: int) -> None:
        if not descent.converged:
            descent.run(min(steps, self.most_steps))

    def _by_coordinates(self, points: Points, dual: Dual, progress: Progress) -> Solution:
        """On many wide rows a step costs the entries of one row, where decomposition's costs those of all."""
        passes = min(_MOST_PASSES, self.most_steps / len(points))
        moved = shifted(take_rows(self.X, points.rows), self.kernel.origin)
        X = Sparse.of(moved) if isinstance(self.X, Sparse) else moved
        return solve_with_free_intercept(X, dual, self.tolerance / 1000, passes, progress)

    def _on_columns(self, points: Points, dual: Dual, steps: int, progress: Progress) -> Solution:
        primal = Primal.centred(take_rows(self.X, points.rows), dual)
        found = solve_screened(primal, self.tolerance, progress)
        intercept, coef = found.intercept, found.theta[:-1]
        # With no row on the margin a range of intercepts is optimal; take its middle, as decomposition does.
        residual = dual.target - primal.scores(found.theta)
        top, bottom = smo.rates(dual, found.beta, residual, *np.empty((2, len(residual))))
        if top < bottom < np.inf and top > -np.inf:
            intercept += (top + bottom) / 2
        intercept += float(coef @ (self.kernel.origin - primal.origin))
        certificate = replace(found.certificate, iterations=steps + found.certificate.iterations)
        return Solution(found.beta, intercept, certificate, coef)
