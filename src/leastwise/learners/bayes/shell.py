"""What the naive Bayes estimators share: a summary that `partial_fit` merges into, and prediction."""

from typing import Any, Self

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.learners.bayes.model import NaiveBayes
from leastwise.learners.estimator import Classifier, fitting, from_model
from leastwise.record import Array, Floats, require
from leastwise.rows.matrix import readonly
from leastwise.rows.source import Rows


class BayesClassifier(Classifier):
    """A subclass summarises rows, and turns the summary of all rows so far into a prior and likelihoods."""

    model_: NaiveBayes
    _summary: Any

    class_log_prior_ = from_model("log_prior")

    def _summarise(self, rows: Rows) -> Any:
        """The mergeable summary of these rows, whose values it must check unless they may be NaN."""
        raise NotImplementedError

    def _parts(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def _given_prior(self) -> Any:
        """The prior that the parameters ask for, or None to take it from the data."""
        raise NotImplementedError

    @property
    def _counts(self) -> Any:
        self._fitted()
        return self._summary

    @property
    def class_count_(self) -> Floats:
        return self._counts.total

    def _log_prior(self) -> Floats:
        prior, total = self._given_prior(), self._summary.total
        prior = total / total.sum() if prior is None else np.asarray(prior, np.float64)
        if prior.shape != total.shape:
            raise UsageError(f"Number of priors must match number of classes, which is {len(total)}.")
        if not (prior.min() >= 0 and 0 < prior.max() < np.inf):
            raise UsageError(f"Priors must be non-negative, finite and not all zero. Got {prior}.")
        with np.errstate(divide="ignore"):
            return np.log(prior)

    def _learn(self, summary: Any) -> Self:
        self._summary = summary
        self.model_ = NaiveBayes(self.n_features_in_, self._log_prior(), self._parts())
        return self

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._learn(
            self._summarise(self._labelled_source(X, y, sample_weight, check_finite=self._takes_nan))
        )

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those already seen. The first call must name all `classes`."""
        first = "model_" not in self.__dict__
        if first and classes is None:
            raise UsageError("classes must be passed on the first call to partial_fit.")
        known = np.unique(classes) if first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise UsageError(
                f"classes={classes!r} is not the same as on the last call to partial_fit: {known}."
            )
        rows = self._labelled_rows(X, y, sample_weight, reset=first, check_finite=self._takes_nan)
        code = {label: index for index, label in enumerate(known.tolist())}
        if strangers := [label for label in self.classes_.tolist() if label not in code]:
            raise DataError(f"The target labels {strangers} do not exist in the initial classes {known}.")
        codes = np.array([code[label] for label in self.classes_.tolist()], np.int32)[rows.y]
        self.classes_ = known
        summary = self._summarise(rows.with_targets(readonly(codes), rows.weight))
        return self._learn(summary if first else self._summary.merge(summary))

    def predict(self, X: Any) -> Array:
        scores = self._fitted().relative_scores(self._query(X))
        return self.classes_.take(scores.argmax(axis=1))

    def predict_proba(self, X: Any) -> Floats:
        return self._fitted().probabilities(self._query(X))

    def predict_log_proba(self, X: Any) -> Floats:
        return self._fitted().log_probabilities(self._query(X))

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """ln P(x, class), with shape (rows, classes)."""
        return self._fitted().scores(self._query(X))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            require(len(self.classes_) == len(self.model_.log_prior), "a label for each class")
            require(len(self.classes_) == len(self._summary.total), "a count for each class")
