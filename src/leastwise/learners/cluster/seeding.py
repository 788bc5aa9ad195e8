"""First centres, drawn from rows in memory."""

import math

import numpy as np

from leastwise.compute.kernel import kernel, summing_kernel
from leastwise.compute.threads import parallel_map
from leastwise.learners.cluster.distances import (
    Packed,
    block_scores,
    fill_block,
    own_distances,
    pack,
    row_spans,
    workspace,
)
from leastwise.learners.cluster.staging import BLOCK
from leastwise.record import Floats, Integers
from leastwise.rows.access import read_rows
from leastwise.rows.matrix import Matrix, Sparse
from leastwise.rows.source import Batch


@kernel
def points_at(X: Matrix, rows: Integers) -> Floats:
    """Some rows, as a dense float64 array."""
    points, origin = np.empty((len(rows), X.shape[1])), np.zeros(X.shape[1])
    for i in range(len(rows)):
        read_rows(X, rows[i], 1, origin, points[i:])
    return points


@summing_kernel
def _try_candidates(
    X: Matrix,
    start: int,
    stop: int,
    packed: Packed,
    weight: Floats,
    cost: Floats,
    trial: Floats,
    panel: Floats,
    scores: Floats,
) -> None:
    """trial[c, i] is what row i would cost, w·‖x − nearest‖², if candidate c were a centre too.

    Distances are rounded down, so that rows at a centre do not draw another.
    """
    rows, padded, unit = np.empty(BLOCK, np.int64), len(packed.norms), 1 / packed.scale**2
    for first in range(start, stop, BLOCK):
        count = min(BLOCK, stop - first)
        for i in range(count):
            rows[i] = first + i
        fill_block(rows, count)
        block_scores(X, rows, packed, panel, scores)
        for c in range(len(trial)):
            for i in range(count):
                norm, at = np.float64(scores[padded, i]), np.uint64(first + i)
                distance = max(norm * (1 - 1e-6) + scores[c, i], 0.0) * unit * weight[at]
                trial[c, at] = distance if distance < cost[at] else cost[at]


def _trial_costs(X: Matrix, packed: Packed, weight: Floats, cost: Floats) -> Floats:
    trial = np.empty((len(packed.centres), len(cost)))

    def fill(span: slice) -> None:
        _try_candidates(X, span.start, span.stop, packed, weight, cost, trial, *workspace(X, packed))

    parallel_map(fill, row_spans(X, len(trial)))
    return trial


def drawn(running: Floats, uniform: Floats) -> Integers:
    """Rows, each with a chance in proportion to its mass, given the running total of the masses."""
    return running[:-1].searchsorted(uniform * running[-1], side="right")


def greedy_plus_plus(batch: Batch, k: int, rng: np.random.Generator) -> Floats:
    """k-means++ (Arthur and Vassilvitskii 2007), keeping the best of 2 + ln k draws for each centre."""
    X, weight = batch.X, batch.weights()
    uniform = rng.random((k, 2 + int(math.log(k))))
    centres, cost = np.empty((k, X.shape[1])), np.empty(X.shape[0])
    centres[:1] = points_at(X, drawn(weight.cumsum(), uniform[0, :1]))
    squares = (centres[:1] ** 2).sum(axis=1)
    own_distances(X, centres, squares, np.zeros(len(cost), np.int32), cost)
    cost *= weight
    for c in range(1, k):
        candidates = points_at(X, drawn(cost.cumsum(), uniform[c]))
        # About the first centre, which is at the right distance to give even equal candidates a scale.
        packed = pack(candidates, isinstance(X, Sparse), None if isinstance(X, Sparse) else centres[0])
        trial = _trial_costs(X, packed, weight, cost)
        best = trial.sum(axis=1).argmin()
        centres[c], cost = candidates[best], trial[best]
    return centres


def random_rows(batch: Batch, k: int, rng: np.random.Generator) -> Floats:
    """k different rows, drawn in proportion to their weights."""
    chances = None if batch.weight is None else batch.weight / batch.weight.sum()
    return points_at(batch.X, rng.choice(batch.X.shape[0], k, replace=False, p=chances))
