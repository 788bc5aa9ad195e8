"""The elastic net along a falling sequence of penalties, and its errors on held-out folds."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from leastwise.compute.threads import parallel_map
from leastwise.errors import UsageError
from leastwise.learners.linear.elastic_net import GramSolver, Settings, Solution, pull_of
from leastwise.learners.linear.folds import Folds, held_out_errors
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations, mean_squared_errors
from leastwise.learners.linear.working_set import WorkingSetSolver, prefers_gram
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.record import Floats
from leastwise.rows.source import Rows

Solver = GramSolver | WorkingSetSolver


def solver_for(rows: Rows, settings: Settings, solves: int) -> Solver:
    if prefers_gram(rows, solves):
        return GramSolver(NormalEquations.of(rows, settings.intercept), settings)
    return WorkingSetSolver(rows, settings)


def penalty_grid(solver: Solver, alphas: Any, l1_ratio: float, eps: float) -> Floats:
    """The given penalties, largest first; or so many, from the least that selects nothing to `eps` of it."""
    if not isinstance(alphas, Integral):
        return np.sort(np.asarray(alphas, np.float64))[::-1]
    if l1_ratio == 0:
        raise UsageError(
            "With l1_ratio=0 no penalty selects nothing, so there is no grid to choose. Pass alphas."
        )
    largest = pull_of(solver.slope(), solver.settings).max() / (solver.weight * l1_ratio)
    return np.geomspace(largest, largest * eps, int(alphas)) if largest > 0 else np.full(int(alphas), 1e-15)


def follow(solver: Solver, alphas: Floats, l1_ratio: float) -> list[Solution]:
    return [solver.solve(alpha, l1_ratio) for alpha in alphas]


class PathSearch:
    """Cross-validates paths. Where the columns are few, one pass over the rows serves every fold."""

    def __init__(self, folds: Folds, settings: Settings) -> None:
        self.folds, self.settings = folds, settings
        self.moments = folds.moments() if prefers_gram(folds.rows, 100) else None

    def solver(self, fold: int | None = None) -> Solver:
        """A fresh solver for a fold's training rows, or for all rows."""
        rows = self.folds.rows
        if self.moments is None:
            return WorkingSetSolver(
                rows.without_zero_weights() if fold is None else self.folds.train(fold), self.settings
            )
        moments = self.moments[0] if fold is None else self.moments[1][fold][0]
        return GramSolver(
            NormalEquations.from_moments(moments, rows.n_columns, self.settings.intercept), self.settings
        )

    def _errors(self, fold: int, alphas: Floats, l1_ratio: float) -> tuple[Floats, Certificate]:
        path = follow(self.solver(fold), alphas, l1_ratio)
        models, certificate = (
            Linear.stacked([step.model for step in path]),
            Certificate.worst(step[1] for step in path),
        )
        if self.moments is not None:
            return mean_squared_errors(self.moments[1][fold][1], models), certificate
        return held_out_errors(models, self.folds.test(fold))[:, 0], certificate

    def errors(
        self, grids: Floats, l1_ratios: Sequence[float], progress: Progress
    ) -> tuple[Floats, Certificate]:
        """Mean squared errors, of shape (l1_ratios, alphas, folds)."""
        found: list[tuple[Floats, Certificate]] = []
        for alphas, l1_ratio in zip(grids, l1_ratios, strict=True):

            def one(
                fold: int, alphas: Floats = alphas, l1_ratio: float = l1_ratio
            ) -> tuple[Floats, Certificate]:
                return self._errors(fold, alphas, l1_ratio)

            # Small problems spend their time in Python, where threads would only queue.
            many = self.folds.rows.n_columns > 150
            found += parallel_map(one, range(len(self.folds))) if many else map(one, range(len(self.folds)))
            progress()
        errors = np.reshape([each for each, _ in found], (len(grids), len(self.folds), -1)).transpose(0, 2, 1)
        return errors, Certificate.worst(certificate for _, certificate in found)
