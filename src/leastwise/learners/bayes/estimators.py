"""The naive Bayes estimators."""

import warnings
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from leastwise.errors import UsageError
from leastwise.learners.bayes.categories import Categories, CategoryCounts, by_column, category_counts_of
from leastwise.learners.bayes.counts import (
    ClassCounts,
    Events,
    bernoulli_log_probabilities,
    counts_of,
    multinomial_log_probabilities,
)
from leastwise.learners.bayes.gaussian import Gaussians
from leastwise.learners.bayes.mixed import ColumnKinds, MixedCounts, mixed_counts_of
from leastwise.learners.bayes.shell import BayesClassifier
from leastwise.learners.parameters import ARRAY, BOOLEAN, NON_NEGATIVE, NONE, Rule, integer
from leastwise.record import Array, Floats, Integers
from leastwise.rows.column_moments import ColumnMoments, column_moments_of
from leastwise.rows.matrix import Matrix
from leastwise.rows.source import Rows

_LEAST_ALPHA = 1e-10


class GaussianNB(BayesClassifier):
    """Naive Bayes with a normal distribution for each class and column.

    Each variance is widened by `var_smoothing` times the variance of its own column, so a column's
    units change nothing. `priors` replaces the classes' shares of the training weight.
    """

    _rules: ClassVar[dict[str, Rule]] = {"priors": NONE | ARRAY, "var_smoothing": NON_NEGATIVE}
    _takes_sparse = False

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _summarise(self, rows: Rows) -> ColumnMoments:
        return column_moments_of(rows, len(self.classes_))

    def _parts(self) -> tuple[Any, ...]:
        return ((Gaussians.of(self._summary, self.var_smoothing), None),)

    def _given_prior(self) -> Any:
        if self.priors is not None and not np.isclose(np.sum(self.priors), 1.0):
            raise UsageError(f"The sum of the priors should be 1. Got {self.priors}.")
        return self.priors

    @property
    def theta_(self) -> Floats:
        return self._fitted().parts[0][0].mean

    @property
    def var_(self) -> Floats:
        return self._fitted().parts[0][0].variance

    @property
    def epsilon_(self) -> Floats:
        """What was added to the variances of each column."""
        return self.var_smoothing * self._counts.pooled().variance[0]

    @property
    def class_prior_(self) -> Floats:
        total = self.class_count_
        return total / total.sum() if self.priors is None else np.asarray(self.priors, np.float64)


class _Smoothed(BayesClassifier):
    """The estimators that add `alpha` to every count."""

    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": NON_NEGATIVE | ARRAY,
        "force_alpha": BOOLEAN,
        "fit_prior": BOOLEAN,
        "class_prior": NONE | ARRAY,
    }

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        tags.input_tags.positive_only = not isinstance(self, BernoulliNB)
        tags.input_tags.categorical = isinstance(self, CategoricalNB)
        return tags

    def _alpha(self) -> Any:
        alpha = np.asarray(self.alpha, np.float64)
        if alpha.shape not in ((), (self.n_features_in_,)) or not 0 <= alpha.min() <= alpha.max() < np.inf:
            raise UsageError(
                "alpha must be finite and at least 0: one value, "
                f"or one for each of {self.n_features_in_} columns."
            )
        if self.force_alpha or alpha.min() >= _LEAST_ALPHA:
            return alpha
        warnings.warn(
            f"alpha too small: using {_LEAST_ALPHA:g}. Pass force_alpha=True to keep it.", stacklevel=5
        )
        return np.maximum(alpha, _LEAST_ALPHA)

    def _given_prior(self) -> Any:
        if self.class_prior is None and not self.fit_prior:
            return np.full(len(self.classes_), 1 / len(self.classes_))
        return self.class_prior


class MultinomialNB(_Smoothed):
    """Naive Bayes for counts, such as words or their TF-IDF weights.

    Within a class, column j has the chance (countⱼ + α) / Σ(count + α).
    """

    def _matrix(self, X: Any, *, reset: bool, check_finite: bool = True) -> Matrix:
        if sparse.issparse(X) and X.format == "csr":
            # Sums and products need neither order nor distinct columns, and sorting would outlast the fit.
            X = sparse.csr_array((X.data, X.indices, X.indptr), X.shape)
            X.has_canonical_format = True
        return super()._matrix(X, reset=reset, check_finite=check_finite)

    def _summarise(self, rows: Rows) -> ClassCounts:
        return counts_of(rows, len(self.classes_), None)

    def _parts(self) -> tuple[Any, ...]:
        self.feature_count_ = self._summary.sums
        self.feature_log_prob_ = multinomial_log_probabilities(self._summary, self._alpha())
        return ((Events.of(self.feature_log_prob_), None),)


class BernoulliNB(_Smoothed):
    """Naive Bayes for flags, which are set where a value exceeds `binarize` (None: X is already flags).

    Within a class, a flag has the chance (count + α) / (rows + 2α), and its absence is evidence too.
    """

    _rules: ClassVar[dict[str, Rule]] = {"binarize": NONE | NON_NEGATIVE}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize

    def _summarise(self, rows: Rows) -> ClassCounts:
        return counts_of(rows, len(self.classes_), self.binarize)

    def _parts(self) -> tuple[Any, ...]:
        self.feature_count_ = self._summary.sums
        self.feature_log_prob_, absent = bernoulli_log_probabilities(self._summary, self._alpha())
        return ((Events.of(self.feature_log_prob_, absent, self.binarize), None),)


class CategoricalNB(_Smoothed):
    """Naive Bayes for columns of category codes 0, 1, 2 and so on. Fractions are rounded down.

    Within a class, a category has the chance (count + α) / (rows + α·categories). Each column has
    at least `min_categories`; at prediction, a code beyond them all is no evidence for any class.
    """

    _rules: ClassVar[dict[str, Rule]] = {"alpha": NON_NEGATIVE, "min_categories": NONE | integer(1) | ARRAY}
    _takes_sparse = False

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.min_categories = min_categories

    def _summarise(self, rows: Rows) -> CategoryCounts:
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu" or least.shape not in ((), (rows.n_columns,)):
            raise UsageError(
                f"min_categories must be an integer, or one for each of {rows.n_columns} columns."
            )
        return category_counts_of(rows, len(self.classes_)).widened(least.astype(np.int64))

    def _parts(self) -> tuple[Any, ...]:
        return ((Categories.of(self._summary, self._alpha()), None),)

    @property
    def n_categories_(self) -> Integers:
        return self._counts.sizes

    @property
    def category_count_(self) -> list[Floats]:
        return by_column(self.n_categories_, self._summary.table)

    @property
    def feature_log_prob_(self) -> list[Floats]:
        return by_column(self.n_categories_, self._fitted().parts[0][0].table)


class MixedNB(BayesClassifier):
    """One naive Bayes model over columns of three kinds, in a dense or sparse matrix.

    `categorical_features` hold category codes and `count_features` word counts or TF-IDF weights; each
    is a list of indices or names, or a mask. All other columns are numbers. They are modelled as by
    CategoricalNB, MultinomialNB and GaussianNB. A missing value (NaN), or a code that is negative
    or beyond those seen in training, is no evidence for any class.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "categorical_features": NONE | ARRAY,
        "count_features": NONE | ARRAY,
        "alpha": NON_NEGATIVE,
        "var_smoothing": NON_NEGATIVE,
        "class_prior": NONE | ARRAY,
    }
    _takes_nan = True

    def __init__(
        self,
        *,
        categorical_features: Any = None,
        count_features: Any = None,
        alpha: float = 1.0,
        var_smoothing: float = 1e-3,
        class_prior: Any = None,
    ) -> None:
        self.categorical_features = categorical_features
        self.count_features = count_features
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.class_prior = class_prior

    def _mask(self, parameter: str) -> Array:
        chosen, mask = getattr(self, parameter), np.zeros(self.n_features_in_, bool)
        if chosen is not None and len(chosen):
            place = {name: j for j, name in enumerate(self.__dict__.get("feature_names_in_", ()))}
            try:
                mask[[place[key] if isinstance(key, str) else key for key in chosen]] = True
            except LookupError:
                raise UsageError(
                    f"{parameter} must be names or indices of the {len(mask)} columns, or a mask."
                ) from None
        return mask

    def _kinds(self) -> ColumnKinds:
        categories, words = self._mask("categorical_features"), self._mask("count_features")
        if (both := np.flatnonzero(categories & words)).size:
            raise UsageError(f"Columns {both} are in both categorical_features and count_features.")
        return ColumnKinds(*map(np.flatnonzero, (~(categories | words), categories, words)))

    def _summarise(self, rows: Rows) -> MixedCounts:
        return mixed_counts_of(rows, len(self.classes_), self._kinds())

    def _parts(self) -> tuple[Any, ...]:
        return self._summary.likelihoods(self._kinds(), self.alpha, self.var_smoothing)

    def _given_prior(self) -> Any:
        return self.class_prior
