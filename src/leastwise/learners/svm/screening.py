"""A linear machine on many rows, solved on those near the margin.

A sample shows which rows those are. The others are dropped if they have no loss, and else merged into one
row for each side, as Portnoy and Koenker (1997) do for quantile regression. By Jensen's inequality
that can only lower the optimum, so the answer is exact once no such row has changed sides.
"""

import numpy as np
from scipy import sparse

from leastwise.learners.svm.dual import Dual, Solution
from leastwise.learners.svm.interior import solve_interior
from leastwise.learners.svm.primal import Primal
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.record import Array, Floats
from leastwise.rows.matrix import Matrix, Sparse, readonly

MOST_COLUMNS = 2048  # of a factor of the kernel matrix
_EXACT = 1e-9  # a relative gap that is not worth another round


def is_narrow(X: Matrix) -> bool:
    """Whether the interior-point method can work on the columns themselves."""
    return X.shape[1] <= min(2 * MOST_COLUMNS, max(X.shape[0], 500))


def _sample_size(n: int, p: int) -> int:
    """A sample of m rows misplaces about n·√(p/m) of all, and this m makes the two counts alike."""
    return int((n * n * (p + 1)) ** (1 / 3)) + 1000


def interior_cycles(n: int, p: int, entries: float) -> float:
    """About what `solve_screened` costs, for p columns of which a row has so many entries."""
    rows = min(n, 4 * _sample_size(n, p))
    return 20 * (rows * (min(p * p / 12, entries**2) + 4 * entries + 150) + p**3 / 30 + 4e5)


def _bounds_at(dual: Dual, scores: Floats) -> tuple[Floats, Floats]:
    """The β that these scores imply for each row, and the row's distance from a kink of its loss."""
    under, over = dual.target - scores - dual.epsilon, scores - dual.target - dual.epsilon
    distance = np.minimum(
        np.where(dual.upper > 0, np.abs(under), np.inf), np.where(dual.lower < 0, np.abs(over), np.inf)
    )
    return dual.upper * (under > 0) + dual.lower * (over > 0), distance


def _merged(primal: Primal, near: Array, implied: Floats) -> tuple[Primal, sparse.csr_array]:
    """The smaller problem, and the matrix that averages all rows into its rows."""
    dual, rows = primal.dual, np.flatnonzero(near)
    groups = [np.flatnonzero(~near & side) for side in (implied > 0, implied < 0)]
    groups = [group for group in groups if len(group)]
    shares = [np.ones(len(rows)), *(implied[group] / implied[group].sum() for group in groups)]
    starts = np.append(np.arange(len(rows)), np.cumsum([len(rows), *map(len, groups)]))
    mean = sparse.csr_array(
        (np.concatenate(shares), np.concatenate([rows, *groups]), starts), (len(starts) - 1, len(near))
    )
    X, member = mean @ primal.operand, mean.sign()
    X = Sparse.of(X) if sparse.issparse(X) else readonly(X)
    smaller = Dual(mean @ dual.target, member @ dual.lower, member @ dual.upper, dual.epsilon)
    return Primal(X, primal.origin, smaller, primal.scaling), mean


def solve_screened(primal: Primal, tolerance: float, progress: Progress) -> Solution:
    (n, p), dual = primal.X.shape, primal.dual
    count = _sample_size(n, p)
    if 4 * count > n:
        return solve_interior(primal, tolerance, progress)

    # Rows are drawn by their cost, so that a rare but heavy class is not missed.
    cost = dual.upper - dual.lower
    chance = np.minimum(count * cost / cost.sum(), 1.0)
    near = np.random.default_rng(0).random(n) < chance
    sample = primal.take(np.flatnonzero(near))
    inflated = {end: getattr(sample.dual, end) / chance[near] for end in ("lower", "upper")}
    sample.dual = sample.dual._replace(**inflated)
    found = solve_interior(sample, tolerance, progress, aim=1e-3)
    implied, distance = _bounds_at(dual, primal.scores(found.theta))
    near, iterations = distance <= np.partition(distance, 2 * count)[2 * count], 0
    while True:
        smaller, mean = _merged(primal, near, implied)
        found = solve_interior(smaller, tolerance, progress)
        beta, scores = np.clip(found.beta @ mean, dual.lower, dual.upper), primal.scores(found.theta)
        iterations += found.certificate.iterations
        # What merging hid of the primal value adds to the gap of the smaller problem.
        value = primal.value(found.theta, scores)
        hidden = 1 - smaller.value(found.theta, smaller.scores(found.theta)) / value if value else 0.0
        crossed = ~near & (_bounds_at(dual, scores)[0] != implied)
        if hidden < _EXACT or not crossed.any() or found.certificate.stopped:
            gap = found.certificate.gap + max(hidden, 0.0)
            certificate = Certificate(gap <= tolerance, iterations, gap, found.certificate.stopped)
            return found._replace(beta=beta, certificate=certificate)
        # Many crossings mean that the band was too narrow to hold the solution in place.
        wider = min(2 * np.count_nonzero(near), n - 1)
        near |= (
            crossed if np.count_nonzero(crossed) < count else distance <= np.partition(distance, wider)[wider]
        )
