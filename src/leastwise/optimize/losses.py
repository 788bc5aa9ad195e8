"""Losses of a score, with their first two derivatives, a register of rows at a time.

A loss is chosen by an integer code, so that one compiled kernel serves all. The target of a
classification loss is −1 or 1. `width` is Huber's δ, the ε of an insensitive loss, or the margin of a
hinge (1 for a support vector machine, 0 for the perceptron).
"""

from typing import Any

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import absolute, lanes, load, maximum, minimum, store, where_less, zeros
from leastwise.compute.simd_math import exp, log1p
from leastwise.compute.simd_reduce import total
from leastwise.record import Floats

SQUARED = 0  # ½r², with r = score − target
HUBER = 1  # ½r² up to |r| = δ, and straight beyond
EPSILON_INSENSITIVE = 2  # max(0, |r| − ε)
SQUARED_EPSILON_INSENSITIVE = 3  # max(0, |r| − ε)²
LOGISTIC = 4  # ln(1 + exp(−m)), with m = target · score
HINGE = 5  # max(0, width − m)
SQUARED_HINGE = 6  # max(0, width − m)²
MODIFIED_HUBER = 7  # max(0, 1 − m)² down to m = −1, and straight below
SOFTMAX = 8  # ln Σₖ exp(scoreₖ) − score of the true class


@inline
def pointwise(loss: int, width: float, score: Any, target: Any) -> tuple[Any, Any, Any]:
    """The loss, and its slope and curvature in the score, for one register of scores and targets."""
    zero = zeros(score, 1, 1)
    if loss < LOGISTIC:
        residual = score - target
        if loss == SQUARED:
            return 0.5 * residual * residual, residual, zero + 1.0
        clipped = maximum(minimum(residual, width), -width)
        excess = residual - clipped
        if loss == HUBER:
            return clipped * (0.5 * clipped + excess), clipped, where_less(zero, absolute(excess), 0.0, 1.0)
        outside = where_less(zero, absolute(excess), 1.0, 0.0)
        if loss == EPSILON_INSENSITIVE:
            return absolute(excess), where_less(excess, 0.0, -1.0, outside), zero
        return excess * excess, 2.0 * excess, 2.0 * outside

    margin = target * score
    if loss == LOGISTIC:
        odds = exp(zero - absolute(margin))  # of the less likely class, so nothing overflows
        likelier = 1.0 / (1.0 + odds)
        miss = where_less(margin, 0.0, likelier, odds * likelier)
        return log1p(odds) - minimum(margin, 0.0), zero - target * miss, odds * likelier * likelier
    short = maximum((1.0 if loss == MODIFIED_HUBER else width) - margin, 0.0)
    if loss == HINGE:
        return short, where_less(width, margin, 0.0, zero - target), zero
    capped = minimum(short, 2.0 if loss == MODIFIED_HUBER else np.inf)
    curvature = where_less(capped, short, 0.0, where_less(zero, short, 2.0, 0.0))
    return capped * (2.0 * short - capped), -2.0 * target * capped, curvature


@kernel
def apply_loss(
    loss: int, width: float, scores: Floats, target: Floats, weight: Floats, count: int, curvature: Floats
) -> float:
    """The weighted loss of `count` rows. Their scores become weighted slopes, and curvatures are filled in.

    `scores` and `curvature` have shape (outputs, block), and `target` and `weight` (block,), all of one
    float type. The block is a multiple of the register's lanes; beyond `count`, weights must be zero
    and the rest finite. SOFTMAX takes class codes as its target, and gives the Hessian's diagonal.
    """
    classes, block = scores.shape
    summed = zeros(scores, 1, 1)
    for at in range(0, count, lanes(scores)):
        y, w = load(target, at), load(weight, at)
        if loss != SOFTMAX:
            value, slope, bend = pointwise(loss, width, load(scores, at), y)
            summed += w * value
            store(scores, at, w * slope)
            store(curvature, at, w * bend)
            continue
        top = own = load(scores, at)
        for k in range(1, classes):
            score = load(scores, k * block + at)
            top = maximum(top, score)
            own = where_less(absolute(y - k), 0.5, score, own)
        others = zeros(scores, 1, 1)  # summed apart from the true class, so a small loss keeps its digits
        for k in range(classes):
            odds = exp(load(scores, k * block + at) - top)
            store(scores, k * block + at, odds)
            others += where_less(absolute(y - k), 0.5, 0.0, odds)
        excess = others + (exp(own - top) - 1.0)
        summed += w * (log1p(excess) + (top - own))
        inverse = 1.0 / (1.0 + excess)
        for k in range(classes):
            probability = load(scores, k * block + at) * inverse
            rest = where_less(absolute(y - k), 0.5, others * inverse, 1.0 - probability)
            store(scores, k * block + at, w * where_less(absolute(y - k), 0.5, -1.0 * rest, probability))
            store(curvature, k * block + at, w * probability * rest)
    return total(summed)
