"""Random numbers inside kernels, and the bootstrap. Each tree's draws follow from its seed alone."""

from typing import Any

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.learners.trees.workspace import Sample
from leastwise.record import Floats, Integers

STEP = np.uint64(0x9E3779B97F4A7C15)


@inline
def scramble(state: Any) -> Any:
    """SplitMix64's output for a state, which advances by STEP (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inline
def uniform(state: Any) -> float:
    """A number in [0, 1)."""
    return np.int64(scramble(state) >> np.uint64(11)) * 2.0**-53


@kernel
def _count_draws(seeds: Integers, draws: int, cumulative: Floats, counts: Integers) -> None:
    n = counts.shape[1]
    for tree in range(len(seeds)):
        state = scramble(~seeds[tree])
        for _ in range(draws):
            state += STEP
            if len(cumulative) == 0:
                row = int(uniform(state) * n)
            else:
                row, length, point = 0, n, uniform(state) * cumulative[n - 1]
                while length > 1:
                    half = length >> 1
                    row += half * (cumulative[np.uint64(row + half - 1)] <= point)
                    length -= half
            counts[tree, np.uint64(row)] += 1


def bootstrap_counts(seeds: Integers, n_rows: int, draws: int, weight: Floats | None) -> Integers:
    """How often each tree draws each row, when a row's chance is proportional to its weight."""
    counts = np.zeros((len(seeds), n_rows), np.int32)
    even = weight is None or weight.min() == weight.max()
    cumulative = np.empty(0) if weight is None or even else np.cumsum(weight / weight.max())
    _count_draws(seeds.astype(np.uint64), draws, cumulative, counts)
    return counts


@kernel
def _list_drawn(counts: Integers, rows: Integers, weights: Floats, ends: Integers) -> None:
    size = 0
    for tree in range(len(counts)):
        for row in range(counts.shape[1]):
            rows[np.uint64(size)] = row
            weights[np.uint64(size)] = counts[tree, row]
            size += counts[tree, row] > 0
        ends[tree] = size


def drawn_sample(counts: Integers) -> tuple[Sample, Integers]:
    """Each tree's distinct rows, weighted by their counts, and where each tree's part ends."""
    size = np.count_nonzero(counts)
    rows, weights, ends = np.empty(size + 1, np.int32), np.empty(size + 1), np.empty(len(counts), np.int64)
    _list_drawn(counts, rows, weights, ends)
    return Sample(rows[:size], weights[:size]), ends
