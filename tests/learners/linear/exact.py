"""Solutions in rational arithmetic, and inputs that are hard for floating point."""

from fractions import Fraction

import numpy as np

rational = np.vectorize(Fraction, otypes=[object])


def _solved(system):
    for k in range(len(system)):
        pivot = system[k] / system[k, k]
        system = system - np.outer(system[:, k], pivot)
        system[k] = pivot
    return system[:, -1]


def exact_ridge(X, y, alpha=0, weight=None, intercept=True):
    """Coefficients and intercept, by eliminating the normal equations of [X, 1] in fractions."""
    p = X.shape[1]
    Z = rational(np.column_stack([X, np.ones(len(y))][: 1 + intercept]).astype(float))
    weighted = Z.T if weight is None else Z.T * rational(weight)
    system = np.column_stack([weighted @ Z, weighted @ rational(y)])
    system[range(p), range(p)] += Fraction(alpha)
    solution = _solved(system).astype(float)
    return solution[:p], solution[p] if intercept else 0.0


def exact_wide_ridge(X, y, alpha, weight, intercept):
    """The same through the products between rows, which are fewer."""
    X, y, weight = rational(X), rational(y), rational(weight)
    x_mean, y_mean = (weight @ part / weight.sum() * intercept for part in (X, y))
    Z = X - x_mean
    coef = _solved(np.column_stack([Z @ Z.T + np.diag(Fraction(alpha) / weight), y - y_mean])) @ Z
    return coef.astype(float), float(y_mean - coef @ x_mean)


def raw_columns(rng, n, p, correlation=0.8):
    """Correlated standard columns, and the same in wildly different units and on large offsets."""
    Z = np.sqrt(correlation) * rng.normal(size=(n, 1)) + np.sqrt(1 - correlation) * rng.normal(size=(n, p))
    return Z, (Z + rng.normal(size=p) * 10 ** rng.uniform(0, 3, p)) * 10 ** rng.uniform(-4, 6, p)
