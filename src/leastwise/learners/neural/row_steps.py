"""Stochastic gradient descent on a linear model, one row at a time.

This is the plain update, written so that a step costs only as much as the row has entries. The penalty
touches every weight, so it is charged in arrears: at each row only if the textbook's steps are wanted.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import intp

from leastwise.compute.kernel import inline, kernel, summing_kernel
from leastwise.compute.simd import LANES64, fma, load, maximum, store, zeros
from leastwise.compute.simd_lane import first_lane
from leastwise.compute.simd_reduce import total
from leastwise.optimize.losses import HINGE, pointwise
from leastwise.optimize.updates import Schedule, rate_at
from leastwise.record import Floats
from leastwise.rows.access import by_storage
from leastwise.rows.matrix import Sparse

SCHEDULED, OWN, PASSIVE_1, PASSIVE_2 = range(4)

# The rows of each output's state. PAID and CLOCK are Tsuruoka, Tsujii and Ananiadou's (2009) cumulative
# L1 penalty: what each weight has been charged, and the sum of all rates, from which its due follows.
WEIGHTS, PAID, AVERAGE = range(3)
# Each output's tallies: ‖weights‖², Σ‖gradient‖², the sum of the rates and of the rows that the penalty is
# in arrears for, and the rows in the average.
NORM, TRAVEL, CLOCK, ARREARS, WAITING, AVERAGED = range(6)
# The sums of a pass: loss, ‖gradient‖², and rate·‖gradient‖².
LOSS, SQUARES, NOISE = range(3)


class Method(NamedTuple):
    """The penalty is charged once `least_wait` rows have passed and their rates sum to `slack`.

    The average, if `average_from` is not 0, begins at that row. `reach` is the least distance that the
    optimum is taken to lie from zero, and `convexity` a curvature that the cost has in every direction.
    """

    loss: int
    width: float
    kind: int
    schedule: Schedule
    reach: float
    convexity: float
    least_wait: int
    slack: float
    has_l1: bool
    average_from: int


def _dense_products(X: Floats, row: int, weights: Floats) -> tuple[float, float]:
    dot = length = zeros(X, 1, 1)
    for j in range(0, len(weights), LANES64):
        x = load(X, row * len(weights) + j)
        dot, length = fma(x, load(weights, j), dot), fma(x, x, length)
    return total(dot), total(length)


def _sparse_products(X: Sparse, row: int, weights: Floats) -> tuple[float, float]:
    dot = length = 0.0
    for k in range(X.starts[row], X.starts[row + 1]):
        dot += X.values[k] * weights[X.columns[k]]
        length += X.values[k] * X.values[k]
    return dot, length


def _dense_add(X: Floats, row: int, factor: float, weights: Floats) -> None:
    for j in range(0, len(weights), LANES64):
        store(weights, j, fma(load(X, row * len(weights) + j), factor, load(weights, j)))


def _sparse_add(X: Sparse, row: int, factor: float, weights: Floats) -> None:
    for k in range(X.starts[row], X.starts[row + 1]):
        weights[X.columns[k]] += factor * X.values[k]


_dot_and_length = by_storage(_dense_products, _sparse_products)
_add = by_storage(_dense_add, _sparse_add)


@inline
def _decay(weights: Floats, l2: Floats, arrears: float, rows: float) -> float:
    """Charge the ridge penalty: a factor of 1 − rate·l2 for one row, and its limit for many. Returns ‖w‖²."""
    norm = zeros(weights, 1, 1)
    for j in range(0, len(weights), LANES64):
        x, w = arrears * load(l2, j), load(weights, j)
        w = w * maximum(1.0 - x, 0.0) if rows == 1 else w / (1.0 + x * (1.0 + 0.5 * x))
        store(weights, j, w)
        norm += w * w
    return total(norm)


@summing_kernel
def charge(states: Floats, start: int, penalty: Floats) -> float:
    """The penalty on the weights that begin at `start` in each row."""
    summed = 0.0
    for k in range(len(states)):
        weights = states[k, start:]
        for j in range(penalty.shape[1]):
            summed += 0.5 * penalty[0, j] * weights[j] * weights[j] + penalty[1, j] * abs(weights[j])
    return summed


@kernel
def _settle(method: Method, state: Floats, l1: Floats, tally: Floats, seen: int) -> None:
    """Charge the L1 penalty, and bring the average up to row number `seen`."""
    weights = state[WEIGHTS]
    tally[CLOCK] += tally[ARREARS]
    if method.has_l1:
        paid, clock = state[PAID], tally[CLOCK]
        for j in range(len(weights)):
            old, due = weights[j], clock * l1[j]
            weights[j] = (
                max(0.0, old - (due + paid[j])) if old > 0 else min(0.0, old + (due - paid[j]) * (old < 0))
            )
            paid[j] += weights[j] - old
    fresh = min(tally[WAITING], float(seen - method.average_from + 1))
    if method.average_from and fresh > 0:
        tally[AVERAGED] += fresh
        average, share = state[AVERAGE], fresh / tally[AVERAGED]
        for j in range(len(weights)):
            average[j] += share * (weights[j] - average[j])


@kernel
def row_steps(
    X: Any,
    targets: Floats,
    weight: Floats,
    own_class: int,
    method: Method,
    pace: float,
    seen: int,
    is_last: bool,
    penalty: Floats,
    state: Floats,
    tally: Floats,
    sums: Floats,
) -> None:
    """A step for each row, on one output: that of `own_class` against the rest, or the only one if −1.

    The OWN rate is ‖w‖ / √Σ‖gradient‖², distance over gradients (Ivgi, Hinder and Carmon, 2023), and a
    step stops where the row's loss, if straight, would reach zero (Asi and Duchi, 2019). So it needs
    no tuning, and no row can throw it off. It never exceeds 1 / (convexity·t), the best rate for a
    cost with no more curvature than that.
    """
    weights, l2, l1 = state[WEIGHTS], penalty[0], penalty[1]
    norm, travel, arrears, waiting = tally[NORM], tally[TRAVEL], tally[ARREARS], tally[WAITING]
    zero, kind, least_norm = zeros(weights, 1, 1), method.kind, method.reach**2
    lift = 1.0 if method.loss == HINGE and method.width == 0 else 0.0  # a perceptron starts at zero loss
    losses = squares = noise = 0.0
    for i in range(len(weight)):
        if kind == OWN:
            rate = method.schedule.rate * np.sqrt(max(norm, least_norm) / travel)
            rate = pace * min(rate, 1.0 / (method.convexity * (seen + i + 1)))
        else:
            rate = pace * rate_at(method.schedule, float(seen + i))
        y = targets[i, 0] if own_class < 0 else (1.0 if targets[i, 0] == own_class else -1.0)
        score, length = _dot_and_length(X, i, weights)
        loss_lanes, slope_lanes, _ = pointwise(method.loss, method.width, zero + score, zero + y)
        loss, slope = first_lane(loss_lanes), first_lane(slope_lanes)
        gradient = weight[i] * slope
        square = gradient * gradient * length
        step = rate
        if kind == OWN:
            travel += square
            if rate * square > weight[i] * (loss + lift):
                step = weight[i] * (loss + lift) / square
        elif kind != SCHEDULED:  # Crammer and others' (2006) passive-aggressive steps ignore the intercept
            bare = length - penalty[2, 0]
            step = (
                min(rate, loss / bare if bare > 0 else 0.0)
                if kind == PASSIVE_1
                else loss / (bare + 0.5 / rate)
            )
        losses, squares, noise = losses + weight[i] * loss, squares + square, noise + step * square
        arrears, waiting = arrears + rate, waiting + 1
        is_due = (waiting >= method.least_wait and arrears >= method.slack) or (
            is_last and i == len(weight) - 1
        )
        norm += step * (step * square - 2.0 * gradient * score)
        if is_due:
            norm = _decay(weights, l2, arrears, waiting)
        if gradient != 0:
            _add(X, i, -step * gradient, weights)
        if is_due:
            if method.has_l1 or method.average_from:
                tally[ARREARS], tally[WAITING] = arrears, waiting
                _settle(method, state, l1, tally, intp(seen + i + 1))
            arrears = waiting = 0.0
    tally[NORM], tally[TRAVEL], tally[ARREARS], tally[WAITING] = norm, travel, arrears, waiting
    sums[LOSS] += losses
    sums[SQUARES] += squares
    sums[NOISE] += noise
