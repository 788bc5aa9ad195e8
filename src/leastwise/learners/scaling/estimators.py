"""Scalers: to zero mean and unit variance, to a range, or through the logistic function."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array

from leastwise.errors import DataError
from leastwise.learners.estimator import Estimator, fitting
from leastwise.learners.parameters import BOOLEAN, Rule
from leastwise.learners.scaling.extremes import Extremes
from leastwise.learners.scaling.model import Scaling
from leastwise.record import Floats
from leastwise.rows.column_moments import ColumnMoments, column_moments_of
from leastwise.rows.finite import require_finite
from leastwise.rows.matrix import Matrix, Sparse, as_floats

_ROUNDING = 2 * np.finfo(np.float64).eps


def _unit(spread: Floats, size: Floats) -> Floats:
    """The spread, or 1 for a column whose values differ by no more than their own rounding."""
    return np.where(spread > _ROUNDING * np.abs(size), spread, 1.0)


class _Scaler(OneToOneFeatureMixin, TransformerMixin, Estimator):
    _rules: ClassVar[dict[str, Rule]] = dict.fromkeys(("clip", "copy", "with_mean", "with_std"), BOOLEAN)
    _takes_sparse = False
    _takes_nan = True

    model_: Scaling
    copy: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _mapped(self, X: Any, matrix: Matrix, inverse: bool, copy: bool | None) -> Any:
        names = self.__dict__.get("feature_names_in_")
        copies = self.copy if copy is None else copy
        is_own = id(matrix) == id(X) and X.dtype.char in "fd" and X.flags.writeable and X.flags.forc
        if in_place := is_own and not copies:
            require_finite(matrix, names, allow_nan=True)  # beforehand, so that bad input is left as it was
        matrix = matrix if isinstance(matrix, Sparse) else as_floats(matrix)
        result, suspect = self.model_.apply(matrix, inverse=inverse, out=X if in_place else None)
        if suspect and not in_place:
            require_finite(matrix, names, allow_nan=True)
        if not isinstance(result, Sparse):
            return result
        return sparse.csr_matrix(result.to_scipy()) if sparse.isspmatrix(X) else result.to_scipy()

    def _forward(self, X: Any, copy: bool | None = None) -> Any:
        self._fitted()
        return self._mapped(X, self._matrix(X, reset=False, check_finite=False), False, copy)

    def _backward(self, X: Any, copy: bool | None = None) -> Any:
        """Scaled values have usually lost their column names, so only their number is checked."""
        count = self._fitted().n_features
        formats = "csr" if self.__sklearn_tags__().input_tags.sparse else False
        matrix = check_array(X, accept_sparse=formats, ensure_all_finite=False)
        if matrix.shape[1] != count:
            raise DataError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting {count}."
            )
        if self.model_.logistic and ((matrix < 0) | (matrix > 1)).any():
            raise DataError("LogisticScaler gives values from 0 to 1, and so can invert only those.")
        return self._mapped(X, Sparse.of(matrix) if sparse.issparse(matrix) else matrix, True, copy)


class _ByMoments(_Scaler):
    _moments: ColumnMoments

    def _scaling(self, mean: Floats, deviation: Floats) -> Scaling:
        raise NotImplementedError

    def _learn(self, X: Any, sample_weight: Any, continues: bool) -> Self:
        rows = self._source(X, sample_weight, reset=not continues, check_finite=sample_weight is not None)
        try:
            moments = column_moments_of(rows, allow_nan=True)
        except DataError:
            self._source(X, reset=False)  # names the column, if one holds infinity
            raise
        self._moments = moments = self._moments.merge(moments) if continues else moments
        mean, counts = moments.mean[0], moments.weight[0]
        self.model_ = self._scaling(mean, _unit(np.sqrt(moments.variance[0]), mean))
        if sample_weight is None and (counts == counts.round()).all():
            counts = counts.astype(np.int64)
        self.n_samples_seen_ = counts if moments.has_nan else counts[0]
        return self

    def _known(self, name: str) -> Floats:
        self._fitted()
        return np.where(self._moments.weight[0] > 0, getattr(self._moments, name)[0], np.nan)

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._learn(X, sample_weight, False)

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those already seen. The result is that of one `fit` on them all."""
        return self._learn(X, sample_weight, self.__sklearn_is_fitted__())

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        return self._forward(X, copy)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        return self._backward(X, copy)


class StandardScaler(_ByMoments):
    """z = (x − mean) / standard deviation, for each column. A constant column becomes zero.

    Missing values are ignored in fitting and stay missing. Sparse input needs `with_mean=False`.
    """

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self.copy, self.with_mean, self.with_std = copy, with_mean, with_std

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.with_mean
        return tags

    def _matrix(self, X: Any, *, reset: bool, check_finite: bool = True) -> Matrix:
        if self.with_mean and (sparse.issparse(X) or isinstance(X, Sparse)):
            raise DataError("Cannot center sparse matrices, which would fill them in. Pass with_mean=False.")
        return super()._matrix(X, reset=reset, check_finite=check_finite)

    def _scaling(self, mean: Floats, deviation: Floats) -> Scaling:
        origin = mean if self.with_mean else np.zeros_like(mean)
        return Scaling(origin, deviation if self.with_std else np.ones_like(mean))

    mean_ = property(lambda self: self._known("mean") if self.with_mean or self.with_std else None)
    var_ = property(lambda self: self._known("variance") if self.with_std else None)
    scale_ = property(lambda self: self._fitted().unit if self.with_std else None)


class LogisticScaler(_ByMoments):
    """1 / (1 + exp(−z)) of each column's z-score: nearly linear about the mean, and always within 0 to 1.

    Missing values are ignored in fitting and stay missing.
    """

    def __init__(self, *, copy: bool = True) -> None:
        self.copy = copy

    def _scaling(self, mean: Floats, deviation: Floats) -> Scaling:
        return Scaling(mean, deviation, logistic=True)

    mean_ = property(lambda self: self._known("mean"))
    var_ = property(lambda self: self._known("variance"))
    scale_ = property(lambda self: self._fitted().unit)


def _is_range(value: Any) -> bool:
    is_pair = (
        isinstance(value, tuple | list) and len(value) == 2 and all(isinstance(end, Real) for end in value)
    )
    return is_pair and -np.inf < value[0] < value[1] < np.inf


class MinMaxScaler(_Scaler):
    """Maps each column's least and greatest value to the ends of `feature_range`.

    A constant column goes to the lower end. With `clip`, later values beyond those seen stop at the
    ends. Missing values are ignored in fitting and stay missing.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "feature_range": Rule(_is_range, "a pair (low, high) with low < high")
    }
    _extremes: Extremes

    def __init__(
        self, feature_range: tuple[float, float] = (0, 1), *, copy: bool = True, clip: bool = False
    ) -> None:
        self.feature_range, self.copy, self.clip = feature_range, copy, clip

    def _learn(self, X: Any, continues: bool) -> Self:
        extremes = self._source(X, reset=not continues, check_finite=False).reduce(Extremes.of, least=64)
        self._extremes = extremes = self._extremes.merge(extremes) if continues else extremes
        is_empty = extremes.least > extremes.greatest
        least, greatest = np.where(is_empty, 0.0, (extremes.least, extremes.greatest))
        with np.errstate(over="ignore", invalid="ignore"):
            span = greatest - least
        if not np.isfinite(span).all():
            self._source(X, reset=False)  # names the column, if one holds infinity
            raise DataError("A column holds infinity, or its range is too large for a float. Rescale it.")
        low, high = map(float, self.feature_range)
        self.model_ = Scaling(least, _unit(span, least), low, high, bool(self.clip))
        self.n_samples_seen_ = extremes.count
        return self

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        return self._learn(X, False)

    @fitting
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows to those already seen. The result is that of one `fit` on them all."""
        return self._learn(X, self.__sklearn_is_fitted__())

    def transform(self, X: Any) -> Any:
        return self._forward(X)

    def inverse_transform(self, X: Any) -> Any:
        return self._backward(X)

    def _known(self, name: str) -> Floats:
        self._fitted()
        return np.where(self._extremes.least > self._extremes.greatest, np.nan, getattr(self._extremes, name))

    data_min_ = property(lambda self: self._known("least"))
    data_max_ = property(lambda self: self._known("greatest"))
    data_range_ = property(lambda self: self.data_max_ - self.data_min_)
    scale_ = property(lambda self: (self._fitted().high - self.model_.low) / self.model_.unit)
    min_ = property(lambda self: self._fitted().low - self.model_.origin * self.scale_)
