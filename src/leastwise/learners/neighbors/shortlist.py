"""Exact neighbours from rough distances that have a known error.

A scan estimates each reduced distance d as an `a` with |a − d| ≤ δ·d + slack, where the slack depends
on the query alone. If k points have estimates up to aₖ, no true neighbour's exceeds

    (aₖ + slack)·(1 + δ)/(1 − δ) + slack.

So the k best estimates, or a few more, are held back and measured exactly only at the end. Any other
point is measured as it arrives, if it lies within that limit, which few do unless distances tie.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from leastwise.compute.kernel import inline, kernel
from leastwise.learners.neighbors.distance import pair_distance
from leastwise.learners.neighbors.found import NOBODY, SHORT, Found, offer, replace_farthest
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Matrix

_SPARE, _ROUGH = 12, 1e-5  # extra estimates to hold, and the rounding from which near ties are common


class Shortlist(NamedTuple):
    """For each query: the best estimates, its size (see `of`), its slack and its limit less its size."""

    estimate: Floats
    held: Integers
    size: Floats
    slack: Floats
    limit: Floats
    growth: float  # (1 + δ)/(1 − δ)
    unit: float  # an estimate's value for a reduced distance of 1
    spare: int  # how many are held beyond k, and so the slot of the kth

    @classmethod
    def of(
        cls, found: Found, size: Floats, limit: Floats, rounding: float, floor: float, unit: float
    ) -> "Shortlist":
        """For a scan whose error is at most rounding·(‖x‖² + 2‖q‖‖x‖) + floor, where size = ‖q‖².

        Since ‖x‖ ≤ ‖q‖ + √d, that is at most rounding·(4·size + 5·d) + floor. The scan leaves the size
        out of what it compares with `limit`, which is as long as suits it, and which this fills.
        """
        k = 1 if len(found.counts) else found.distance.shape[1]
        # Only a list that is kept in order shows its kth entry when it holds more.
        spare = min(_SPARE, max(0, SHORT - k)) if rounding > _ROUGH and not len(found.counts) else 0
        held = Found.blank(len(size), k + spare)
        slack, growth = 4 * rounding * size + floor, (1 + 5 * rounding) / (1 - 5 * rounding)
        limit[len(size) :] = -np.inf
        with np.errstate(over="ignore", invalid="ignore"):
            limit[: len(size)] = (found.distance[:, 0] * unit + slack) * growth + slack - size
        return cls(held.distance, held.point, size, slack, limit, growth, unit, spare)


class Hits(NamedTuple):
    """Room for pairs that a scan found within the limit: query, point and estimate less the query's size."""

    query: Integers
    point: Integers
    value: Floats

    @classmethod
    def blank(cls, capacity: int) -> "Hits":
        return cls(np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.empty(capacity))


@inline
def note(hits: Hits, count: int, q: int, i: int, value: float) -> None:
    hits.query[uint64(count)], hits.point[uint64(count)], hits.value[uint64(count)] = q, i, value


@kernel
def absorb(
    X: Matrix, queries: Matrix, power: float, hits: Hits, count: int, short: Shortlist, found: Found
) -> int:
    """Take in the first `count` hits and tighten the limits. Returns how many had to be measured."""
    distance, index, counts = found
    estimate, held, size, slack, limit, growth, unit, spare = short
    measured = 0
    for hit in range(count):
        q, i = hits.query[hit], hits.point[hit]
        row = uint64(q)
        # Among many copies of the query, a later one cannot win.
        if not hits.value[hit] < limit[row] or (distance[row, 0] == 0 and i > index[row, 0]):
            continue
        a = hits.value[hit] + size[row]
        if len(counts) == 0 and a < estimate[row, 0]:
            dropped = estimate[row, 0], held[row, 0]
            replace_farthest(estimate, held, q, a, i)
            a, i = dropped
        bound = (min(estimate[row, spare], distance[row, 0] * unit) + slack[row]) * growth + slack[row]
        limit[row] = bound - size[row]
        if a <= bound and i != NOBODY:
            offer(distance, index, counts, q, pair_distance(X, i, queries, q, power), i)
            measured += 1
    return measured


@kernel
def settle(X: Matrix, queries: Matrix, power: float, short: Shortlist, found: Found) -> None:
    """Measure the points that were held back, if they are still within the limit."""
    distance, index, counts = found
    estimate, held, _, slack, _, growth, _, spare = short
    measured = np.empty(held.shape[1])
    for q in range(len(held)):
        bound = (estimate[q, spare] + slack[q]) * growth + slack[q]
        # In a loop of their own, with no branch that waits for a result, the measurements overlap.
        for slot in range(held.shape[1]):
            i = held[q, slot]
            measured[slot] = (
                pair_distance(X, i, queries, q, power)
                if i != NOBODY and estimate[q, slot] <= bound
                else np.nan
            )
        for slot in range(held.shape[1]):
            offer(distance, index, counts, q, measured[slot], held[q, slot])
