"""The one predictor. Many pairs of a row and a tree descend together without branching, so that their
waits for memory overlap. That needs no more than one row, if there are many trees, or one tree."""

from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import prefetch
from leastwise.compute.unchecked import after, unchecked
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import Sparse

MIXED = -1  # as a node's test: a leaf with a row of values
MISSING_GO_RIGHT, UNSEEN_GO_RIGHT = 1, 2

PAIRS = 64  # that descend together; their rows and nodes must stay in the first-level cache
_STEPS = 4  # between looks at which pairs have arrived
_MASK_LEVELS = 32


class Layout(NamedTuple):
    """Nodes as 16 bytes each: the threshold, the column and the left child. A leaf is its own left child."""

    thresholds: Floats  # at 2·node
    links: Integers  # the same memory: the column at 4·node + 2, and the child after it
    details: Integers  # a split's route plus 4 × the start of its set; a leaf's row of values, or −1 − class
    sets: Integers  # each a mask of the low codes, the number of other codes, and those in order
    roots: Integers
    values: Floats


@kernel
def lay_out(
    tests: Integers, thresholds: Floats, routes: Integers, counts: Integers, levels: Integers, out: Layout
) -> None:
    splits = mixed = tree = n_sets = level = size = 0
    for node in range(len(tests)):
        tree += tree < len(out.roots) and node == out.roots[tree]
        threshold, column, child, detail = np.inf, 0, node, tests[node] - MIXED
        if tests[node] == MIXED:
            detail = mixed
            mixed += 1
        elif tests[node] >= 0:
            threshold, column, child, detail = (
                thresholds[splits],
                tests[node],
                2 * splits + tree,
                routes[splits],
            )
            splits += 1
            if np.isnan(threshold):
                start = size
                size += 2
                for _ in range(counts[n_sets]):
                    if levels[level] < _MASK_LEVELS:
                        out.sets[start] |= 1 << levels[level]
                    else:
                        out.sets[size] = levels[level]
                        size += 1
                    level += 1
                out.sets[start + 1] = size - start - 2
                detail += 4 * start
                n_sets += 1
        out.thresholds[2 * node], out.details[node] = threshold, detail
        out.links[4 * node + 2], out.links[4 * node + 3] = column, child


@inline
def _goes_right(x: float, detail: int, sets: Integers) -> bool:
    """For a missing value or a categorical split. A negative code counts as missing."""
    if not x >= 0:
        return detail & MISSING_GO_RIGHT != 0
    code, start = int(min(x, 2.0**31)), detail >> 2
    if code < _MASK_LEVELS:
        listed = (sets[start] >> code) & 1 != 0
    else:
        at, length = start + 2, np.int64(sets[start + 1])
        while length > 1:
            half = length >> 1
            at += half * (sets[at + half] <= code)
            length -= half
        listed = length > 0 and sets[at] == code
    return (listed & (code == x)) != (detail & UNSEEN_GO_RIGHT != 0)


@inline
def _descend(
    x: Floats,
    trees: Layout,
    count: int,
    steps: int,
    is_plain: bool,
    work: Integers,
    upcoming: tuple[Floats, Integers, int, int],
) -> int:
    """Take `count` pairs to their leaves. `work` has a part for the leaves, and four for the pairs.

    Meanwhile some of the `upcoming` range of nodes is fetched; the first that was not is returned.
    """
    reached, at, offset = work, after(work, PAIRS), after(work, 2 * PAIRS)
    pairs, moving = after(work, 3 * PAIRS), after(work, 4 * PAIRS)
    nodes, details, ahead, end = upcoming
    while count:
        for _ in range(steps):
            for _ in range(min(count, end - ahead) >> 4):
                for line in range(4):
                    prefetch(nodes, 2 * ahead + 8 * line)
                prefetch(details, ahead)
                ahead += 16
            for i in range(count * is_plain):
                node = at[i]
                value = x[offset[i] + trees.links[4 * node + 2]]
                at[i] = trees.links[4 * node + 3] + (value > trees.thresholds[2 * node])
            for i in range(count * (not is_plain)):
                node = at[i]
                value, threshold = x[offset[i] + trees.links[4 * node + 2]], trees.thresholds[2 * node]
                child = trees.links[4 * node + 3]
                if (value != value) | (threshold != threshold):
                    at[i] = child + (child != node and _goes_right(value, trees.details[node], trees.sets))
                else:
                    at[i] = child + (value > threshold)
        for i in range(count):
            moving[i] = trees.links[4 * at[i] + 3] != at[i]
        kept = 0
        for i in range(count):
            node, start, pair, goes_on = at[i], offset[i], pairs[i], moving[i]
            reached[pair] = at[kept] = node
            offset[kept], pairs[kept] = start, pair
            kept += goes_on
        count, steps = kept, _STEPS
    return ahead


@kernel
def walk(
    X: Floats,
    nodes: Floats,
    details: Integers,
    sets: Integers,
    roots: Integers,
    values: Floats,
    first_steps: int,
    skip: Array,
    sums: Floats,
    leaves: Integers,
    room: Integers,
) -> None:
    """Add each row's leaf values to `sums` or, if that is empty, write its leaves to `leaves`.

    X should fit the second-level cache. Blocks of it pass through the first, one tree at a time.
    """
    (n, p), width = X.shape, values.shape[1]
    trees = unchecked(Layout(nodes, nodes.view(np.uint32), details, sets, roots, values.reshape(-1)))
    x, out, work = unchecked(X.reshape(-1)), unchecked(sums.reshape(-1)), unchecked(room)
    at, offset, pairs = after(work, PAIRS), after(work, 2 * PAIRS), after(work, 3 * PAIRS)
    is_plain = len(sets) == 0  # no split is categorical, and no value missing
    for i in range(n * p):
        is_plain &= x[i] == x[i]
    blocks, group = -(-n // PAIRS), max(1, PAIRS // max(1, n))
    for first_tree in range(0, len(roots), group):
        end_tree = min(len(roots), first_tree + group)
        ahead = end_ahead = 0
        if group == 1 and end_tree < len(roots):
            ahead, end_ahead = (
                roots[end_tree],
                roots[end_tree + 1] if end_tree + 1 < len(roots) else len(details),
            )
        for block in range(blocks):
            first, end = block * n // blocks, (block + 1) * n // blocks
            pair = count = 0
            for tree in range(first_tree, end_tree):
                root = roots[tree]
                for row in range(first, end):
                    at[count], offset[count], pairs[count] = root, row * p, pair
                    count += len(skip) == 0 or not skip[tree, row]
                    pair += 1
            ahead = _descend(x, trees, count, first_steps, is_plain, work, (nodes, details, ahead, end_ahead))
            pair = 0
            for tree in range(first_tree, end_tree):
                for row in range(first, end):
                    leaf = work[pair]
                    pair += 1
                    if len(sums) == 0:
                        leaves[row, tree] = leaf
                    elif len(skip) > 0 and skip[tree, row]:
                        continue
                    elif trees.details[leaf] < 0:
                        out[row * width - 1 - trees.details[leaf]] += 1
                    elif width == 1:
                        out[row] += trees.values[trees.details[leaf]]
                    else:
                        for k in range(width):
                            out[row * width + k] += trees.values[trees.details[leaf] * width + k]


@kernel
def scatter(X: Sparse, first: int, places: Integers, dense: Floats, erase: bool) -> None:
    """Write the rows of X from `first` on into `dense`, each column at its place, or write zeros there."""
    for row in range(len(dense)):
        for at in range(X.starts[first + row], X.starts[first + row + 1]):
            dense[row, places[X.columns[at]]] = 0.0 if erase else X.values[at]


@kernel
def sum_upwards(left: Integers, totals: Floats) -> None:
    for node in range(len(left) - 1, -1, -1):
        if left[node] >= 0:
            for k in range(totals.shape[1]):
                totals[node, k] = totals[left[node], k] + totals[left[node] + 1, k]
