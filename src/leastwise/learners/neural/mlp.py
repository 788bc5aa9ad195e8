"""Multi-layer perceptrons for classes and for numbers."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.metaestimators import available_if

from leastwise.errors import DataError, UsageError
from leastwise.learners.estimator import Classifier, Regressor, fitting
from leastwise.learners.neural.feed import for_many_passes
from leastwise.learners.neural.minibatch import NetworkTrainer, Plan, mean_weight
from leastwise.learners.neural.network import Network
from leastwise.learners.neural.normaliser import (
    Normaliser,
    column_scaling,
    column_spread,
    origin_and_unit,
    target_spread,
)
from leastwise.learners.neural.objective import ACTIVATIONS, POISSON, Objective
from leastwise.learners.neural.quasi_newton import QuasiNewtonTrainer
from leastwise.learners.neural.shell import Descending, Validation, output_count, unscaled, with_targets
from leastwise.learners.parameters import BOOLEAN, NON_NEGATIVE, POSITIVE, Rule, integer, number, one_of
from leastwise.optimize.descent import Outcome, Stopping
from leastwise.optimize.losses import LOGISTIC, SOFTMAX, SQUARED
from leastwise.optimize.updates import ADAM, MOMENTUM, NESTEROV, Schedule, Update
from leastwise.record import Array, Floats, require
from leastwise.rows.matrix import readonly
from leastwise.rows.source import Rows

_OUTPUT_ACTIVATIONS = {SQUARED: "identity", POISSON: "exp", LOGISTIC: "logistic", SOFTMAX: "softmax"}


def _layer_sizes(value: Any) -> list[Any]:
    return list(value) if hasattr(value, "__iter__") else [value]


def _is_stochastic(estimator: "_MLP") -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit is only available for the solvers 'adam' and 'sgd'.")
    return True


class _MLP(Descending):
    """A fully connected network, trained by back-propagation, with scikit-learn's parameters.

    Inputs and numeric targets are standardised inside unless `normalize` is off, and `alpha` decays the
    weights that act on them; `coefs_` and `intercepts_` are in the data's own units. `history_`,
    `verdict_` and `converged_` tell how training went, and divergence raises `DivergenceError`.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "activation": one_of(*ACTIVATIONS),
        "batch_size": one_of("auto") | integer(1),
        "beta_1": number(0, 1),
        "beta_2": number(0, 1),
        "epsilon": POSITIVE,
        "hidden_layer_sizes": Rule(
            lambda value: all(isinstance(size, Integral) and int(size) > 0 for size in _layer_sizes(value)),
            "a sequence of positive integers",
        ),
        "learning_rate": one_of("constant", "invscaling", "adaptive"),
        "learning_rate_init": POSITIVE,
        "max_fun": integer(1),
        "momentum": number(0, 1, "[]"),
        "n_iter_no_change": integer(1) | number(math.inf, math.inf, "[]"),
        "nesterovs_momentum": BOOLEAN,
        "power_t": NON_NEGATIVE,
        "solver": one_of("adam", "sgd", "lbfgs"),
        "validation_fraction": number(0, 1),
    }

    model_: Network
    hidden_layer_sizes: Any
    activation: str
    solver: str
    alpha: float
    batch_size: int | str
    learning_rate: str
    learning_rate_init: float
    power_t: float
    tol: float | None
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: int
    max_fun: int
    normalize: bool
    fit_intercept: bool

    def _loss(self) -> int:
        raise NotImplementedError

    def _normaliser(self, rows: Rows, partial: bool) -> tuple[Normaliser, Array | None]:
        """The normaliser, and which columns vary, where that is known."""
        scaling, varies, centre = unscaled(rows.n_columns), None, bool(self.fit_intercept)
        if self.normalize:
            spread = column_spread(rows)
            scaling = column_scaling(rows, spread, centre=centre, least_density=1.0, partial=partial)
            varies = None if partial else spread.square_about(scaling[0]) > 0
        if self.__dict__.get("_is_multilabel"):
            return Normaliser(
                *scaling, np.full(len(self.classes_), 0.5), np.full(len(self.classes_), 2.0)
            ), varies
        if is_classifier(self) or not self.normalize:
            return with_targets(scaling, self), varies
        targets = target_spread(rows)
        origin, unit = origin_and_unit(targets, centre, rows.n_rows if partial else None)
        if self._loss() == POISSON:
            origin, unit = 0 * origin, targets.mean
        return Normaliser(*scaling, origin, 1 / np.where(unit > 0, unit, 1.0)), varies

    def _start(
        self, rows: Rows, partial: bool, resumes: bool, l2: float, seed: int
    ) -> tuple[Objective, Floats]:
        """The objective, and weights drawn as Glorot and Bengio (2010) advise, or those already learned.

        A seed gives the same starting weights as in scikit-learn.
        """
        outputs = len(self.classes_) if self.__dict__.get("_is_multilabel") else output_count(self)
        sizes = (rows.n_columns, *map(int, _layer_sizes(self.hidden_layer_sizes)), outputs)
        if resumes:
            if sizes != self.model_.objective.sizes:
                raise UsageError(
                    "hidden_layer_sizes cannot change while training goes on. Fit afresh instead."
                )
            return replace(self.model_.objective, l2=l2, activation=self.activation), self.model_.weights
        normaliser, varies = self._normaliser(rows, partial)
        objective = Objective(
            sizes,
            self.activation,
            self._loss(),
            0.0,
            0.0,
            l2,
            bool(self.fit_intercept),
            normaliser,
            is_linear=False,
        )
        weights = np.random.RandomState(seed).uniform(-1, 1, objective.n_weights)
        layers = objective.layers(weights)
        for layer in layers:
            layer *= math.sqrt((2 if self.activation == "logistic" else 6) / (sum(layer.shape) - 1))
            layer[-1] *= objective.fit_intercept
        if varies is not None:  # nothing would ever correct the weights of a constant column
            layers[0][:-1][~varies] = 0.0
        return objective, weights

    def _plan(self, batch_size: int, seed: int | None) -> Plan:
        if self.solver == "adam":
            update = Update(ADAM, float(self.beta_1), float(self.beta_2), float(self.epsilon))
        else:
            update = Update(NESTEROV if self.nesterovs_momentum else MOMENTUM, float(self.momentum))
        decays = self.solver == "sgd" and self.learning_rate == "invscaling"
        schedule = Schedule(float(self.learning_rate_init), float(self.power_t) * decays)
        return Plan(update, schedule, batch_size, float(self.alpha), seed)

    def _fit(
        self,
        X: Any,
        y: Any,
        weight: Any,
        start: tuple[Any, Any] = (None, None),
        validation: Validation = (None, None, None),
        partial: bool = False,
        classes: Any = None,
    ) -> Self:
        resumes, is_full = (
            self.__sklearn_is_fitted__() and (partial or self.warm_start),
            self.solver == "lbfgs",
        )
        if partial and self.early_stopping:
            raise UsageError(
                "partial_fit does not support early_stopping=True, since it makes only one pass."
            )
        scans = self.normalize and not (resumes or self.early_stopping)
        checked = self._training_rows(
            X, y, weight, fresh=not resumes, partial=partial, classes=classes, scans=scans
        )
        seed, shuffle_seed = self._seeds()
        checked, held = self._held_out(checked, validation, seed)
        wanted = (
            checked.n_rows if is_full else 200 if isinstance(self.batch_size, str) else int(self.batch_size)
        )
        batch_size = min(wanted, checked.n_rows)
        l2 = self.alpha / (batch_size * mean_weight(checked))
        (objective, weights), rows = (
            self._start(checked, partial, resumes, l2, seed),
            for_many_passes(checked),
        )
        if start[0] is not None or start[1] is not None:
            weights = _with_layers(objective, weights, *start)

        trainer: NetworkTrainer | QuasiNewtonTrainer
        if is_full:
            trainer = QuasiNewtonTrainer(rows, objective, weights)
            stopping = Stopping(min(self.max_iter, self.max_fun), self.tol)
        else:
            memory = self._memory if resumes and partial else None
            trainer = NetworkTrainer(rows, objective, weights, self._plan(batch_size, shuffle_seed), memory)
            stopping = (
                Stopping(1) if partial else Stopping(self.max_iter, self.tol, self.n_iter_no_change + 1)
            )
            if self.solver == "sgd" and self.learning_rate == "adaptive":
                stopping = stopping._replace(on_stall="adapt")

        def network(found: Floats) -> Network:
            return Network(objective, found.astype(np.float32, copy=False))

        outcome = self._descend(trainer, stopping, network, held=held, continues=resumes and partial)
        self._memory = trainer.memory() if isinstance(trainer, NetworkTrainer) else None
        self._keep_curves(outcome, rows.n_rows, resumes)
        return self

    def _keep_curves(self, outcome: Outcome, n_rows: int, resumes: bool) -> None:
        costs, scores = outcome.history.cost[1:].tolist(), outcome.scores
        earlier = self.__dict__ if resumes else {}
        self.loss_curve_: list[float] = earlier.get("loss_curve_", []) + costs
        self.t_: int = earlier.get("t_", 0) + n_rows * len(costs)
        self.loss_, self.best_loss_ = costs[-1], None if scores else min(self.loss_curve_)
        self.validation_scores_, self.best_validation_score_ = scores or None, max(scores, default=None)

    @fitting
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        coefs_init: Any = None,
        intercepts_init: Any = None,
    ) -> Self:
        """Given `X_val` and `y_val`, stop early by their score, and keep the weights that scored best.

        `coefs_init` and `intercepts_init` are starting weights in the form of `coefs_` and `intercepts_`.
        """
        return self._fit(
            X, y, sample_weight, (coefs_init, intercepts_init), (X_val, y_val, sample_weight_val)
        )

    def _set_layers(self, coefs: Any, intercepts: Any) -> None:
        model = self._fitted()
        weights = _with_layers(model.objective, model.weights, coefs, intercepts)
        self.model_ = Network(model.objective, weights.astype(np.float32))

    coefs_ = property(
        lambda self: [layer[:-1] for layer in self._fitted().layers],
        lambda self, value: self._set_layers(value, None),
    )
    intercepts_ = property(
        lambda self: [layer[-1] for layer in self._fitted().layers],
        lambda self, value: self._set_layers(None, value),
    )
    n_layers_ = property(lambda self: len(self._fitted().objective.sizes))
    n_outputs_ = property(lambda self: self._fitted().objective.sizes[-1])
    out_activation_ = property(lambda self: _OUTPUT_ACTIVATIONS[self._fitted().objective.loss])


def _with_layers(objective: Objective, weights: Floats, coefs: Any, intercepts: Any) -> Floats:
    """The weights, with each layer's `coefs` or `intercepts`, in the data's units, put in their place."""
    raw = objective.to_raw(weights)
    for given, part in ((coefs, slice(-1)), (intercepts, -1)):
        if given is not None:
            places = [layer[part] for layer in objective.layers(raw)]
            shapes = [place.shape for place in places]
            if list(map(np.shape, given)) != shapes or not all(np.isfinite(values).all() for values in given):
                raise UsageError(f"The weights must be finite arrays of the shapes {shapes}.")
            for place, values in zip(places, given, strict=True):
                place[...] = values
    return objective.from_raw(raw)


class MLPClassifier(_MLP, Classifier):
    __doc__ = _MLP.__doc__
    _is_multilabel = False

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float | None = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        normalize: bool = True,
        fit_intercept: bool = True,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _loss(self) -> int:
        return SOFTMAX if len(self.classes_) > 2 and not self._is_multilabel else LOGISTIC

    def _targets(self, y: Any, n_rows: int, fresh: bool, classes: Any) -> Array:
        """A matrix of zeros and ones gives each row any number of labels."""
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
        is_multilabel = len(shape) == 2 and shape[1] > 1
        if fresh:
            self._is_multilabel = is_multilabel
        if not self._is_multilabel:
            return super()._targets(y, n_rows, fresh, classes)
        marks = np.asarray(y.toarray() if sparse.issparse(y) else y)
        if fresh:
            self.classes_ = np.arange(shape[1])
        if shape != (n_rows, len(self.classes_)) or not ((marks == 0) | (marks == 1)).all():
            raise DataError(
                "Multioutput target data is supported only as a matrix of zeros and ones with a row for "
                f"each of the {n_rows} rows of X and a column for each label. y has the shape {shape}."
            )
        return readonly(marks.astype(np.float64))

    @available_if(_is_stochastic)
    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One pass over these rows. The first call fixes the normalisation, and must list all `classes`."""
        return self._fit(X, y, sample_weight, partial=True, classes=classes)

    def predict(self, X: Any) -> Array:
        scores = self._fitted().scores(self._query(X))
        if self._is_multilabel:
            return (scores > 0).astype(int)
        return self.classes_.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> Floats:
        return self._fitted().probabilities(self._query(X))

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            require(max(2, self.n_outputs_) == len(self.classes_), "a label for each class")


class MLPRegressor(_MLP, Regressor):
    __doc__ = _MLP.__doc__
    _rules: ClassVar[dict[str, Rule]] = {"loss": one_of("squared_error", "poisson")}
    _several_targets = True
    loss: str

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float | None = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        normalize: bool = True,
        fit_intercept: bool = True,
    ) -> None:
        self._keep(locals())

    def _loss(self) -> int:
        return POISSON if self.loss == "poisson" else SQUARED

    def _targets(self, y: Any, n_rows: int, fresh: bool, classes: Any) -> Array:
        targets = super()._targets(y, n_rows, fresh, classes)
        if self.loss == "poisson" and targets.min() < 0:
            raise DataError(
                "y has negative values, which loss='poisson' does not allow. Use 'squared_error'."
            )
        return targets

    @available_if(_is_stochastic)
    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over these rows. The first call fixes the normalisation."""
        return self._fit(X, y, sample_weight, partial=True)

    def predict(self, X: Any) -> Floats:
        return self._fitted().predict(self._query(X))
