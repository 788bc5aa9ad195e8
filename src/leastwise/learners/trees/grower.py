"""The one tree grower: it takes nodes off a stack, finds each one's best split, and pushes its children.

The arguments that may be None choose what is compiled, so plain data does not pay for the rest.
"""

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.unchecked import after, unchecked
from leastwise.learners.trees.class_histogram import best_class_cut, suits_histogram
from leastwise.learners.trees.draws import STEP, uniform
from leastwise.learners.trees.histogram import (
    NO_GAIN,
    best_channel_cut,
    highest_gain,
    sum_by_pairs,
    summarise_channel,
)
from leastwise.learners.trees.keys import FEW, close_gaps, cut_at_random, order_levels, place_missing
from leastwise.learners.trees.medians import rank_targets
from leastwise.learners.trees.partition import begin_child, midway, partition
from leastwise.learners.trees.ranks import MISSING
from leastwise.learners.trees.sparse_columns import expand, gather_stored, pool_zeros
from leastwise.learners.trees.sweep import best_swept_cut, count_below, summarise_channels
from leastwise.learners.trees.workspace import (
    ENTROPY,
    GINI,
    LEAF,
    POISSON,
    SHORT_SPAN,
    SQUARED_ERROR,
    Cuts,
    Data,
    Entries,
    Gaps,
    Levels,
    Medians,
    Sample,
    Scratch,
    Settings,
    Sweeps,
)
from leastwise.record import Array, Integers

_TIE = 1e-11  # gains closer than this share of the node's loss are equal, and the first one found stands


@inline
def _gather(column: Integers, rows: Integers, size: int, ranks: Integers) -> tuple[int, int]:
    """In two loops: the first then has no branch to wait on its cache misses, and the second vectorises."""
    for i in range(size):
        ranks[i] = column[rows[i]]
    low = high = ranks[0]
    for i in range(size):
        low, high = min(low, ranks[i]), max(high, ranks[i])
    return low, high


@inline
def _ideal_gain(size: int, weight: float, amount: float, entries: Entries, cuts: Cuts) -> float:
    """The gain from cutting the target itself, which no column can beat, and one often matches."""
    for i in range(size):
        cuts.cut[i] = entries.amount[i] / entries.weight[i]
    sum_by_pairs(size, np.inf, entries.weight, entries.amount, cuts, cuts.amount)
    return highest_gain(size, weight, amount, 0.0, cuts)


@inline
def _best_cut(
    keyed: tuple[Integers, int, int, int],
    spare: Integers,
    entries: Entries,
    totals: tuple[int, float, float, float, int],
    bounds: tuple[int, float, float],
    to_beat: float,
    tie: float,
    settings: Settings,
    cuts: Cuts,
    sweeps: Sweeps | None,
    medians: Medians | None,
) -> tuple[float, int, Integers]:
    """The gain and the cut from whichever search suits, and the keys that the cut applies to."""
    keys, count, low, high = keyed
    size, weight, amount, score, present = totals
    gain, cut = NO_GAIN, 0
    if sweeps is None:
        gain, cut = best_channel_cut(
            keys, count, low, high, entries, (size, weight, amount), to_beat, tie, settings, cuts
        )
    if sweeps is not None:
        if count <= FEW and high - low > count:
            keys, low, high = spare, 0, count_below(keys, count, entries, cuts, spare)
        if suits_histogram(count, high - low + 1, present, settings):
            gain, cut = best_class_cut(
                keys, count, low, high, entries, (size, weight, present), to_beat, tie, settings, cuts, sweeps
            )
        else:
            gain, cut = best_swept_cut(
                keys,
                count,
                low,
                high,
                entries,
                (size, score, present),
                bounds,
                tie,
                settings,
                sweeps,
                medians,
            )
    return gain, cut, keys


@kernel
def grow(
    nodes: Array,
    stack: Integers,
    height: int,
    free: int,
    budget: float,
    descend: bool,
    settings: Settings,
    arrays: tuple[Sample, Data, Entries, Scratch, Cuts],
    sweeps: Sweeps | None,
    medians: Medians | None,
    levels: Levels | None,
    gaps: Gaps | None,
) -> tuple[int, int]:
    """Split the nodes in stack[:height], and if `descend` their descendants, until `budget` entries are read.

    New nodes are written from nodes[free] on. Returns the stack's height and the next free node.
    """
    whole, data, every = unchecked(arrays[0]), unchecked(arrays[1]), unchecked(arrays[2])
    scratch, cuts = unchecked(arrays[3]), unchecked(arrays[4])
    half = len(arrays[3].spare_rows)
    outputs, criterion = settings.n_outputs, settings.criterion
    while height > 0 and budget > 0:
        height -= 1
        node = nodes[stack[height]]
        size = node.end - node.start
        sample = Sample(after(whole.rows, node.start), after(whole.weights, node.start))
        budget -= size + 16

        # Sum up the node.
        amount = score = weight = loss = origin = 0.0
        present, pure = 1, False
        if sweeps is None:
            weight, amount, loss, origin, pure = summarise_channel(
                sample, size, data, criterion != GINI, every
            )
        if sweeps is not None:
            weight, score, loss, origin, pure, present = summarise_channels(
                sample, size, data, settings, every, unchecked(sweeps)
            )
        if medians is not None:
            loss = rank_targets(size, every, outputs, unchecked(medians))
            score = -loss
        node.weight, node.loss, node.pure, node.child = weight, 0.0 if pure else loss, pure, LEAF
        splittable = not pure and size >= settings.min_split and node.depth < settings.max_depth
        tie, ideal = _TIE * loss, loss
        if sweeps is None and splittable and criterion == SQUARED_ERROR and 2 < size <= 8:
            ideal = _ideal_gain(size, weight, amount, every, cuts)
        if gaps is not None and splittable:
            for i in range(size):
                gaps.place[sample.rows[i]] = i + 1
        pooled = outputs == 1 and medians is None and criterion != POISSON

        # Draw columns without replacement; constant ones count, but at least one must vary.
        best, best_cut, best_column, varied = NO_GAIN, 0, 0, False
        best_ranks = best_keys = scratch.ranks
        ranks_at = keys_at = drawn = 0
        state = node.seed
        while splittable and drawn < settings.n_columns and (drawn < settings.max_features or not varied):
            state += STEP
            pick = drawn + int(uniform(state) * (settings.n_columns - drawn))
            column = scratch.columns[pick]
            scratch.columns[pick], scratch.picks[drawn] = scratch.columns[drawn], pick
            drawn += 1
            if (
                scratch.constant_in[2 * column] <= node.start
                and node.end <= scratch.constant_in[2 * column + 1]
            ):
                continue

            ranks, entries, count, low, high = after(scratch.ranks, ranks_at), every, size, 0, 0
            if gaps is None:
                low, high = _gather(after(data.ranks, column * settings.n_rows), sample.rows, size, ranks)
            if gaps is not None:
                sparse = unchecked(gaps)
                found, low, high = gather_stored(data.ranks, column, sample.rows, size, sparse, ranks)
                if low < high and pooled:
                    totals, entries = (size, weight, amount), sparse.entries
                    count = pool_zeros(found, totals, present, every, sparse, unchecked(sweeps), ranks)
                elif low < high:
                    expand(ranks, found, size, sparse)
            budget -= count + 16
            if low == high:
                scratch.constant_in[2 * column], scratch.constant_in[2 * column + 1] = node.start, node.end
                continue
            varied = True

            # Missing values are tried on either side, and categories in order of several classes' shares.
            orders, categorical = 1 + (low == MISSING), False
            if levels is not None and levels.categorical[column]:
                several = present > 1 + (criterion in (GINI, ENTROPY))
                orders, categorical = min(present, 8 if settings.exact else 2) if several else 1, True
            for order in range(orders):
                keys, spare, first, last = ranks, after(scratch.keys, keys_at), low, high
                if levels is not None and categorical:
                    channel = -1
                    if sweeps is not None:
                        channel = sweeps.present[(int(uniform(~state) * present) + order) % present]
                    last = order_levels(ranks, count, entries, outputs, channel, unchecked(levels), spare)
                    keys, first = spare, 0
                elif low == MISSING:
                    keys, first, last = spare, 0, place_missing(ranks, count, high, order == 1, spare)
                if settings.random_cuts:
                    keys, first, last = (
                        spare,
                        0,
                        cut_at_random(keys, count, first, last, uniform(~state), spare),
                    )
                elif count > FEW and settings.exact and last - first >= max(SHORT_SPAN, count):
                    keys, first, last = spare, 0, close_gaps(keys, count, first, last, scratch, spare)

                to_beat = best + tie if best >= 0 else NO_GAIN
                gain, cut, keys = _best_cut(
                    (keys, count, first, last),
                    spare,
                    entries,
                    (size, weight, amount, score, present),
                    (data.monotonic[column], node.lower - origin, node.upper - origin),
                    to_beat,
                    tie,
                    settings,
                    cuts,
                    unchecked(sweeps),
                    unchecked(medians),
                )
                if gain > to_beat:
                    best, best_cut, best_column, best_ranks, best_keys = gain, cut, column, ranks, keys
                    keys_at = half - keys_at
            if best >= 0 and best_column == column:
                ranks_at = half - ranks_at
                if best >= ideal - tie:
                    break

        # Leave the buffers as they were found.
        for i in range(drawn):
            scratch.columns[scratch.picks[i]] = scratch.picks[i]
        if sweeps is not None:
            for k in range(present):
                sweeps.counts[sweeps.present[k]] = 0
        if gaps is not None and splittable:
            if best >= 0 and pooled:
                sparse, ranks = unchecked(gaps), after(scratch.ranks, ranks_at)
                found = gather_stored(data.ranks, best_column, sample.rows, size, sparse, ranks)[0]
                expand(ranks, found, size, sparse)
                expand(best_keys, found, size, sparse)
                best_ranks = ranks
            for i in range(size):
                gaps.place[sample.rows[i]] = 0
        if best < 0 or best + tie < settings.min_gain:
            continue

        left = partition(node, sample, size, best_ranks, best_keys, best_cut, scratch)
        node.child, node.feature, node.gain = free, best_column, best
        for side in range(2):
            begin_child(nodes[free + side], node, side, left)
            stack[height] = free + side
            height += descend
        if sweeps is not None and data.monotonic[best_column]:
            rising = np.int64(data.monotonic[best_column] > 0)
            middle = min(max(midway(sample, size, left, data), node.lower), node.upper)
            nodes[free + rising].lower = nodes[free + 1 - rising].upper = middle
        free += 2
    return height, free
