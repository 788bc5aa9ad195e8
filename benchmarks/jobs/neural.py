"""Networks and stochastic gradient descent."""

from typing import Any

import numpy as np
from sklearn.metrics import log_loss

from benchmarks import synthetic
from benchmarks.job import Job, predicts, usual


def with_test_rows(X: Any, y: Any, held: int) -> tuple[Any, ...]:
    return X[held:], y[held:], X[:held], y[:held]


def held_out_log_loss(model: Any, data: Any) -> float:
    return log_loss(data[3], model.predict_proba(data[2]))


def held_out_squared_error(model: Any, data: Any) -> float:
    return float(np.mean((model.predict(data[2]) - data[3]) ** 2))


def sgd_objective(model: Any, data: Any) -> float:
    """The mean loss plus the ridge penalty, summed over one-against-the-rest problems."""
    X, y = data[:2]
    scores = X @ np.atleast_2d(model.coef_).T + model.intercept_
    if model.loss == "squared_error":
        losses = 0.5 * (scores[:, 0] - y) ** 2
    else:
        margins = scores * np.where(y[:, None] == model.classes_[-scores.shape[1] :], 1, -1)
        losses = np.maximum(0, 1 - margins) if model.loss == "hinge" else np.logaddexp(0, -margins)
    return float(losses.sum() / len(y) + 0.5 * model.alpha * np.sum(model.coef_**2))


def network(name: str, about: str, n: int, p: int, classes: int, target: float = 1, **parameters: Any) -> Job:
    kind = "MLPClassifier" if classes else "MLPRegressor"
    return Job(
        name,
        about,
        lambda: with_test_rows(*synthetic.nonlinear(n + 5000, p, classes=classes), 5000),
        usual("neural_network", kind, intelex=False, random_state=0, **parameters),
        held_out_log_loss if classes else held_out_squared_error,
        target,
        slack=0.05,  # both start from the same weights, but shuffle differently
    )


def sgd(name: str, about: str, data: Any, loss: str, target: float = 1) -> Job:
    kind = "SGDRegressor" if loss == "squared_error" else "SGDClassifier"
    contenders = usual("linear_model", kind, intelex=False, loss=loss, random_state=0)
    # scikit-learn stops well short of the optimum; the slack lets it count as a rival all the same.
    return Job(name, about, data, contenders, sgd_objective, target, slack=0.25)


JOBS = [
    network(
        "mlp", "128-64, 10 epochs, 40k × 60", 40_000, 60, 4, 3, hidden_layer_sizes=(128, 64), max_iter=10
    ),
    network("mlp-small", "100 units, 200 epochs, 600 × 12", 600, 12, 0, tol=0.0),
    network(
        "mlp-large",
        "512-256, 2 epochs, 10k × 784",
        10_000,
        784,
        10,
        hidden_layer_sizes=(512, 256),
        max_iter=2,
    ),
    Job(
        "mlp-predict",
        "128-64, 100k rows × 60",
        lambda: with_test_rows(*synthetic.nonlinear(110_000, 60), 100_000),
        usual(
            "neural_network",
            "MLPRegressor",
            intelex=False,
            action=predicts,
            hidden_layer_sizes=(128, 64),
            max_iter=10,
            random_state=0,
        ),
        lambda predicted, data: float(np.mean((predicted - data[3]) ** 2)),
        slack=0.05,
    ),
    sgd("sgd-regression", "200k × 100", lambda: synthetic.linear(200_000, 100), "squared_error", 3),
    sgd("sgd-hinge", "200k × 100", lambda: synthetic.linear(200_000, 100, classes=2), "hinge", 3),
    sgd("sgd-logistic", "500k × 10", lambda: synthetic.linear(500_000, 10, classes=2), "log_loss", 3),
    sgd("sgd-classes", "10 classes, 50k × 50", lambda: synthetic.linear(50_000, 50, classes=10), "hinge"),
    sgd("sgd-text", "sparse, 100k × 60k", lambda: synthetic.documents(100_000, 60_000), "hinge"),
    sgd("sgd-small", "600 × 12", lambda: synthetic.linear(600, 12), "squared_error"),
]
