"""The best cut for any number of classes or targets, under any criterion.

The loss of a set of rows is a constant less a score. With weight w and channel sums s_c, the score is

    Σ s_c² / w                      for Gini and squared error,
    Σ s_c·log(s_c / w)              for entropy and Poisson deviance.

An entry changes one sum for each output, so a sweep through the entries in order of key gives the score
of every prefix at a cost that does not depend on the number of classes. A second sweep, from the
other end, scores the right sides without a subtraction.
"""

import math

import numpy as np

from leastwise.compute.kernel import inline
from leastwise.compute.simd import LANES64
from leastwise.compute.unchecked import after
from leastwise.learners.trees.histogram import NO_GAIN, sum_by_pairs
from leastwise.learners.trees.keys import bin_scale, last_key
from leastwise.learners.trees.medians import sweep_medians
from leastwise.learners.trees.workspace import (
    ENTROPY,
    GINI,
    LOGARITHMS,
    POISSON,
    SQUARED_ERROR,
    Cuts,
    Data,
    Entries,
    Medians,
    Sample,
    Settings,
    Sweeps,
)
from leastwise.record import Floats, Integers


@inline
def _log(x: float, table: Floats) -> float:
    """The logarithm, or zero at zero. Sums are usually counts, which are looked up."""
    whole = int(min(x, LOGARITHMS - 1.0))
    return table[whole] if whole == x else math.log(x)


@inline
def summarise_channels(
    sample: Sample, size: int, data: Data, settings: Settings, entries: Entries, sweeps: Sweeps
) -> tuple[float, float, float, float, bool, int]:
    """Fill a node's entries, and the totals of its channels.

    Returns its weight, score, loss and origin, whether it is pure, and how many channels it has.
    """
    outputs, criterion = settings.n_outputs, settings.criterion
    first = after(data.targets, sample.rows[0] * outputs)
    weight = constant = 0.0
    present, mixed = 0, False
    for i in range(size):
        w = sample.weights[i]
        entries.weight[i] = w
        weight += w
        for output in range(outputs):
            y = data.targets[sample.rows[i] * outputs + output]
            mixed |= y != first[output]
            channel, amount = output, w * y
            if criterion in (GINI, ENTROPY):
                channel, amount = int(y), w
            elif criterion == POISSON:
                constant += amount * _log(y, sweeps.logarithms)
            else:
                amount = w * (y - first[output])
                constant += amount * (y - first[output])
            entries.channel[i * outputs + output] = channel
            entries.amount[i * outputs + output] = amount
            if sweeps.counts[channel] == 0:
                sweeps.present[present], sweeps.slot[channel] = channel, present
                sweeps.totals[channel] = 0.0
                present += 1
            sweeps.counts[channel] += 1
            sweeps.totals[channel] += amount
    score = 0.0
    for k in range(present, present + LANES64):
        sweeps.means[k] = 0.0
    for k in range(present):
        total = sweeps.totals[sweeps.present[k]]
        sweeps.means[k] = total / weight
        score += total * (
            total / weight if criterion <= SQUARED_ERROR else _log(total / weight, sweeps.logarithms)
        )
    if criterion == GINI:
        constant = outputs * weight
    origin = 0.0 if criterion in (GINI, ENTROPY, POISSON) else first[0]
    return weight, score, max(0.0, constant - score), origin, not mixed, present


@inline
def count_below(source: Integers, size: int, entries: Entries, cuts: Cuts, keys: Integers) -> int:
    """Keys no higher than `size` for a few entries: how many entries lie above each, counted down."""
    for i in range(size):
        cuts.cut[i] = -source[i]
    sum_by_pairs(size, np.inf, entries.weight, cuts.ones, cuts, cuts.rows)
    high = 0
    for i in range(size):
        keys[i] = size - int(cuts.rows[i])
        high = max(high, keys[i])
    return high


@inline
def _sweep(
    size: int,
    backwards: int,
    entries: Entries,
    present: int,
    settings: Settings,
    sweeps: Sweeps,
    side: Floats,
) -> None:
    """side[3i:3i + 3] gets the weight, score and last channel's sum of the entries met by place i."""
    outputs, sums, terms = settings.n_outputs, sweeps.sums, sweeps.terms
    for k in range(present):
        sums[sweeps.present[k]] = terms[sweeps.present[k]] = 0.0
    weight = score = mass = 0.0
    place, step = backwards * (size - 1), 1 - 2 * backwards
    if outputs == 1 and settings.criterion <= SQUARED_ERROR and not settings.constrained:
        for _ in range(size):
            entry = sweeps.order[place]
            channel, amount = entries.channel[entry], entries.amount[entry]
            score += amount * (2 * sums[channel] + amount)
            sums[channel] += amount
            weight += entries.weight[entry]
            side[3 * place], side[3 * place + 1] = weight, score
            place += step
        return
    tracked = int(settings.criterion in (GINI, ENTROPY))
    filled, last = 0, 0.0
    for _ in range(size):
        entry = sweeps.order[place]
        weight += entries.weight[entry]
        for at in range(entry * outputs, (entry + 1) * outputs):
            channel, amount = entries.channel[at], entries.amount[at]
            total = sums[channel] + amount
            term = total * (total if settings.criterion <= SQUARED_ERROR else _log(total, sweeps.logarithms))
            filled += (sums[channel] == 0) & (total > 0)
            score += term - terms[channel]
            mass += amount
            last += amount * (channel == tracked)
            sums[channel], terms[channel] = total, term
        side[3 * place], side[3 * place + 1], side[3 * place + 2] = weight, score, last
        if settings.criterion > SQUARED_ERROR:
            side[3 * place + 1] = (score - mass * _log(weight, sweeps.logarithms)) * weight
            if settings.criterion == POISSON and filled < outputs:  # a mean of zero has infinite deviance
                side[3 * place + 1] = -np.inf
        place += step


@inline
def best_swept_cut(
    keys: Integers,
    size: int,
    low: int,
    high: int,
    entries: Entries,
    totals: tuple[int, float, int],
    bounds: tuple[int, float, float],
    tie: float,
    settings: Settings,
    sweeps: Sweeps,
    medians: Medians | None,
) -> tuple[float, int]:
    """The highest gain and its cut. `bounds` is the column's direction and the range of the node's mean."""
    rows, score, present = totals
    direction, lower, upper = bounds
    scale = bin_scale(high - low + 1, size, settings.exact)
    last = (high - low) * scale >> 32
    ends = sweeps.ends
    for b in range(last + 2):
        ends[b] = 0
    for i in range(size):
        ends[((keys[i] - low) * scale >> 32) + 1] += 1
    running = 0
    for b in range(last + 1):
        running += ends[b]
        ends[b] = running
    for i in range(size):
        b = (keys[i] - low) * scale >> 32
        sweeps.order[ends[b]] = i
        ends[b] += 1

    for backwards in range(2):
        side = after(sweeps.sides, 3 * size * backwards)
        if medians is not None:
            sweep_medians(size, backwards, sweeps.order, entries, settings.n_outputs, medians, side)
        if medians is None:
            _sweep(size, backwards, entries, present, settings, sweeps, side)

    best, cut = NO_GAIN, 0
    counted, left_rows = 0, 0.0
    for b in range(last):
        left, right = after(sweeps.sides, 3 * (ends[b] - 1)), after(sweeps.sides, 3 * (size + ends[b]))
        gain = (left[1] * right[0] + right[1] * left[0]) / (left[0] * right[0]) - score
        if not (gain > best + tie if best >= 0 else gain > -np.inf):
            continue
        if settings.min_leaf > 1:
            while counted < ends[b]:
                left_rows += entries.rows[sweeps.order[counted]]
                counted += 1
            if min(left_rows, rows - left_rows) < settings.min_leaf:
                continue
        if direction:
            one, other = left[2] / left[0], right[2] / right[0]
            if direction * (other - one) < 0 or min(one, other) < lower or max(one, other) > upper:
                continue
        if min(left[0], right[0]) >= settings.min_weight:
            best, cut = max(gain, 0.0), b
    return best, last_key(cut, low, scale)
