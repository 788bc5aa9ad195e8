"""Fitting a kernel machine: one dual for a regression, and one for each pair of classes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from leastwise.errors import DataError
from leastwise.learners.svm.dual import Dual, Duals
from leastwise.learners.svm.kernels import Kernel, scale_gamma, shifted
from leastwise.learners.svm.model import KernelMachine, pair_layout
from leastwise.learners.svm.platt import fit_sigmoids
from leastwise.learners.svm.points import Points, TabledPoints, points_of
from leastwise.learners.svm.solver import MOST_STEPS, Solutions, Solver
from leastwise.learners.svm.tasks import solve_each
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, operand, take_rows
from leastwise.rows.source import Batch

_FOLDS = 5
_TASK_WORK = 16e6  # Σ rows² of the pairs that are solved in one go, a few milliseconds' worth
_NO_SIGMOIDS: Floats = np.empty((0, 2))
_HARD_MARGIN = 1e10  # C·K that stands in for an infinite C


class Settings(NamedTuple):
    """scikit-learn's parameters of the same names."""

    kernel: str = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    C: float = 1.0
    tol: float = 1e-3
    max_iter: int = -1


class _Found(NamedTuple):
    """Each β that is not zero, with its point and its pair of classes; the rest is by pair."""

    beta: Floats
    rows: Integers
    pairs: Integers
    intercept: Floats
    sigmoids: Floats
    certificates: list[Certificate]
    coefs: dict[int, Floats]

    @classmethod
    def of(cls, duals: Duals, found: Solutions, sigmoids: Floats, first_pair: int = 0) -> "_Found":
        (used,) = found.beta.nonzero()
        pairs, coefs = duals.owners()[used] + first_pair, {first_pair + k: w for k, w in found.coefs.items()}
        return cls(
            found.beta[used], duals.rows[used], pairs, found.intercept, sigmoids, found.certificates, coefs
        )

    @classmethod
    def joined(cls, parts: list["_Found"]) -> "_Found":
        beta, rows, pairs, intercept, sigmoids = (
            np.concatenate([part[k] for part in parts]) for k in range(5)
        )
        certificates = [one for part in parts for one in part.certificates]
        coefs = {pair: coef for part in parts for pair, coef in part.coefs.items()}
        return cls(beta, rows, pairs, intercept, sigmoids, certificates, coefs)


class _Problem:
    """The rows that have weight, as points of the kernel. Rows keep their numbers in the whole batch."""

    def __init__(self, batch: Batch, settings: Settings, unit: float = 1.0, problems: int = 1) -> None:
        self.X, self.weight = batch.X, batch.weights()
        self.rows = np.flatnonzero(self.weight)
        kept = batch if len(self.rows) == len(self.weight) else batch.take(self.rows)
        name, gamma, p = settings.kernel, settings.gamma, self.X.shape[1]
        if isinstance(gamma, str):
            wanted = gamma == "scale" and name not in ("linear", "precomputed")
            gamma = scale_gamma(kept.X, kept.weight) if wanted else 1 / p
        self.kernel = Kernel.for_rows(name, gamma, settings.degree, settings.coef0, kept.X)
        self.points: Points
        if name == "precomputed":
            self.points = TabledPoints.of(self.kernel, self.X).take(self.rows)
        else:
            self.points = points_of(self.kernel, kept.X)
        sizes = self.points.sizes
        if not (sizes.max() < 1e150 and (gamma > 0 or settings.gamma == 0)):
            raise DataError("The kernel overflows on these rows. Standardise the columns, or lower gamma.")
        self.C = _HARD_MARGIN / (sizes.mean() or 1.0) if np.isinf(settings.C) else settings.C
        steps = MOST_STEPS if settings.max_iter < 0 else int(settings.max_iter)
        self.solver = Solver(self.kernel, kept.X, self.points, settings.tol * unit, steps, problems=problems)

    def model(self, found: _Found, groups: Integers, classes: int, slots: Integers) -> KernelMachine:
        """`groups` gives each point's class, and `slots` the row of `dual_coef` for each β that was found."""
        (support,) = np.bincount(found.rows).nonzero()
        support = support[np.argsort(groups[support], kind="stable")]
        place, dual_coef = np.empty(len(groups), np.intp), np.zeros((max(1, classes - 1), len(support)))
        place[support] = np.arange(len(support))
        dual_coef[slots, place[found.rows]] = found.beta
        counts = np.bincount(groups[support], minlength=classes).astype(np.int32)
        support, intercept, coef = self.rows[support].astype(np.int32), found.intercept, None
        vectors: Matrix = np.empty((0, 0))
        if self.kernel.name != "precomputed":
            taken = operand(take_rows(self.X, support)).astype(np.float64, copy=False)
            vectors = Sparse.of(taken) if sparse.issparse(taken) else np.ascontiguousarray(taken)
        if self.kernel.name == "linear":
            coef = self._slopes(found, place[found.rows], vectors)
            intercept = intercept - operand(coef) @ self.kernel.origin
        return KernelMachine(
            self.kernel, support, vectors, counts, dual_coef, intercept, coef, found.sigmoids
        )

    def _slopes(self, found: _Found, places: Integers, vectors: Matrix) -> Matrix:
        """Σ βᵢxᵢ for each pair, unless it was solved for directly."""
        pairs, direct = len(found.intercept), list(found.coefs)
        starts = np.searchsorted(found.pairs, np.arange(pairs + 1))
        mixing = sparse.csr_array((found.beta, places, starts), (pairs, vectors.shape[0]))
        slopes = mixing @ shifted(vectors, self.kernel.origin)
        if direct:  # which only happens on few columns
            slopes = slopes.toarray() if sparse.issparse(slopes) else slopes
            slopes[direct] = list(found.coefs.values())
        return Sparse.of(sparse.csr_array(slopes)) if isinstance(vectors, Sparse) else slopes


def fit_regression(
    batch: Batch, settings: Settings, epsilon: float, progress: Progress = unwatched
) -> tuple[KernelMachine, Certificate]:
    """The tolerance is in the target's units, but shrinks with a target whose spread is under 1."""
    weight = batch.weights()
    target, weight = batch.targets()[weight > 0, 0], weight[weight > 0]
    centre = target[0] + weight @ (target - target[0]) / weight.sum()
    spread = np.sqrt(weight @ np.minimum(np.abs(target - centre), 1e100) ** 2 / weight.sum())
    problem, n = _Problem(batch, settings, min(spread, 1.0) or 1.0), len(target)
    duals = Duals(
        np.arange(n), np.array([0, n]), Dual.of_numbers(target - centre, problem.C * weight, epsilon)
    )
    found = _Found.of(duals, problem.solver.solve(duals, progress), _NO_SIGMOIDS)
    found = found._replace(intercept=found.intercept + centre)
    return problem.model(found, np.zeros(n, np.intp), 1, found.pairs), found.certificates[0]


def _folds(codes: Integers, seed: int) -> Integers:
    """A fold for each row, at random, with each class shared out evenly."""
    order, fold = np.random.default_rng(seed).permutation(len(codes)), np.empty(len(codes), np.intp)
    fold[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(codes)) % _FOLDS
    return fold


def _held_out_decisions(solver: Solver, duals: Duals, fold: Integers, progress: Progress) -> Floats:
    """Each entry's decision by a machine fitted without its fold."""
    (target, lower, upper, _), count = duals.dual, len(duals.rows)
    counts = fold[duals.rows] != np.arange(_FOLDS)[:, None]
    starts = np.append(np.add.outer(count * np.arange(_FOLDS), duals.starts[:-1]), count * _FOLDS)
    dual = Dual(np.tile(target, _FOLDS), (lower * counts).ravel(), (upper * counts).ravel(), 0.0)
    decisions = solver.solve(Duals(np.tile(duals.rows, _FOLDS), starts, dual), progress).decisions
    return decisions[fold[duals.rows] * count + np.arange(count)]


def fit_classes(
    batch: Batch, factors: Floats, settings: Settings, seed: int | None = None, progress: Progress = unwatched
) -> tuple[KernelMachine, list[Certificate]]:
    """One machine for each pair of classes, whose costs `factors` scale. A seed asks for probabilities."""
    classes = len(factors)
    first, second, _, _ = pair_layout(classes)
    problem = _Problem(batch, settings, problems=len(first))
    codes, weight = batch.targets()[problem.rows], problem.weight[problem.rows]
    cost, fold = problem.C * weight * factors[codes], None if seed is None else _folds(codes, seed)
    members = [np.flatnonzero((codes == code) & (cost > 0)) for code in range(classes)]
    counts = np.array([len(rows) for rows in members])
    sizes = counts[first] + counts[second]

    def solve(pairs: slice, progress: Progress) -> _Found:
        rows = np.concatenate([members[code] for code in np.array([first[pairs], second[pairs]]).T.flat])
        is_first = codes[rows] == np.repeat(first[pairs], sizes[pairs])
        dual = Dual.of_classes(~is_first if classes == 2 else is_first, cost[rows])
        duals, sigmoids = Duals(rows, np.append(0, sizes[pairs].cumsum()), dual), _NO_SIGMOIDS
        if fold is not None:
            decisions = _held_out_decisions(problem.solver, duals, fold, progress) * (
                -1 if classes == 2 else 1
            )
            sigmoids = fit_sigmoids(decisions, is_first, weight[rows], duals.owners(), len(duals.starts) - 1)
        return _Found.of(duals, problem.solver.solve(duals, progress), sigmoids, pairs.start)

    task = (sizes * (sizes + 1000.0) * max(1, problem.points.cost / 2)).cumsum() // _TASK_WORK
    cuts = [0, *(np.flatnonzero(task[1:] != task[:-1]) + 1).tolist(), len(sizes)]
    # A large pair can use all the threads itself, and then only one table of the kernel is held at a time.
    together = float(sizes.max()) ** 2 * problem.points.cost < 1e8
    found = _Found.joined(solve_each(solve, list(map(slice, cuts, cuts[1:])), progress, together=together))
    slots = np.where(codes[found.rows] == first[found.pairs], second[found.pairs] - 1, first[found.pairs])
    return problem.model(found, codes, classes, slots), found.certificates
