"""Lasso, ElasticNet, their cross-validated forms, and the penalty path."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from leastwise.compute.threads import using_threads
from leastwise.learners.estimator import fitting
from leastwise.learners.linear.elastic_net import GramSolver, Settings
from leastwise.learners.linear.folds import folds_of
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.learners.linear.path import PathSearch, Solver, follow, penalty_grid, solver_for
from leastwise.learners.linear.shells import LinearRegressor
from leastwise.learners.linear.working_set import WorkingSetSolver, prefers_gram
from leastwise.learners.parameters import (
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    POSITIVE,
    Rule,
    integer,
    numbers,
    one_of,
)
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.record import Floats
from leastwise.rows.derived import one_target

_GRID = integer(1) | numbers(NON_NEGATIVE)


class _SparseRegressor(LinearRegressor):
    _rules: ClassVar[dict[str, Rule]] = {
        "max_iter": integer(1),
        "positive": BOOLEAN,
        "selection": one_of("cyclic", "random"),
    }
    fit_intercept: bool
    positive: bool
    tol: float
    max_iter: int
    n_iter_: Any
    dual_gap_: Any

    def _settings(self) -> Settings:
        return Settings(self.fit_intercept, self.positive, self.tol, self.max_iter)

    @classmethod
    def path(cls, X: Any, y: Any, **options: Any) -> tuple[Floats, ...]:
        """`lasso_path` for the lasso, and otherwise `enet_path`."""
        return (lasso_path if issubclass(cls, Lasso | LassoCV) else enet_path)(X, y, **options)

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(self._fitted().coef)


class ElasticNet(_SparseRegressor):
    """Minimises Σᵢ weightᵢ·(yᵢ − w·xᵢ − b)² / 2Σweight + alpha·(ρ‖w‖₁ + ½(1 − ρ)‖w‖²), with ρ = l1_ratio.

    It stops when the duality gap is the share tol² of the objective. Several targets are fitted apart.
    """

    _rules: ClassVar[dict[str, Rule]] = {"alpha": NON_NEGATIVE, "l1_ratio": FRACTION}
    _several_targets = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        rows = self._labelled_source(X, y, sample_weight, check_finite=False)[0].without_zero_weights()
        targets = rows.probe().targets().shape[1]
        equations = NormalEquations.of(rows, self.fit_intercept) if prefers_gram(rows, targets) else None
        start = self.__dict__.get("model_") if self.warm_start else None
        # With several targets there is no whole model to show until the end.
        progress: Progress = self._progress if targets == 1 else lambda model=None: self._progress()
        self._flat, solutions = targets == 1, []
        for target in range(targets):
            solver: Solver
            if equations is None:
                solver = WorkingSetSolver(one_target(rows, target), self._settings())
            else:
                solver = GramSolver(equations, self._settings(), target)
            if start is not None and start.coef.shape == (targets, rows.n_columns):
                solver.coef[:] = start.coef[target].clip(min=0 if self.positive else None)
            solutions.append(solver.solve(self.alpha, self.l1_ratio, progress))
        models, certificates, gaps = zip(*solutions, strict=True)
        Certificate.worst(certificates).warn_unless_converged(type(self).__name__)
        self.model_ = Linear.stacked(models)
        iterations = [certificate.iterations for certificate in certificates]
        self.n_iter_, self.dual_gap_ = (
            (iterations[0], gaps[0]) if targets == 1 else (iterations, np.array(gaps))
        )
        return self


class Lasso(ElasticNet):
    """The elastic net with l1_ratio = 1: minimises Σᵢ weightᵢ·(yᵢ − w·xᵢ − b)² / 2Σweight + alpha·‖w‖₁."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            alpha=alpha,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )


class ElasticNetCV(_SparseRegressor):
    """The elastic net, with the `alpha` and `l1_ratio` that give the least mean squared error over folds.

    `alphas` lists penalties, or counts those to try from the least that selects nothing to `eps` of it.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "alphas": _GRID,
        "eps": POSITIVE,
        "l1_ratio": FRACTION | numbers(FRACTION),
    }

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        rows, _ = self._labelled_source(X, y, sample_weight, check_finite=False)
        search = PathSearch(folds_of(rows, self.cv, groups), self._settings())
        solver, l1_ratios = search.solver(), np.ravel(self.l1_ratio).tolist()
        grids = np.array([penalty_grid(solver, self.alphas, l1_ratio, self.eps) for l1_ratio in l1_ratios])
        errors, searched = search.errors(grids, l1_ratios, self._progress)
        ratio, step = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
        self.alpha_, self.l1_ratio_, self.mse_path_ = grids[ratio, step], l1_ratios[ratio], np.squeeze(errors)
        self.alphas_ = grids if len(grids) > 1 and isinstance(self.alphas, Integral) else grids[0]
        # A few larger penalties first keep the working set small on the way.
        path = follow(solver, grids[ratio, step % 10 : step + 1 : 10], self.l1_ratio_)
        self.model_, certificate, self.dual_gap_ = path[-1]
        self.n_iter_ = certificate.iterations
        Certificate.worst([searched, certificate]).warn_unless_converged(type(self).__name__)
        return self


class LassoCV(ElasticNetCV):
    """The lasso, with the `alpha` that gives the least mean squared error over folds."""

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            copy_X=copy_X,
            cv=cv,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = None,
    coef_init: Any = None,
    return_n_iter: bool = False,
    positive: bool = False,
    fit_intercept: bool = False,
    sample_weight: Any = None,
    tol: float = 1e-4,
    max_iter: int = 1000,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    verbose: int = False,
    check_input: bool = True,
) -> tuple[Floats, ...]:
    """The elastic net for one target along falling penalties: (alphas, coefs, dual_gaps).

    `coefs` has shape (columns, alphas). `alphas` is a list or a count, by default 100. As in
    scikit-learn, there is no intercept by default. The last five parameters change nothing.
    """
    alphas = (n_alphas or 100) if alphas is None else alphas
    checker = ElasticNetCV(
        alphas=alphas, l1_ratio=l1_ratio, eps=eps, positive=positive, tol=tol, max_iter=max_iter
    )
    checker._check_parameters()
    with using_threads():
        rows = checker._labelled_source(X, y, sample_weight)[0].without_zero_weights()
        solver = solver_for(rows, Settings(fit_intercept, positive, tol, max_iter), 100)
        grid = penalty_grid(solver, alphas, l1_ratio, eps)
        if coef_init is not None:
            solver.coef[:] = np.clip(coef_init, 0 if positive else -np.inf, np.inf)
        models, certificates, gaps = zip(*follow(solver, grid, l1_ratio), strict=True)
    Certificate.worst(certificates).warn_unless_converged("The path")
    path = grid, Linear.stacked(models).coef.T, np.array(gaps)
    return (
        (*path, np.array([certificate.iterations for certificate in certificates])) if return_n_iter else path
    )


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Floats, ...]:
    """`enet_path` with l1_ratio = 1."""
    return enet_path(X, y, l1_ratio=1.0, **options)
