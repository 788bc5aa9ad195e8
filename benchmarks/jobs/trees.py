"""Decision trees and random forests. Quality is the error on held-out rows."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import synthetic
from benchmarks.job import Job, fits, predicts, usual

# Two forests that differ only in their seeds are about this far apart, or further on small data.
SLACK, SMALL_SLACK = 0.02, 0.1


def held_out(
    make: Callable[..., Any], n: int, p: int, tests: int = 50_000, **options: Any
) -> Callable[[], Any]:
    def data() -> Any:
        X, y = make(n + tests, p, **options)
        return X[:n], y[:n], X[n:], y[n:]

    return data


nonlinear = functools.partial(held_out, synthetic.nonlinear)


def mismatch(predicted: Any, data: Any) -> float:
    y = data[3]
    return np.mean((predicted - y) ** 2 if y.dtype.kind == "f" else predicted != y)


def error(model: Any, data: Any) -> float:
    return mismatch(model.predict(data[2]), data)


def tree(kind: str) -> Any:
    return usual("tree", f"DecisionTree{kind}", intelex=False, random_state=0)


def forest(kind: str, trees: int, **options: Any) -> Any:
    return usual("ensemble", f"RandomForest{kind}", n_estimators=trees, n_jobs=-1, random_state=0, **options)


def predicts_one_row(path: str, **parameters: Any) -> Any:
    """The timed call predicts one row; the model comes back with it, to be judged on all of them."""

    def prepare(data: Any) -> Callable[[], Any]:
        model, row = fits(path, **parameters | {"n_jobs": 1})(data)(), data[2][:1]
        return lambda: (model.predict(row), model)

    return prepare


JOBS = [
    Job("tree", "200k × 30", nonlinear(200_000, 30, classes=2), tree("Classifier"), error, 10, SLACK),
    Job("tree-regression", "50k × 20", nonlinear(50_000, 20), tree("Regressor"), error, 1, SLACK),
    Job(
        "forest",
        "100k × 30, 60 trees",
        nonlinear(100_000, 30, classes=2),
        forest("Classifier", 60),
        error,
        3.5,
        SLACK,
    ),
    Job(
        "forest-regression",
        "40k × 20, 60 trees",
        nonlinear(40_000, 20),
        forest("Regressor", 60),
        error,
        3,
        SLACK,
    ),
    Job(
        "forest-predict",
        "200k rows, 60 trees of 100k × 30",
        nonlinear(100_000, 30, tests=200_000, classes=2),
        forest("Classifier", 60, action=predicts),
        mismatch,
        3,
        SLACK,
    ),
    Job(
        "forest-small",
        "600 × 12, 60 trees",
        nonlinear(600, 12, classes=2),
        forest("Classifier", 60),
        error,
        2,
        SMALL_SLACK,
    ),
    Job(
        "forest-predict-one",
        "12 columns, 100 trees",
        nonlinear(5_000, 12, classes=2),
        forest("Classifier", 100, action=predicts_one_row),
        lambda result, data: error(result[1], data),
        10,
        SMALL_SLACK,
    ),
    Job(
        "forest-predict-few",
        "300 rows, 100 trees",
        nonlinear(5_000, 12, tests=300),
        forest("Regressor", 100, action=predicts),
        mismatch,
        1,
        SMALL_SLACK,
    ),
    Job(
        "forest-26-classes",
        "20k × 16, 40 trees",
        held_out(synthetic.groups, 20_000, 16, k=26),
        forest("Classifier", 40),
        error,
        1,
        SLACK,
    ),
    Job(
        "forest-500-columns",
        "10k × 500, 40 trees",
        nonlinear(10_000, 500, tests=20_000, classes=2),
        forest("Classifier", 40),
        error,
        1,
        SMALL_SLACK,
    ),
    Job(
        "forest-sparse",
        "10k × 20k text, 10 trees",
        held_out(synthetic.documents, 10_000, 20_000, tests=10_000),
        forest("Classifier", 10, intelex=False),
        error,
        1,
        SMALL_SLACK,
    ),
]
