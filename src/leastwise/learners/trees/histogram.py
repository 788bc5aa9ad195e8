"""The best cut for a single channel under a squared loss: one numeric target, or Gini with two classes.

With weights w and amounts s = w·y, summed over the left side (L) and the node, a cut lowers Σw(y − ȳ)² by

    (s_L − w_L·s/w)² · w / (w_L·(w − w_L)).

A second-order boosting step has the same gain, with the Hessian for w and the gradient for s.
"""

import numpy as np

from leastwise.compute.kernel import inline
from leastwise.compute.simd import LANES64, maximum, minimum, where_less, zeros
from leastwise.compute.simd_reduce import largest, smallest
from leastwise.compute.unchecked import fetch, put
from leastwise.learners.trees.keys import FEW, bin_scale, last_key
from leastwise.learners.trees.workspace import SHORT_SPAN, Cuts, Data, Entries, Sample, Settings
from leastwise.record import Floats, Integers

NO_GAIN = -1.0
_BARRED = -1.0  # as a left weight, rules a cut out


@inline
def summarise_channel(
    sample: Sample, size: int, data: Data, centre: bool, entries: Entries
) -> tuple[float, float, float, float, bool]:
    """Fill a node's entries. Returns its weight, amount, loss and origin, and whether it is pure.

    Targets are measured from one of their own, the origin, so that a large mean costs no digits.
    """
    first = data.targets[sample.rows[0]]
    origin = first if centre else 0.0
    weight = amount = squares = 0.0
    mixed = False
    for i in range(size):
        w, y = sample.weights[i], data.targets[sample.rows[i]]
        mixed |= y != first
        y -= origin
        entries.weight[i] = w
        entries.amount[i] = w * y
        weight += w
        amount += w * y
        squares += w * y * y
    return weight, amount, max(0.0, squares - amount * amount / weight), origin, not mixed


@inline
def sum_by_pairs(size: int, high: float, weight: Floats, amount: Floats, cuts: Cuts, sums: Floats) -> None:
    """Take each of `cuts.cut` as a cut, and sum the entries that are not above it."""
    nothing = zeros(cuts.cut, 1, 2)
    for i in range(0, size, 2 * LANES64):
        cut = fetch(cuts.cut, i, 2)
        left_weight = left_amount = nothing
        for j in range(size):
            key = cuts.cut[j]
            left_weight = where_less(cut, key, left_weight, left_weight + weight[j])
            left_amount = where_less(cut, key, left_amount, left_amount + amount[j])
        put(cuts.weight, i, where_less(cut, high, left_weight, _BARRED))
        put(sums, i, left_amount)


@inline
def sum_by_bins(
    keys: Integers,
    size: int,
    low: int,
    scale: int,
    last: int,
    weight: Floats,
    amount: Floats,
    cuts: Cuts,
    sums: Floats,
) -> None:
    histogram = cuts.histogram
    # Additions to one bin wait for each other, so where bins are few, each gets eight cells in rotation.
    spread = 3 if last < SHORT_SPAN // 8 and size >= 32 * (last + 1) else 0
    if spread:
        for i in range(size):
            at = 16 * (keys[i] - low) + 2 * (i & 7)
            histogram[at], histogram[at + 1] = histogram[at] + weight[i], histogram[at + 1] + amount[i]
    else:
        for i in range(size):
            at = 2 * ((keys[i] - low) * scale >> 32)
            histogram[at], histogram[at + 1] = histogram[at] + weight[i], histogram[at + 1] + amount[i]
    left_weight = left_amount = 0.0
    for cell in range((last + 1) << spread):
        left_weight += histogram[2 * cell]
        left_amount += histogram[2 * cell + 1]
        histogram[2 * cell] = histogram[2 * cell + 1] = 0.0
        cuts.weight[cell >> spread], sums[cell >> spread] = left_weight, left_amount


@inline
def highest_gain(count: int, weight: float, amount: float, min_weight: float, cuts: Cuts) -> float:
    """Fill in the gains of the first `count` cuts."""
    best = zeros(cuts.gain, 1, 1) + NO_GAIN
    lane = fetch(cuts.steps, 0, 1)
    mean = amount / weight
    for i in range(0, count, LANES64):
        left = where_less(lane, count - i, fetch(cuts.weight, i, 1), _BARRED)
        right = maximum(weight - left, weight * 2.0**-52)  # rounding may have swallowed a light side
        excess = fetch(cuts.amount, i, 1) - left * mean
        gain = where_less(
            minimum(left, right), min_weight, NO_GAIN, excess * excess * weight / (left * right)
        )
        put(cuts.gain, i, gain)
        best = maximum(gain, best)
    return largest(best)


@inline
def choose_cut(
    count: int,
    names: Floats,
    totals: tuple[int, float, float],
    to_beat: float,
    tie: float,
    settings: Settings,
    cuts: Cuts,
) -> tuple[float, int]:
    """The highest gain, if it exceeds `to_beat`, and the lowest name of a cut within `tie` of it."""
    rows, weight, amount = totals
    if settings.min_leaf > 1:
        for i in range(0, count, LANES64):
            left = fetch(cuts.rows, i, 1)
            smaller = minimum(left, rows - left)
            put(cuts.weight, i, where_less(smaller, settings.min_leaf, _BARRED, fetch(cuts.weight, i, 1)))
    gain = highest_gain(count, weight, amount, settings.min_weight, cuts)
    if not gain > to_beat:
        return NO_GAIN, 0
    lowest = zeros(cuts.gain, 1, 1) + np.inf
    enough = max(0.0, gain - tie)
    for i in range(0, count, LANES64):
        lowest = minimum(lowest, where_less(fetch(cuts.gain, i, 1), enough, np.inf, fetch(names, i, 1)))
    return gain, int(smallest(lowest))


@inline
def best_channel_cut(
    keys: Integers,
    size: int,
    low: int,
    high: int,
    entries: Entries,
    totals: tuple[int, float, float],
    to_beat: float,
    tie: float,
    settings: Settings,
    cuts: Cuts,
) -> tuple[float, int]:
    """The gain and key of the best cut, given the node's rows, weight and amount as `totals`."""
    count, scale, names = size, 0, cuts.cut
    if size <= FEW:
        for i in range(size):
            cuts.cut[i] = keys[i]
    else:
        scale = bin_scale(high - low + 1, size, settings.exact)
        count, names = (high - low) * scale >> 32, cuts.steps
    for counting in range(1 + (settings.min_leaf > 1)):
        added, sums = (entries.rows, cuts.rows) if counting else (entries.amount, cuts.amount)
        if size <= FEW:
            sum_by_pairs(size, float(high), entries.weight, added, cuts, sums)
        else:
            sum_by_bins(keys, size, low, scale, count, entries.weight, added, cuts, sums)
    gain, cut = choose_cut(count, names, totals, to_beat, tie, settings, cuts)
    return gain, cut if size <= FEW or gain < 0 else last_key(cut, low, scale)
