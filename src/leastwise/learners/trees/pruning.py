"""Choosing which splits of a grown tree to keep: the best first, or by cost and complexity."""

import heapq

import numpy as np

from leastwise.compute.kernel import kernel
from leastwise.learners.trees.workspace import UNSEEN
from leastwise.record import Array, Floats, Integers


@kernel
def choose_best_first(nodes: Array, n_trees: int, max_leaves: int, chosen: Array) -> None:
    """Mark the splits that each tree would make, highest gain first, among those found so far."""
    for root in range(n_trees):
        heap = [(0.0, np.uint64(0), root)]
        leaves = 1
        while leaves < max_leaves and len(heap) > 0 and nodes[root].child > UNSEEN:
            index = heapq.heappop(heap)[2]
            chosen[index] = True
            leaves += 1
            for child in range(nodes[index].child, nodes[index].child + 2):
                if nodes[child].child > UNSEEN:
                    heapq.heappush(heap, (-nodes[child].gain, nodes[child].seed, child))


@kernel
def prune(nodes: Array, order: Integers, price: float, cost: Floats) -> None:
    """Leave the smallest subtree that minimises loss + price·leaves. `order` has parents before children."""
    for place in range(len(order) - 1, -1, -1):
        index = order[place]
        node = nodes[index]
        cost[index] = node.loss + price
        if node.child > UNSEEN:
            below = cost[node.child] + cost[node.child + 1]
            # A price from the pruning path is exactly where the two are equal.
            if below < cost[index] * (1 - 1e-12):
                cost[index] = below
            else:
                node.child = -1


@kernel
def weakest_links(left: Integers, loss: Floats, prices: Floats, rises: Floats) -> int:
    """List each price at which the best subtree shrinks, with the rise in loss, in no order. Counts them.

    A subtree's least cost is concave and piecewise linear in the price. Its corners are kept in a
    heap; a parent merges its children's, smaller into larger, and absorbs those above its own.
    """
    heaps = [[(0.0, 0.0, 0)] for _ in range(len(left))]
    for node in range(len(left) - 1, -1, -1):
        heaps[node].pop()
        if left[node] < 0:
            continue
        heap, other = heaps[left[node]], heaps[left[node] + 1]
        if len(heap) < len(other):
            heap, other = other, heap
        while len(other) > 0:
            heapq.heappush(heap, other.pop())
        rise, leaves = max(0.0, loss[node] - loss[left[node]] - loss[left[node] + 1]), 1
        while len(heap) > 0 and -heap[0][0] >= rise / leaves:
            corner = heapq.heappop(heap)
            rise += corner[1]
            leaves += corner[2]
        heapq.heappush(heap, (-rise / leaves, rise, leaves))
        heaps[node] = heap
    for place, corner in enumerate(heaps[0]):
        prices[place], rises[place] = -corner[0], corner[1]
    return len(heaps[0])


def pruning_path(left: Integers, loss: Floats) -> tuple[Floats, Floats]:
    """The prices at which pruning removes more of a tree, from zero, and the leaves' total loss at each."""
    prices, rises = np.empty(len(left)), np.empty(len(left))
    count = weakest_links(left, loss, prices, rises)
    order = np.argsort(prices[:count])
    return np.append(0.0, prices[order]), loss[left < 0].sum() + np.append(0.0, np.cumsum(rises[order]))
