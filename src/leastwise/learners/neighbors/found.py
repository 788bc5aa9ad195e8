"""What a search has found so far for each query. The nearer point wins, and then the earlier row."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from leastwise.compute.kernel import inline, kernel
from leastwise.record import Floats, Integers

NOBODY = np.iinfo(np.int64).max
SHORT = 40  # lists up to this length are kept in order, and longer ones as heaps


class Found(NamedTuple):
    """Reduced distances and row numbers, a row of each for each query. Slot 0 is the one to beat.

    For the k nearest, `counts` is empty and slot 0 holds the farthest so far. Within a radius, slot 0
    holds the radius, `counts` says how many points lie inside, and the other slots hold those that fit.
    """

    distance: Floats
    point: Integers
    counts: Integers

    @classmethod
    def blank(cls, queries: int, slots: int, radius: float | None = None) -> "Found":
        distance = np.full((queries, slots), np.inf if radius is None else radius)
        counts = np.zeros(0 if radius is None else queries, np.int64)
        return cls(distance, np.full((queries, slots), NOBODY), counts)

    def clear(self) -> None:
        if len(self.counts):
            self.counts[:] = 0
        else:
            self.distance[:], self.point[:] = np.inf, NOBODY


@inline
def precedes(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (index < other_index))


@inline
def _sink(distance: Floats, index: Integers, row: Any, size: int, d: float, i: int) -> None:
    """Put a point in place of the root of a max-heap."""
    at, one = uint64(0), uint64(1)
    while at < uint64(size // 2):
        left = at + at + one
        right = min(left + one, uint64(size - 1))
        child = left + uint64(
            precedes(distance[row, left], index[row, left], distance[row, right], index[row, right])
        )
        if not precedes(d, i, distance[row, child], index[row, child]):
            break
        distance[row, at], index[row, at] = distance[row, child], index[row, child]
        at = child
    distance[row, at], index[row, at] = d, i


@inline
def replace_farthest(distance: Floats, index: Integers, q: int, d: float, i: int) -> None:
    row, size = uint64(q), distance.shape[1]
    if size > SHORT:
        _sink(distance, index, row, size, d, i)
        return
    at, after = uint64(0), uint64(1)
    while after < uint64(size) and precedes(d, i, distance[row, after], index[row, after]):
        distance[row, at], index[row, at] = distance[row, after], index[row, after]
        at, after = after, after + uint64(1)
    distance[row, at], index[row, at] = d, i


@inline
def offer(distance: Floats, index: Integers, counts: Integers, q: int, d: float, i: int) -> None:
    """Keep point i, at reduced distance d from query q, if it beats slot 0."""
    row = uint64(q)
    if precedes(d, i, distance[row, 0], index[row, 0]):
        if len(counts) == 0:
            replace_farthest(distance, index, q, d, i)
        else:
            counts[row] += 1
            if counts[row] < distance.shape[1]:
                distance[row, counts[row]], index[row, counts[row]] = d, i


@kernel
def sort_nearest(distance: Floats, index: Integers) -> None:
    """End a search for the k nearest, by putting the nearest first."""
    size = distance.shape[1]
    for row in range(len(distance)):
        for last in range(size - 1, 0 if size > SHORT else (size - 1) // 2, -1):
            first = 0 if size > SHORT else size - 1 - last
            d, i = distance[row, last], index[row, last]
            distance[row, last], index[row, last] = distance[row, first], index[row, first]
            if size > SHORT:
                _sink(distance, index, row, last, d, i)
            else:
                distance[row, first], index[row, first] = d, i


@inline
def take_lane(mask: Any) -> tuple[int, Any]:
    """The place of a mask's lowest set bit, and the mask without it."""
    return int64(trailing_zeros(mask)), mask & (mask - uint64(1))


def visiting_order(count: int, chunk: int) -> Integers:
    """The first rows of the chunks, shuffled, since sorted points would each beat the one before."""
    chunks = -(-count // chunk)
    return np.argsort(np.arange(chunks) * 0.6180339887498949 % 1.0) * chunk
