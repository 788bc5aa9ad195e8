"""Trees laid out for descent, and the cutting of a matrix into the dense blocks that descend them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from leastwise.compute.threads import parallel_map, spans
from leastwise.errors import DataError
from leastwise.learners.trees.walk import PAIRS, Layout, lay_out, scatter, walk
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, readonly

_CACHED_ENTRIES = 100_000  # of X, that all trees see before the next are read
_MOST_ENTRIES = 1 << 20  # in a block
_NO_SKIP, _NO_SUMS, _NO_LEAVES = np.empty((0, 0), bool), np.empty((0, 0)), np.empty((0, 0), np.int64)


class Walker:
    """The predictor of a `Trees` record. One for sparse rows spreads out only the columns that are tested."""

    def __init__(self, trees: Any, *, sparse: bool) -> None:
        tests, counts, levels = (a.astype(np.int32) for a in (trees.tests, trees.level_counts, trees.levels))
        self.n_features = self.width = trees.n_features
        if sparse:
            used, tests[tests >= 0] = np.unique(tests[tests >= 0], return_inverse=True)
            self.places = np.full(self.n_features, len(used), np.uint32)  # the rest share a spare column
            self.places[used] = np.arange(len(used))
            self.width = len(used) + 1
        values = np.array(trees.values, np.float64, order="C")
        if trees.vote:
            for shares in trees.by_output(values):
                shares[:] = shares.argmax(axis=1)[:, None] == np.arange(shares.shape[1])
        nodes, details = np.empty(2 * len(tests)), np.empty(len(tests), np.int32)
        sets = np.zeros(2 * len(counts) + len(levels), np.uint32)
        layout = Layout(nodes, nodes.view(np.uint32), details, sets, trees.starts, values)
        lay_out(tests, readonly(trees.thresholds), readonly(trees.routes), counts, levels, layout)

        self.n_trees, self.n_values = trees.n_trees, values.shape[1]
        depth = int(np.log2(len(tests) / self.n_trees + 1))
        self.arrays = nodes, details, sets, layout.roots, values, max(1, depth - 1)
        fewest = PAIRS // 2 if sparse else 12 * PAIRS
        self.step = min(max(fewest, _CACHED_ENTRIES // self.width), _MOST_ENTRIES // self.width + 1)
        self.work_each = 10 * self.n_trees * depth + self.width

    def _blocks(self, X: Matrix, rows: slice) -> Iterator[tuple[Floats, slice]]:
        blocks = [slice(at, min(at + self.step, rows.stop)) for at in range(rows.start, rows.stop, self.step)]
        if not isinstance(X, Sparse):
            yield from ((np.ascontiguousarray(X[block], np.float64), block) for block in blocks)
            return
        room = np.zeros((min(self.step, rows.stop - rows.start), self.width))
        for block in blocks:
            dense = room[: block.stop - block.start]
            scatter(X, block.start, self.places, dense, False)
            yield dense, block
            scatter(X, block.start, self.places, dense, True)

    def _run(self, X: Matrix, skip: Array | None, sums: Floats, leaves: Integers) -> None:
        n, p = X.shape
        if p != self.n_features:
            raise DataError(f"X has {p} columns, but the trees were grown on {self.n_features}.")

        def descend(part: slice) -> None:
            room = np.empty(5 * PAIRS, np.int64)
            for dense, rows in self._blocks(X, part):
                skipped = _NO_SKIP if skip is None else np.ascontiguousarray(skip[:, rows])
                walk(readonly(dense), *self.arrays, skipped, sums[rows], leaves[rows], room)

        parallel_map(descend, spans(n, self.work_each, least=min(self.step, max(PAIRS, n // 4))))

    def sums(self, X: Matrix, skip: Array | None) -> Floats:
        sums = np.zeros((X.shape[0], self.n_values))
        self._run(X, skip, sums, _NO_LEAVES)
        return sums

    def leaves(self, X: Matrix) -> Integers:
        leaves = np.empty((X.shape[0], self.n_trees), np.int64)
        self._run(X, None, _NO_SUMS, leaves)
        return leaves
