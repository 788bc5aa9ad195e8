"""What all estimators that descend share: labels over several calls, validation, and the outcome."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from leastwise.errors import DataError, UsageError
from leastwise.learners import inputs
from leastwise.learners.estimator import Estimator, class_weighted
from leastwise.learners.linear.model import Linear
from leastwise.learners.neural.minibatch import Memory
from leastwise.learners.neural.normaliser import Normaliser
from leastwise.learners.neural.objective import Objective
from leastwise.learners.parameters import BOOLEAN, NON_NEGATIVE, NONE, Rule, integer, number, seed_from
from leastwise.optimize.descent import Outcome, Stopping, Trainer, descend
from leastwise.optimize.history import DivergenceError as DivergenceError
from leastwise.optimize.history import History
from leastwise.record import Array, Floats, require
from leastwise.rows.dask_source import is_dask
from leastwise.rows.matrix import entries_per_row, readonly
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows, Batch, Rows

Validation = tuple[Any, Any, Any]  # X, y and weights, each of which may be None


class Descending(Estimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": NON_NEGATIVE,
        "early_stopping": BOOLEAN,
        "max_iter": integer(1),
        "momentum": number(0, 1),
        "n_iter_no_change": integer(1),
        "normalize": BOOLEAN,
        "shuffle": BOOLEAN,
        "tol": NON_NEGATIVE | NONE,
        "validation_fraction": number(0, 1, "()"),
        "verbose": BOOLEAN | integer(0),
    }

    classes_: Array
    history_: History
    max_iter: int
    random_state: Any
    shuffle: bool
    warm_start: bool
    _memory: Memory | None

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store the arguments of `__init__`, given its `locals()`."""
        for name, value in parameters.items():
            if name != "self":
                setattr(self, name, value)

    @property
    def verdict_(self) -> str:
        self._fitted()
        return self.history_.verdict

    @property
    def _objective(self) -> Objective:
        objective = self.history_.objective
        assert isinstance(objective, Objective)
        return objective

    def _seeds(self) -> tuple[int, int | None]:
        """A seed for the fit, and one for its shuffles if it has any."""
        seed = seed_from(self.random_state) % 2**32
        return seed, (seed * 1_000_003 if self.shuffle else None)

    def _codes(self, y: Any, n_rows: int) -> Array:
        """The index in `classes_` of each label."""
        labels, codes = inputs.class_codes(self, y, n_rows)
        known = {label: code for code, label in enumerate(self.classes_.tolist())}
        if strangers := [label for label in labels.tolist() if label not in known]:
            raise DataError(
                f"y has the labels {strangers}, which are not among the classes {list(known)}. "
                "Give every class to the first call of partial_fit, or fit afresh."
            )
        return readonly(np.array([known[label] for label in labels.tolist()], np.int32)[codes])

    def _targets(self, y: Any, n_rows: int, fresh: bool, classes: Any) -> Array:
        """Class codes, or numbers of shape (rows, targets). A `fresh` fit learns their form."""
        if not is_classifier(self):
            targets = inputs.numeric_targets(self, y, n_rows)
            columns = targets.reshape(n_rows, -1)
            if fresh:
                self._flat = targets.ndim == 1
            elif columns.shape[1] != (known := self._n_targets):
                raise DataError(f"y has {columns.shape[1]} columns, but the model has {known} targets.")
            self._n_targets: int = columns.shape[1]
            return columns
        if classes is not None:
            if not fresh and not np.array_equal(np.unique(classes), self.classes_):
                raise UsageError(f"classes={classes!r} differs from the earlier {self.classes_!r}.")
            self.classes_ = np.unique(classes)
        if fresh and classes is None:
            self.classes_, codes = inputs.class_codes(self, y, n_rows)
        else:
            codes = self._codes(y, n_rows)
        self._require_two_classes()
        return codes

    def _training_rows(
        self,
        X: Any,
        y: Any,
        weight: Any,
        *,
        fresh: bool,
        partial: bool,
        classes: Any = None,
        scans: bool = False,
    ) -> Rows:
        """Checked rows, without those of zero weight. `scans` says that their moments will reveal any NaN."""
        class_weight = self.__dict__.get("class_weight")
        if partial and fresh and is_classifier(self) and classes is None:
            raise UsageError("classes must be passed on the first call to partial_fit.")
        if partial and isinstance(class_weight, str):
            raise UsageError(
                "class_weight='balanced' is not supported by partial_fit, which sees only some rows. Pass "
                "the dict that sklearn.utils.compute_class_weight gives for all of them."
            )
        if isinstance(X, PartitionedRows) or is_dask(X):
            return self._spread_rows(X, y, weight, fresh and classes is None)
        scans = scans and weight is None and class_weight is None
        rows = self._rows(X, weight, reset=fresh, check_finite=not scans)
        rows = rows.with_targets(self._targets(y, rows.n_rows, fresh, classes), rows.weight)
        if class_weight is not None:
            rows = class_weighted(rows, class_weight, self.classes_)
        return rows.without_zero_weights()

    def _spread_rows(self: Any, X: Any, y: Any, weight: Any, fresh: bool) -> Rows:
        """Rows in files or on a cluster, which bring their own targets."""
        if not fresh:
            raise UsageError("Rows that are not in memory can only start a fit: use fit, without warm_start.")
        if is_classifier(self):
            rows = self._labelled_source(X, y, weight)
            self._require_two_classes()
        else:
            rows, self._flat = self._labelled_source(X, y, weight)
            self._n_targets = rows.probe().targets().shape[1]
        return rows

    def _require_two_classes(self) -> None:
        if len(self.classes_) < 2:
            raise DataError(f"y has only one class, {self.classes_[0]!r}. A classifier needs at least two.")

    def _held_out(self, rows: Rows, given: Validation, seed: int) -> tuple[Rows, Batch | None]:
        """The rows to train on, and those to stop by: the user's own, a split, or none."""
        X, y, weight = given
        if (X is None) != (y is None):
            raise UsageError("Pass both X_val and y_val, or neither.")
        if X is not None:
            held = self._rows(X, weight, reset=False)
            return rows, held.with_targets(self._targets(y, held.n_rows, False, None), held.weight).whole()
        if not self.__dict__.get("early_stopping"):
            return rows, None
        count = int(np.ceil(self.__dict__["validation_fraction"] * rows.n_rows))
        if not 2 <= count < rows.n_rows:
            raise DataError(
                f"Early stopping would hold out {count} of {rows.n_rows} rows (n_samples={rows.n_rows}). "
                "Change validation_fraction, or turn early_stopping off."
            )
        if isinstance(rows, PartitionedRows):
            count = min(count, max(1000, int(rows.most_held / 4 / entries_per_row(rows.probe().X))))
            return rows.without_sample(count, seed), rows.sample(count, seed).whole()
        assert isinstance(rows, ArrayRows)
        strata = rows.y if rows.y is not None and rows.y.ndim == 1 else None
        if strata is not None:
            sizes = np.bincount(strata)
            fits = (sizes != 1).all() and np.count_nonzero(sizes) <= min(count, rows.n_rows - count)
            strata = strata if fits else None
        kept, out = train_test_split(
            np.arange(rows.n_rows), test_size=count, random_state=seed, stratify=strata
        )
        return rows.take(np.sort(kept)), rows.take(np.sort(out)).whole()

    def _validation_score(self, model: Any, held: Batch) -> float:
        """Accuracy or R², as `score` gives them."""
        y = held.targets()
        if is_classifier(self):
            scores = model.scores(held.X)
            if y.ndim == 2:
                right = ((scores > 0) == y).all(axis=1)
            else:
                right = (scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)) == y
            return float(np.average(right, weights=held.weight))
        missed = np.average((model.predict(held.X).reshape(y.shape) - y) ** 2, 0, held.weight)
        spread = np.average((y - np.average(y, 0, held.weight)) ** 2, 0, held.weight)
        return float(np.mean(1 - missed / np.where(spread > 0, spread, 1.0)))

    def _descend(
        self,
        trainer: Trainer,
        stopping: Stopping,
        model: Callable[[Floats], Any],
        *,
        held: Batch | None = None,
        continues: bool = False,
    ) -> Outcome:
        validate = None if held is None else lambda fitted: self._validation_score(fitted, held)
        report = print if self.__dict__.get("verbose") else None
        outcome = descend(trainer, stopping, model, validate, self._progress, report)
        certificate = outcome.certificate
        self.model_, self.n_iter_ = model(outcome.weights), certificate.iterations
        self.converged_ = certificate.converged
        self.history_ = self.history_.then(outcome.history) if continues else outcome.history
        if stopping.tol is not None and not (certificate.converged or certificate.stopped):
            message = f"{type(self).__name__} reached max_iter before it converged; {outcome.history}"
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
        return outcome

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            history = self.__dict__.get("history_")
            require(isinstance(history, History) and isinstance(history.objective, Objective), "a history")
            require(self._objective.sizes[0] == self.model_.n_features, "a history of the model")


def output_count(estimator: Any) -> int:
    """Two classes share one output."""
    if not is_classifier(estimator):
        return int(estimator._n_targets)
    return len(estimator.classes_) if len(estimator.classes_) > 2 else 1


def with_targets(scaling: tuple[Floats, Floats], estimator: Any, origin: Floats | None = None) -> Normaliser:
    """A normaliser that only shifts numeric targets, and that turns two classes' codes into −1 and 1."""
    if is_classifier(estimator):
        is_binary = len(estimator.classes_) == 2
        return Normaliser(*scaling, np.array([0.5 * is_binary]), np.array([1.0 + is_binary]))
    origin = np.zeros(estimator._n_targets) if origin is None else origin
    return Normaliser(*scaling, origin, np.ones(len(origin)))


def unscaled(columns: int) -> tuple[Floats, Floats]:
    return np.zeros(columns), np.ones(columns)


def split_penalty(penalty: str | None, alpha: float, l1_ratio: float | None) -> tuple[float, float]:
    """l1 and l2."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise UsageError("l1_ratio must be set when penalty is 'elasticnet'.")
    if penalty is None:
        return 0.0, 0.0
    share = {"l1": 1.0, "l2": 0.0}.get(penalty, l1_ratio or 0.0)
    return float(alpha * share), float(alpha * (1 - share))


def linear_model(objective: Objective, weights: Floats) -> Linear:
    (layer,) = objective.layers(objective.to_raw(weights))
    return Linear(np.ascontiguousarray(layer[:-1].T), layer[-1].copy())


def linear_start(objective: Objective, weights: Floats, coef: Any, intercept: Any) -> Floats:
    """Normalised starting weights: `weights`, but for a given `coef` or `intercept` in the data's units."""
    if coef is None and intercept is None:
        return weights
    (p, outputs), raw = objective.sizes, objective.to_raw(weights) if coef is None else np.empty(len(weights))
    (layer,) = objective.layers(raw)
    for name, given, place in (("coef_init", coef, layer[:-1].T), ("intercept_init", intercept, layer[-1])):
        values = np.zeros(place.shape) if given is None else np.asarray(given, np.float64)
        fits = values.shape == place.shape or (outputs == 1 and values.size == place.size)
        if not (fits and np.isfinite(values).all()):
            raise UsageError(
                f"{name} must hold finite numbers in the shape {place.shape}, not {values.shape}."
            )
        if given is not None or name == "intercept_init":
            place[...] = values.reshape(place.shape)
    layer[p] *= objective.fit_intercept
    return objective.from_raw(raw)
