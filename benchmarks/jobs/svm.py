"""Support vector machines. Quality is the objective, computed here from the fitted attributes."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks import synthetic
from benchmarks.job import Job, predicts, usual


def held_out(X: Any, y: Any, count: int) -> tuple[Any, ...]:
    return X[:-count], y[:-count], X[-count:], y[-count:]


def pixels(n: int, classes: int) -> tuple[Any, Any]:
    """784 columns between 0 and 1 that depend on 20 hidden ones, in classes of ten overlapping groups."""
    hidden, group = synthetic.groups(n, 20, 10 * classes)
    rng = np.random.default_rng(15)
    X = hidden @ rng.normal(0, 0.15, (20, 784)) + rng.normal(0, 0.1, (n, 784))
    return X.clip(0, 1), group % classes


def negative_dual(model: Any, data: Any) -> float:
    """Of a Gaussian machine with one decision and the default gamma."""
    X, y = data[:2]
    beta = np.ravel(model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_)
    variance = X.power(2).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    vectors, gamma = X[model.support_], 1 / (X.shape[1] * variance)
    parts = [slice(start, start + 500) for start in range(0, len(beta), 500)]
    square = sum(beta[part] @ rbf_kernel(vectors[part], vectors, gamma) @ beta for part in parts)
    if hasattr(model, "classes_"):
        return square / 2 - np.abs(beta).sum()
    return square / 2 - beta @ y[model.support_] + model.epsilon * np.abs(beta).sum()


def error_rate(model: Any, data: Any) -> float:
    return wrong_labels(model.predict(data[2]), data)


def wrong_labels(labels: Any, data: Any) -> float:
    return np.mean(labels != data[3])


def primal(model: Any, data: Any) -> float:
    """Of a linear machine with one decision. Only liblinear's objective penalises the intercept."""
    X, y = data[:2]
    coef, intercept = np.ravel(model.coef_), np.ravel(model.intercept_)[0]
    scores, loss = X @ coef + intercept, getattr(model, "loss", "")
    lack = 1 - (2 * y - 1) * scores if hasattr(model, "classes_") else np.abs(y - scores) - model.epsilon
    penalty = coef @ coef + (intercept**2 if loss else 0)
    return penalty / 2 + model.C * np.sum(np.maximum(lack, 0) ** (2 if "squared" in loss else 1))


def unscaled(data: tuple[Any, Any]) -> tuple[Any, Any]:
    return synthetic.unscaled(data[0]), data[1]


JOBS = [
    Job(
        "svc",
        "20k × 25, RBF",
        lambda: synthetic.nonlinear(20_000, 25, classes=2),
        usual("svm", "SVC"),
        negative_dual,
        target=4,
    ),
    Job(
        "svr",
        "15k × 25, RBF",
        lambda: synthetic.nonlinear(15_000, 25),
        usual("svm", "SVR"),
        negative_dual,
        target=4,
    ),
    Job(
        "svc-predict",
        "20k rows, fitted on 20k × 25",
        lambda: held_out(*synthetic.nonlinear(40_000, 25, classes=2), 20_000),
        usual("svm", "SVC", action=predicts),
        wrong_labels,
        target=4,
        slack=0.01,
    ),
    Job(
        "svc-large-c",
        "6k × 10, RBF, C = 100",
        lambda: synthetic.nonlinear(6_000, 10, classes=2),
        usual("svm", "SVC", C=100),
        negative_dual,
    ),
    Job("svc-wide", "5k × 784, RBF", lambda: pixels(5_000, 2), usual("svm", "SVC"), negative_dual),
    Job(
        "svc-wide-classes",
        "5k × 784, 10 classes",
        lambda: held_out(*pixels(6_000, 10), 1_000),
        usual("svm", "SVC"),
        error_rate,
        slack=0.02,
    ),
    Job(
        "svc-wide-predict",
        "2k rows, fitted on 3k × 784",
        lambda: held_out(*pixels(5_000, 2), 2_000),
        usual("svm", "SVC", action=predicts),
        wrong_labels,
        slack=0.02,
    ),
    Job(
        "svc-26-classes",
        "13k × 16, C = 10",
        lambda: held_out(*synthetic.groups(15_000, 16, 26), 2_000),
        usual("svm", "SVC", C=10),
        error_rate,
        slack=0.02,
    ),
    Job(
        "svc-26-classes-predict",
        "3k rows, fitted on 8k × 16",
        lambda: held_out(*synthetic.groups(11_000, 16, 26), 3_000),
        usual("svm", "SVC", action=predicts),
        wrong_labels,
        slack=0.02,
    ),
    Job(
        "svc-text",
        "2k × 20k, sparse, RBF",
        lambda: synthetic.documents(2_000, 20_000),
        usual("svm", "SVC", intelex=False),
        negative_dual,
    ),
    Job(
        "svc-linear",
        "8k × 25, linear kernel",
        lambda: synthetic.linear(8_000, 25, classes=2),
        usual("svm", "SVC", kernel="linear"),
        primal,
    ),
    Job(
        "svc-small",
        "150 × 4, 3 classes",
        lambda: held_out(*synthetic.groups(250, 4, 3), 100),
        usual("svm", "SVC"),
        error_rate,
    ),
    Job(
        "linear-svc",
        "250k × 70",
        lambda: synthetic.linear(250_000, 70, classes=2),
        usual("svm", "LinearSVC", intelex=False),
        primal,
        target=8,
        memory_share=0.6,
    ),
    Job(
        "linear-svc-unscaled",
        "10k × 30, unscaled",
        lambda: unscaled(synthetic.linear(10_000, 30, classes=2)),
        usual("svm", "LinearSVC", intelex=False),
        primal,
    ),
    Job(
        "linear-svc-hinge",
        "100k × 30, hinge",
        lambda: synthetic.linear(100_000, 30, classes=2),
        usual("svm", "LinearSVC", loss="hinge", intelex=False),
        primal,
    ),
    Job(
        "linear-svc-text",
        "30k × 50k, sparse",
        lambda: synthetic.documents(30_000, 50_000),
        usual("svm", "LinearSVC", intelex=False),
        primal,
    ),
    Job(
        "linear-svc-wide",
        "500 × 8k",
        lambda: synthetic.linear(500, 8_000, classes=2),
        usual("svm", "LinearSVC", intelex=False),
        primal,
    ),
    Job(
        "linear-svr",
        "50k × 30",
        lambda: synthetic.linear(50_000, 30),
        usual("svm", "LinearSVR", intelex=False),
        primal,
    ),
    Job(
        "linear-svr-text",
        "30k × 50k, sparse",
        lambda: synthetic.documents(30_000, 50_000, classes=0),
        usual("svm", "LinearSVR", intelex=False),
        primal,
    ),
]
