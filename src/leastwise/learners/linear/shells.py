"""What all estimators of a linear model share: prediction, `coef_` and `intercept_`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from leastwise.errors import UsageError
from leastwise.learners.estimator import Classifier, Estimator, Regressor
from leastwise.learners.linear.model import Linear
from leastwise.record import Array, Floats, require
from leastwise.rows.finite import require_finite


class _LinearEstimator(Estimator):
    """Attributes have one row for each output, unless `_flat` says that the target was a vector."""

    model_: Linear
    _flat = _shown_sparse = False

    @property
    def coef_(self) -> Any:
        if self._shown_sparse:
            return sparse.csr_matrix(self._fitted().coef)
        return self._fitted().coef[0] if self._flat else self._fitted().coef

    @coef_.setter
    def coef_(self, value: Any) -> None:
        self.model_ = replace(
            self._fitted(), coef=np.array(value, np.float64).reshape(self.model_.coef.shape)
        )

    @property
    def intercept_(self) -> Any:
        return self._fitted().intercept[0] if self._flat else self._fitted().intercept

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self.model_ = replace(self._fitted(), intercept=np.zeros(len(self.model_.coef)) + value)

    def summary(self, *arguments: Any, **keywords: Any) -> Any:
        """Raises, to say why a penalised model has no standard errors or p-values."""
        raise UsageError(
            f"This {type(self).__name__} has no standard errors or p-values: a penalty pulls coefficients "
            "towards zero by an unknown amount, so the formulas would mislead. For inference, fit "
            "LinearRegression(), or LogisticRegression(C=np.inf)."
        )

    def _scores(self, X: Any) -> Floats:
        """Scores of shape (rows, outputs). NaN and infinity show in them, which saves a pass over large X."""
        matrix = self._query(X, check_finite=False)
        names = self.__dict__.get("feature_names_in_")
        if (
            matrix.shape[0] < 1000 or not self.model_.coef.all()
        ):  # BLAS may skip a column whose factor is zero
            require_finite(matrix, names)
            return self.model_.scores(matrix)
        scores = self.model_.scores(matrix)
        if not np.isfinite(scores).all():
            require_finite(matrix, names)
        return scores


class LinearRegressor(_LinearEstimator, Regressor):
    """A subclass's `fit` sets `model_`, and `_flat` if y had one dimension."""

    _flat = True

    def predict(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 0] if self._flat else scores


class LinearClassifier(_LinearEstimator, Classifier):
    """A subclass's `fit` sets `model_`: one row for two classes, and otherwise one for each."""

    def sparsify(self) -> Self:
        """Show `coef_` as a sparse matrix."""
        self._fitted()
        self._shown_sparse = True
        return self

    def densify(self) -> Self:
        self._fitted()
        self._shown_sparse = False
        return self

    def decision_function(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        scores = self._scores(X)
        return self.classes_.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            require(max(2, len(self.model_.coef)) == len(self.classes_), "a label for each class")


def column_names(estimator: Estimator, given: Sequence[str] | None = None) -> list[str]:
    """The names given, or those of the frame that was fitted, or x0, x1 and so on."""
    count = estimator.n_features_in_
    names = estimator.__dict__.get("feature_names_in_") if given is None else given
    if names is not None and len(names) != count:
        raise UsageError(f"There are {len(names)} names for {count} columns.")
    return [f"x{j}" for j in range(count)] if names is None else [str(name) for name in names]


def group_positions(
    groups: Mapping[str, Sequence[str | int]] | None, names: list[str]
) -> dict[str, list[int]]:
    """Groups of columns, given by name or position, as positions."""
    position: dict[str | int, int] = {
        **{name: j for j, name in enumerate(names)},
        **{j: j for j in range(len(names))},
    }
    try:
        return {name: [position[column] for column in columns] for name, columns in (groups or {}).items()}
    except KeyError as error:
        raise UsageError(f"groups names the column {error}, which is not among those fitted.") from None
