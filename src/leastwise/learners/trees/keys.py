"""Turning a column's ranks into keys, so that every kind of split is a cut: key ≤ c goes left.

Each function writes the keys of a node's `size` entries, starting from zero, and returns the highest.
"""

from typing import Any

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from leastwise.compute.kernel import inline
from leastwise.learners.trees.ranks import MISSING
from leastwise.learners.trees.workspace import MOST_BINS, SHORT_SPAN, Entries, Levels, Scratch
from leastwise.record import Floats, Integers

FEW = 40  # up to this many entries, comparing every pair is quicker than binning
_FEWEST_BINS = 64


@intrinsic
def _count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, values: builder.ctpop(values[0])


@inline
def bin_scale(span: int, size: int, exact: bool) -> int:
    """The factor s such that (key − lowest)·s >> 32 is a key's bin. Bins cover the node's range only."""
    bins = min(MOST_BINS, max(_FEWEST_BINS, size))
    return 1 << 32 if exact or span <= max(SHORT_SPAN, bins) else int(bins * 2.0**32 / span)


@inline
def last_key(bin_number: int, low: int, scale: int) -> int:
    return low + (((bin_number + 1) << 32) - 1) // scale


@inline
def place_missing(ranks: Integers, size: int, high: int, first: bool, keys: Integers) -> int:
    """Put missing values before all others or after them, far enough off to get a bin to themselves."""
    low = high
    for i in range(size):
        low = min(low, high if ranks[i] == MISSING else ranks[i])
    gap = (high - low) // (_FEWEST_BINS // 4) + 1
    shift = low - gap * first
    missing = 0 if first else high - low + gap
    for i in range(size):
        keys[i] = missing if ranks[i] == MISSING else ranks[i] - shift
    return high - low + gap


@inline
def cut_at_random(source: Integers, size: int, low: int, high: int, chance: float, keys: Integers) -> int:
    cut = low + int(chance * (high - low))
    for i in range(size):
        keys[i] = source[i] > cut
    return 1


@inline
def close_gaps(source: Integers, size: int, low: int, high: int, scratch: Scratch, keys: Integers) -> int:
    """Number the distinct keys in order, in linear time: mark each in a bitmap, and count the marks below.

    A second bitmap lists the words in use, so that a few keys in a wide range cost little.
    """
    bitmap, used, before = scratch.bitmap, scratch.bitmap_used, scratch.bits_before
    for i in range(size):
        bitmap[source[i] >> 6] |= 1 << (source[i] & 63)
        used[source[i] >> 12] |= 1 << ((source[i] >> 6) & 63)
    count = n_words = 0
    for group in range(low >> 12, (high >> 12) + 1):
        words = used[group]
        used[group] = 0
        while words:
            word = (group << 6) + trailing_zeros(words)
            words ^= 1 << (word & 63)
            before[word] = count
            count += _count_ones(bitmap[word])
            scratch.spare_rows[n_words] = word
            n_words += 1
    for i in range(size):
        key = source[i]
        keys[i] = before[key >> 6] + _count_ones(bitmap[key >> 6] & ~(-1 << (key & 63)))
    for i in range(n_words):
        bitmap[scratch.spare_rows[i]] = 0
    return count - 1


@inline
def sort_by(items: Integers, size: int, value: Floats) -> None:
    """Shell's sort, by value[item] and then by item."""
    gap = size
    while gap > 1:
        gap = max(1, (5 * gap - 1) // 11)
        for i in range(gap, size):
            item, j = items[i], i
            while j >= gap:
                other = items[j - gap]
                if value[other] < value[item] or (value[other] == value[item] and other < item):
                    break
                items[j] = other
                j -= gap
            items[j] = item


@inline
def order_levels(
    ranks: Integers, size: int, entries: Entries, outputs: int, channel: int, levels: Levels, keys: Integers
) -> int:
    """Order categories by their mean in one channel; a negative channel means the only one.

    With one channel the best of all subsets is a cut in that order (Fisher, 1958).
    """
    count = 0
    for i in range(size):
        level = ranks[i]
        if levels.weight[level] == 0:
            levels.present[count] = level
            levels.mean[level] = 0
            count += 1
        levels.weight[level] += entries.weight[i]
        if channel < 0:
            levels.mean[level] += entries.amount[i]
        else:
            for at in range(i * outputs, (i + 1) * outputs):
                levels.mean[level] += entries.amount[at] * np.float64(entries.channel[at] == channel)
    for k in range(count):
        level = levels.present[k]
        levels.mean[level] /= levels.weight[level]
        levels.weight[level] = 0
    sort_by(levels.present, count, levels.mean)
    for k in range(count):
        levels.place[levels.present[k]] = k
    for i in range(size):
        keys[i] = levels.place[ranks[i]]
    return count - 1
