"""Linear regression and classification by stochastic gradient descent, with scikit-learn's losses."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.utils.metaestimators import available_if

from leastwise.errors import UsageError
from leastwise.learners.estimator import fitting
from leastwise.learners.linear.shells import LinearClassifier, LinearRegressor
from leastwise.learners.neural import row_steps
from leastwise.learners.neural.feed import for_many_passes
from leastwise.learners.neural.normaliser import column_scaling, column_spread, target_spread
from leastwise.learners.neural.objective import Objective
from leastwise.learners.neural.shell import (
    Descending,
    Validation,
    linear_model,
    linear_start,
    output_count,
    split_penalty,
    unscaled,
    with_targets,
)
from leastwise.learners.neural.stochastic import RowTrainer
from leastwise.learners.parameters import (
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Rule,
    integer,
    number,
    one_of,
)
from leastwise.optimize import losses
from leastwise.optimize.descent import Stopping
from leastwise.optimize.updates import Schedule
from leastwise.record import Floats
from leastwise.rows.matrix import entries_per_row
from leastwise.rows.source import Rows

_REGRESSION_LOSSES = {
    "squared_error": losses.SQUARED,
    "huber": losses.HUBER,
    "epsilon_insensitive": losses.EPSILON_INSENSITIVE,
    "squared_epsilon_insensitive": losses.SQUARED_EPSILON_INSENSITIVE,
}
_LOSSES = _REGRESSION_LOSSES | {
    "hinge": losses.HINGE,
    "squared_hinge": losses.SQUARED_HINGE,
    "perceptron": losses.HINGE,
    "log_loss": losses.LOGISTIC,
    "modified_huber": losses.MODIFIED_HUBER,
}
_NO_VALIDATION = None, None, None


class _SGD(Descending):
    """Minimises (1/n)·Σ wᵢ·loss + alpha·penalty, a row at a time, with scikit-learn's parameters.

    By default the columns are normalised inside and the rate is chosen as the descent goes, so raw data
    works. Given `eta0`, or a `learning_rate` of "constant", "pa1" or "pa2", it takes scikit-learn's steps on
    the columns as they are; `normalize=True` or `False` overrides that choice. `history_`, `verdict_` and
    `converged_` tell how it went, and divergence raises `DivergenceError`.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "average": BOOLEAN | integer(0),
        "epsilon": NON_NEGATIVE,
        "eta0": NONE | POSITIVE | number(0, 0, "[]"),
        "l1_ratio": FRACTION | NONE,
        "learning_rate": one_of("constant", "optimal", "invscaling", "adaptive", "pa1", "pa2"),
        "normalize": one_of("auto") | BOOLEAN,
        "penalty": one_of("l2", "l1", "elasticnet", None),
        "power_t": NON_NEGATIVE,
    }

    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: float | None
    fit_intercept: bool
    tol: float | None
    epsilon: float
    learning_rate: str
    eta0: float | None
    power_t: float
    n_iter_no_change: int
    average: bool | int
    normalize: bool | str

    @property
    def _has_own_rate(self) -> bool:
        if self.learning_rate == "optimal":
            return self.normalize == "auto" or bool(self.normalize)
        return not self.eta0 and self.learning_rate in ("invscaling", "adaptive")

    @property
    def _normalizes(self) -> bool:
        return self._has_own_rate if self.normalize == "auto" else bool(self.normalize)

    def _rate(self) -> tuple[int, Schedule]:
        """The kind of rate, and its schedule."""
        name, eta0 = self.learning_rate, float(self.eta0 or 0.01)
        if self._has_own_rate:
            return row_steps.OWN, Schedule(1.0)
        if name == "optimal":
            if not self.alpha:
                raise UsageError(
                    "learning_rate='optimal' divides by alpha, which must therefore be positive."
                )
            first = self.alpha**-0.25  # Bottou's rate is 1 / (alpha·(t₀ + t))
            return row_steps.SCHEDULED, Schedule(first, 1.0, 1 / (first * self.alpha))
        if name in ("pa1", "pa2"):
            if self.loss != (wanted := "hinge" if is_classifier(self) else "epsilon_insensitive"):
                raise UsageError(f"learning_rate={name!r} works only with loss={wanted!r}.")
            return row_steps.PASSIVE_1 if name == "pa1" else row_steps.PASSIVE_2, Schedule(eta0)
        return row_steps.SCHEDULED, Schedule(eta0, float(self.power_t) if name == "invscaling" else 0.0)

    def _objective_for(self, rows: Rows, partial: bool, continues: bool) -> Objective:
        """Also sets `_unit`, the size of a typical target."""
        l1, l2 = split_penalty(self.penalty, self.alpha, self.l1_ratio)
        centre = bool(self.fit_intercept) and self._normalizes
        if continues:
            normaliser = self._objective.normaliser
        else:
            scaling, origin, self._unit = unscaled(rows.n_columns), None, 1.0
            if self._normalizes:
                spread, density = column_spread(rows), entries_per_row(rows.probe().X) / rows.n_columns
                scaling = column_scaling(
                    rows, spread, centre=centre, least_density=density, ridge=l2, partial=partial
                )
            if not is_classifier(self):
                targets = target_spread(rows)
                origin = targets.mean * centre
                self._unit = math.sqrt(targets.square_about(origin)[0] or targets.square_about(0.0)[0] or 1.0)
            normaliser = with_targets(scaling, self, origin)
        width = {"hinge": 1.0, "squared_hinge": 1.0, "perceptron": 0.0}.get(self.loss, float(self.epsilon))
        sizes, loss = (rows.n_columns, output_count(self)), _LOSSES[self.loss]
        return Objective(sizes, "identity", loss, width, l1, l2, bool(self.fit_intercept), normaliser)

    def _fit(
        self,
        X: Any,
        y: Any,
        weight: Any,
        start: tuple[Any, Any] = (None, None),
        validation: Validation = _NO_VALIDATION,
        partial: bool = False,
        classes: Any = None,
    ) -> Self:
        resumes = self.__sklearn_is_fitted__() and (partial or self.warm_start)
        continues, splits = resumes and partial, self.__dict__["early_stopping"]
        if partial and splits:
            raise UsageError("early_stopping should be False with partial_fit, which makes only one pass.")
        scans = self._normalizes and not (continues or splits)
        checked = self._training_rows(
            X, y, weight, fresh=not resumes, partial=partial, classes=classes, scans=scans
        )
        seed, shuffle_seed = self._seeds()
        checked, held = self._held_out(checked, validation, seed)
        objective, rows = self._objective_for(checked, partial, continues), for_many_passes(checked)
        if resumes and start[0] is None and start[1] is None:
            start = self.model_.coef, self.model_.intercept
        kind, schedule = self._rate()
        trainer = RowTrainer(
            rows,
            objective,
            linear_start(objective, np.zeros(objective.n_weights), *start),
            kind=kind,
            schedule=schedule,
            exact=kind != row_steps.OWN,
            unit=self._unit,
            average_from=int(self.average),
            seed=shuffle_seed,
            memory=self._memory if continues else None,
        )
        stopping = Stopping(1) if partial else Stopping(self.max_iter, self.tol, self.n_iter_no_change)
        if kind == row_steps.OWN or self.learning_rate == "adaptive":
            stopping = stopping._replace(on_stall="anneal" if kind == row_steps.OWN else "adapt")
        self._descend(
            trainer, stopping, lambda found: linear_model(objective, found), held=held, continues=continues
        )
        self._memory, self.t_ = trainer.memory(), trainer.seen + 1.0
        self.__dict__.pop("_shown_sparse", None)
        return self

    @fitting
    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Given `X_val` and `y_val`, stop early by their score, and keep the weights that scored best."""
        return self._fit(X, y, sample_weight, (coef_init, intercept_init), (X_val, y_val, sample_weight_val))


class SGDRegressor(_SGD, LinearRegressor):
    __doc__ = _SGD.__doc__
    _rules: ClassVar[dict[str, Rule]] = {"loss": one_of(*_REGRESSION_LOSSES)}

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: float | None = None,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        normalize: bool | str = "auto",
    ) -> None:
        self._keep(locals())

    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over these rows. The first call fixes the normalisation."""
        return self._fit(X, y, sample_weight, partial=True)

    # Unlike the other regressors, scikit-learn's SGD keeps its intercept in an array.
    intercept_ = property(lambda self: self._fitted().intercept, LinearRegressor.intercept_.fset)  # type: ignore[attr-defined]
    sparsify, densify = LinearClassifier.sparsify, LinearClassifier.densify


def _has_probabilities(estimator: "SGDClassifier") -> bool:
    if estimator.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(f"Probabilities are not available for loss={estimator.loss!r}; use 'log_loss'.")
    return True


class SGDClassifier(_SGD, LinearClassifier):
    __doc__ = _SGD.__doc__
    _rules: ClassVar[dict[str, Rule]] = {"loss": one_of(*_LOSSES)}

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float | None = None,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
        normalize: bool | str = "auto",
    ) -> None:
        self._keep(locals())

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over these rows. The first call fixes the normalisation, and must list all `classes`."""
        return self._fit(X, y, sample_weight, partial=True, classes=classes)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability against the rest, rescaled to sum to one."""
        scores = self._scores(X)
        if scores.shape[1] == 1:
            scores = scores * [-1.0, 1.0]
        if self.loss == "log_loss":
            return expit(scores) if scores.shape[1] == 2 else softmax(-np.logaddexp(0.0, -scores), axis=1)
        chances = np.clip(scores, -1.0, 1.0) + 1.0
        chances[~chances.any(axis=1)] = 1.0
        return chances / chances.sum(axis=1, keepdims=True)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
