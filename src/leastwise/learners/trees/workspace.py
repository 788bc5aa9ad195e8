"""The records and buffers that the grower's kernels share. All arrays are flat."""

import functools
from typing import NamedTuple

import numpy as np

from leastwise.learners.trees.ranks import Stored
from leastwise.record import Array, Floats, Integers

GINI, SQUARED_ERROR, ENTROPY, POISSON, ABSOLUTE_ERROR = range(5)

# What `child` holds, if not the index of the left child. The right child follows the left.
LEAF, UNSEEN = -1, 0
# What `missing` holds.
NONE_MISSING, MISSING_LEFT, MISSING_RIGHT = -1, 0, 1

NODE = np.dtype(
    [
        ("start", np.int32),  # its rows are at start:end of the sample
        ("end", np.int32),
        ("depth", np.int32),
        ("child", np.int32),
        ("feature", np.int32),
        ("last_left", np.int32),  # the rows whose values lie on either side of the cut
        ("first_right", np.int32),
        ("missing", np.int8),
        ("pure", np.bool_),
        ("seed", np.uint64),  # follows from the path alone, so nodes can be split in any order
        ("weight", np.float64),
        ("loss", np.float64),  # weight × impurity
        ("gain", np.float64),  # the fall in loss that its split brings
        ("lower", np.float64),  # bounds on its value, from monotonic constraints
        ("upper", np.float64),
    ],
    align=True,
)

PADDING = 32  # room for a vector that overhangs the end of a buffer
SHORT_SPAN = 256  # of keys, up to which each always has its own bin
MOST_BINS = 2048
TABLE_SIZE = 1 << 17  # of a histogram by class


class Sample(NamedTuple):
    """The rows of some trees, one tree after another. A split reorders its node's part in place."""

    rows: Integers
    weights: Floats


class Data(NamedTuple):
    ranks: Integers
    targets: Floats  # rows × outputs; a class is numbered among the classes of all outputs
    monotonic: Integers  # −1, 0 or 1 for each column


class Settings(NamedTuple):
    """Weights and gains are in the grower's own units."""

    n_rows: int
    n_columns: int
    n_outputs: int
    criterion: int
    max_depth: int
    max_features: int
    min_split: int
    min_leaf: int
    min_weight: float
    min_gain: float
    exact: bool  # whether every cut is tried, or only those between bins
    random_cuts: bool
    constrained: bool


class Entries(NamedTuple):
    """A node's rows as the search sees them. One entry may stand for many rows.

    Each output of an entry adds an amount to a channel: its weight to its class, or its weighted
    target to the output's sum.
    """

    weight: Floats
    rows: Floats
    amount: Floats  # entries × outputs
    channel: Integers  # entries × outputs


class Scratch(NamedTuple):
    """For every search."""

    ranks: Integers  # two halves each, so that the best column so far is kept by changing half
    keys: Integers
    spare_rows: Integers
    spare_weights: Floats
    columns: Integers  # the identity, between nodes
    picks: Integers
    constant_in: Integers  # start and end of a node in which each column was constant
    bitmap: Integers  # zero between uses
    bitmap_used: Integers
    bits_before: Integers


class Cuts(NamedTuple):
    """For the search of a single channel: candidate cuts, with the sums on their left."""

    histogram: Floats  # zero between uses
    steps: Floats  # 0, 1, 2 and so on
    ones: Floats
    cut: Floats
    weight: Floats
    amount: Floats
    rows: Floats
    gain: Floats


class Sweeps(NamedTuple):
    """For the search of any number of channels, under any criterion."""

    ends: Integers
    order: Integers
    present: Integers  # the channels that the node has
    slot: Integers  # each channel's place among those
    means: Floats  # by slot
    table: Floats  # bins × slots; zero between uses
    totals: Floats
    counts: Floats
    sums: Floats
    terms: Floats
    sides: Floats  # for each direction and place in the order: weight, score and last channel's sum
    logarithms: Floats


class Medians(NamedTuple):
    """For absolute error."""

    order: Integers
    rank: Integers  # outputs × entries
    ranked: Floats  # the targets in order, outputs × entries
    tree: Floats


class Levels(NamedTuple):
    """For categorical columns."""

    categorical: Integers
    weight: Floats  # zero between uses
    mean: Floats
    present: Integers
    place: Integers


class Gaps(NamedTuple):
    """For sparse columns."""

    rows: Integers
    starts: Integers
    zero_rank: Integers
    place: Integers  # for each row, one more than its place in the node, or zero
    found: Integers
    spare: Integers
    entries: Entries


LOGARITHMS = 1 << 16


@functools.cache
def _logarithms() -> Floats:
    return np.log(np.maximum(np.arange(LOGARITHMS), 1))


def _integers(*sizes: int) -> list[Array]:
    return [np.empty(size, np.int32) for size in sizes]


def new_entries(size: int, outputs: int) -> Entries:
    return Entries(np.empty(size), np.ones(size), np.empty(size * outputs), *_integers(size * outputs))


def new_scratch(size: int, n_rows: int, n_columns: int) -> Scratch:
    words = n_rows // 32 + 2  # keys run a little past the ranks, to keep missing values apart
    return Scratch(
        np.empty(2 * size, np.int32),
        np.empty(2 * size, np.int32),
        np.empty(size, np.int32),
        np.empty(size),
        np.arange(n_columns, dtype=np.int32),
        np.empty(n_columns, np.int32),
        np.zeros(2 * n_columns, np.int32),
        np.zeros(words, np.int64),
        np.zeros(words // 64 + 1, np.int64),
        np.empty(words, np.int32),
    )


def new_cuts(bins: int) -> Cuts:
    size = bins + PADDING
    return Cuts(np.zeros(2 * size), np.arange(float(size)), np.ones(SHORT_SPAN), *np.zeros((5, size)))


def new_sweeps(size: int, bins: int, channels: int) -> Sweeps:
    ends, order, present, slot = _integers(bins + 1, size, channels, channels)
    totals, counts, sums, terms, means = np.zeros((5, channels + PADDING))
    table = np.zeros(min(TABLE_SIZE, bins * (channels + 7)))
    sides = np.empty(6 * size)
    return Sweeps(ends, order, present, slot, means, table, totals, counts, sums, terms, sides, _logarithms())


def new_levels(categorical: Integers, most: int) -> Levels:
    return Levels(categorical, np.zeros(most + 1), np.empty(most + 1), *_integers(most + 1, most + 1))


def new_medians(size: int, outputs: int) -> Medians:
    order, rank = _integers(size, size * outputs)
    return Medians(order, rank, np.empty(size * outputs), np.empty(2 * size + 2))


def new_gaps(stored: Stored, size: int, n_rows: int) -> Gaps:
    found, spare = _integers(size, size)
    return Gaps(*stored, np.zeros(n_rows, np.int32), found, spare, new_entries(size, 1))
