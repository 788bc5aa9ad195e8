"""Mini-batch k-means (Sculley 2010): each centre is the running mean of all rows that it was ever given."""

import functools
from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import summing_kernel
from leastwise.learners.cluster.assignment import Assignment
from leastwise.learners.cluster.distances import pack
from leastwise.learners.cluster.lloyd import move_to_means
from leastwise.learners.cluster.model import Centres
from leastwise.learners.cluster.seeding import drawn, points_at
from leastwise.optimize.certificate import Progress
from leastwise.record import Floats
from leastwise.rows.matrix import Sparse
from leastwise.rows.source import ArrayRows, Batch


class Step(NamedTuple):
    """Centres and the weight that each has been given, with the step's Σ‖move‖² and the batch's inertia."""

    centres: Floats
    counts: Floats
    waited: int = 0  # rows since starved centres last moved
    shift: float = np.inf
    inertia: float = np.inf


@summing_kernel
def _add_history(sums: Floats, centres: Floats, origin: Floats, counts: Floats) -> None:
    for c in range(len(counts)):
        for j in range(len(origin)):
            sums[c, j] += counts[c] * (centres[c, j] - origin[j])
        sums[c, -1] += counts[c]


def _reseed(batch: Batch, centres: Floats, counts: Floats, starved: float, rng: np.random.Generator) -> None:
    """Move to random rows the centres whose count is below the share `starved` of the largest."""
    n = batch.X.shape[0]
    idle = np.flatnonzero(counts < min(starved, 1.0) * counts.max())
    idle = idle[np.argsort(counts[idle], kind="stable")[: n // 2]]
    if len(idle):
        centres[idle] = points_at(batch.X, rng.choice(n, len(idle), replace=False))
        counts[idle] = np.delete(counts, idle).min()


def step(batch: Batch, last: Step, starved: float, rng: np.random.Generator) -> Step:
    """Learn from one batch. Starved centres move once there has been time for each to be given ten rows."""
    packed = pack(last.centres, isinstance(batch.X, Sparse))
    assignment = Assignment(batch, len(last.centres))
    sums, inertia = assignment.tally(packed), assignment.inertia(packed)
    _add_history(sums, packed.centres, packed.origin, last.counts)
    (centres, steps), counts = move_to_means(packed.centres, sums, packed.origin), sums[:, -1].copy()
    waited = last.waited + batch.X.shape[0]
    if waited >= 10 * len(counts) or not last.counts.all():
        _reseed(batch, centres, counts, starved, rng)
        waited = 0
    return Step(centres, counts, waited, float(steps @ steps), inertia)


def minibatch_kmeans(
    rows: ArrayRows,
    centres: Floats,
    rng: np.random.Generator,
    *,
    size: int,
    max_steps: int,
    tolerance: float,
    patience: int | None,
    starved: float,
    progress: Progress,
) -> tuple[Step, int, float]:
    """Step on batches drawn by weight, until the smoothed inertia has not fallen for `patience` steps.

    Returns the last step, the number taken, and the smoothed inertia for each unit of weight.
    """
    running = None if rows.weight is None else rows.weight.cumsum()
    last, memory = Step(centres, np.zeros(len(centres))), min(1.0, 2 * size / (rows.n_rows + 1))
    taken, smoothed, lowest, stalled = 0, 0.0, np.inf, 0
    while taken < max_steps:
        picks = rng.integers(rows.n_rows, size=size) if running is None else drawn(running, rng.random(size))
        last, taken = step(Batch(rows.take(picks).whole().X), last, starved, rng), taken + 1
        # The first batch only measures the seeds.
        smoothed += (memory if taken > 2 else 1.0) * (last.inertia / size - smoothed)
        if taken > 1:
            lowest, stalled = (smoothed, 0) if smoothed < lowest else (lowest, stalled + 1)
        settled = 0 < tolerance >= last.shift or (patience is not None and stalled >= patience)
        if progress(functools.partial(Centres, last.centres)) or (taken > 1 and settled):
            break
    return last, taken, smoothed
