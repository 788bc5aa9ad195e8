"""Minimising ½wᵀGw − cᵀw + Σⱼ l1ⱼ·|wⱼ|, optionally with w ≥ 0, for a positive semidefinite G.

Coordinate descent finds which weights are not zero, and their signs. It crawls when columns are
correlated, so between sweeps the weights jump to the exact minimum for those signs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import uint64

from leastwise.compute.kernel import summing_kernel
from leastwise.optimize.cholesky import damped_cholesky
from leastwise.record import Floats, Integers

_WORK_IN_ONE_CALL = 500_000_000


@summing_kernel
def _sweeps(gram: Floats, l1: Floats, positive: bool, coef: Floats, slope: Floats, count: int) -> bool:
    """Minimise along each coordinate in turn, `count` times or until rounding is all that is left.

    With s = c − Gw and z = sⱼ + Gⱼⱼwⱼ, the best wⱼ is sign(z)·max(|z| − l1ⱼ, 0) / Gⱼⱼ.
    Updates `coef` (w) and `slope` (s) in place. Returns whether the last sweep changed no sign.
    """
    settled = True
    for _ in range(count):
        settled, gain, size = True, 0.0, 0.0
        for j in range(len(coef)):
            z = slope[j] + gram[j, j] * coef[j]
            excess = (z if positive else abs(z)) - l1[j]
            best = np.copysign(excess, z) / gram[j, j] if excess > 0 and gram[j, j] > 0 else 0.0
            step = best - coef[j]
            if step != 0.0:
                settled &= best * coef[j] > 0
                gain += step * step * gram[j, j]
                size += best * best * gram[j, j]
                coef[j] = best
                for k in range(len(coef)):
                    slope[k] -= step * gram[j, k]
        if gain <= 1e-26 * size:
            break
    return settled


@summing_kernel
def _solve_in_place(factor: Floats, size: int, vector: Floats) -> None:
    """Solve RᵀR·x = vector, for the leading `size` rows and columns of the upper factor R."""
    for i in range(size):
        vector[i] = known = vector[i] / factor[i, i]
        for j in range(uint64(i + 1), uint64(size)):
            vector[j] -= known * factor[i, j]
    for i in range(size - 1, -1, -1):
        rest = vector[i]
        for j in range(uint64(i + 1), uint64(size)):
            rest -= factor[i, j] * vector[j]
        vector[i] = rest / factor[i, i]


@summing_kernel
def _delete_column(factor: Floats, size: int, gone: int, spare: Floats) -> None:
    """Make R the factor without one variable: close the gap, and rotate its row into those below."""
    one = uint64(1)
    for j in range(uint64(gone), uint64(size - 1)):
        spare[j] = factor[gone, j + one]
    for i in range(gone):
        for j in range(uint64(gone), uint64(size - 1)):
            factor[i, j] = factor[i, j + one]
    for i in range(gone, size - 1):
        length = np.hypot(factor[i + 1, i + 1], spare[i])
        cos, sin = factor[i + 1, i + 1] / length, spare[i] / length
        for j in range(uint64(i), uint64(size - 1)):
            factor[i, j] = cos * factor[i + 1, j + one] + sin * spare[j]
        for j in range(uint64(i), uint64(size - 1)):
            spare[j] = cos * spare[j] - sin * factor[i + 1, j + one]


@summing_kernel
def _descend_on_face(factor: Floats, support: Integers, pull: Floats, kinked: Floats, coef: Floats) -> None:
    """Head for the minimum with the present signs; where a kinked weight reaches zero, drop it and go on.

    `pull` is the negative gradient on the support, which shrinks in proportion along a Newton step.
    """
    size = len(support)
    step = np.empty(size)
    for _ in range(1 + _WORK_IN_ONE_CALL // (size * size)):
        for i in range(size):
            step[i] = pull[i]
        _solve_in_place(factor, size, step)
        share, gone = 1.0, -1
        for i in range(size):
            now = coef[support[i]]
            if kinked[support[i]] and now * (now + share * step[i]) < 0:
                share, gone = -now / step[i], i
        for i in range(size):
            coef[support[i]] += share * step[i]
            pull[i] *= 1 - share
        if gone < 0:
            return
        coef[support[gone]] = 0.0
        _delete_column(factor, size, gone, step)
        size -= 1
        for i in range(gone, size):
            support[i], pull[i] = support[i + 1], pull[i + 1]


def descend(gram: Floats, linear: Floats, l1: Floats, positive: bool, coef: Floats) -> Iterator[Floats]:
    """Improve `coef` in place without end, yielding the slope c − Gw each time that it is worth a test."""
    kinked = l1 + positive
    slope = linear - gram @ coef
    while True:
        # Sweep for about as long as a factorisation would take.
        count = 4 + min(int(np.count_nonzero(coef)) // 16, _WORK_IN_ONE_CALL // max(gram.size, 1))
        if not _sweeps(gram, l1, positive, coef, slope, count):
            _sweeps(gram, l1, positive, coef, slope, count)
        yield slope
        support = np.flatnonzero(coef)
        if len(support):
            factor = damped_cholesky(gram.take(support, axis=0).take(support, axis=1))
            pull = slope[support] - l1[support] * np.sign(coef[support])
            _descend_on_face(factor, support, pull, kinked, coef)
        slope = linear - gram @ coef
        yield slope


def working_set(in_use: Any, violation: Floats, least: int) -> Integers:
    """The columns in use, and as many again of the worst violators of optimality, or at least `least`."""
    chosen = in_use.astype(bool)
    candidates = np.flatnonzero((violation > 0) & ~chosen)
    room = max(least, int(chosen.sum()))
    if len(candidates) > room:
        candidates = candidates[np.argpartition(-violation[candidates], room)[:room]]
    chosen[candidates] = True
    return np.flatnonzero(chosen)
