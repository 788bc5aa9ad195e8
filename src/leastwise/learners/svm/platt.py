"""Probabilities from the decisions of pairs of classes."""

from typing import Any

import numpy as np

from leastwise.record import Array, Floats, Integers

_SUREST = 1e-7  # libsvm's limit on a pair's probability


def _chance(exponent: Floats) -> Floats:
    """1 / (1 + eˣ)."""
    return 0.5 - 0.5 * np.tanh(0.5 * exponent)


def fit_sigmoids(decisions: Floats, positive: Array, weight: Floats, owner: Integers, count: int) -> Floats:
    """A and B of P(positive) = 1 / (1 + exp(A·decision + B)) for `count` problems, with shape (count, 2).

    Newton's method on Platt's soft targets, for all at once. `owner` gives each entry's problem.
    """

    def summed(values: Any) -> Floats:
        return np.bincount(owner, weight * values, count).astype(np.float64)

    ayes, noes = summed(positive), summed(~positive)
    total, target = ayes + noes + 1e-300, np.where(positive, 1 - 1 / (ayes[owner] + 2), 1 / (noes[owner] + 2))
    # Standardised decisions keep the Hessian well scaled, even where a small C makes them all but equal.
    mean = summed(decisions) / total
    spread = np.sqrt(summed((decisions - mean[owner]) ** 2) / total) + 1e-12 * np.abs(mean) + 1e-100
    x = (decisions - mean[owner]) / spread[owner]

    def loss_at(pairs: Floats) -> tuple[Floats, Floats]:
        exponent = pairs[0, owner] * x + pairs[1, owner]
        return summed(np.log1p(np.exp(-np.abs(exponent))) + (target - (exponent < 0)) * exponent), exponent

    pairs, length = np.array([np.zeros(count), np.log((noes + 1) / (ayes + 1))]), np.ones(count)
    value, exponent = loss_at(pairs)
    for _ in range(200):
        chance = _chance(exponent)
        miss, bend = target - chance, chance * (1 - chance) + 1e-12
        slope = np.array([summed(miss * x), summed(miss)])
        aa, ab, bb = summed(bend * x * x) + 1e-12 * total, summed(bend * x), summed(bend)
        step = np.array([bb * slope[0] - ab * slope[1], aa * slope[1] - ab * slope[0]]) / (
            aa * bb - ab * ab + 1e-300
        )
        if not (length * (slope * step).sum(axis=0) > 1e-12 * value).any():
            break
        trial, trial_exponent = loss_at(pairs - length * step)
        better = trial < value
        pairs, value = pairs - better * length * step, np.where(better, trial, value)
        exponent, length = (
            np.where(better[owner], trial_exponent, exponent),
            np.where(better, 1.0, length / 2),
        )
    sigmoids = np.array([pairs[0] / spread, pairs[1] - pairs[0] * mean / spread])
    # A class without weight has no chance.
    return np.where(ayes * noes > 0, sigmoids, np.outer([0, 40], np.sign(noes - ayes))).T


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
