"""Giving each row its nearest centre, exactly, while skipping the rows that cannot have changed.

Each row keeps a *gap*: a lower bound on how much nearer its own centre is than any other. When the
centres move, the gap shrinks by at most the step of its own centre plus the longest step of another
(Hamerly 2010). Only rows whose gap is used up are looked at again.
"""

import numpy as np
from numba import uint64

from leastwise.compute.kernel import inline, kernel, summing_kernel
from leastwise.compute.product import TILE_WIDTH
from leastwise.compute.simd import load_tile, maximum, minimum, sqrt, store, where_less, zeros
from leastwise.compute.threads import parallel_fold, parallel_map
from leastwise.learners.cluster.distances import (
    UNDERFLOW,
    Packed,
    block_scores,
    fill_block,
    own_distances,
    row_spans,
    squared_distance,
    workspace,
)
from leastwise.learners.cluster.staging import BLOCK
from leastwise.record import Floats, Integers
from leastwise.rows.access import add_row, by_storage
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, readonly, take_rows
from leastwise.rows.source import Batch

NO_WEIGHT = readonly(np.empty(0))
_NO_SUMS = np.empty((0, 0))


def _dense_add(X: Floats, row: int, factor: float, origin: Floats, sums: Floats, c: int) -> None:
    for j in range(X.shape[1]):
        sums[uint64(c), j] += factor * (X[uint64(row), j] - origin[j])
    sums[c, X.shape[1]] += factor


def _sparse_add(X: Sparse, row: int, factor: float, origin: Floats, sums: Floats, c: int) -> None:
    add_row(X, row, factor, sums[c])
    sums[c, X.shape[1]] += factor


add_to_cluster = by_storage(_dense_add, _sparse_add)
"""add_to_cluster(X, row, factor, origin, sums, c) adds factor · (X[row] − origin, 1) to sums[c]."""


@inline
def _rank(scores: Floats, k: int, padded: int, gamma: float) -> None:
    """After each row's scores and ‖x‖², write its nearest centre and its gap, both as float32 sees them.

    ‖x‖² gives way to the highest score that the truly nearest centre can have.
    """
    label = zeros(scores, 1, TILE_WIDTH)
    best = second = label + np.inf
    for c in range(k):
        score = load_tile(scores, c * BLOCK, 0, 1, TILE_WIDTH)
        second = minimum(second, maximum(best, score))
        label = where_less(score, best, c, label)
        best = minimum(score, best)
    norm = load_tile(scores, padded * BLOCK, 0, 1, TILE_WIDTH)
    error, shrink = norm * (8 * gamma) + UNDERFLOW, 1 - 2 * gamma
    near, far = (norm + best + error) / shrink, (norm + second - error) * shrink
    store(scores, padded * BLOCK, near / shrink + error - norm)
    store(scores, (padded + 1) * BLOCK, label)
    store(scores, (padded + 2) * BLOCK, sqrt(maximum(far, 0.0)) - sqrt(near))


@summing_kernel
def _assign(
    X: Matrix,
    weight: Floats,
    packed: Packed,
    loss: Floats,
    labels: Integers,
    gaps: Floats,
    sums: Floats,
    panel: Floats,
    scores: Floats,
) -> None:
    """Bring the labels and gaps up to date, and move their share of the sums."""
    centres, squares, origin, padded = packed.centres, packed.squares, packed.origin, len(packed.norms)
    doubtful, count = np.empty(len(labels) + BLOCK, np.int64), 0
    for i in range(len(labels)):
        gaps[i] -= loss[uint64(labels[i] + 1)]
        doubtful[uint64(count)] = i
        count += not gaps[i] > 0
    fill_block(doubtful, count)
    for first in range(0, count, BLOCK):
        rows = doubtful[first : max(count, first + BLOCK)]
        gamma = block_scores(X, rows, packed, panel, scores)
        _rank(scores, len(centres), padded, gamma)
        for lane in range(min(BLOCK, count - first)):
            row, label = rows[lane], int(scores[padded + 1, lane])
            i = uint64(row)
            gaps[i] = scores[padded + 2, lane] / packed.scale
            if not gaps[i] > 0:  # too close for float32 to call
                nearest = np.inf
                for c in range(len(centres)):
                    if not scores[c, lane] > scores[padded, lane]:
                        distance = squared_distance(X, row, centres, squares, c)
                        if distance < nearest:
                            nearest, label = distance, c
            if label != labels[i] and len(sums):
                w = weight[row] if len(weight) else 1.0
                add_to_cluster(X, row, w, origin, sums, label)
                if labels[i] >= 0:
                    add_to_cluster(X, row, -w, origin, sums, labels[i])
            labels[i] = label


@kernel
def _losses(steps: Floats) -> Floats:
    """How much gap a row may lose, for the label −1 and then for each centre, given the centres' steps."""
    longest, second = 0.0, 0.0
    for step in steps:
        longest, second = max(longest, step), max(second, min(longest, step))
    loss = np.zeros(len(steps) + 1)
    for c in range(len(steps)):
        loss[c + 1] = steps[c] + (second if steps[c] == longest else longest)
    return loss


def rows_for_sums(k: int, p: int, entries: float) -> int:
    """The fewest rows that repay a task's own copy of the sums."""
    return int(16 * k * p / (entries + 4)) + 1


class Assignment:
    """The labels of some rows in memory, kept up to date as k centres move."""

    def __init__(self, batch: Batch, k: int) -> None:
        self.X, self.k = batch.X, k
        self.weight = NO_WEIGHT if batch.weight is None else batch.weight
        self.labels, self.gaps = np.full(self.X.shape[0], -1, np.int32), np.zeros(self.X.shape[0])

    def _update(self, packed: Packed, loss: Floats, span: slice, sums: Floats) -> Floats:
        X, state = take_rows(self.X, span), (self.labels[span], self.gaps[span])
        _assign(X, self.weight[span], packed, loss, *state, sums, *workspace(X, packed))
        return sums

    def tally(self, packed: Packed, steps: Floats | None = None) -> Floats:
        """Follow centres that have moved by `steps`. Return the change in each one's Σ w·(x − origin, 1)."""
        (n, p), loss = self.X.shape, np.zeros(self.k + 1) if steps is None else _losses(steps)
        least = rows_for_sums(self.k, p, entries_per_row(self.X))
        if steps is not None:  # few rows will be looked at
            least = max(least, min(n // 8, 32768))
        return parallel_fold(
            lambda span: self._update(packed, loss, span, np.zeros((self.k, p + 1))),
            row_spans(self.X, self.k, least),
            lambda total, sums: sums if total is _NO_SUMS else np.add(total, sums, out=total),
            _NO_SUMS,
        )

    def label(self, packed: Packed) -> Integers:
        """The labels alone, of rows that have none yet."""
        loss = np.zeros(self.k + 1)
        parallel_map(lambda span: self._update(packed, loss, span, _NO_SUMS), row_spans(self.X, self.k))
        return self.labels

    def distances(self, packed: Packed) -> Floats:
        """Each row's exact squared distance to its centre."""
        distances = np.empty(len(self.labels))

        def fill(span: slice) -> None:
            X = take_rows(self.X, span)
            own_distances(X, packed.centres, packed.squares, self.labels[span], distances[span])

        parallel_map(fill, row_spans(self.X, 0))
        return distances

    def inertia(self, packed: Packed) -> float:
        distances = self.distances(packed)
        return float(distances @ self.weight if len(self.weight) else distances.sum())


def assigned(batch: Batch, packed: Packed) -> Assignment:
    assignment = Assignment(batch, len(packed.centres))
    assignment.label(packed)
    return assignment
