"""Probabilities from the decisions of pairs of classes."""

import numpy as np

from leastwise.record import Array, Floats

_SUREST = 1e-7  # libsvm's limit on a pair's probability


def _chance(exponent: Floats) -> Floats:
    """1 / (1 + eˣ)."""
    return 0.5 - 0.5 * np.tanh(0.5 * exponent)


def fit_sigmoid(decisions: Floats, positive: Array, weight: Floats) -> Floats:
    """A and B of P(positive) = 1 / (1 + exp(A·decision + B)), by Newton's method on Platt's soft targets."""
    ayes, noes = weight @ positive, weight @ ~positive
    if not (ayes and noes):
        return np.array([0.0, 40.0 * np.sign(noes - ayes)])
    target = np.where(positive, (ayes + 1) / (ayes + 2), 1 / (noes + 2))
    # Standardised decisions keep the Hessian well scaled, even where a small C makes them all but equal.
    mean, spread = decisions.mean(), decisions.std() or 1.0
    design = np.array([(decisions - mean) / spread, np.ones(len(decisions))])

    def loss(pair: Floats) -> float:
        exponent = pair @ design
        return weight @ (np.logaddexp(0, exponent) - (1 - target) * exponent)

    pair = np.array([0.0, np.log((noes + 1) / (ayes + 1))])
    value, ridge = loss(pair), 1e-12 * (ayes + noes) * np.eye(2)
    for _ in range(100):
        chance = _chance(pair @ design)
        slope = design @ (weight * (target - chance))
        step = np.linalg.solve(design * (weight * chance * (1 - chance)) @ design.T + ridge, slope)
        if not slope @ step > 1e-13 * value:
            break
        while (trial := loss(pair - step)) > value:
            step /= 2
        pair, value = pair - step, trial
    return np.array([pair[0] / spread, pair[1] - pair[0] * mean / spread])


def couple(decisions: Floats, sigmoids: Floats, classes: int) -> Floats:
    """The p that minimises Σ (rⱼᵢ·pᵢ − rᵢⱼ·pⱼ)² with Σp = 1, where rᵢⱼ is the chance that i beats j.

    `decisions` is (pairs, rows), positive for a pair's first class. Wu, Lin and Weng (2004), second method.
    """
    first = np.clip(_chance(decisions.T * sigmoids[:, 0] + sigmoids[:, 1]), _SUREST, 1 - _SUREST)
    if classes == 2:
        return np.hstack([first, 1 - first])
    beats, (i, j) = np.zeros((len(first), classes, classes)), np.triu_indices(classes, 1)
    beats[:, i, j], beats[:, j, i] = first, 1 - first
    # Adding 11ᵀ to the quadratic form changes nothing on Σp = 1, and makes it definite.
    form = 1 - beats * beats.transpose(0, 2, 1)
    form[:, range(classes), range(classes)] += np.einsum("nji,nji->ni", beats, beats)
    unscaled = np.maximum(np.linalg.solve(form, np.ones(classes)), np.finfo(float).tiny)
    return unscaled / unscaled.sum(axis=1, keepdims=True)
