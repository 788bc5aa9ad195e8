"""Minimising ½wᵀGw − cᵀw + Σⱼ l1ⱼ·|wⱼ|, optionally with w ≥ 0, for a positive semidefinite G.

Coordinate descent finds which weights are not zero, and their signs. It crawls when columns are
correlated, so between sweeps the weights jump to the exact minimum for those signs.
"""

from typing import Any

import numpy as np
from numba import uint64

from leastwise.compute.kernel import summing_kernel
from leastwise.optimize.cholesky import append_variable, damped_cholesky, delete_variable, solve_in_place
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
def _follow_support(gram: Floats, coef: Floats, factor: Floats, support: Integers, size: int) -> int:
    """Update the factor to the weights that are now not zero. Returns their count, or 0 if it gave up."""
    held, spare = np.zeros(len(coef), np.bool_), np.empty(len(factor))
    for i in range(size):
        held[support[i]] = True
    changes = 0
    for j in range(len(coef)):
        changes += held[j] != (coef[j] != 0)
    if changes > 8 + size // 10:  # LAPACK would be quicker
        return 0
    for i in range(size - 1, -1, -1):
        if coef[support[i]] == 0:
            size = delete_variable(factor, support, size, i, spare)
    for j in range(len(coef)):
        if coef[j] != 0 and not held[j]:
            if size == len(factor) or not append_variable(factor, support, size, gram, j, spare):
                return 0
            size += 1
    return size


@summing_kernel
def _descend_on_face(
    gram: Floats,
    linear: Floats,
    l1: Floats,
    positive: bool,
    coef: Floats,
    slope: Floats,
    factor: Floats,
    support: Integers,
    size: int,
) -> int:
    """Head for the minimum with the present signs; where a weight reaches its kink, drop it and go on.

    Returns the size of the support that is left, and forms the slope afresh.
    """
    pull, step = np.empty(size), np.empty(size)
    for i in range(size):
        pull[i] = slope[support[i]] - np.copysign(l1[support[i]], coef[support[i]])
    for _ in range(1 + _WORK_IN_ONE_CALL // (size * size)):
        for i in range(size):
            step[i] = pull[i]
        solve_in_place(factor, size, step)
        share, gone = 1.0, -1
        for i in range(size):
            now = coef[support[i]]
            if (positive or l1[support[i]] > 0) and now * (now + share * step[i]) < 0:
                share, gone = -now / step[i], i
        for i in range(size):
            coef[support[i]] += share * step[i]
            pull[i] *= 1 - share  # along a Newton step, the gradient shrinks in proportion
        if gone < 0:
            break
        coef[support[gone]] = 0.0
        size = delete_variable(factor, support, size, gone, step)
        for i in range(gone, size):
            pull[i] = pull[i + 1]
    for k in range(len(coef)):
        slope[k] = linear[k]
    for i in range(size):
        j, weight = uint64(support[i]), coef[support[i]]
        for k in range(len(coef)):
            slope[k] -= weight * gram[j, k]
    return size


class Quadratic:
    """The state of a search: the weights, their slope c − Gw, and a factor of G on their support.

    The factor outlasts a change of penalty, so each further point on a path costs O(p²).
    """

    def __init__(self, gram: Floats, linear: Floats, coef: Floats, positive: bool = False) -> None:
        self.gram, self.linear, self.coef, self.positive = gram, linear, coef, bool(positive)
        self.factor, self.support = np.empty((0, 0)), np.empty(len(coef), np.intp)
        self.restart()

    def restart(self) -> None:
        """Call after changing `gram` or `coef` from outside."""
        self.slope = self.linear - self.gram @ self.coef
        self.size, self.is_swept = 0, False

    def _factor_afresh(self) -> None:
        support = np.flatnonzero(self.coef)
        size = self.size = len(support)
        if size > len(self.factor):
            room = min(len(self.coef), size + size // 2 + 32)
            self.factor = np.empty((room, room))
        if size:
            self.support[:size] = support
            self.factor[:size, :size] = damped_cholesky(self.gram.take(support, axis=0).take(support, axis=1))

    def improve(self, l1: Floats) -> None:
        """Do one round of work, after which optimality is worth testing."""
        gram, positive, coef, slope = self.gram, self.positive, self.coef, self.slope
        if self.size:
            _sweeps(gram, l1, positive, coef, slope, 1)
            self.size = _follow_support(gram, coef, self.factor, self.support, self.size)
        if not self.size and self.is_swept:
            self._factor_afresh()
        self.is_swept = not self.size
        if self.size:
            face = self.factor, self.support, self.size
            self.size = _descend_on_face(gram, self.linear, l1, positive, coef, slope, *face)
            return
        # Sweep for about as long as a factorisation would take; easy problems then never need one.
        count = 4 + min(int(np.count_nonzero(coef)) // 32, _WORK_IN_ONE_CALL // gram.size)
        if not _sweeps(gram, l1, positive, coef, slope, count):
            _sweeps(gram, l1, positive, coef, slope, count)


def working_set(in_use: Any, violation: Floats, least: int) -> Integers:
    """The columns in use, and as many again of the worst violators of optimality, or at least `least`."""
    chosen = in_use.astype(bool)
    candidates = np.flatnonzero((violation > 0) & ~chosen)
    room = max(least, int(chosen.sum()))
    if len(candidates) > room:
        candidates = candidates[np.argpartition(-violation[candidates], room)[:room]]
    chosen[candidates] = True
    return np.flatnonzero(chosen)
