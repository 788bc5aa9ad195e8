"""Scoring ridge penalties by leave-one-out validation or by folds."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer

from leastwise.learners.linear.folds import Folds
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
from leastwise.rows.source import ArrayRows


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that have been made already."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


def _r_squared(predictions: Floats, y: Floats, weight: Floats) -> float:
    """As scikit-learn's, without its checks, which would take longer than the fit."""
    residual = weight @ np.square(y - predictions)
    total = weight @ np.square(y - weight @ y / weight.sum())
    return float(np.where(total > 0, 1 - residual / np.where(total > 0, total, 1.0), residual == 0).mean())


class RidgeSearch:
    """Scores have a column for each penalty."""

    def __init__(self, rows: ArrayRows, alphas: Floats, intercept: bool, scoring: Any) -> None:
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
        if self.scorer is None:
            return _r_squared(predictions, y, np.ones(len(y)) if weight is None else weight)
        if y.shape[1] == 1:
            predictions, y = predictions[:, 0], y[:, 0]
        return self.scorer(_Echo(), predictions, y, **({} if weight is None else {"sample_weight": weight}))

    def _left_out(self, rows: ArrayRows, keep: bool) -> LeftOut:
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
        assert rows.y is not None
        y, weight = rows.y, rows.weight
        if self.scorer is None:
            scores = -(squares if per_target else squares.mean(axis=0, keepdims=True)) / rows.n_rows
            results = (
                np.concatenate(parts) ** 2 * (1 if weight is None else weight[:, None, None])
                if store
                else None
            )
        else:
            results = y[:, :, None] - np.concatenate(parts)
            chosen = [[t] for t in range(y.shape[1])] if per_target else [list(range(y.shape[1]))]
            each = np.moveaxis(results, 2, 0)
            scores = np.array([[self._score(made[:, t], y[:, t], weight) for made in each] for t in chosen])
        if results is None or not store:
            return scores, None
        every = np.zeros((self.rows.n_rows, *results.shape[1:]))
        every[slice(None) if self.rows.weight is None else self.rows.weight > 0] = results
        return scores, every

    def _models(self, train: ArrayRows, equations: NormalEquations | None) -> list[Linear]:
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
        folds, p = Folds(self.rows, cv, groups), self.rows.n_columns
        moments = None if is_wide(self.rows) or not is_factorable(self.rows) else folds.moments()
        if moments is not None:
            self.equations = NormalEquations.from_moments(moments[0], p, self.intercept)
        scores = np.zeros(len(self.alphas))
        for fold in range(len(folds)):
            equations = moments and NormalEquations.from_moments(moments[1][fold][0], p, self.intercept)
            test = folds.test(fold).whole()
            predictions = Linear.stacked(self._models(folds.train(fold), equations)).scores(test.X)
            scores += [
                self._score(made, test.targets(), test.weight) for made in np.hsplit(predictions, len(scores))
            ]
        return scores[None] / len(folds)
