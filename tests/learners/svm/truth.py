"""Data for the tests, and objectives and optimality conditions worked out apart from the product."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, float)


def sample(n, p, classes=0, seed=0):
    """A curved, noisy target, cut into equal classes if any are asked for."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + X[:, 0] * X[:, -1] / 2 + rng.normal(0, 0.4, n)
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def scattered(n, p, classes=0):
    X, y = sample(n, p, classes)
    X[:, 2:] *= np.random.default_rng(1).random((n, p - 2)) < 0.03
    return sparse.csr_array(X), y


def kernel_matrix(model, A, B):
    A, B, gamma = dense(A), dense(B), model._gamma
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if model.kernel == "linear":
        return A @ B.T
    inner = gamma * A @ B.T + model.coef0
    return np.tanh(inner) if model.kernel == "sigmoid" else inner**model.degree


def signed_problem(model, y, weight=1.0):
    """The target, the bounds on β, and ε."""
    cost = model.C * weight * np.ones(len(y))
    if hasattr(model, "classes_"):
        return 2.0 * y - 1, -cost * (y == 0), cost * (y == 1), 0.0
    return y, -cost, cost, model.epsilon


def all_coefficients(model, n):
    beta = np.zeros(n)
    beta[model.support_] = dense(model.dual_coef_)[0]
    return beta


def dual_objective(model, X, y):
    (target, _, _, epsilon), beta = signed_problem(model, y), all_coefficients(model, len(y))
    return target @ beta - epsilon * np.abs(beta).sum() - beta @ kernel_matrix(model, X, X) @ beta / 2


def violation(model, X, y, weight=1.0):
    """How far the worst row is from the optimality conditions, after asserting feasibility."""
    (target, lower, upper, epsilon), beta = signed_problem(model, y, weight), all_coefficients(model, len(y))
    assert np.all((lower <= beta) & (beta <= upper))
    assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum()
    support = model.support_
    residual = target - kernel_matrix(model, X, X[support]) @ beta[support] - model.intercept_[0]
    up = (residual - np.where(beta < 0, -epsilon, epsilon))[beta < upper]
    down = (residual + np.where(beta > 0, -epsilon, epsilon))[beta > lower]
    return 2 * max(up.max(initial=0), -down.min(initial=0))


def lack(model, X, y):
    """Each row's unsquared loss under a linear model with one decision."""
    scores = X @ dense(model.coef_).ravel() + np.ravel(model.intercept_)[0]
    short = 1 - (2 * y - 1) * scores if hasattr(model, "classes_") else np.abs(y - scores) - model.epsilon
    return np.maximum(short, 0)


def primal_objective(model, X, y):
    coef, loss = dense(model.coef_).ravel(), getattr(model, "loss", "")
    if loss:
        coef = np.append(coef, np.ravel(model.intercept_) / model.intercept_scaling)
    penalty = np.abs(coef).sum() if getattr(model, "penalty", "") == "l1" else coef @ coef / 2
    return penalty + model.C * np.sum(lack(model, X, y) ** (2 if "squared" in loss else 1))
