"""Self-training: fit, adopt the surest predictions for unlabelled rows as labels, and fit again."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import _safe_indexing, get_tags  # documented as public, despite the underscore
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from leastwise.errors import DataError, UsageError
from leastwise.learners import inputs, trees
from leastwise.learners.estimator import Classifier, Estimator, Regressor, fitting
from leastwise.learners.parameters import NON_NEGATIVE, NONE, Rule, integer, number, one_of, seed_from
from leastwise.learners.semi_supervised.labels import MARKER, split_labels
from leastwise.record import Array, Floats
from leastwise.rows.matrix import Sparse

# Given a way to fit to chosen rows, those that have labels so far, and a table of others:
# a label for each of the others, and how sure it is.
Guess = Callable[[Callable[[Array], Any], Array, Any], tuple[Array, Floats]]


def _delegated(method: str) -> Any:
    def call(self: "_SelfTraining", X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, method)(self._table(X, reset=False))

    call.__name__ = method
    return available_if(lambda self: hasattr(self.__dict__.get("estimator_", self._base()), method))(call)


class _SelfTraining(MetaEstimatorMixin, Estimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": NONE | Rule(lambda value: hasattr(value, "fit"), "an estimator"),
        "criterion": one_of("threshold", "k_best"),
        "k_best": integer(1),
        "max_iter": NONE | integer(0),
    }

    def __init__(
        self,
        estimator: Any,
        threshold: float,
        criterion: str,
        k_best: int,
        max_iter: int | None,
        verbose: bool,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.criterion = criterion
        self.k_best = k_best
        self.max_iter = max_iter
        self.verbose = verbose

    def _base(self) -> Any:
        if self.estimator is not None:
            return self.estimator
        is_for_classes = isinstance(self, Classifier)
        return (trees.RandomForestClassifier if is_for_classes else trees.RandomForestRegressor)(
            random_state=0
        )

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._base()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in self.__dict__

    @property
    def model_(self) -> Any:
        """The fitted model of the last fit, if the estimator is one of ours."""
        return self.estimator_.model_

    def _table(self, X: Any, *, reset: bool) -> Any:
        """X in a form whose rows can be chosen. Its values are for the inner estimator to judge."""
        if isinstance(X, Sparse) or sparse.issparse(X):
            X = X.to_scipy() if isinstance(X, Sparse) else X.tocsr()
        elif not hasattr(X, "shape"):
            X = np.asarray(X)
        if len(X.shape) == 0 or X.shape[0] == 0:
            raise DataError(f"X must have at least one row, but has shape {X.shape}.")
        return validate_data(self, X, reset=reset, skip_check_array=True) if len(X.shape) == 2 else X

    def _train(
        self, X: Any, labelled: Array, labels: Array, weight: Floats | None, guess: Guess, least: float
    ) -> Array:
        """Adopt guesses surer than `least`, or the best, and fit to all. Returns each row's label."""
        y = np.zeros(len(labelled), labels.dtype)
        y[labelled], adopted, rounds, ending = labels, np.where(labelled, 0, -1), 0, "all_labeled"
        counts = np.ones(len(y), bool) if weight is None else weight > 0
        if weight is not None and not has_fit_parameter(self._base(), "sample_weight"):
            raise UsageError(f"{type(self._base()).__name__} takes no sample_weight. Fit without it.")

        def fit_to(rows: Array) -> Any:
            weights = {} if weight is None else {"sample_weight": weight[rows]}
            return clone(self._base()).fit(_safe_indexing(X, rows), y[rows], **weights)

        while (rest := np.flatnonzero(counts & (adopted < 0))).size:
            if rounds == self.max_iter or (rounds and self._progress()):
                ending = "max_iter"
                break
            rounds += 1
            guesses, sureness = guess(
                fit_to, np.flatnonzero(counts & (adopted >= 0)), _safe_indexing(X, rest)
            )
            if self.criterion == "threshold":
                chosen = np.flatnonzero(sureness > least)
            else:
                chosen = np.argsort(-sureness, kind="stable")[: self.k_best]
            if not len(chosen):
                ending = "no_change"
                break
            y[rest[chosen]], adopted[rest[chosen]] = guesses[chosen], rounds
            if self.verbose:
                print(f"Round {rounds} adopted {len(chosen)} labels.")
        self.estimator_ = fit_to(np.flatnonzero(adopted >= 0))
        self.labeled_iter_, self.n_iter_, self.termination_condition_ = adopted, rounds, ending
        return y

    predict = _delegated("predict")


class SelfTrainingClassifier(_SelfTraining, Classifier):
    """Self-training round a classifier with `predict_proba`, by default a random forest.

    Each round adopts the predictions whose probability exceeds `threshold` or, with the criterion
    "k_best", the `k_best` surest. None, NaN or `unlabelled` in y marks a row without a label, though
    labels of exactly −1 and 1 are two classes.
    """

    _rules: ClassVar[dict[str, Rule]] = {"threshold": number(0, 1), "unlabelled": MARKER}

    def __init__(
        self,
        estimator: Any = None,
        threshold: float = 0.75,
        criterion: str = "threshold",
        k_best: int = 10,
        max_iter: int | None = 10,
        verbose: bool = False,
        *,
        unlabelled: Any = -1,
    ) -> None:
        super().__init__(estimator, threshold, criterion, k_best, max_iter, verbose)
        self.unlabelled = unlabelled

    def _guess(self, fit_to: Callable[[Array], Any], known: Array, rest: Any) -> tuple[Array, Floats]:
        fitted = fit_to(known)
        probabilities = fitted.predict_proba(rest)
        return fitted.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not hasattr(self._base(), "predict_proba"):
            raise UsageError(
                "Self-training needs a classifier with predict_proba. For SVC, set probability=True."
            )
        X = self._table(X, reset=True)
        labelled, labels = split_labels(self, y, X.shape[0], self.unlabelled)
        weight = inputs.checked_weights(sample_weight, len(labelled))
        y = self._train(X, labelled, labels, weight, self._guess, self.threshold)
        self.classes_, blank = self.estimator_.classes_, self.labeled_iter_ < 0
        marker = np.asarray(self.unlabelled)
        # A row that is still without a label gets the marker, unless that is one of the classes.
        fits = y.dtype.kind in "if" and marker.dtype.kind in "if" and marker not in self.classes_
        if blank.any():
            y = np.where(blank, marker, y) if fits else np.where(blank, np.array(None), y.astype(object))
        self.transduction_ = y
        return self

    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")


class SelfTrainingRegressor(_SelfTraining, Regressor):
    """Self-training round any regressor, by default a random forest. None or NaN marks a missing target.

    Each round fits a committee of `n_estimators` to bootstrap samples. It adopts their mean where their
    standard deviation is below `threshold` times that of the given targets or, with the criterion
    "k_best", in the `k_best` rows where they agree most.
    """

    _rules: ClassVar[dict[str, Rule]] = {"threshold": NON_NEGATIVE, "n_estimators": integer(2)}

    def __init__(
        self,
        estimator: Any = None,
        threshold: float = 0.1,
        criterion: str = "threshold",
        k_best: int = 10,
        max_iter: int | None = 3,
        verbose: bool = False,
        *,
        n_estimators: int = 5,
        random_state: Any = None,
    ) -> None:
        super().__init__(estimator, threshold, criterion, k_best, max_iter, verbose)
        self.n_estimators = n_estimators
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if is_classifier(self._base()):
            raise UsageError(
                "SelfTrainingRegressor needs a regressor. For classes, use SelfTrainingClassifier."
            )
        X, rng = self._table(X, reset=True), np.random.default_rng(seed_from(self.random_state))
        labelled, labels = split_labels(self, y, X.shape[0])
        targets = inputs.numeric_targets(self, labels, len(labels))
        weight = inputs.checked_weights(sample_weight, len(labelled))
        given = None if weight is None else inputs.checked_weights(weight[labelled], len(targets))
        spread = float(np.sqrt(np.cov(targets, aweights=given, ddof=0)))

        def guess(fit_to: Callable[[Array], Any], known: Array, rest: Any) -> tuple[Floats, Floats]:
            members = (fit_to(rng.choice(known, len(known))) for _ in range(self.n_estimators))
            votes = np.array([np.ravel(member.predict(rest)) for member in members])
            return votes.mean(axis=0), -votes.std(axis=0, ddof=1)

        y = self._train(X, labelled, targets, weight, guess, -self.threshold * spread)
        self.transduction_ = np.where(self.labeled_iter_ < 0, np.nan, y)
        return self
