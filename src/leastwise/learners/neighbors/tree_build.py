"""Building a k-d tree whose nodes have eight branches, so that one tile measures all their boxes."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.simd import aligned_zeros
from leastwise.compute.threads import parallel_map, spans
from leastwise.record import Floats, Integers

FAN = 8
LEAF = 32
_SAMPLE = 12


class Tree(NamedTuple):
    """Branch b of a node holds the points order[cuts[node, b]:cuts[node, b + 1]]. Node 0 is the root."""

    cuts: Integers
    child: Integers  # (nodes, FAN): the node that divides the branch further, or 0 for a leaf
    parent: Integers  # the branch that each node divides, as node·FAN + branch, or −1 for the root
    earliest: Integers  # (nodes, FAN): the branch's lowest row number, which settles ties
    boxes: Floats  # (nodes, columns, 2, FAN): the least and greatest value in each branch
    order: Integers
    leaves: Floats  # each leaf's values, column after column, from its first point × columns on
    depth: int


@kernel
def _widest(X: Floats, order: Integers, start: int, count: int, taken: int) -> tuple[int, float]:
    """The column in which `taken` evenly spaced points vary most, and a value that parts them there.

    The value is their mean, which cuts off outliers early. The column is −1 if they are all equal.
    """
    best, column, pivot, step = 0.0, -1, 0.0, count // taken
    for j in range(X.shape[1]):
        low, high, total = np.inf, -np.inf, 0.0
        for k in range(taken):
            x = np.float64(X[uint64(order[uint64(start + k * step)]), j])
            low, high, total = x if x < low else low, x if x > high else high, total + x
        if high - low > best:
            best, column, pivot = high - low, j, total / taken if low < total / taken <= high else high
    return column, pivot


@kernel
def _halve(X: Floats, order: Integers, spare: Integers, start: int, stop: int) -> int:
    """Part the points in two, keeping the order within each part. Returns where the second begins."""
    column, pivot = _widest(X, order, start, stop - start, int64(_SAMPLE))
    if column < 0:
        column, pivot = _widest(X, order, start, stop - start, stop - start)
    if column < 0:
        return (start + stop) // 2
    left = right = uint64(start)
    for k in range(uint64(start), uint64(stop)):
        order[left] = spare[right] = point = order[k]
        lower = X[uint64(point), uint64(column)] < pivot
        left, right = left + uint64(lower), right + uint64(not lower)
    for k in range(uint64(stop) - left):
        order[left + k] = spare[uint64(start) + k]
    return int64(left)


@kernel
def _divide(X: Floats, order: Integers, spare: Integers, cuts: Integers) -> None:
    """Given each node's start in cuts[node, 0] and its end in the rest, keep halving its largest branch."""
    for node in range(len(cuts)):
        for used in range(1, FAN):
            largest = 0
            for b in range(1, used):
                if cuts[node, b + 1] - cuts[node, b] > cuts[node, largest + 1] - cuts[node, largest]:
                    largest = b
            start, stop = cuts[node, largest], cuts[node, largest + 1]
            if stop - start <= LEAF:
                break
            for b in range(used, largest + 1, -1):
                cuts[node, b] = cuts[node, b - 1]
            cuts[node, largest + 1] = _halve(X, order, spare, start, stop)


@kernel
def _enclose(X: Floats, tree: Tree, first: int, last: int) -> None:
    """Fill in the leaves and boxes of some nodes, whose children's are known. An empty box is inside out."""
    cuts, child, _, earliest, boxes, order, leaves, _ = tree
    p = X.shape[1]
    for node in range(first, last):
        for b in range(FAN):
            start, count, below = cuts[node, b], cuts[node, b + 1] - cuts[node, b], child[node, b]
            for j in range(p):
                low, high = np.inf, -np.inf
                if below:
                    for c in range(FAN):
                        low, high = min(low, boxes[below, j, 0, c]), max(high, boxes[below, j, 1, c])
                else:
                    for k in range(count):
                        x = np.float64(X[uint64(order[uint64(start + k)]), j])
                        leaves[uint64(start * p + j * count + k)] = x
                        low, high = x if x < low else low, x if x > high else high
                boxes[node, j, 0, b], boxes[node, j, 1, b] = low, high
            earliest[node, b] = order[start] if count and not below else len(X)
            for c in range(FAN if below else 0):
                earliest[node, b] = min(earliest[node, b], earliest[below, c])


def build_tree(X: Floats) -> Tree:
    """Grow a level at a time, and then find the boxes from the bottom up."""
    n, p = X.shape
    order, spare = np.arange(n), np.empty(n, np.int64)
    starts, stops = np.array([0]), np.array([n])
    levels, tasks, nodes = [], [], 0
    while len(starts):
        cuts = np.column_stack([starts, *[stops] * FAN])
        parts = spans(len(cuts), (stops - starts).mean() * (20 + 2 * p))
        parallel_map(lambda some: _divide(X, order, spare, some), [cuts[part] for part in parts])
        levels.append(cuts)
        tasks.append([(nodes + part.start, nodes + part.stop) for part in parts])
        nodes += len(cuts)
        crowded = np.diff(cuts) > LEAF
        starts, stops = cuts[:, :-1][crowded], cuts[:, 1:][crowded]
    cuts = np.vstack(levels)
    crowded = np.diff(cuts) > LEAF
    child = np.where(crowded, np.cumsum(crowded).reshape(nodes, FAN), 0)
    boxes = aligned_zeros(nodes * p * 2 * FAN, np.float64).reshape(nodes, p, 2, FAN)
    # A whole tile is loaded from the last leaf, however few points it has.
    leaves, parent = np.zeros(n * p + LEAF), np.append(-1, np.flatnonzero(crowded))
    tree = Tree(cuts, child, parent, np.empty_like(child), boxes, order, leaves, len(levels))
    for level in reversed(tasks):
        parallel_map(lambda task: _enclose(X, tree, *task), level)
    return tree
