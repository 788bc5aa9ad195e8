"""Every estimator beside scikit-learn's, on inputs of shapes and kinds that were not tuned for.

`python -m benchmarks.wide [ESTIMATOR ...]` prints our speed-up in `fit`, then in `predict` or `transform`.
This is a quick search for slow spots, in one process; the quality of fits is judged by the jobs.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.utils import all_estimators, get_tags
from sklearn.utils.validation import has_fit_parameter

import leastwise

PEERS = dict(all_estimators())
SETTINGS = {
    "n_estimators": 10,
    "n_components": 5,
    "n_clusters": 12,
    "random_state": 0,
    "hidden_layer_sizes": (48,),
    "Cs": 4,
}
OWN_SETTINGS = {
    "Lasso": {"alpha": 0.02},
    "ElasticNet": {"alpha": 0.02},
    "LassoCV": {"alphas": 20},
    "ElasticNetCV": {"alphas": 20},
    "MLPClassifier": {"max_iter": 5},
    "MLPRegressor": {"max_iter": 5},
    "LabelSpreading": {"kernel": "knn"},
    "LabelPropagation": {"kernel": "knn"},
    "RandomForestClassifier": {"n_jobs": -1},
    "RandomForestRegressor": {"n_jobs": -1},
}


def same(X):
    return X


# Rows, columns, classes, and what is done to X.
CASES = {
    "100 rows": (100, 7, 2, same),
    "5,000 columns": (150, 5000, 2, same),
    "50 classes": (2500, 24, 50, same),
    "float32": (4000, 37, 3, lambda X: X.astype(np.float32)),
    "Fortran": (4000, 37, 2, np.asfortranarray),
    "pandas": (4000, 37, 2, lambda X: pd.DataFrame(X).add_prefix("x")),
    "Polars": (4000, 37, 2, pl.DataFrame),
    "sparse": (2000, 900, 2, lambda X: sparse.csr_matrix(np.where(X > 2.5, X, 0))),
    "weights": (4000, 37, 2, same),
    "ties": (4000, 11, 2, lambda X: np.sign(X.round())),
    "unscaled": (3000, 13, 2, lambda X: X * np.logspace(-2, 3, X.shape[1]) + 100),
    "grid search": (3000, 19, 2, same),
}


def problem(name, estimator, case):
    n, p, classes, change = CASES[case]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    y = X[:, :7] @ rng.normal(size=7) + rng.normal(size=n)
    if is_classifier(estimator):
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    if name.startswith("Label"):
        y[np.arange(n) % 5 > 0] = -1
    X = np.abs(X).round() if name in ("MultinomialNB", "CategoricalNB") else X
    X = change(X)
    X = abs(X) if name in ("MultinomialNB", "CategoricalNB") and case == "ties" else X
    return X, y, {"sample_weight": rng.exponential(size=n)} if case == "weights" else {}


def applies(estimator, case):
    if case == "sparse":
        return get_tags(estimator).input_tags.sparse and type(estimator).__name__ != "StandardScaler"
    if case == "weights":
        return has_fit_parameter(estimator, "sample_weight")
    if case == "grid search":
        return is_classifier(estimator) or is_regressor(estimator)
    return case != "50 classes" or is_classifier(estimator)


def least_seconds(call, may_compile):
    """The best of up to eight calls."""
    times = []
    while len(times) < 8 and sum(times[may_compile:]) < 0.15:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def seconds(kind, name, case):
    known = kind().get_params()
    estimator = kind(**{key: SETTINGS[key] for key in SETTINGS.keys() & known} | OWN_SETTINGS.get(name, {}))
    X, y, extra = problem(name, estimator, case)
    if case == "grid search":
        estimator = GridSearchCV(clone(estimator), [{}, {}], cv=2, n_jobs=2)
    method = next(one for one in ("predict", "transform", "kneighbors") if hasattr(estimator, one))
    calls = [lambda: estimator.fit(X, y, **extra), lambda: getattr(estimator, method)(X)]
    return np.array([least_seconds(call, kind is not PEERS[name] or case == "grid search") for call in calls])


def cell(name, case):
    kinds = getattr(leastwise, name), PEERS[name]
    if not all(applies(kind(), case) for kind in kinds):
        return "–"
    ours, theirs = (seconds(kind, name, case) for kind in kinds)
    return ", ".join(f"**{ratio:.2f}**" if ratio < 1 else f"{ratio:.1f}" for ratio in theirs / ours)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    shared = [name for name in leastwise.__all__ if name in PEERS and not name.startswith("SelfTraining")]
    parser.add_argument("names", nargs="*", default=shared)
    parser.add_argument("--case", action="append", choices=CASES)
    options = parser.parse_args()
    cases = options.case or list(CASES)
    warnings.simplefilter("ignore")
    print(f"| Estimator | {' | '.join(cases)} |\n|{' --- |' * (len(cases) + 1)}")
    for name in options.names:
        print(f"| {name} | {' | '.join(cell(name, case) for case in cases)} |", flush=True)


if __name__ == "__main__":
    main()
