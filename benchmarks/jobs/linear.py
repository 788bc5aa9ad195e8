"""Least squares, ridge, lasso and logistic regression."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax

from benchmarks import synthetic
from benchmarks.job import OURS, REFERENCE, Job, fits, imported, predicts, usual

linear_model = partial(usual, "linear_model")
DENSE_MEMORY = 0.6


def raw(data: Any) -> Any:
    return synthetic.unscaled(data[0]), data[1]


def residual_squares(model: Any, data: Any) -> float:
    return np.square(data[1] - data[0] @ np.ravel(model.coef_) - model.intercept_).sum()


def ridge_objective(model: Any, data: Any) -> float:
    return residual_squares(model, data) + getattr(model, "alpha_", 1.0) * np.square(model.coef_).sum()


def lasso_objective(model: Any, data: Any) -> float:
    alpha = model.alpha_ if hasattr(model, "alpha_") else model.alpha
    return residual_squares(model, data) / (2 * len(data[1])) + alpha * np.abs(model.coef_).sum()


def logistic_objective(model: Any, data: Any, l1: bool = False) -> float:
    X, y = data
    coef = np.atleast_2d(model.coef_)
    scores = X @ coef.T + model.intercept_
    if len(coef) == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    penalty = np.abs(coef).sum() if l1 else np.square(coef).sum() / 2
    return penalty - log_softmax(scores, axis=1)[np.arange(len(y)), y].sum()


def lassos(alpha: float) -> dict[str, Any]:
    specialists = {name: fits(f"{name}.Lasso", alpha=alpha) for name in ("celer", "skglm")}
    return linear_model("Lasso", intelex=False, alpha=alpha) | specialists


def glum(data: Any) -> Any:
    kind = imported("glum.GeneralizedLinearRegressor")
    return lambda: kind(family="binomial", alpha=1 / len(data[1]), l1_ratio=0).fit(*data)


def one_row() -> Any:
    X, y = synthetic.linear(1000, 20)
    return X, y, X[:1]


def logistic_job(name: str, about: str, data: Any, target: float = 1.0, **peers: Any) -> Job:
    contenders = linear_model("LogisticRegression") | peers
    return Job(name, about, data, contenders, logistic_objective, target, 1e-4, DENSE_MEMORY)


JOBS = [
    Job(
        "least-squares",
        "1M × 100",
        lambda: synthetic.linear(1_000_000, 100),
        linear_model("LinearRegression"),
        residual_squares,
        target=1.5,
        memory_share=DENSE_MEMORY,
    ),
    Job(
        "least-squares-raw",
        "300k × 60, unscaled, Fortran order",
        lambda: (np.asfortranarray((data := raw(synthetic.linear(300_000, 60)))[0]), data[1]),
        linear_model("LinearRegression"),
        residual_squares,
        memory_share=DENSE_MEMORY,
    ),
    Job(
        "ridge",
        "150k × 400",
        lambda: synthetic.linear(150_000, 400),
        linear_model("Ridge"),
        ridge_objective,
        target=1.2,
        memory_share=DENSE_MEMORY,
    ),
    Job(
        "ridge-wide",
        "1k × 15k",
        lambda: synthetic.linear(1000, 15_000),
        linear_model("Ridge", intelex=False),
        ridge_objective,
    ),
    Job(
        "ridge-cv",
        "100k × 100, 40 penalties",
        lambda: synthetic.linear(100_000, 100),
        linear_model("RidgeCV", intelex=False, alphas=np.logspace(-3, 4, 40)),
        ridge_objective,
        target=15,
    ),
    Job(
        "lasso-tall",
        "150k × 300",
        lambda: synthetic.linear(150_000, 300, active=40),
        lassos(0.02),
        lasso_objective,
        target=4,
        slack=1e-4,
        memory_share=DENSE_MEMORY,
    ),
    Job(
        "lasso-tall-dense",
        "150k × 300, most columns selected",
        lambda: synthetic.linear(150_000, 300),
        linear_model("Lasso", intelex=False, alpha=0.005),
        lasso_objective,
        slack=1e-4,
        memory_share=DENSE_MEMORY,
    ),
    Job(
        "lasso-wide",
        "1k × 15k",
        lambda: synthetic.linear(1000, 15_000, active=50),
        lassos(0.05),
        lasso_objective,
        target=3,
        slack=1e-4,
        memory_share=DENSE_MEMORY,
    ),
    Job(
        "lasso-cv",
        "60k × 250, 5 folds",
        lambda: synthetic.linear(60_000, 250, active=40),
        linear_model("LassoCV", intelex=False, n_jobs=-1),
        lasso_objective,
        target=20,
        slack=1e-4,
        memory_share=DENSE_MEMORY,
    ),
    logistic_job("logistic", "500k × 100", lambda: synthetic.linear(500_000, 100, classes=2), 6, glum=glum),
    logistic_job(
        "logistic-raw",
        "100k × 50, unscaled",
        lambda: raw(synthetic.linear(100_000, 50, classes=2)),
        glum=glum,
    ),
    Job(
        "logistic-sparse",
        "150k × 60k, text",
        lambda: synthetic.documents(150_000, 60_000),
        {
            OURS: fits("leastwise.LogisticRegression"),
            REFERENCE: fits("sklearn.linear_model.LogisticRegression", solver="liblinear"),
            "scikit-learn lbfgs": fits("sklearn.linear_model.LogisticRegression"),
        },
        logistic_objective,
        target=3,
        slack=1e-4,
    ),
    Job(
        "logistic-l1",
        "100k × 100, L1",
        lambda: synthetic.linear(100_000, 100, classes=2, active=20),
        linear_model("LogisticRegression", intelex=False, l1_ratio=1, solver="liblinear"),
        partial(logistic_objective, l1=True),
        slack=1e-4,
    ),
    logistic_job("softmax", "100k × 100, 10 classes", lambda: synthetic.linear(100_000, 100, classes=10), 3),
    logistic_job("logistic-small", "600 × 12", lambda: synthetic.linear(600, 12, classes=2), 5),
    Job(
        "linear-predict-one",
        "1 row, 20 columns",
        one_row,
        linear_model("Ridge", action=predicts),
        lambda predicted, data: abs(predicted[0] - data[1][0]),
        target=10,
    ),
]
