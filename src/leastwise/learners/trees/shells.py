"""What the estimators of trees and of forests share: parameters, input and prediction."""

import math
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from leastwise.errors import DataError, UsageError
from leastwise.learners import inputs
from leastwise.learners.estimator import Classifier, Estimator, Regressor
from leastwise.learners.parameters import (
    ARRAY,
    CLASS_WEIGHT,
    NON_NEGATIVE,
    NONE,
    Rule,
    instance,
    integer,
    number,
    one_of,
)
from leastwise.learners.trees import categories
from leastwise.learners.trees.model import Trees
from leastwise.learners.trees.problem import Plan
from leastwise.record import Array, Floats, require
from leastwise.rows.finite import require_finite
from leastwise.rows.matrix import Matrix
from leastwise.rows.source import ArrayRows


def share(high: float = 1, ends: str = "(]") -> Rule:
    """A fraction, which an integer is not: 1 is a count, and 1.0 is everything."""
    rule = number(0, high, ends)
    return Rule(lambda value: not isinstance(value, Integral) and rule.allows(value), rule.wanted)


def _count(value: Any, n_rows: int) -> int:
    return int(value) if isinstance(value, Integral) else math.ceil(value * n_rows)


class TreesEstimator(Estimator):
    _takes_nan = True
    _rules: ClassVar[dict[str, Rule]] = {
        "max_depth": NONE | integer(1),
        "min_samples_split": integer(2) | share(),
        "min_samples_leaf": integer(1) | share(ends="()"),
        "min_weight_fraction_leaf": number(0, 0.5, "[]"),
        "max_features": integer(1) | share() | one_of("sqrt", "log2", None),
        "max_leaf_nodes": NONE | integer(2),
        "min_impurity_decrease": NON_NEGATIVE,
        "ccp_alpha": NON_NEGATIVE,
        "monotonic_cst": NONE | ARRAY,
        "categorical_features": one_of("from_dtype", None) | ARRAY,
    }

    model_: Trees
    is_categorical_: Array | None
    categories_: list[Array | None] | None
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    categorical_features: Any
    random_state: Any

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store a constructor's arguments, given as its `locals()`."""
        self.__dict__.update((name, value) for name, value in parameters.items() if name != "self")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = True
        return tags

    def _matrix(self, X: Any, *, reset: bool, check_finite: bool = True) -> Matrix:
        if reset:
            self.is_categorical_ = categories.categorical_mask(
                categories.as_table(X), self.categorical_features
            )
            self.categories_ = None
        if self.is_categorical_ is None:
            return super()._matrix(X, reset=reset, check_finite=check_finite)
        table = categories.as_table(X)
        if self.categories_ is None and (not reset or categories.holds_codes(table)):
            matrix = super()._matrix(X, reset=reset)
            return categories.require_codes(np.asarray(matrix), self.is_categorical_) if reset else matrix
        if not hasattr(table, "schema"):
            table = X = check_array(np.asarray(X, object), dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if len(table) == 0:
            raise DataError(f"X has shape {table.shape}, but it needs at least one row.")
        if self.categories_ is None:
            self.categories_ = categories.learn_levels(table, self.is_categorical_)
        matrix = categories.encode(table, self.categories_)
        require_finite(matrix, self.__dict__.get("feature_names_in_"), allow_nan=True)
        return matrix

    def _training_rows(self, X: Any, y: Any, weight: Any, reset: bool) -> tuple[ArrayRows, tuple[int, ...]]:
        """Rows with targets of shape (rows, outputs), and the number of classes of each output."""
        raise NotImplementedError

    def _constraints(self, n_outputs: int, n_classes: tuple[int, ...]) -> Array | None:
        if self.monotonic_cst is None:
            return None
        directions = np.asarray(self.monotonic_cst)
        if directions.shape != (self.n_features_in_,) or not np.isin(directions, (-1, 0, 1)).all():
            raise UsageError(f"monotonic_cst must hold -1, 0 or 1 for each of {self.n_features_in_} columns.")
        if n_outputs > 1 or sum(n_classes) > 2:
            raise UsageError("monotonic_cst needs a single target: a number, or one of two classes.")
        if self.criterion == "absolute_error" and directions.any():
            raise UsageError("monotonic_cst constrains means, so it cannot be used with 'absolute_error'.")
        if self.is_categorical_ is not None and directions[self.is_categorical_].any():
            raise UsageError("monotonic_cst must be 0 for a categorical column, which has no order.")
        return directions

    def _columns_per_split(self) -> int:
        wanted, p = self.max_features, self.n_features_in_
        if wanted is None or isinstance(wanted, Integral):
            return int(wanted or p)
        return max(
            1, int(math.sqrt(p) if wanted == "sqrt" else math.log2(p) if wanted == "log2" else wanted * p)
        )

    def _plan(self, y: Array, n_classes: tuple[int, ...]) -> Plan:
        if self.criterion == "poisson" and (y.min() < 0 or y.max() == 0):
            raise DataError("Poisson regression needs a y that is never negative, and not always zero.")
        return Plan(
            criterion=self.criterion,
            max_features=self._columns_per_split(),
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            min_split=_count(self.min_samples_split, len(y)),
            min_leaf=_count(self.min_samples_leaf, len(y)),
            min_weight_share=self.min_weight_fraction_leaf,
            min_decrease=self.min_impurity_decrease,
            ccp_alpha=self.ccp_alpha,
            monotonic=self._constraints(y.shape[1], n_classes),
            categorical=self.is_categorical_,
        )

    @property
    def n_outputs_(self) -> int:
        return len(self._fitted().n_classes) or self.model_.values.shape[1]

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in impurity."""
        return self._fitted().importances

    def _tree_names(self) -> tuple[Any, Any, Any]:
        """The names of columns, classes and levels. A forest's trees are given their forest's."""
        classes = self.__dict__.get("classes_")
        if isinstance(classes, list):
            classes = [label for labels in classes for label in labels]
        self._fitted()
        return self.__dict__.get("_names") or (
            self.__dict__.get("feature_names_in_"),
            classes,
            self.categories_,
        )

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            require(isinstance(self.model_, Trees), "trees")
            classes = self.__dict__.get("classes_", [])
            counts = tuple(map(len, classes if isinstance(classes, list) else [classes]))
            require(counts == self.model_.n_classes, "a label for each class")


class TreesRegressor(TreesEstimator, Regressor):
    _rules: ClassVar[dict[str, Rule]] = {
        "criterion": one_of("squared_error", "absolute_error", "poisson", "friedman_mse")
    }

    def _training_rows(self, X: Any, y: Any, weight: Any, reset: bool) -> tuple[ArrayRows, tuple[int, ...]]:
        return self._labelled_rows(X, y, weight, reset=reset)[0], ()

    def predict(self, X: Any) -> Floats:
        return self._fitted().predict(self._query(X))


class TreesClassifier(TreesEstimator, Classifier):
    """With several outputs, `classes_` and the probabilities are lists, with an item for each."""

    _rules: ClassVar[dict[str, Rule]] = {
        "criterion": one_of("gini", "entropy", "log_loss"),
        "class_weight": CLASS_WEIGHT | instance(list, "a list of dicts"),
    }
    classes_: Any
    class_weight: Any

    def _class_weight(self) -> Any:
        return self.class_weight

    def _training_rows(self, X: Any, y: Any, weight: Any, reset: bool) -> tuple[ArrayRows, tuple[int, ...]]:
        rows = self._rows(X, weight, reset=reset)
        if sparse.issparse(y):
            raise DataError("y is sparse. Pass it as a dense array.")
        columns = [y]
        if y is not None and (array := np.asarray(y)).ndim == 2 and array.size:
            columns = list(array.T)
        classes, codes = zip(
            *(inputs.class_codes(self, column, rows.n_rows) for column in columns), strict=True
        )
        self.classes_ = classes[0] if len(classes) == 1 else list(classes)

        wanted, weight = self._class_weight(), rows.weight
        each = (
            wanted if isinstance(wanted, list) else [wanted] * (1 if isinstance(wanted, dict) else len(codes))
        )
        if len(each) != len(codes):
            raise UsageError(f"class_weight must be a list with a dict for each of the {len(codes)} outputs.")
        for class_weight, labels, output in zip(each, classes, codes, strict=True):
            if class_weight is not None:
                totals = np.bincount(output, rows.weight, len(labels)).astype(np.float64)
                factors = inputs.class_factors(class_weight, labels, totals)[output]
                weight = factors if weight is None else weight * factors
        weight = inputs.checked_weights(weight, rows.n_rows)
        return rows.with_targets(np.column_stack(codes), weight), tuple(map(len, classes))

    @property
    def n_classes_(self) -> Any:
        counts = self._fitted().n_classes
        return counts[0] if len(counts) == 1 else np.array(counts)

    def predict(self, X: Any) -> Array:
        codes = self._fitted().predict(self._query(X))
        if codes.ndim == 1:
            return self.classes_.take(codes)
        return np.column_stack(
            [labels.take(column) for labels, column in zip(self.classes_, codes.T, strict=True)]
        )

    def predict_proba(self, X: Any) -> Any:
        shares = self._fitted().probabilities(self._query(X))
        return shares if len(self.model_.n_classes) == 1 else self.model_.by_output(shares)

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(part) for part in shares] if isinstance(shares, list) else np.log(shares)
