"""SVC and SVR."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from leastwise.errors import DataError, UsageError
from leastwise.learners import inputs
from leastwise.learners import parameters as rules
from leastwise.learners.estimator import Classifier, Estimator, Regressor, fitting, from_model
from leastwise.learners.svm import kernels
from leastwise.learners.svm.machine import Settings, fit_classes, fit_regression
from leastwise.learners.svm.model import KernelMachine
from leastwise.optimize.certificate import Certificate
from leastwise.record import Array, Floats, require
from leastwise.rows.finite import require_finite
from leastwise.rows.matrix import Matrix, Sparse, operand


class _KernelEstimator(Estimator):
    _rules: ClassVar = {
        "C": rules.number(0, ends="(]"),
        "cache_size": rules.POSITIVE,
        "coef0": rules.number(ends="()"),
        "degree": rules.integer(0),
        "gamma": rules.one_of("scale", "auto") | rules.NON_NEGATIVE,
        "kernel": rules.one_of(*kernels.NAMES) | rules.Rule(callable, "a function"),
        "max_iter": rules.integer(-1),
        "shrinking": rules.BOOLEAN,
        "tol": rules.POSITIVE,
    }

    kernel: Any
    model_: KernelMachine
    support_ = from_model("support")
    n_support_ = from_model("counts")
    intercept_ = from_model("intercept")

    @property
    def support_vectors_(self) -> Any:
        return operand(self._fitted().vectors)

    @property
    def dual_coef_(self) -> Any:
        model = self._fitted()
        return sparse.csr_array(model.dual_coef) if isinstance(model.vectors, Sparse) else model.dual_coef

    @property
    def coef_(self) -> Any:
        if (coef := self._fitted().coef) is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return operand(coef)

    @property
    def _gamma(self) -> float:
        """The value that "scale" or "auto" came to. Many scripts read it under this name."""
        return self._fitted().kernel.gamma

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _matrix(self, X: Any, *, reset: bool, check_finite: bool = True) -> Matrix:
        """A kernel function is applied here, so its items need not be rows of numbers."""
        matrix: Matrix
        if callable(self.kernel):
            if reset:
                self._items = X
                for name in ("n_features_in_", "feature_names_in_"):
                    self.__dict__.pop(name, None)
            values = self.kernel(X, self._items)
            matrix = np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)
            if matrix.ndim != 2 or not (reset or matrix.shape[1] == self.model_.n_features):
                raise DataError(f"The kernel gave shape {matrix.shape}, not a column for each training row.")
            require_finite(matrix)
        else:
            matrix = super()._matrix(X, reset=reset, check_finite=check_finite)
        if reset and self._settings().kernel == "precomputed" and matrix.shape[0] != matrix.shape[1]:
            raise DataError(f"A precomputed kernel must be a square matrix, but has shape {matrix.shape}.")
        return matrix

    def _settings(self) -> Settings:
        settings = Settings(*(self.__dict__[name] for name in Settings._fields))
        return settings._replace(kernel="precomputed") if callable(self.kernel) else settings

    def _conclude(self, certificate: Certificate, shape: tuple[int, ...]) -> None:
        self.fit_status_, self.shape_fit_ = int(not certificate.converged), shape
        advice = "Standardise the columns, lower C, or raise max_iter if you set it."
        certificate.warn_unless_converged(type(self).__name__, advice)


def _gives_probabilities(estimator: "SVC") -> bool:
    if estimator.probability == "deprecated" or not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVC(_KernelEstimator, Classifier):
    """Support vector classification: minimises ½‖f‖² + C·Σ weight·max(0, 1 − y·(f(x) + b)).

    Each pair of classes has its own machine, and the machines vote. `tol` bounds the violation of the
    optimality conditions. `probability=True` fits Platt's sigmoid to decisions from five folds.
    `shrinking`, `cache_size` and `verbose` are accepted and change nothing.
    """

    _rules: ClassVar = {
        "break_ties": rules.BOOLEAN,
        "decision_function_shape": rules.one_of("ovr", "ovo"),
        "probability": rules.BOOLEAN | rules.one_of("deprecated"),
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma, self.coef0 = C, kernel, degree, gamma, coef0
        self.shrinking, self.probability, self.tol, self.cache_size = shrinking, probability, tol, cache_size
        self.class_weight, self.verbose, self.max_iter = class_weight, verbose, max_iter
        self.decision_function_shape, self.break_ties = decision_function_shape, break_ties
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        # Class weights scale C alone. Unlike the weights of rows, they have no say in gamma.
        rows = self._rows(X, sample_weight)
        self.classes_, codes = inputs.class_codes(self, y, rows.n_rows)
        if len(self.classes_) < 2:
            raise DataError("The number of classes has to be greater than one; got 1 class.")
        self.class_weight_: Floats = np.ones(len(self.classes_))
        if self.class_weight is not None:
            totals = np.bincount(codes, rows.weight).astype(np.float64)
            self.class_weight_ = inputs.class_factors(self.class_weight, self.classes_, totals)
        seed = rules.seed_from(self.random_state) if hasattr(self, "predict_proba") else None
        batch = rows.with_targets(codes, rows.weight).whole()
        self.model_, each = fit_classes(batch, self.class_weight_, self._settings(), seed, self._progress)
        self.n_iter_ = np.array([one.iterations for one in each], np.int32)
        self._conclude(Certificate.worst(each), batch.X.shape)
        return self

    @property
    def probA_(self) -> Floats:
        return self._fitted().sigmoids[:, 0]

    @property
    def probB_(self) -> Floats:
        return self._fitted().sigmoids[:, 1]

    def decision_function(self, X: Any) -> Floats:
        matrix = self._query(X)
        if len(self.classes_) == 2:
            return self.model_.predict(matrix)
        return (self.model_.scores if self.decision_function_shape == "ovr" else self.model_.pair_scores)(
            matrix
        )

    def predict(self, X: Any) -> Array:
        matrix = self._query(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise UsageError("break_ties must be False when decision_function_shape is 'ovo'.")
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_.take(self.model_.scores(matrix).argmax(axis=1))
        return self.classes_.take(self.model_.winners(matrix))

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        matrix = self._query(X)
        if not len(self.model_.sigmoids):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self.model_.probabilities(matrix)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        return np.log(self.predict_proba(X))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            require(len(self.model_.counts) == len(self.classes_) > 1, "a label for each class")


class SVR(_KernelEstimator, Regressor):
    """Support vector regression: minimises ½‖f‖² + C·Σ weight·max(0, |y − f(x) − b| − epsilon).

    `tol` bounds the violation of the optimality conditions, in the target's units or, where that is less,
    as a share of its standard deviation. `shrinking`, `cache_size` and `verbose` change nothing.
    """

    _rules: ClassVar = {"epsilon": rules.NON_NEGATIVE}

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.tol, self.C, self.epsilon, self.shrinking = tol, C, epsilon, shrinking
        self.cache_size, self.verbose, self.max_iter = cache_size, verbose, max_iter

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        batch = self._labelled_rows(X, y, sample_weight)[0].whole()
        self.model_, certificate = fit_regression(batch, self._settings(), self.epsilon, self._progress)
        self.n_iter_ = certificate.iterations
        self._conclude(certificate, batch.X.shape)
        return self

    def predict(self, X: Any) -> Floats:
        matrix = self._query(X)
        return self.model_.predict(matrix)
