"""The shell that gives a fitted model scikit-learn's interface."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import NotFittedError

from leastwise.compute.threads import using_threads
from leastwise.learners import inputs
from leastwise.learners.distributed_inputs import dask_rows
from leastwise.learners.parameters import COMMON, Rule
from leastwise.record import Array, Floats, require
from leastwise.rows.dask_source import is_dask, lazily
from leastwise.rows.finite import require_finite
from leastwise.rows.matrix import Matrix, Sparse, as_floats, readonly
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows, Batch, class_totals

Method = TypeVar("Method", bound=Callable[..., Any])
Source = TypeVar("Source", bound=ArrayRows | PartitionedRows)

# Methods that treat each row apart, and so give a lazy result for a Dask collection.
_ROW_BY_ROW = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform")


def fitting(method: Method) -> Method:
    """Decorate `fit` or `partial_fit`: check parameters, set the threads, and run the callbacks.

    A fit that fails or is interrupted leaves the estimator's attributes as they were.
    """

    @with_callbacks
    def watched(self: "Estimator", *arguments: Any, **keywords: Any) -> Any:
        data = {name: keywords.get(name) for name in "Xy"} | dict(zip("Xy", arguments, strict=False))
        context = self._init_callback_context(max_subtasks=None)
        self._watch = context, data
        try:
            context.call_on_fit_task_begin(estimator=self, **data)
            result = method(self, *arguments, **keywords)
        finally:
            del self._watch
        context.call_on_fit_task_end(estimator=self, **data, reconstruction_attributes={})
        return result

    @functools.wraps(method)
    def fit(self: "Estimator", *arguments: Any, **keywords: Any) -> Any:
        before = self.__dict__.copy()
        self._check_parameters()
        run = watched if before.get("_skl_callbacks") and "_watch" not in before else method
        try:
            with using_threads(before.get("n_jobs")):
                return run(self, *arguments, **keywords)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    return cast(Method, fit)


def _lazy_on_dask(method: Method) -> Method:
    @functools.wraps(method)
    def row_by_row(self: "Estimator", X: Any, *arguments: Any, **keywords: Any) -> Any:
        if is_dask(X):
            fitted, name = copy.copy(self), method.__name__  # a later fit must not change a lazy result
            return lazily(lambda block: getattr(fitted, name)(block, *arguments, **keywords), X)
        return method(self, X, *arguments, **keywords)

    return cast(Method, row_by_row)


def from_model(name: str) -> Any:
    """A fitted attribute that is this field or property of the fitted model."""
    return property(lambda self: getattr(self._fitted(), name))


class Estimator(CallbackSupportMixin, BaseEstimator):
    """Checks input, hands it to a solver, and keeps the fitted model, a record, in `model_`.

    A subclass states `_rules` for its parameters (its bases' rules still hold), and whether it takes
    sparse input and NaN, from which its tags follow.
    """

    _rules: ClassVar[dict[str, Rule]] = COMMON
    _all_rules: ClassVar[dict[str, Rule]]
    _takes_sparse: ClassVar[bool] = True
    _takes_nan: ClassVar[bool] = False

    model_: Any
    n_features_in_: int

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name in _ROW_BY_ROW:
            if inspect.isfunction(method := vars(cls).get(name)):
                setattr(cls, name, _lazy_on_dask(method))
        bases = reversed(cls.__mro__)
        cls._all_rules = {name: rule for base in bases for name, rule in vars(base).get("_rules", {}).items()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.input_tags.allow_nan = self._takes_nan
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in self.__dict__

    def _check_parameters(self) -> None:
        values = self.__dict__
        for name, rule in self._all_rules.items():
            if name in values:
                rule.enforce(type(self).__name__, name, values[name])

    def _fitted(self) -> Any:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' before using it."
            ) from None

    def _matrix(self, X: Any, *, reset: bool, check_finite: bool = True) -> Matrix:
        matrix = inputs.checked_matrix(self, X, reset=reset)
        if check_finite:
            require_finite(matrix, self.__dict__.get("feature_names_in_"), allow_nan=self._takes_nan)
        return matrix

    def _rows(
        self, X: Any, sample_weight: Any = None, *, reset: bool = True, check_finite: bool = True
    ) -> ArrayRows:
        """Checked training rows, without targets. Rows of zero weight are still among them.

        A solver whose first pass would reveal NaN can save a pass with `check_finite=False`, and
        call the rows' `require_finite` if it does.
        """
        matrix = self._matrix(X, reset=reset, check_finite=check_finite)
        weight = inputs.checked_weights(sample_weight, matrix.shape[0])
        return ArrayRows(matrix, None, weight, self.__dict__.get("feature_names_in_"))

    def _partitioned(
        self,
        X: Any,
        y: Any,
        weight: Any,
        targets: str | None,
        *,
        reset: bool = True,
        check_finite: bool = True,
    ) -> PartitionedRows | None:
        """The rows, if they are not in memory. Partitioned rows bring their own targets and weights."""
        if is_dask(X):
            return dask_rows(self, X, y, weight, targets, reset=reset, check_finite=check_finite)
        if not isinstance(X, PartitionedRows):
            return None
        self._matrix(X.probe().X, reset=reset, check_finite=False)
        return X

    def _source(self, X: Any, sample_weight: Any = None, **checks: bool) -> ArrayRows | PartitionedRows:
        """As `_rows`, for a learner that needs only passes, so X may be on a cluster or in files."""
        return self._partitioned(X, None, sample_weight, None, **checks) or self._rows(
            X, sample_weight, **checks
        )

    def _query(self, X: Any, *, check_finite: bool = True) -> Matrix:
        """Checked, read-only float rows for the fitted model."""
        self._fitted()
        matrix = self._matrix(X, reset=False, check_finite=check_finite)
        return matrix if isinstance(matrix, Sparse) else readonly(as_floats(matrix))

    def _progress(self, model: Callable[[], Any] | None = None) -> bool:
        """The `Progress` to give a solver: each step becomes a task for scikit-learn's callbacks."""
        if "_watch" not in self.__dict__:
            return False
        context, data = self._watch
        step = context.subcontext(task_name="step")
        step.call_on_fit_task_begin(estimator=self, **data)
        attributes = None if model is None else lambda: {"model_": model()}
        return bool(step.call_on_fit_task_end(estimator=self, **data, reconstruction_attributes=attributes))

    def _check_loaded(self) -> None:
        """Raise ValueError unless the attributes that came from a file fit together."""
        if "n_features_in_" in self.__dict__ and "model_" in self.__dict__:
            require(self.model_.n_features == self.n_features_in_, "a model for the estimator's columns")


class Regressor(RegressorMixin, Estimator):
    _several_targets: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags

    def _labelled_rows(self, X: Any, y: Any, sample_weight: Any, **checks: bool) -> tuple[ArrayRows, Floats]:
        """Checked rows with targets of shape (rows, targets), and the targets in their given shape."""
        rows = self._rows(X, sample_weight, **checks)
        targets = inputs.numeric_targets(self, y, rows.n_rows)
        return rows.with_targets(targets.reshape(rows.n_rows, -1), rows.weight), targets

    def _labelled_source(
        self, X: Any, y: Any, sample_weight: Any, **checks: bool
    ) -> tuple[ArrayRows | PartitionedRows, bool]:
        """As `_labelled_rows`, for a learner that needs only passes. Also says whether y is a vector."""
        if rows := self._partitioned(X, y, sample_weight, "numbers", **checks):
            return rows, rows.probe().targets().shape[1] == 1 and getattr(y, "ndim", 1) == 1
        held, targets = self._labelled_rows(X, y, sample_weight, **checks)
        return held, targets.ndim == 1


class Classifier(ClassifierMixin, Estimator):
    classes_: Array

    def _labelled_rows(self, X: Any, y: Any, sample_weight: Any, **checks: bool) -> ArrayRows:
        """Checked rows with class codes, weighted by `class_weight` if there is one. Sets `classes_`."""
        rows = self._coded_rows(X, y, sample_weight, **checks)
        return class_weighted(rows, self.__dict__.get("class_weight"), self.classes_)

    def _coded_rows(self, X: Any, y: Any, sample_weight: Any, **checks: bool) -> ArrayRows:
        """Checked rows with class codes and the given weights. Sets `classes_`."""
        rows = self._rows(X, sample_weight, **checks)
        self.classes_, codes = inputs.class_codes(self, y, rows.n_rows)
        return rows.with_targets(codes, rows.weight)

    def _labelled_source(
        self, X: Any, y: Any, sample_weight: Any, **checks: bool
    ) -> ArrayRows | PartitionedRows:
        """As `_labelled_rows`, for a learner that needs only passes, so X may be on a cluster or in files."""
        rows = self._coded_source(X, y, sample_weight, **checks)
        return class_weighted(rows, self.__dict__.get("class_weight"), self.classes_)

    def _coded_source(
        self, X: Any, y: Any, sample_weight: Any, **checks: bool
    ) -> ArrayRows | PartitionedRows:
        """As `_coded_rows`, for a learner that needs only passes."""
        if spread := self._partitioned(X, y, sample_weight, "labels", **checks):
            assert spread.classes is not None
            self.classes_ = spread.classes
            return spread
        return self._coded_rows(X, y, sample_weight, **checks)


def class_weighted(rows: Source, class_weight: Any, classes: Array) -> Source:
    """The rows under an estimator's `class_weight`."""
    if class_weight is None:
        return rows
    totals = class_totals(rows, len(classes))
    return weighted_by_class(rows, inputs.class_factors(class_weight, classes, totals))


def weighted_by_class(rows: Source, factors: Floats) -> Source:
    """The rows with each weight multiplied by its class's factor."""

    def weighted(batch: Batch) -> Batch:
        return batch._replace(weight=readonly(factors[batch.targets()] * batch.weights()))

    if (factors == 1).all():
        return rows
    if isinstance(rows, PartitionedRows):
        return cast(Source, rows.changed_by(weighted))
    codes = cast(Array, rows.y)
    weight = factors[codes] if rows.weight is None else factors[codes] * rows.weight
    return cast(Source, rows.with_targets(codes, inputs.checked_weights(weight, rows.n_rows)))
