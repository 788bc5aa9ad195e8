"""Search in a k-d tree, from each query's own leaf up to the root.

A box's distance is summed as a point's is, from terms that are no larger. Rounding is monotone, so it
never exceeds that of a point inside, and pruning needs no margin.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import (
    LANES64,
    aligned_zeros,
    load_tile,
    maximum,
    minimum,
    store,
    where_less,
    zeros,
)
from leastwise.compute.simd_reduce import below, smallest
from leastwise.compute.simd_shift import shift_up
from leastwise.learners.neighbors.distance import add_term, is_multiplied
from leastwise.learners.neighbors.found import Found, offer, precedes, take_lane
from leastwise.learners.neighbors.tree_build import FAN, LEAF, Tree
from leastwise.record import Floats, Integers

_LIST = 16  # up to this many neighbours are kept in order within registers, which needs no branches
_FAN_WIDTH, _LEAF_WIDTH, _LIST_WIDTH = FAN // LANES64, LEAF // LANES64, _LIST // LANES64
_DISTANCES, _POINTS = LEAF, LEAF + _LIST  # where that list lies in the scratch array, after room for a tile
_ALL = (1 << FAN) - 1
_BITS = np.bitwise_count(np.arange(_ALL + 1)).astype(np.int64)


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


@kernel
def home_leaves(tree: Tree, queries: Floats, homes: Integers) -> None:
    """The leaf that each query reaches by always taking the nearest branch, as node·FAN + branch."""
    child, boxes = tree.child, tree.boxes
    for q in range(len(queries)):
        node = 0
        while True:
            distances = _box_distances(boxes, node, queries, q, 1.0)
            b, _ = take_lane(~below(smallest(distances), distances))
            homes[q], node = node * FAN + b, child[node, b]
            if node == 0:
                break


@inline
def _inserted(distances: Any, points: Any, d: float, i: float) -> tuple[Any, Any]:
    """A list in order of distance and then row, with one more point in it and its last one gone."""
    lower, lower_points = shift_up(distances, -1.0), shift_up(points, 0.0)
    # Each of these is below i just where its list's point precedes the new one.
    rank = where_less(distances, d, -1.0, where_less(d, distances, np.inf, points))
    lower_rank = where_less(lower, d, -1.0, where_less(d, lower, np.inf, lower_points))
    points = where_less(rank, i, points, where_less(lower_rank, i, i, lower_points))
    return minimum(maximum(lower, d), distances), points


@kernel
def _search(tree: Tree, queries: Floats, homes: Integers, power: float, scratch: Floats, found: Found) -> int:
    cuts, child, parent, earliest, boxes, order, leaves, depth = tree
    distance, index, counts = found
    p, k, visits = queries.shape[1], distance.shape[1], 0
    in_registers = k <= _LIST and len(counts) == 0
    waiting, bounds = np.empty(depth * FAN, np.int64), np.empty(depth * FAN)
    for q in range(len(queries)):
        store(scratch, _DISTANCES, zeros(scratch, 2, _LIST_WIDTH) + np.inf)
        limit, last, climbed = distance[q, 0], index[q, 0], homes[q]
        waiting[0], bounds[0], size = climbed, 0.0, 1
        while size or climbed >= 0:
            if size:
                size -= 1
                branch = uint64(waiting[uint64(size)])
                place = branch // uint64(FAN), branch % uint64(FAN)
                if not precedes(bounds[uint64(size)], earliest[place], limit, last):
                    continue
                node, unseen = child[place], _ALL
                is_leaf = node == 0
            else:
                node, unseen, is_leaf = climbed // FAN, _ALL ^ (1 << climbed % FAN), False
                climbed = parent[node]
            visits += 1
            if not is_leaf:
                # Stack the branches that may hold a neighbour: the nearest, and then the first, on top.
                near = _box_distances(boxes, node, queries, q, power)
                wanted = mask = ~below(limit, near) & uint64(unseen)
                store(scratch, 0, near)
                while mask:
                    b, mask = take_lane(mask)
                    bound = scratch[uint64(b)]
                    under = (below(bound, near) & wanted) | (~below(near, bound) & mask)
                    at = uint64(size + _BITS[under])
                    waiting[at], bounds[at] = node * FAN + b, bound
                size += _BITS[wanted]
                continue

            start = cuts[place]
            count, tile = cuts[place[0], place[1] + uint64(1)] - start, zeros(leaves, 1, _LEAF_WIDTH)
            for j in range(p):
                column = load_tile(leaves, start * p + j * count, 0, 1, _LEAF_WIDTH)
                tile = add_term(tile, queries[q, j] - column, power)
            mask = ~below(limit, tile) & uint64((1 << count) - 1)
            store(scratch, 0, tile)
            if in_registers:
                best = load_tile(scratch, _DISTANCES, 0, 1, _LIST_WIDTH)
                points = load_tile(scratch, _POINTS, 0, 1, _LIST_WIDTH)
                while mask:
                    lane, mask = take_lane(mask)
                    best, points = _inserted(
                        best, points, scratch[uint64(lane)], float(order[uint64(start + lane)])
                    )
                store(scratch, _DISTANCES, best)
                store(scratch, _POINTS, points)
                limit, last = scratch[_DISTANCES + k - 1], int64(min(scratch[_POINTS + k - 1], 2.0**62))
            else:
                while mask:
                    lane, mask = take_lane(mask)
                    offer(distance, index, counts, q, scratch[uint64(lane)], order[uint64(start + lane)])
                limit, last = distance[q, 0], index[q, 0]
        for slot in range(k if in_registers else 0):
            distance[q, k - 1 - slot], index[q, k - 1 - slot] = (
                scratch[_DISTANCES + slot],
                scratch[_POINTS + slot],
            )
    return visits


def tree_search(tree: Tree, queries: Floats, power: float, found: Found) -> int:
    """Returns how many nodes and leaves were visited."""
    homes = np.empty(len(queries), np.int64)
    home_leaves(tree, queries, homes)
    return _search(tree, queries, homes, power, aligned_zeros(_POINTS + _LIST, np.float64), found)
