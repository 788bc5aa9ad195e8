"""Fitting a kernel machine: one dual for a regression, and one for each pair of classes."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from leastwise.errors import DataError
from leastwise.learners.svm.dual import Dual, Solution
from leastwise.learners.svm.kernels import Kernel, scale_gamma
from leastwise.learners.svm.model import KernelMachine
from leastwise.learners.svm.platt import fit_sigmoid
from leastwise.learners.svm.points import Points, TabledPoints, points_of
from leastwise.learners.svm.solver import MOST_STEPS, Solver
from leastwise.learners.svm.tasks import solve_each
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, operand, take_rows
from leastwise.rows.source import Batch

_FOLDS = 5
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


class _Problem:
    """The rows that have weight, as points of the kernel. Rows keep their numbers in the whole batch."""

    def __init__(self, batch: Batch, settings: Settings, unit: float = 1.0) -> None:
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
        self.solver = Solver(self.kernel, kept.X, settings.tol * unit, steps)

    def model(
        self, support: Integers, counts: Any, dual_coef: Floats, found: Sequence[Solution], sigmoids: Floats
    ) -> KernelMachine:
        support, intercept = self.rows[support], np.array([one.intercept for one in found])
        vectors: Matrix = np.empty((0, 0))
        if self.kernel.name != "precomputed":
            taken = operand(take_rows(self.X, support)).astype(np.float64, copy=False)
            vectors = Sparse.of(taken) if sparse.issparse(taken) else np.ascontiguousarray(taken)
        coef: Any = None
        if self.kernel.name == "linear":
            stack: Any = sparse.vstack if isinstance(self.X, Sparse) else np.vstack
            coef = stack([one.coef for one in found])
            intercept -= coef @ self.kernel.origin
            coef = Sparse.of(coef) if sparse.issparse(coef) else coef
        support, counts = support.astype(np.int32), np.array(counts, np.int32)
        return KernelMachine(self.kernel, support, vectors, counts, dual_coef, intercept, coef, sigmoids)

    def solve(self, rows: Array, dual: Dual, progress: Progress) -> Solution:
        found = self.solver.solve(self.points.take(rows), dual, progress)
        if found.coef is not None and isinstance(self.X, Sparse):  # many pairs of many columns would not fit
            return found._replace(coef=sparse.csr_array(found.coef[None]))
        return found

    def held_out_decisions(self, rows: Array, dual: Dual, seed: Sequence[int], progress: Progress) -> Floats:
        """Each row's decision by a machine fitted without its fold. Folds share out each class evenly."""
        order = np.random.default_rng(seed).permutation(len(rows))
        fold, decisions = np.empty(len(rows), int), np.empty(len(rows))
        fold[order[np.argsort(dual.target[order], kind="stable")]] = np.arange(len(rows)) % _FOLDS
        for held in (fold == number for number in range(min(_FOLDS, len(rows)))):
            points, queries = self.points.take(rows[~held]), self.points.take(rows[held])
            found = self.solver.solve(points, dual.take(~held), progress)
            if found.coef is None:
                (support,) = found.beta.nonzero()
                sums = queries.expand(points.take(support), found.beta[support])
            else:
                sums = operand(take_rows(self.solver.X, queries.rows)) @ found.coef
                sums -= self.kernel.origin @ found.coef
            decisions[held] = sums + found.intercept
        return decisions


def fit_regression(
    batch: Batch, settings: Settings, epsilon: float, progress: Progress = unwatched
) -> tuple[KernelMachine, Certificate]:
    """The tolerance is in the target's units, but shrinks with a target whose spread is under 1."""
    weight = batch.weights()
    target, weight = batch.targets()[weight > 0, 0], weight[weight > 0]
    centre = target[0] + weight @ (target - target[0]) / weight.sum()
    spread = np.sqrt(weight @ np.minimum(np.abs(target - centre), 1e100) ** 2 / weight.sum())
    problem = _Problem(batch, settings, min(spread, 1.0) or 1.0)
    dual = Dual.of_numbers(target - centre, problem.C * weight, epsilon)
    found = problem.solve(np.arange(len(target)), dual, progress)
    (support,) = found.beta.nonzero()
    found = found._replace(intercept=found.intercept + centre)
    model = problem.model(support, [len(support)], found.beta[None, support], [found], np.empty((0, 2)))
    return model, found.certificate


def fit_classes(
    batch: Batch, factors: Floats, settings: Settings, seed: int | None = None, progress: Progress = unwatched
) -> tuple[KernelMachine, list[Certificate]]:
    """One machine for each pair of classes, whose costs `factors` scale. A seed asks for probabilities."""
    problem, classes = _Problem(batch, settings), len(factors)
    codes, weight = batch.targets()[problem.rows], problem.weight[problem.rows]
    cost = problem.C * weight * factors[codes]
    members = [np.flatnonzero((codes == code) & (cost > 0)) for code in range(classes)]
    pairs = list(itertools.combinations(range(classes), 2))

    def solve(pair: tuple[int, int], progress: Progress) -> tuple[Array, Solution, Floats | None]:
        rows = np.concatenate([members[code] for code in pair])
        is_first = codes[rows] == pair[0]
        dual = Dual.of_classes(~is_first if classes == 2 else is_first, cost[rows])
        found, sigmoid = problem.solve(rows, dual, progress), None
        if seed is not None:
            decisions = problem.held_out_decisions(rows, dual, [seed, *pair], progress)
            sigmoid = fit_sigmoid(-decisions if classes == 2 else decisions, is_first, weight[rows])
        (support,) = found.beta.nonzero()
        return rows[support], found._replace(beta=found.beta[support]), sigmoid

    # Tiny problems would only contend for the interpreter, and a few large ones would not share out evenly.
    cycles = (2 * len(codes) / classes) ** 2 * problem.points.cost
    together = cycles > 2e5 and (classes > 4 or cycles < 1e8) and cycles < 2e9
    supports, found, sigmoids = zip(*solve_each(solve, pairs, progress, together=together), strict=True)

    support = np.unique(np.concatenate(supports))
    support = support[np.argsort(codes[support], kind="stable")]
    place, dual_coef = np.empty(len(codes), np.intp), np.zeros((classes - 1, len(support)))
    place[support] = np.arange(len(support))
    for (first, second), rows, one in zip(pairs, supports, found, strict=True):
        dual_coef[np.where(codes[rows] == first, second - 1, first), place[rows]] = one.beta
    counts = np.bincount(codes[support], minlength=classes)
    calibration = np.empty((0, 2)) if seed is None else np.array(sigmoids)
    return problem.model(support, counts, dual_coef, found, calibration), [one.certificate for one in found]
