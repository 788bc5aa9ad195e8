"""PCA."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array

from leastwise.errors import DataError, UsageError
from leastwise.learners.decomposition.model import Projection
from leastwise.learners.decomposition.pca import from_moments, principal_components
from leastwise.learners.decomposition.spectrum import Wanted
from leastwise.learners.estimator import Estimator, fitting, from_model
from leastwise.learners.parameters import BOOLEAN, NONE, Rule, integer, number, one_of
from leastwise.record import Floats, require
from leastwise.rows.matrix import to_dense
from leastwise.rows.moments import Moments, moments_of
from leastwise.rows.source import ArrayRows, Rows


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """The orthonormal directions along which the centred rows vary most.

    `n_components` is a count, a share of the variance between 0 and 1, "mle" for Minka's estimate, or
    None for all. The answer is exact for every shape of input and uses no randomness, so `copy`,
    `svd_solver`, `tol`, `iterated_power`, `n_oversamples`, `power_iteration_normalizer` and
    `random_state` change nothing.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_components": NONE | integer(0) | number(0, 1, "()") | one_of("mle"),
        "copy": BOOLEAN,
        "whiten": BOOLEAN,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
    }

    model_: Projection
    _moments: Moments | None

    mean_ = from_model("mean")
    components_ = from_model("components")
    explained_variance_ = from_model("variances")
    explained_variance_ratio_ = from_model("shares")
    noise_variance_ = from_model("noise_variance")
    n_samples_ = from_model("n_rows")

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def n_components_(self) -> int:
        return len(self._fitted().variances)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @property
    def singular_values_(self) -> Floats:
        return np.sqrt(self._fitted().variances * (self.model_.n_rows - 1))

    def _wanted(self, n: int, p: int, most: int) -> Wanted:
        if self.n_components is None:
            return min(n, p)
        if isinstance(self.n_components, str):
            if n < p:
                raise UsageError("n_components='mle' is only supported if n_samples >= n_features.")
            return "mle"
        if not isinstance(self.n_components, Integral):
            return float(self.n_components)
        if int(self.n_components) > most:
            raise UsageError(
                f"n_components={self.n_components} must be between 0 and min(n_samples, n_features)={most}."
            )
        return int(self.n_components)

    def _fit(self, rows: Rows) -> None:
        n, p = rows.n_rows, rows.n_columns
        model, self._moments = principal_components(rows, self._wanted(n, p, min(n, p)), self._progress)
        self.model_ = replace(model, whiten=bool(self.whiten))

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(self._source(X, check_finite=False))
        return self

    @fitting
    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        rows = self._source(X, check_finite=False)
        self._fit(rows)
        return self.model_.transform(rows.whole().X) if isinstance(rows, ArrayRows) else self.transform(X)

    @fitting
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add these rows to those seen so far. The result is that of one `fit` to them all."""
        earlier = self.__dict__.get("_moments")
        if self.__sklearn_is_fitted__() and earlier is None:
            raise UsageError(
                "partial_fit cannot continue this fit, which had too many columns to form their covariance. "
                "Give the first rows to partial_fit too."
            )
        rows = self._source(X, reset=earlier is None, check_finite=False)
        self._moments = moments = moments_of(rows) if earlier is None else earlier.merge(moments_of(rows))
        wanted = self._wanted(round(moments.weight), rows.n_columns, rows.n_columns)
        self.model_ = replace(from_moments(moments, wanted), whiten=bool(self.whiten))
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's score on each component."""
        return self._fitted().transform(self._query(X))

    def inverse_transform(self, X: Any) -> Floats:
        """The rows that have these scores."""
        scores = check_array(X, dtype=[np.float64, np.float32], ensure_min_features=0, input_name="X")
        if scores.shape[1] != self.n_components_:
            raise DataError(
                f"X has {scores.shape[1]} columns, but there are {self.n_components_} components."
            )
        return self.model_.inverse_transform(scores).astype(scores.dtype, copy=False)

    def get_covariance(self) -> Floats:
        """The covariance under probabilistic PCA."""
        return self._fitted().covariance_power(1)

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance()`."""
        return self._fitted().covariance_power(-1)

    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood under probabilistic PCA."""
        return self._fitted().log_likelihoods(to_dense(self._query(X)))

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if (moments := self.__dict__.get("_moments")) is not None:
            require(
                isinstance(moments, Moments) and len(moments.origin) == self.n_features_in_, "moments of X"
            )
