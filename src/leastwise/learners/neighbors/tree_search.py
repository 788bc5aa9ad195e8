"""Search in a k-d tree, nearest box first.

A box's distance is summed as a point's is, from terms that are no larger. Rounding is monotone, so it
never exceeds that of a point inside, and pruning needs no margin.
"""

from typing import Any

import numpy as np
from numba import uint64

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import LANES64, load_tile, maximum, store, zeros
from leastwise.compute.simd_reduce import below, smallest
from leastwise.learners.neighbors.distance import add_term, is_multiplied
from leastwise.learners.neighbors.found import Found, offer, precedes, take_lane
from leastwise.learners.neighbors.tree_build import FAN, LEAF, Tree
from leastwise.record import Floats, Integers

_FAN_WIDTH, _LEAF_WIDTH = FAN // LANES64, LEAF // LANES64


@inline
def _box_distances(boxes: Floats, node: int, queries: Floats, q: int, power: float) -> Any:
    p, total = queries.shape[1], zeros(boxes, 1, _FAN_WIDTH)
    for j in range(p):
        at, x = (node * p + j) * 2 * FAN, queries[uint64(q), j]
        gap = maximum(
            load_tile(boxes, at, 0, 1, _FAN_WIDTH) - x, x - load_tile(boxes, at + FAN, 0, 1, _FAN_WIDTH)
        )
        total = add_term(total, maximum(gap, 0.0), power)
    return total if is_multiplied(power) else total * (1 - 1e-10)


@inline
def _nearest_lane(distances: Any) -> tuple[float, int]:
    least = smallest(distances)
    return least, take_lane(~below(least, distances))[0]


@kernel
def home_leaves(tree: Tree, queries: Floats, homes: Integers) -> None:
    """Where in the tree's order each query belongs. Searching in that order keeps the tree in the cache."""
    cuts, child, boxes = tree.cuts, tree.child, tree.boxes
    for q in range(len(queries)):
        node = 0
        while True:
            _, b = _nearest_lane(_box_distances(boxes, node, queries, q, 1.0))
            homes[q], node = cuts[node, b], child[node, b]
            if node == 0:
                break


@kernel
def tree_search(tree: Tree, queries: Floats, power: float, found: Found) -> int:
    """Returns how many nodes and leaves were visited."""
    cuts, child, earliest, boxes, order, leaves, depth = tree
    distance, index, counts = found
    p, visits = queries.shape[1], 0
    path, waiting, spilled = np.zeros(depth, np.int64), np.empty((depth, FAN)), np.empty(LEAF)
    for q in range(len(queries)):
        level, entered = 0, True
        while level >= 0:
            node = path[uint64(level)]
            if entered:
                store(waiting, level * FAN, _box_distances(boxes, node, queries, q, power))
                entered, visits = False, visits + 1
            bound, b = _nearest_lane(load_tile(waiting, level * FAN, 0, 1, _FAN_WIDTH))
            if bound > distance[q, 0] or bound == np.inf:
                level -= 1
                continue
            waiting[uint64(level), uint64(b)] = np.inf
            branch = uint64(node), uint64(b)
            if not precedes(bound, earliest[branch], distance[q, 0], index[q, 0]):
                continue
            if child[branch]:
                level, entered = level + 1, True
                path[uint64(level)] = child[branch]
                continue
            start = cuts[branch]
            count, tile = cuts[uint64(node), uint64(b + 1)] - start, zeros(leaves, 1, _LEAF_WIDTH)
            for j in range(p):
                column = load_tile(leaves, start * p + j * count, 0, 1, _LEAF_WIDTH)
                tile = add_term(tile, queries[q, j] - column, power)
            mask, visits = ~below(distance[q, 0], tile) & uint64((1 << count) - 1), visits + 1
            store(spilled, 0, tile)
            while mask:
                lane, mask = take_lane(mask)
                offer(distance, index, counts, q, spilled[uint64(lane)], order[uint64(start + lane)])
    return visits
