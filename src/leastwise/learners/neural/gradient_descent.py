"""Linear regression and classification by full-batch or mini-batch gradient descent."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier

from leastwise.learners.estimator import fitting
from leastwise.learners.linear.model import log_probabilities_from, probabilities_from
from leastwise.learners.linear.shells import LinearClassifier, LinearRegressor
from leastwise.learners.neural.batch_descent import BatchTrainer, Settings
from leastwise.learners.neural.curvature import Survey
from leastwise.learners.neural.feed import for_many_passes
from leastwise.learners.neural.normaliser import column_scaling
from leastwise.learners.neural.objective import Objective
from leastwise.learners.neural.shell import (
    Descending,
    linear_model,
    linear_start,
    output_count,
    split_penalty,
    unscaled,
    with_targets,
)
from leastwise.learners.parameters import FRACTION, NON_NEGATIVE, NONE, POSITIVE, Rule, integer, one_of
from leastwise.optimize.descent import Stopping
from leastwise.optimize.losses import LOGISTIC, SOFTMAX, SQUARED
from leastwise.optimize.updates import RULES
from leastwise.record import Floats
from leastwise.rows.source import Rows


class _GradientDescent(Descending):
    """
    Parameters
    ----------
    learning_rate : float or "auto"
        The α of w ← w − α∇J, for the normalised weights if `normalize` is on. "auto" finds it from the
        cost's curvature.
    penalty, alpha, l1_ratio
        Adds alpha·(l1_ratio·‖w‖₁ + ½(1 − l1_ratio)·‖w‖²) to J, with an `l1_ratio` of 0 for "l2" and 1
        for "l1". The intercept is never penalised.
    update : "auto", "plain", "momentum", "nesterov" or "adam"
        "auto" is "plain", unless the rate is also automatic and the batch full: then it is accelerated.
    momentum : float
        The share of the last move that is repeated, or Adam's β₁.
    power_t : float
        Step t = 1, 2, … has the rate α / t^power_t.
    batch_size : int or None
        The rows in each step; None for all.
    normalize : bool
        Descend on standardised columns. This changes the path, but neither J nor its minimum.
    init : "zero" or "random"
        The starting weights, unless `fit` is given `coef_init` and `intercept_init`.
    max_iter, tol
        Stop after this many passes, or once the gradient, for standardised columns and target, is
        within `tol`. With `tol=None`, exactly `max_iter` passes are made.

    Attributes
    ----------
    history_ : History
        The cost, gradient norm and, for small models, the weights: at the start and after each pass.
    verdict_ : str
        "converged", "too slow" or "overshooting but converging". Divergence raises `DivergenceError`.
    converged_ : bool
        Whether the gradient came within `tol`.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "batch_size": NONE | integer(1),
        "init": one_of("zero", "random"),
        "l1_ratio": FRACTION,
        "learning_rate": one_of("auto") | POSITIVE,
        "penalty": one_of("l2", "l1", "elasticnet", None),
        "power_t": NON_NEGATIVE,
        "update": one_of("auto", *RULES),
    }

    def __init__(
        self,
        learning_rate: float | str = "auto",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0,
        l1_ratio: float = 0.5,
        update: str = "auto",
        momentum: float = 0.9,
        power_t: float = 0.0,
        batch_size: int | None = None,
        normalize: bool = True,
        init: str = "zero",
        fit_intercept: bool = True,
        max_iter: int = 10_000,
        tol: float | None = 1e-9,
        shuffle: bool = True,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self.learning_rate, self.penalty, self.alpha, self.l1_ratio = learning_rate, penalty, alpha, l1_ratio
        self.update, self.momentum, self.power_t, self.batch_size = update, momentum, power_t, batch_size
        self.normalize, self.init, self.fit_intercept = normalize, init, fit_intercept
        self.max_iter, self.tol, self.shuffle = max_iter, tol, shuffle
        self.warm_start, self.random_state = warm_start, random_state

    def _objective_for(self, rows: Rows, survey: Survey, partial: bool, continues: bool) -> Objective:
        l1, l2 = split_penalty(self.penalty, self.alpha, self.l1_ratio)
        if continues:
            normaliser = self._objective.normaliser
        elif self.normalize:
            centre = bool(self.fit_intercept)
            scaling = column_scaling(rows, survey.columns, centre=centre, ridge=l2, partial=partial)
            normaliser = with_targets(scaling, self, survey.targets.mean if centre else None)
        else:
            normaliser = with_targets(unscaled(rows.n_columns), self)
        outputs = output_count(self)
        loss = (SOFTMAX if outputs > 1 else LOGISTIC) if is_classifier(self) else SQUARED
        sizes = rows.n_columns, outputs
        return Objective(sizes, "identity", loss, 0.0, l1, l2, bool(self.fit_intercept), normaliser)

    def _fit(self, X: Any, y: Any, weight: Any, start: tuple[Any, Any], partial: bool, classes: Any) -> Self:
        resumes = self.__sklearn_is_fitted__() and (partial or self.warm_start)
        continues = resumes and partial
        rows = self._training_rows(
            X, y, weight, fresh=not resumes, partial=partial, classes=classes, scans=True
        )
        survey = Survey.of(rows, numeric=not is_classifier(self))
        objective, (seed, shuffle_seed) = self._objective_for(rows, survey, partial, continues), self._seeds()
        if is_classifier(self) or survey.moments is None or self.batch_size:
            rows = for_many_passes(rows)

        weights: Floats = np.zeros(objective.n_weights)
        if self.init == "random":
            size = np.sqrt(survey.targets.variance.mean() / objective.sizes[0])
            weights = np.random.default_rng(seed).normal(0.0, size, len(weights))
            objective.layers(weights)[0][-1] *= objective.fit_intercept
        if resumes and start[0] is None and start[1] is None:
            start = self.model_.coef, self.model_.intercept
        weights = linear_start(objective, weights, *start)

        rate = None if isinstance(self.learning_rate, str) else float(self.learning_rate)
        settings = Settings(
            rate,
            float(self.power_t),
            self.update,
            float(self.momentum),
            self.batch_size,
            shuffle_seed,
            partial,
        )
        trainer = BatchTrainer(
            rows, objective, weights, settings, survey, self._memory if continues else None
        )
        stopping = Stopping(1) if partial else Stopping(self.max_iter, self.tol)
        self._descend(trainer, stopping, lambda found: linear_model(objective, found), continues=continues)
        self._memory = trainer.memory()
        return self

    @fitting
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, coef_init: Any = None, intercept_init: Any = None
    ) -> Self:
        """Descend from the given weights, which are in the data's units, or from `init`."""
        return self._fit(X, y, sample_weight, (coef_init, intercept_init), False, None)


class GradientDescentRegressor(_GradientDescent, LinearRegressor):
    __doc__ = f"""Minimises J = Σ(ŷ − y)² / 2n plus a penalty, by gradient descent.
    {_GradientDescent.__doc__}"""
    _several_targets = True

    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over these rows. The first call fixes the normalisation."""
        return self._fit(X, y, sample_weight, (None, None), True, None)


class GradientDescentClassifier(_GradientDescent, LinearClassifier):
    __doc__ = f"""Minimises J, the mean log loss (logistic or softmax) plus a penalty, by gradient descent.
    {_GradientDescent.__doc__}"""

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over these rows. The first call fixes the normalisation, and must list all `classes`."""
        return self._fit(X, y, sample_weight, (None, None), True, classes)

    def predict_proba(self, X: Any) -> Floats:
        return probabilities_from(self._scores(X))

    def predict_log_proba(self, X: Any) -> Floats:
        return log_probabilities_from(self._scores(X))
