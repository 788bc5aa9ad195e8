"""Making a chosen split: sharing a node's rows between two new nodes."""

from typing import Any

import numpy as np

from leastwise.compute.kernel import inline
from leastwise.learners.trees.draws import scramble
from leastwise.learners.trees.ranks import MISSING
from leastwise.learners.trees.workspace import NONE_MISSING, UNSEEN, Data, Sample, Scratch
from leastwise.record import Integers

_LOW_WORD = 2**32 - 1


@inline
def partition(
    node: Any, sample: Sample, size: int, ranks: Integers, keys: Integers, cut: int, scratch: Scratch
) -> int:
    """Move the rows with key ≤ cut to the front, keeping their order, and count them."""
    last_left, first_right, side = -1, 1 << 62, NONE_MISSING
    left = 0
    for i in range(size):
        row, weight, right = sample.rows[i], sample.weights[i], keys[i] > cut
        sample.rows[left] = scratch.spare_rows[i - left] = row
        sample.weights[left] = scratch.spare_weights[i - left] = weight
        left += 1 - right
        # Rank and row in one word. A missing value is lowest on the left, and wraps to highest on the right.
        last_left = max(last_left, (ranks[i] << 32 | row) | -np.int64(right))
        first_right = min(first_right, ((ranks[i] - 1) & (2**30 - 1) | (1 - right) << 30) << 32 | row)
        if ranks[i] == MISSING:
            side = int(right)
    for i in range(size - left):
        sample.rows[left + i] = scratch.spare_rows[i]
        sample.weights[left + i] = scratch.spare_weights[i]
    node.last_left, node.first_right, node.missing = last_left & _LOW_WORD, first_right & _LOW_WORD, side
    return left


@inline
def midway(sample: Sample, size: int, left: int, data: Data) -> float:
    """The value halfway between the means of the two sides."""
    middle = 0.0
    for start, end in ((0, left), (left, size)):
        weight = amount = 0.0
        for i in range(start, end):
            weight += sample.weights[i]
            amount += sample.weights[i] * data.targets[sample.rows[i]]
        middle += 0.5 * amount / weight
    return middle


@inline
def begin_child(child: Any, parent: Any, side: int, left: int) -> None:
    child.start = parent.start + left * side
    child.end = parent.end if side else parent.start + left
    child.depth, child.child = parent.depth + 1, UNSEEN
    child.seed = scramble(parent.seed + np.uint64(1 + side))
    child.lower, child.upper = parent.lower, parent.upper
