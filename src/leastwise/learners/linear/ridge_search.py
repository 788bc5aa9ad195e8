"""Scoring ridge penalties by leave-one-out validation or by folds."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer

from leastwise.learners.linear.folds import folds_of, held_out_errors
from leastwise.learners.linear.least_squares import is_factorable, solve_least_squares, solve_normal_equations
from leastwise.learners.linear.leave_one_out import (
    LeftOut,
    leave_one_out,
    leave_one_out_wide,
    require_decomposable,
)
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.learners.linear.row_space import RowSpace, is_wide
from leastwise.record import Floats
from leastwise.rows.column_moments import column_moments_of
from leastwise.rows.derived import DerivedRows
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows, Batch, Rows


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that have been made already."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


def _r_squared(models: Linear, test: Rows) -> Floats:
    """Each stacked model's R², averaged over the targets. A constant target scores 1 if met, or 0."""
    errors = held_out_errors(models, test)
    targets = DerivedRows(test, lambda batch: Batch(batch.targets(), None, batch.weight), errors.shape[1])
    variance = column_moments_of(targets).variance[0]
    return np.where(variance > 0, 1 - errors / np.where(variance > 0, variance, 1.0), errors == 0).mean(
        axis=1
    )


class RidgeSearch:
    """Scores have a column for each penalty."""

    def __init__(
        self, rows: ArrayRows | PartitionedRows, alphas: Floats, intercept: bool, scoring: Any
    ) -> None:
        self.rows, self.alphas, self.intercept = rows, alphas, intercept
        self.scorer = None if scoring is None else get_scorer(scoring)
        self.equations: NormalEquations | None = None
        self.space: RowSpace | None = None

    def model(self, alpha: float) -> Linear | None:
        """The fit to all rows, if the search has already formed the products that it needs."""
        if self.equations is None:
            return self.space.ridge(alpha) if self.space else None
        return solve_normal_equations(
            self.rows.without_zero_weights(), self.equations, alpha, self.intercept
        ).model

    def _score(self, predictions: Floats, y: Floats, weight: Floats | None) -> float:
        assert self.scorer is not None
        if y.shape[1] == 1:
            predictions, y = predictions[:, 0], y[:, 0]
        return self.scorer(_Echo(), predictions, y, **({} if weight is None else {"sample_weight": weight}))

    def _left_out(self, rows: Rows, keep: bool) -> LeftOut:
        require_decomposable(rows)
        if not is_wide(rows):
            self.equations = NormalEquations.of(rows, self.intercept)
            return leave_one_out(rows, self.equations, self.alphas, self.intercept, keep)
        self.space = space = RowSpace(rows, self.intercept)
        if (found := leave_one_out_wide(space, self.alphas)) is not None:
            return found
        reduced, _ = space.reduced()
        return leave_one_out(
            reduced, NormalEquations.of(reduced, self.intercept), self.alphas, self.intercept, keep
        )

    def by_leaving_out(self, per_target: bool, store: bool) -> tuple[Floats, Floats | None]:
        """The scores, and if asked each row's squared errors or, with a scorer, predictions."""
        rows = self.rows.without_zero_weights()
        squares, parts = self._left_out(rows, store or self.scorer is not None)
        scores = -(squares if per_target else squares.mean(axis=0, keepdims=True)) / rows.n_rows
        if self.scorer is None and not store:
            return scores, None
        assert isinstance(rows, ArrayRows) and isinstance(self.rows, ArrayRows) and rows.y is not None
        y, weight = rows.y, rows.weight
        if self.scorer is None:
            results = np.concatenate(parts) ** 2 * (1 if weight is None else weight[:, None, None])
        else:
            results = y[:, :, None] - np.concatenate(parts)
            chosen = [[t] for t in range(y.shape[1])] if per_target else [list(range(y.shape[1]))]
            each = np.moveaxis(results, 2, 0)
            scores = np.array([[self._score(made[:, t], y[:, t], weight) for made in each] for t in chosen])
        if not store:
            return scores, None
        every = np.zeros((self.rows.n_rows, *results.shape[1:]))
        every[slice(None) if self.rows.weight is None else self.rows.weight > 0] = results
        return scores, every

    def _models(self, train: Rows, equations: NormalEquations | None) -> list[Linear]:
        if equations is not None:
            return [
                solve_normal_equations(train, equations, alpha, self.intercept).model for alpha in self.alphas
            ]
        if not (is_wide(train) and is_factorable(train)):
            return [
                solve_least_squares(train, alpha, self.intercept, tol=1e-4).model for alpha in self.alphas
            ]
        space = RowSpace(train, self.intercept)
        return [
            space.ridge(alpha) or solve_least_squares(train, alpha, self.intercept).model
            for alpha in self.alphas
        ]

    def by_folds(self, cv: Any, groups: Any) -> Floats:
        folds, p = folds_of(self.rows, cv, groups), self.rows.n_columns
        moments = None if is_wide(self.rows) or not is_factorable(self.rows) else folds.moments()
        if moments is not None:
            self.equations = NormalEquations.from_moments(moments[0], p, self.intercept)
        scores = np.zeros(len(self.alphas))
        for fold in range(len(folds)):
            equations = moments and NormalEquations.from_moments(moments[1][fold][0], p, self.intercept)
            models, test = Linear.stacked(self._models(folds.train(fold), equations)), folds.test(fold)
            if self.scorer is None:
                scores += _r_squared(models, test)
                continue
            batch = test.sample(test.n_rows).whole()
            predictions = np.hsplit(models.scores(batch.X), len(scores))
            scores += [self._score(made, batch.targets(), batch.weight) for made in predictions]
        return scores[None] / len(folds)
