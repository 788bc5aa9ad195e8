"""The one predictor. Many pairs of a row and a tree descend together without branching, so that their
waits for memory overlap. That needs no more than one row, if there are many trees, or one tree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.threads import parallel_map, spans, thread_count
from leastwise.compute.unchecked import after, unchecked
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, readonly, take_rows

MIXED = -1  # as a node's test: a leaf with a row of values
MISSING_GO_RIGHT, UNSEEN_GO_RIGHT = 1, 2

_PAIRS = 192  # that descend together
_STEPS = 4  # between looks at which pairs have arrived
_MOST_ENTRIES = 1 << 20  # of X, in a block that is converted to dense float64
_ROWS_FOR_A_TREE = 1 << 14  # that repay bringing a large tree into the cache
_MASK_LEVELS = 32


class _Layout(NamedTuple):
    """Nodes as 16 bytes each: the threshold, the column and the left child. A leaf is its own left child."""

    thresholds: Floats  # at 2·node
    links: Integers  # the same memory: the column at 4·node + 2, and the child after it
    details: Integers  # a split's route plus 4 × the start of its set; a leaf's row of values, or −1 − class
    sets: Integers  # each a mask of the low codes, the number of other codes, and those in order
    roots: Integers
    values: Floats


@kernel
def _lay_out(
    tests: Integers, thresholds: Floats, routes: Integers, counts: Integers, levels: Integers, out: _Layout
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
def _descend(x: Floats, trees: _Layout, count: int, steps: int, work: Integers) -> None:
    """Take `count` pairs to their leaves. `work` has a part for the leaves, and four for the pairs."""
    reached, at, offset = work, after(work, _PAIRS), after(work, 2 * _PAIRS)
    pairs, moving = after(work, 3 * _PAIRS), after(work, 4 * _PAIRS)
    while count:
        for _ in range(steps):
            for i in range(count):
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


@kernel
def _walk(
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

    A tree stays in the second-level cache while blocks of rows pass through the first.
    """
    (n, p), width = X.shape, values.shape[1]
    trees = unchecked(_Layout(nodes, nodes.view(np.uint32), details, sets, roots, values.reshape(-1)))
    x, out, work = unchecked(X.reshape(-1)), unchecked(sums.reshape(-1)), unchecked(room)
    at, offset, pairs = after(work, _PAIRS), after(work, 2 * _PAIRS), after(work, 3 * _PAIRS)
    blocks, group = -(-n // _PAIRS), max(1, _PAIRS // max(1, n))
    for first_tree in range(0, len(roots), group):
        end_tree = min(len(roots), first_tree + group)
        for block in range(blocks):
            first, end = block * n // blocks, (block + 1) * n // blocks
            pair = count = 0
            for tree in range(first_tree, end_tree):
                root = roots[tree]
                for row in range(first, end):
                    at[count], offset[count], pairs[count] = root, row * p, pair
                    count += len(skip) == 0 or not skip[tree, row]
                    pair += 1
            _descend(x, trees, count, first_steps, work)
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
def sum_upwards(left: Integers, totals: Floats) -> None:
    for node in range(len(left) - 1, -1, -1):
        if left[node] >= 0:
            for k in range(totals.shape[1]):
                totals[node, k] = totals[left[node], k] + totals[left[node] + 1, k]


_NO_SKIP, _NO_SUMS, _NO_LEAVES = np.empty((0, 0), bool), np.empty((0, 0)), np.empty((0, 0), np.int64)


class Walker:
    """A `Trees` record, laid out for descent."""

    def __init__(self, trees: Any, values: Floats) -> None:
        nodes = np.empty(2 * len(trees.tests))
        sets = np.zeros(2 * len(trees.level_counts) + len(trees.levels), np.uint32)
        details = np.empty(len(trees.tests), np.int32)
        layout = _Layout(
            nodes, nodes.view(np.uint32), details, sets, trees.starts, np.array(values, np.float64)
        )
        tests, counts, levels = (a.astype(np.int32) for a in (trees.tests, trees.level_counts, trees.levels))
        _lay_out(tests, readonly(trees.thresholds), readonly(trees.routes), counts, levels, layout)
        depth = int(np.log2(len(details) / trees.n_trees + 1))
        self.arrays = nodes, details, sets, layout.roots, layout.values, max(1, depth - 1)
        self.n_features, self.n_trees, self.width = trees.n_features, trees.n_trees, values.shape[1]
        self.work_each = 10 * self.n_trees * depth + self.n_features

    def _dense_blocks(self, X: Matrix, rows: slice, use: Callable[[Floats, slice], None]) -> None:
        step = max(1, _MOST_ENTRIES // self.n_features)
        dense = (
            np.zeros((min(step, rows.stop - rows.start), self.n_features)) if isinstance(X, Sparse) else None
        )
        for start in range(rows.start, rows.stop, step):
            block = slice(start, min(start + step, rows.stop))
            part = take_rows(X, block)
            if not isinstance(part, Sparse):
                use(np.ascontiguousarray(part, np.float64), block)
            elif dense is not None:
                lengths = np.diff(part.starts).astype(np.intp)
                places = np.repeat(np.arange(len(lengths)), lengths), part.columns[part.stored]
                dense[places] = part.values[part.stored]
                use(dense[: len(lengths)], block)
                dense[places] = 0

    def _run(self, X: Matrix, skip: Array | None, sums: Floats, leaves: Integers) -> None:
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} columns, but the trees were grown on {self.n_features}.")

        def walk(dense: Floats, rows: slice) -> None:
            skipped = _NO_SKIP if skip is None else np.ascontiguousarray(skip[:, rows])
            _walk(
                readonly(dense),
                *self.arrays,
                skipped,
                sums[rows],
                leaves[rows],
                np.empty(5 * _PAIRS, np.int64),
            )

        least = min(_ROWS_FOR_A_TREE, X.shape[0] // thread_count()) if X.shape[0] > _PAIRS else _PAIRS
        parts = spans(X.shape[0], self.work_each, least=max(1, least))
        if len(parts) == 1 and not isinstance(X, Sparse):
            walk(np.ascontiguousarray(X, np.float64), parts[0])
        else:
            parallel_map(lambda rows: self._dense_blocks(X, rows, walk), parts)

    def sums(self, X: Matrix, skip: Array | None) -> Floats:
        sums = np.zeros((X.shape[0], self.width))
        self._run(X, skip, sums, _NO_LEAVES)
        return sums

    def leaves(self, X: Matrix) -> Integers:
        leaves = np.empty((X.shape[0], self.n_trees), np.int64)
        self._run(X, None, _NO_SUMS, leaves)
        return leaves
