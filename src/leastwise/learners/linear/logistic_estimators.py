"""LogisticRegression and LogisticRegressionCV."""

import copy
import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer

from leastwise.compute.threads import parallel_map
from leastwise.errors import DataError, UsageError
from leastwise.learners.estimator import fitting
from leastwise.learners.inputs import checked_weights
from leastwise.learners.linear.folds import IndexedFolds
from leastwise.learners.linear.inference import summarise
from leastwise.learners.linear.information import MOST_KEPT
from leastwise.learners.linear.logistic import Logistic, information_of, is_flat, solve_logistic
from leastwise.learners.linear.model import Linear, log_probabilities_from, probabilities_from
from leastwise.learners.linear.row_space import RowSpace
from leastwise.learners.linear.shells import LinearClassifier, column_names, group_positions
from leastwise.learners.linear.summary import Summary
from leastwise.learners.parameters import (
    BOOLEAN,
    FRACTION,
    NONE,
    POSITIVE,
    Rule,
    integer,
    number,
    numbers,
    one_of,
)
from leastwise.optimize.certificate import Certificate
from leastwise.record import Floats
from leastwise.rows.matrix import operand
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows, Batch, Rows, class_totals

_STRENGTH = number(0, math.inf, "(]")
_IMPLIED_RATIO: dict[str | None, float] = {"l2": 0.0, "l1": 1.0}


class SeparationWarning(ConvergenceWarning):
    """Some columns tell classes apart without error, so the unpenalised likelihood has no maximum."""


class _LogisticEstimator(LinearClassifier):
    _rules: ClassVar[dict[str, Rule]] = {
        "penalty": one_of("deprecated", "l2", "l1", "elasticnet", None),
        "max_iter": integer(0),
        "intercept_scaling": POSITIVE,
    }
    fit_intercept: bool
    tol: float
    max_iter: int

    def _solve(self, rows: Rows, C: float, l1_ratio: float, **options: Any) -> Logistic:
        options |= {"tol": self.tol, "max_iter": self.max_iter}
        return solve_logistic(rows, len(self.classes_), C, l1_ratio, self.fit_intercept, **options)

    def _require_two_classes(self, rows: Rows) -> None:
        weighted = rows.probe().weight is not None
        present = self.classes_[class_totals(rows, len(self.classes_)) > 0] if weighted else self.classes_
        if len(present) < 2:
            raise DataError(
                f"Fitting needs rows of at least 2 classes, but the data has one class: {present[0]}."
            )

    def _adopt(self, solution: Logistic) -> None:
        self.model_ = solution.model
        if solution.separating is None:
            solution.certificate.warn_unless_converged(type(self).__name__)
            return
        names = column_names(self)
        self.separating_columns_ = [names[column] for column in solution.separating]
        warnings.warn(
            f"Perfect separation: {self.separating_columns_[:10]} predict the class of some or all rows "
            "without error, so their coefficients have no finite best value, and those returned are "
            "arbitrarily large. Use a penalty (a finite C), or drop those columns.",
            SeparationWarning,
            stacklevel=4,
        )

    def predict_proba(self, X: Any) -> Floats:
        return probabilities_from(self._scores(X))

    def predict_log_proba(self, X: Any) -> Floats:
        return log_probabilities_from(self._scores(X))


class LogisticRegression(_LogisticEstimator):
    """Minimises C·Σᵢ weightᵢ·(log loss of row i) + ρ‖W‖₁ + ½(1 − ρ)‖W‖², with ρ = l1_ratio.

    More than two classes use the softmax. `penalty="l1"`, `"l2"` or `None` overrides `l1_ratio` or
    `C`. It stops when the objective is within the share tol² of its minimum, on raw or scaled
    columns alike. With no penalty, it warns of separated classes, and `summary` gives inference.
    """

    _rules: ClassVar[dict[str, Rule]] = {"C": _STRENGTH, "l1_ratio": FRACTION | NONE}

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 1000,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._labelled_source(X, y, sample_weight, check_finite=False).without_zero_weights()
        self._require_two_classes(rows)
        start = self.__dict__.get("model_") if self.warm_start else None
        if start and start.coef.shape != (
            len(self.classes_) if len(self.classes_) > 2 else 1,
            rows.n_columns,
        ):
            start = None
        C = math.inf if self.penalty is None else self.C
        l1_ratio = _IMPLIED_RATIO.get(self.penalty, self.l1_ratio or 0.0)
        solution = self._solve(rows, C, l1_ratio, start=start, progress=self._progress)
        self.n_iter_, self.information_ = np.array([solution.certificate.iterations]), solution.information
        self.separating_columns_ = []
        self._adopt(solution)
        return self

    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Mapping[str, Sequence[str | int]] | None = None,
        names: Sequence[str] | None = None,
        confidence: float = 0.95,
    ) -> Summary:
        """Standard errors, z tests, intervals and odds ratios of an unpenalised fit.

        Given the training rows again, it adds robust (sandwich) errors and the most influential rows.
        `groups` maps a name to columns to be tested as a whole. Weights count as repeated rows.
        """
        model = self._fitted()
        number(0, 1, "()").enforce("summary", "confidence", confidence)
        if self.penalty is not None and math.isfinite(self.C):
            return super().summary()
        if self.separating_columns_:
            raise DataError(
                f"There are no standard errors: {self.separating_columns_[:10]} separate the classes. "
                "Drop those columns, or merge their rare levels."
            )
        rows = None if X is None else self._rows_again(X, y, sample_weight)
        information = self.information_
        if information is None:
            if rows is None or model.coef.size > 2 * MOST_KEPT:
                raise UsageError(
                    "This fit did not converge, or was too large to keep its Hessian. For up to "
                    f"{2 * MOST_KEPT:,} coefficients, pass the training rows: summary(X, y)."
                )
            information = information_of(rows.without_zero_weights(), model, self.fit_intercept)
        names = column_names(self, names)
        return summarise(
            model,
            information,
            names,
            classes=[str(label) for label in self.classes_],
            rows=rows,
            groups=group_positions(groups, names),
            confidence=confidence,
            frequency_weights=True,
        )

    def _rows_again(self, X: Any, y: Any, sample_weight: Any) -> ArrayRows | PartitionedRows:
        twin = copy.copy(self)
        rows = twin._labelled_source(X, y, sample_weight, reset=False)
        if not np.array_equal(twin.classes_, self.classes_):
            raise DataError(f"summary needs the training rows, with the classes {self.classes_.tolist()}.")
        return rows


class LogisticRegressionCV(_LogisticEstimator):
    """Logistic regression, with the `C` and `l1_ratio` that score best over stratified folds.

    `Cs` is a list, or how many values to try between 1e-4 and 1e4. The default score is accuracy.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "Cs": integer(1) | numbers(_STRENGTH),
        "l1_ratios": NONE | numbers(FRACTION),
        "refit": BOOLEAN,
        "use_legacy_attributes": BOOLEAN,
    }

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = None,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 1000,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = True,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes

    def _held_out_score(self, model: Linear, test: Batch) -> Any:
        X, codes = test.X, test.targets()
        if self.scoring == "neg_log_loss":  # computed here, since a fold may lack a class
            return np.average(model.log_probabilities(X)[np.arange(len(codes)), codes], weights=test.weight)
        stand_in = LogisticRegression()
        stand_in.model_, stand_in.classes_, stand_in.n_features_in_ = model, self.classes_, model.n_features
        if self.scoring in (None, "accuracy"):
            return np.average(stand_in.predict(operand(X)) == self.classes_[codes], weights=test.weight)
        weights = {} if test.weight is None else {"sample_weight": test.weight}
        return get_scorer(self.scoring)(stand_in, operand(X), self.classes_[codes], **weights)

    def _search(self, rows: ArrayRows, scored: ArrayRows, groups: Any, l1_ratios: list[float]) -> Any:
        """Solutions and scores, each indexed by fold, l1_ratio and C."""
        folds = IndexedFolds(rows, self.cv, groups, classifier=True)

        def search_fold(fold: int) -> list[tuple[Logistic, float]]:
            train, test, found = folds.train(fold), scored.take(folds.splits[fold][1]).whole(), []
            for l1_ratio in l1_ratios:
                start, is_reduced = None, not l1_ratio and is_flat(train) and np.isfinite(self.Cs_).all()
                posed, expand = RowSpace(train, self.fit_intercept).reduced() if is_reduced else (train, None)
                for C in self.Cs_:
                    solution = self._solve(posed, C, l1_ratio, start=start)
                    start = solution.model
                    solution = solution._replace(model=expand(start)) if expand else solution
                    found.append((solution, self._held_out_score(solution.model, test)))
            return found

        # Small folds spend their time in Python, and large ones use every core in each pass.
        side_by_side = 1e5 < rows.n_rows * rows.n_columns < 4e6
        found = []
        for some in [range(len(folds))] if side_by_side else [[fold] for fold in range(len(folds))]:
            found += [pair for pairs in parallel_map(search_fold, some) for pair in pairs]
            self._progress()
        solutions, scores = zip(*found, strict=True)
        return solutions, np.reshape(scores, (len(folds), len(l1_ratios), -1))

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        rows = self._labelled_rows(X, y, sample_weight)
        self._require_two_classes(rows)
        self.Cs_ = (
            np.logspace(-4, 4, self.Cs) if isinstance(self.Cs, Integral) else np.array(self.Cs, np.float64)
        )
        listed = [0.0] if self.l1_ratios is None else list(self.l1_ratios)
        l1_ratios = [_IMPLIED_RATIO[self.penalty]] if self.penalty in _IMPLIED_RATIO else listed
        # Class weights steer the fit, but not the score.
        scored = rows.with_targets(rows.y, checked_weights(sample_weight, rows.n_rows))
        solutions, scores = self._search(rows, scored, groups, l1_ratios)
        Certificate.worst(each.certificate for each in solutions).warn_unless_converged(type(self).__name__)
        paths = np.array([np.column_stack([each.model.coef, each.model.intercept]) for each in solutions])
        paths = paths.reshape(*scores.shape, *paths.shape[1:])

        # Ties go to the earliest C, which by default is the strongest penalty.
        judged = np.nan_to_num(scores.sum(axis=0, keepdims=True) if self.refit else scores, nan=-np.inf)
        step, ratio = np.divmod(
            judged.transpose(0, 2, 1).reshape(len(judged), -1).argmax(axis=1), len(l1_ratios)
        )
        C, l1_ratio = float(self.Cs_[step].mean()), float(np.take(l1_ratios, ratio).mean())
        mean = paths[np.arange(len(paths)), ratio, step].mean(axis=0)
        self.model_ = Linear(mean[:, :-1].copy(), mean[:, -1].copy())
        if self.refit:
            counted = rows.without_zero_weights()
            start = None if is_flat(counted) and not l1_ratio else self.model_
            self._adopt(self._solve(counted, C, l1_ratio, start=start))
        iterations = np.reshape([each.certificate.iterations for each in solutions], scores.shape)
        self.l1_ratios_ = np.array(l1_ratios)
        self._report(C, l1_ratio, scores, paths if self.fit_intercept else paths[..., :-1], iterations)
        return self

    def _report(self, C: float, l1_ratio: float, scores: Floats, paths: Floats, iterations: Any) -> None:
        """Set the attributes of the search, in either of scikit-learn's layouts."""
        self.C_: Any = C
        self.l1_ratio_: Any = l1_ratio
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths
        self.n_iter_ = iterations
        if not self.use_legacy_attributes:
            return

        def legacy(values: Any) -> Any:
            return values[:, 0] if self.l1_ratios is None else values.swapaxes(1, 2)

        labels = self.classes_.tolist()[-paths.shape[3] :]
        self.C_, self.l1_ratio_ = np.full(len(labels), C), np.full(len(labels), l1_ratio)
        self.scores_ = {label: legacy(scores) for label in labels}
        self.coefs_paths_ = {label: legacy(paths[:, :, :, k]) for k, label in enumerate(labels)}
        self.n_iter_ = legacy(iterations)[None]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score that `scoring` names."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return get_scorer(self.scoring or "accuracy")(self, X, y, **weights)
