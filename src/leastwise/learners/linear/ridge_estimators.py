"""LinearRegression, Ridge and RidgeCV."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from leastwise.errors import UsageError
from leastwise.learners.estimator import fitting
from leastwise.learners.linear.elastic_net import Settings
from leastwise.learners.linear.inference import summarise
from leastwise.learners.linear.information import MOST_KEPT
from leastwise.learners.linear.least_squares import LeastSquares, solve_least_squares, solve_normal_equations
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.learners.linear.ridge_search import RidgeSearch
from leastwise.learners.linear.shells import LinearRegressor, column_names, group_positions
from leastwise.learners.linear.summary import Summary
from leastwise.learners.linear.working_set import WorkingSetSolver
from leastwise.learners.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Rule,
    integer,
    number,
    numbers,
)
from leastwise.optimize.certificate import Certificate
from leastwise.record import Floats
from leastwise.rows.derived import one_target
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows, Rows


class _LeastSquaresEstimator(LinearRegressor):
    _several_targets = True
    fit_intercept: bool

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> ArrayRows | PartitionedRows:
        rows, self._flat = self._labelled_source(X, y, sample_weight, check_finite=False)
        return rows

    def _solve_each(
        self, rows: Rows, alphas: Floats, positive: bool = False, **stopping: Any
    ) -> LeastSquares:
        """Solve with one penalty for each target."""
        if not positive and (alphas == alphas[0]).all():
            solution = solve_least_squares(
                rows, alphas[0], self.fit_intercept, progress=self._progress, **stopping
            )
        else:
            solved = [self._solve_one(one_target(rows, t), alpha, positive) for t, alpha in enumerate(alphas)]
            models, certificates = zip(*solved, strict=True)
            solution = LeastSquares(Linear.stacked(models), Certificate.worst(certificates))
        solution.certificate.warn_unless_converged(type(self).__name__)
        self.model_ = solution.model
        return solution

    def _solve_one(self, rows: Rows, alpha: float, positive: bool) -> tuple[Linear, Certificate]:
        if not positive:
            solution = solve_least_squares(rows, alpha, self.fit_intercept)
            return solution.model, solution.certificate
        solver = WorkingSetSolver(rows, Settings(self.fit_intercept, True, 1e-6))
        return solver.solve(alpha / solver.weight, 0.0)[:2]


class LinearRegression(_LeastSquaresEstimator):
    """Ordinary least squares: minimises Σᵢ weightᵢ·(yᵢ − w·xᵢ − b)².

    The coefficients are accurate whatever the columns' units, offsets and conditioning. Columns that
    are truly collinear get the solution of least norm. `tol` matters only for sparse input with
    many hundreds of columns, which is solved by iteration. `summary` gives standard errors and tests.
    """

    _rules: ClassVar[dict[str, Rule]] = {"positive": BOOLEAN}

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._training_rows(X, y, sample_weight).without_zero_weights()
        solution = self._solve_each(
            rows, np.zeros(rows.probe().targets().shape[1]), self.positive, tol=self.tol**0.75
        )
        self.rank_, self.information_ = solution.rank, solution.information
        return self

    @property
    def singular_(self) -> Floats:
        """The singular values of the centred, weighted X, largest first."""
        self._fitted()
        if self.information_ is None:
            raise AttributeError("singular_ is known only where summary() is available")
        basis, null = self.information_.root[:-1, : self.rank_], self.information_.null[:-1]
        if null.size:
            basis = basis - null @ np.linalg.lstsq(null, basis)[0]
        values = 1 / np.linalg.svd(basis, compute_uv=False)[::-1]
        return np.pad(values, (0, min(self.information_.n_rows, len(basis)) - len(values)))

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Mapping[str, Sequence[str | int]] | None = None,
        names: Sequence[str] | None = None,
        confidence: float = 0.95,
        target: int = 0,
        frequency_weights: bool = False,
    ) -> Summary:
        """Standard errors, tests and intervals, for one target.

        Given the training rows again, it adds robust (HC1) errors and the most influential rows.
        `groups` maps a name to columns, such as a category's dummies, to be tested as a whole. Weights
        are taken as precisions, unless `frequency_weights` says that they count repeated rows.
        """
        model = self._fitted()
        number(0, 1, "()").enforce("summary", "confidence", confidence)
        rows = None if X is None else self._labelled_source(X, y, sample_weight, reset=False)[0]
        kept = self.information_
        if kept is None and rows is not None and not self.positive and rows.n_columns <= MOST_KEPT:
            counted = rows.without_zero_weights()
            equations = NormalEquations.of(counted, self.fit_intercept)
            kept = solve_normal_equations(counted, equations, 0.0, self.fit_intercept).information
        if kept is None:
            raise UsageError(
                f"There are no standard errors with positive=True, or beyond {MOST_KEPT:,} columns. For "
                "sparse input with hundreds of columns, or more columns than rows, call summary(X, y)."
            )
        one = [target]
        information = replace(kept, deviance=kept.deviance[one], null_deviance=kept.null_deviance[one])
        names = column_names(self, names)
        return summarise(
            Linear(model.coef[one], model.intercept[one]),
            information,
            names,
            rows=rows and one_target(rows, target),
            groups=group_positions(groups, names),
            confidence=confidence,
            frequency_weights=frequency_weights,
        )


class Ridge(_LeastSquaresEstimator):
    """Least squares with a squared penalty: minimises Σᵢ weightᵢ·(yᵢ − w·xᵢ − b)² + alpha·‖w‖².

    `alpha` is one number, or one for each target. The solution is exact, except for sparse input with
    many columns, where iteration stops once the duality gap is the share tol² of the objective.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": NON_NEGATIVE | numbers(NON_NEGATIVE),
        "max_iter": NONE | integer(1),
        "positive": BOOLEAN,
    }

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._training_rows(X, y, sample_weight).without_zero_weights()
        alphas, targets = np.ravel(self.alpha).astype(np.float64), rows.probe().targets().shape[1]
        if len(alphas) not in (1, targets):
            raise UsageError(
                f"There are {len(alphas)} values of alpha for {targets} targets. Give one, or one each."
            )
        solution = self._solve_each(
            rows, np.resize(alphas, targets), self.positive, tol=self.tol, max_iter=self.max_iter
        )
        self._flat = targets == 1
        self.n_iter_ = np.full(targets, solution.certificate.iterations)
        self.solver_ = "auto"
        return self


class RidgeCV(_LeastSquaresEstimator):
    """Ridge, with `alpha` chosen by exact leave-one-out validation, or by the folds of `cv`.

    By default the score is the negative mean squared error for leave-one-out, and R² for folds.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "alphas": POSITIVE | numbers(NON_NEGATIVE),
        "store_cv_results": BOOLEAN,
        "alpha_per_target": BOOLEAN,
    }

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        given = self._training_rows(X, y, sample_weight)
        rows, alphas = given.without_zero_weights(), np.ravel(self.alphas).astype(np.float64)
        if isinstance(given, PartitionedRows) and (self.scoring is not None or self.store_cv_results):
            raise UsageError(
                "scoring and store_cv_results need the rows in memory. Leave them at their defaults."
            )
        search = RidgeSearch(given, alphas, self.fit_intercept, self.scoring)
        if self.cv is not None:
            if self.store_cv_results or self.alpha_per_target:
                raise UsageError(
                    "store_cv_results and alpha_per_target need leave-one-out validation: cv=None."
                )
            scores = search.by_folds(self.cv, groups)
        elif alphas.min() <= 0:
            raise UsageError("Leave-one-out validation needs every alpha above zero. To try zero, pass cv=5.")
        else:
            scores, results = search.by_leaving_out(self.alpha_per_target, self.store_cv_results)
            if results is not None:
                self.cv_results_ = results[:, 0] if self._flat else results

        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=1)
        self.alpha_, self.best_score_ = alphas[best], scores[np.arange(len(best)), best]
        targets = rows.probe().targets().shape[1]
        if len(best) == 1:
            self.alpha_, self.best_score_ = float(self.alpha_[0]), float(self.best_score_[0])
        if len(best) == 1 and (model := search.model(self.alpha_)):
            self.model_ = model
        else:
            self._solve_each(rows, np.resize(self.alpha_, targets))
        self._flat = targets == 1
        return self
