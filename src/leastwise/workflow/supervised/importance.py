"""Permutation importance: how much worse held-out predictions get when one column is shuffled."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, take_rows
from leastwise.workflow.supervised.calibration import Calibration
from leastwise.workflow.supervised.explanation import Importance
from leastwise.workflow.supervised.fitting import Fit
from leastwise.workflow.supervised.folds import Plan
from leastwise.workflow.supervised.metrics import Estimate, Outcomes, metric_named
from leastwise.workflow.supervised.problem import Problem

MOST_COLUMNS = 1000
_PREDICTIONS = 100_000  # in all, over columns and folds
_ROWS = 200, 2500  # the fewest and the most, for one column


def _shuffled(X: Matrix, spans: dict[str, slice], donors: Integers) -> Iterator[tuple[str, Matrix]]:
    """X with all the features of each column in turn taken from other rows."""
    if isinstance(X, Sparse):
        whole = X.to_scipy()
        other = whole[donors]
        for name, span in spans.items():
            parts = [whole[:, : span.start], other[:, span], whole[:, span.stop :]]
            yield name, Sparse.of(sparse.hstack(parts, format="csr"))
    else:
        changed = X.copy()
        for name, span in spans.items():
            changed[:, span] = X[donors, span]
            yield name, changed
            changed[:, span] = X[:, span]


class Shuffles:
    """Gathers raw predictions fold by fold, so that no fold's model has to be kept."""

    def __init__(self, problem: Problem, plan: Plan, random: np.random.Generator) -> None:
        self.problem, self.cluster, self.random = problem, plan.cluster, random
        self.columns = problem.cases.features.names
        rows = int(np.clip(_PREDICTIONS // len(self.columns), *_ROWS))
        self.rows_a_fold = -(-rows // len(plan.scored))
        self.folds: list[tuple[Integers, Floats, dict[str, Floats]]] = []

    def add(self, fit: Fit, X: Matrix, rows: Integers) -> None:
        if len(self.columns) > MOST_COLUMNS:
            return
        # A small fold is gone through several times, with other donors each time.
        picked = np.resize(self.random.permutation(len(rows)), min(self.rows_a_fold, 10 * len(rows)))
        X, donors = take_rows(X, picked), self.random.permutation(len(picked))
        changed = {name: fit.predictor.raw(one) for name, one in _shuffled(X, fit.recipe.spans, donors)}
        self.folds.append((rows[picked], fit.predictor.raw(X), changed))

    def importances(self, calibration: Calibration) -> tuple[Importance, ...]:
        """The rise in RMSE or log loss for each column, largest first."""
        if not self.folds:
            return ()
        problem, target = self.problem, self.problem.target
        rows, metric = np.concatenate([fold[0] for fold in self.folds]), metric_named(None, target)
        known = Outcomes(problem.y[rows], np.empty(0), problem.cases.weights[rows], self.cluster[rows])

        def loss(name: str | None) -> Estimate:
            raw = np.concatenate([changed.get(name or "", intact) for _, intact, changed in self.folds])
            return metric.loss(known._replace(predicted=calibration.apply(raw, target)), target)

        intact = loss(None)
        rises = {
            name: loss(name).minus(intact) for name in self.columns if any(name in f[2] for f in self.folds)
        }
        found = [Importance(name, rise.value, rise.error(known.cluster)) for name, rise in rises.items()]
        return tuple(sorted(found, key=lambda one: -one.rise))
