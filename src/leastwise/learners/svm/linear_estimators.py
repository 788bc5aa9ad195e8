"""LinearSVC and LinearSVR."""

from typing import Any, ClassVar, Self

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.learners import inputs
from leastwise.learners import parameters as rules
from leastwise.learners.estimator import Estimator, fitting, weighted_by_class
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.shells import LinearClassifier, LinearRegressor
from leastwise.learners.svm.crammer_singer import solve_crammer_singer
from leastwise.learners.svm.dual import Dual
from leastwise.learners.svm.linear_machine import LinearMachine
from leastwise.learners.svm.tasks import solve_each
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.optimize.linear_pass import Loss
from leastwise.optimize.losses import EPSILON_INSENSITIVE, HINGE, SQUARED_EPSILON_INSENSITIVE, SQUARED_HINGE
from leastwise.optimize.objective import Penalty
from leastwise.optimize.smooth import minimise
from leastwise.record import Floats
from leastwise.rows.dask_source import is_dask
from leastwise.rows.matrix import entries_per_row
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows, class_totals

Fit = tuple[Linear, Certificate]

_WIDE = 3  # rows for each column, below which most rows can be fitted exactly
_DUAL_PASSES = 200  # before a squared loss is handed back to Newton's method


class _LinearMachine(Estimator):
    """As in liblinear, the intercept is the slope of a column of `intercept_scaling`, and is penalised."""

    _rules: ClassVar = {
        "C": rules.POSITIVE,
        "dual": rules.BOOLEAN | rules.one_of("auto"),
        "intercept_scaling": rules.POSITIVE,
        "max_iter": rules.integer(0),
        "tol": rules.POSITIVE,
    }

    C: float
    fit_intercept: bool
    intercept_scaling: float
    max_iter: int
    random_state: Any
    tol: float

    @property
    def _scaling(self) -> float:
        return float(self.intercept_scaling) if self.fit_intercept else 0.0

    def _fit_one(
        self,
        rows: ArrayRows | PartitionedRows,
        loss: Loss,
        seed: int,
        progress: Progress,
        penalty: str = "l2",
    ) -> Fit:
        """A squared loss goes to Newton's method, unless the rows are so wide that its dual is easier."""
        squared = loss.code in (SQUARED_HINGE, SQUARED_EPSILON_INSENSITIVE)
        is_wide = penalty == "l2" and _WIDE * rows.n_columns > rows.n_rows and rows.n_columns > 100
        if isinstance(rows, ArrayRows) and (is_wide or not squared):
            rows.require_finite()
            batch = rows.without_zero_weights().whole()
            target, cost = batch.targets(), self.C * batch.weights()
            if loss.code in (HINGE, SQUARED_HINGE):
                dual = Dual.of_classes(target == loss.positive, cost)
            else:
                dual = Dual.of_numbers(target[:, 0], cost, loss.width)
            limit = min(self.max_iter, _DUAL_PASSES) if squared else self.max_iter
            machine = LinearMachine(batch.X, dual, self._scaling, squared=squared)
            model, certificate = machine.solve(self.tol, limit, seed, progress)
            if not squared or certificate.gap <= self.tol / 100 or certificate.stopped:
                return model, certificate
        strength, scaling = 1 / self.C, float(self.intercept_scaling)
        if penalty == "l1":
            terms = Penalty(l1=strength, intercept=self.fit_intercept, intercept_l1=strength / scaling)
        else:
            terms = Penalty(l2=strength, intercept=self.fit_intercept, intercept_l2=strength / scaling**2)
        return minimise(rows, loss, terms, Linear, tol=self.tol, max_iter=self.max_iter, progress=progress)

    def _require_passes_suffice(self, X: Any, squared: bool) -> None:
        if not squared and (is_dask(X) or isinstance(X, PartitionedRows)):
            raise UsageError(
                f"With this loss, {type(self).__name__} keeps a number for every row, so it needs them all "
                "in memory. Use the squared loss (one class against the rest), or a sample of the rows."
            )

    def _seed(self) -> int:
        """It only orders the rows, on the way to the one optimum. So a fit without one repeats itself too."""
        return 0 if self.random_state is None else rules.seed_from(self.random_state)

    def _keep(self, fits: list[Fit]) -> None:
        models, certificate = [model for model, _ in fits], Certificate.worst(each for _, each in fits)
        self.model_ = Linear.stacked(models)
        self.n_iter_ = certificate.iterations
        certificate.warn_unless_converged(type(self).__name__, "Standardise the columns, or raise max_iter.")


class LinearSVC(_LinearMachine, LinearClassifier):
    """Linear support vector classification: minimises ½‖w‖² or ‖w‖₁, plus C·Σ weight·loss.

    The loss is max(0, 1 − y·score) or its square, with each class set against the rest unless `multi_class`
    is "crammer_singer". `dual` and `verbose` are accepted and change nothing.
    """

    _rules: ClassVar = {
        "loss": rules.one_of("hinge", "squared_hinge"),
        "multi_class": rules.one_of("ovr", "crammer_singer"),
        "penalty": rules.one_of("l1", "l2"),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty, self.loss, self.dual, self.tol, self.C = penalty, loss, dual, tol, C
        self.multi_class, self.class_weight = multi_class, class_weight
        self.fit_intercept, self.intercept_scaling = fit_intercept, intercept_scaling
        self.verbose, self.random_state, self.max_iter = verbose, random_state, max_iter

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        is_joint = self.multi_class == "crammer_singer"
        code = HINGE if is_joint or self.loss == "hinge" else SQUARED_HINGE
        if self.penalty == "l1" and self.loss == "hinge" and not is_joint:
            raise UsageError("penalty='l1' is not supported with loss='hinge'. Use loss='squared_hinge'.")
        self._require_passes_suffice(X, code == SQUARED_HINGE)
        rows = self._coded_source(X, y, sample_weight, check_finite=is_joint)
        if (classes := len(self.classes_)) < 2:
            raise DataError("LinearSVC needs rows of at least 2 classes, but y has only one class.")
        seed = self._seed()
        factors: Floats = np.ones(classes)
        if self.class_weight is not None:
            factors = inputs.class_factors(self.class_weight, self.classes_, class_totals(rows, classes))

        def against_rest(positive: int, progress: Progress) -> Fit:
            own = factors * (1 + is_joint)  # the joint loss of two classes is the hinge at twice the cost
            if classes > 2:  # liblinear gives the rest no class weights
                own = np.where(np.arange(classes) == positive, factors, 1.0)
            loss = Loss(code, positive=positive)
            return self._fit_one(weighted_by_class(rows, own), loss, seed, progress, self.penalty)

        if classes == 2:
            self._keep([against_rest(1, self._progress)])
        elif isinstance(rows, PartitionedRows):
            self._keep(solve_each(against_rest, range(classes), self._progress, together=False))
        elif is_joint:
            batch = weighted_by_class(rows, factors).without_zero_weights().whole()
            batch = batch._replace(weight=self.C * batch.weights())
            limits = self.tol, self.max_iter
            self._keep([solve_crammer_singer(batch, classes, self._scaling, *limits, seed, self._progress)])
        else:
            entries = rows.n_rows * entries_per_row(rows.probe().X)
            together = entries > 100_000 and (classes > 3 or entries < 5e6)
            self._keep(solve_each(against_rest, range(classes), self._progress, together=together))
        return self


class LinearSVR(_LinearMachine, LinearRegressor):
    """Linear support vector regression: minimises ½‖w‖² + C·Σ weight·loss.

    The loss is max(0, |y − score| − epsilon) or its square. `dual` and `verbose` change nothing.
    """

    _rules: ClassVar = {
        "epsilon": rules.NON_NEGATIVE,
        "loss": rules.one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.epsilon, self.tol, self.C, self.loss, self.dual = epsilon, tol, C, loss, dual
        self.fit_intercept, self.intercept_scaling = fit_intercept, intercept_scaling
        self.verbose, self.random_state, self.max_iter = verbose, random_state, max_iter

    @property
    def intercept_(self) -> Any:
        """An array of one, as in scikit-learn's LinearSVR and unlike its other regressors."""
        return self._fitted().intercept

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self.model_ = Linear(self._fitted().coef, np.zeros(1) + value)

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        code = EPSILON_INSENSITIVE if self.loss == "epsilon_insensitive" else SQUARED_EPSILON_INSENSITIVE
        self._require_passes_suffice(X, code == SQUARED_EPSILON_INSENSITIVE)
        rows, _ = self._labelled_source(X, y, sample_weight, check_finite=False)
        self._keep([self._fit_one(rows, Loss(code, width=self.epsilon), self._seed(), self._progress)])
        return self
