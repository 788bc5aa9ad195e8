"""Fitting a candidate to some rows. The recipe is learned from those rows too, and from no others."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import leastwise
from leastwise.errors import DataError
from leastwise.learners.svm.model import KernelMachine
from leastwise.record import Floats, Integers
from leastwise.rows.dask_source import as_dask
from leastwise.rows.matrix import Matrix, operand
from leastwise.tables.profile import Profile
from leastwise.tables.recipe import Recipe
from leastwise.tables.steps import Encoding
from leastwise.workflow.supervised.candidates import Candidate, parameters_of
from leastwise.workflow.supervised.predictor import Predictor
from leastwise.workflow.supervised.problem import Problem

# Log-odds for each unit of an SVM's margin. Calibration rescales it, so it need only be of the right order.
_MARGIN_SLOPE = 4.0


class Fit(NamedTuple):
    """`cautions` are the warnings that the estimator gave."""

    recipe: Recipe
    predictor: Predictor
    estimator: Any
    cautions: tuple[str, ...]

    @property
    def separating(self) -> list[str]:
        """The terms that separate the classes, in a logistic regression with no penalty."""
        columns = getattr(self.estimator, "separating_columns_", ())
        return [self.recipe.features[int(str(column).removeprefix("x"))].name for column in columns]


class Design:
    """The training rows of one split and its held-out rows, encoded once for all candidates."""

    def __init__(self, problem: Problem, train: Integers, test: Integers, seed: int) -> None:
        self.problem, self.train, self.test, self.seed = problem, train, test, seed
        self.cases = problem.cases.take(train)
        self.y = problem.target.to_fitted_scale(problem.y[train])
        self._encoded: dict[Encoding, tuple[Recipe, Matrix, Matrix]] = {}

    @cached_property
    def _profile(self) -> Profile:
        return Profile.of(self.cases.features)

    def encoded(self, encoding: Encoding) -> tuple[Recipe, Matrix, Matrix]:
        """The recipe, and its matrices for the training and the held-out rows."""
        if encoding not in self._encoded:
            recipe, held_out = Recipe.of(self._profile, encoding), self.problem.cases.features.take(self.test)
            self._encoded[encoding] = recipe, recipe.apply(self.cases.features), recipe.apply(held_out)
        return self._encoded[encoding]

    def can_teach(self, candidate: Candidate) -> bool:
        """A small fold may hold one class only, or no column that varies."""
        try:
            self.encoded(candidate.encoding)
        except DataError:
            return False
        return bool(self.y.min() < self.y.max())

    def fit(self, candidate: Candidate, use_unlabelled: bool = False, on_cluster: bool = False) -> Fit:
        recipe, X, _ = self.encoded(candidate.encoding)
        weights = {} if self.cases.weight is None else {"sample_weight": self.cases.weight}

        def learn(estimator: Any) -> Any:
            if use_unlabelled:
                return self._self_trained(estimator, recipe, X)
            is_spread = on_cluster and candidate.family.name == "forest"
            return estimator.fit(as_dask(X) if is_spread else operand(X), self.y, **weights)

        return fit_of(candidate, recipe, len(self.problem.target.labels), self.seed, learn)

    def _self_trained(self, estimator: Any, recipe: Recipe, X: Matrix) -> Any:
        extra = self.problem.unlabelled_beside(self.train)
        blocks = [operand(X), operand(recipe.apply(extra.features))]
        both = sparse.vstack(blocks, format="csr") if recipe.sparse else np.vstack(blocks)
        y = np.append(self.y, np.full(len(extra), np.nan))
        weights = (
            {} if extra.weight is None else {"sample_weight": np.append(self.cases.weights, extra.weight)}
        )
        wrapper = "SelfTrainingClassifier" if self.problem.target.labels else "SelfTrainingRegressor"
        return getattr(leastwise, wrapper)(estimator).fit(both, y, **weights).estimator_

    def held_out(self, candidate: Candidate, use_unlabelled: bool = False) -> tuple[Fit | None, Floats]:
        """A fit and its raw predictions of the held-out rows; the baseline's, if there is nothing to fit."""
        if not self.can_teach(candidate):
            target, guess = self.problem.target, self.problem.baseline(self.train)
            raw = np.log(guess) if target.labels else target.to_fitted_scale(guess)
            return None, np.broadcast_to(raw, (len(self.test), *raw.shape))
        fit = self.fit(candidate, use_unlabelled)
        return fit, fit.predictor.raw(self.encoded(candidate.encoding)[2])


def fit_of(
    candidate: Candidate, recipe: Recipe, n_classes: int, seed: int, learn: Callable[[Any], Any]
) -> Fit:
    """`learn` fits the candidate's estimator, and returns the one to keep."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator = learn(_estimator(candidate, recipe, seed))
    cautions = (str(one.message) for one in caught if "distributed" not in PurePath(one.filename).parts)
    return Fit(recipe, _predictor(estimator, n_classes), estimator, tuple(dict.fromkeys(cautions)))


def _estimator(candidate: Candidate, recipe: Recipe, seed: int) -> Any:
    known = parameters_of(candidate.estimator)

    def having(*roles: str) -> list[int] | None:
        return [j for j, feature in enumerate(recipe.features) if feature.role in roles] or None

    supplied: dict[str, Any] = {"random_state": seed} if "random_state" in known else {}
    if "count_features" in known:
        supplied |= {
            "count_features": having("term"),
            "categorical_features": having("code", "level", "missing"),
        }
    elif "categorical_features" in known:
        supplied["categorical_features"] = recipe.categorical or None
    return getattr(leastwise, candidate.estimator)(**supplied | candidate.settings)


def _predictor(estimator: Any, n_classes: int) -> Predictor:
    model = estimator.model_
    if not n_classes:
        return Predictor(model, np.empty(0, np.int64), 0)
    if isinstance(model, KernelMachine):
        model = replace(model, sigmoids=np.tile([-_MARGIN_SLOPE, 0.0], (len(model.intercept), 1)))
    settings = estimator.get_params(deep=False)
    votes = settings.get("n_estimators") or settings.get("n_neighbors") or 50 * ("max_leaf_nodes" in settings)
    floor = 1 / (votes * n_classes) if votes else 0.0
    return Predictor(model, estimator.classes_.astype(np.int64), n_classes, floor)
