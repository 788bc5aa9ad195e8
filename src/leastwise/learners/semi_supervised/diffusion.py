"""Spreading labels over a graph W with degrees D, to a certified accuracy in every row's probabilities.

    spreading (Zhou and others, 2004):      (D − αW)·G = √D·Y
    propagation (Zhu and Ghahramani, 2002): (D − W)·G = 0 in unlabelled rows, and G = Y in the others

Probabilities are the rows of G scaled to sum to one. The inverse of the matrix has no negative entry,
so the error in a row of G is at most (the largest residual relative to D) × (the longest expected
walk). Under spreading, G fades geometrically away from the labels, until that bound says nothing. So
the rows that it does vouch for are fixed, and the rest are solved again from them on their own scale.
"""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from leastwise.learners.neighbors.search import Points
from leastwise.learners.semi_supervised.conjugate_gradient import System
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import take_rows

_RESOLUTION = 1e-13  # the least residual worth seeking, relative to the largest source
_LEAST_TOLERANCE = 1e-10


class _Budget:
    def __init__(self, max_iter: int | None, progress: Progress) -> None:
        self.most, self.progress, self.used, self.stopped = max_iter or np.inf, progress, 0, False

    @property
    def is_spent(self) -> bool:
        return self.stopped or self.used >= self.most

    def solve(self, system: System, b: Floats, floor: float, share: float = 0.0) -> tuple[Floats, float]:
        """x and its residual, once that is below `floor` or that share of x's least row sum."""
        for step, (x, residual, least) in enumerate(system.steps(b)):  # noqa: B007
            if step:
                self.used, self.stopped = self.used + 1, self.progress()
            if self.is_spent or residual <= max(floor, share * least):
                break
        return x, system.residual(x, b)


def _longest_walk(system: System, budget: _Budget) -> float:
    """A bound on the largest entry of (D − αW)⁻¹·D·1."""
    if system.alpha < 1:
        return 1 / (1 - system.alpha)
    steps, residual = budget.solve(system, system.diagonal[:, None], 0.5)
    return steps.max() / (1 - residual) if residual < 1 else np.inf


def _diffuse(
    graph: Any, known: Floats, reached: Array, alpha: float, tol: float, budget: _Budget
) -> tuple[float, bool]:
    """Turn the reached rows of `known` into multiples of G's. Returns the error, and if it is allowed."""
    degree = graph.sum(axis=1)
    sources = graph @ known if alpha == 1 else np.sqrt(degree)[:, None] * known
    rows, kept = np.arange(len(known)), reached & ~known.any(axis=1) if alpha == 1 else reached
    gap, ones, rounds = 0.0, np.ones(known.shape[1]), 0
    while kept.any():
        if not kept.all():
            rows, graph, sources, degree = rows[kept], graph[kept][:, kept], sources[kept], degree[kept]
        sources /= (sources @ ones / degree).max()
        rounds += 1
        # Each round hands its relative error on to the next, and these shares of `tol` sum to one.
        allowed = max(tol / (rounds * (rounds + 1)), _LEAST_TOLERANCE)
        system = System(graph, alpha, degree)
        walk = _longest_walk(system, budget)
        x, residual = budget.solve(system, sources, _RESOLUTION, 0.9 * allowed / walk)
        x = np.maximum(x, 0.0)
        sums, error = x @ ones, residual * walk if residual else 0.0
        kept = ~(error <= allowed * sums) | (sums == 0)
        known[rows] = np.where(sums[:, None] > 0, x, 1.0)
        if kept.all() or (kept.any() and budget.is_spent):
            return gap + error / max(sums.min(), error), False
        gap += error / sums[~kept].min()
        if kept.any():
            sources += alpha * (graph @ (x * ~kept[:, None]))
    return gap, True


def _adopt(points: Points, component: Integers, reached: Array, probabilities: Floats) -> None:
    """Give each component without a label the probabilities of the reached row that is nearest to it."""
    strays, homes = np.flatnonzero(~reached), np.flatnonzero(reached)
    distance, index = Points.of(take_rows(points.X, homes)).nearest(take_rows(points.X, strays), 1)
    order = np.lexsort((distance[:, 0], component[strays]))
    names, first = np.unique(component[strays][order], return_index=True)
    nearest = homes[index[order[first], 0]]
    probabilities[strays] = probabilities[nearest[np.searchsorted(names, component[strays])]]


def diffuse_labels(
    points: Points,
    graph: Any,
    known: Floats,
    alpha: float,
    *,
    tol: float,
    max_iter: int | None,
    progress: Progress,
) -> tuple[Floats, Certificate]:
    """Each row's probabilities, from the 0-or-1 matrix Y of known labels. α = 1 means propagation."""
    count, component = connected_components(graph, connection="strong")  # the same, and needs no transpose
    reached = (np.bincount(component[known.any(axis=1)], minlength=count) > 0)[component]
    probabilities, budget = known.copy(), _Budget(max_iter, progress)
    gap, solved = _diffuse(graph, probabilities, reached, alpha, tol, budget) if graph.nnz else (0.0, True)
    if not reached.all():
        _adopt(points, component, reached, probabilities)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities, Certificate(solved, budget.used, float(gap), budget.stopped)
