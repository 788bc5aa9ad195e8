"""Lloyd's algorithm: give each row to its nearest centre, and move each centre to its rows' mean."""

import functools
from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import summing_kernel
from leastwise.learners.cluster.assignment import Assignment, rows_for_sums
from leastwise.learners.cluster.distances import Packed, origin_among, pack, work_per_entry
from leastwise.learners.cluster.farthest import farthest_rows
from leastwise.learners.cluster.model import Centres
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import to_dense
from leastwise.rows.source import ArrayRows, Batch, Rows, Sums

_EPSILON = np.finfo(np.float64).eps


class Partition(NamedTuple):
    """Centres, with the inertia Σ w·‖x − c‖² and the weight that each holds when rows join the nearest.

    There are `labels` only for rows in memory. The certificate's gap is the last Σ‖step‖².
    """

    centres: Floats
    weights: Floats
    inertia: float
    labels: Integers | None
    certificate: Certificate


def _batch_sums(batch: Batch, packed: Packed, with_inertia: bool) -> Sums:
    assignment = Assignment(batch, len(packed.centres))
    return Sums((assignment.tally(packed), assignment.inertia(packed) if with_inertia else 0.0))


class _Passes:
    """Each cluster's Σ w·(x − origin, 1), from a fresh pass over rows of any source."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def _reduce(self, packed: Packed, with_inertia: bool) -> Sums:
        k, p = packed.centres.shape
        least = rows_for_sums(k, p, min(p, 100) if self.rows.is_sparse else p)
        summary = functools.partial(_batch_sums, packed=packed, with_inertia=with_inertia)
        return self.rows.reduce(summary, work=work_per_entry(k), least=least)

    def sums(self, packed: Packed, steps: Floats | None) -> Floats:
        return self._reduce(packed, with_inertia=False)[0]

    def finish(self, packed: Packed, steps: Floats | None) -> tuple[Floats, float, Integers | None]:
        sums, inertia = self._reduce(packed, with_inertia=True)
        return sums, inertia, None


class _Running:
    """The same sums for rows in memory, changed only by the rows that change cluster."""

    def __init__(self, rows: ArrayRows) -> None:
        self.batch = rows.whole()

    def sums(self, packed: Packed, steps: Floats | None) -> Floats:
        if steps is not None:
            self.total += self.assignment.tally(packed, steps)
            # When nearly all of a cluster's weight has left, what stays in its sums is rounding error.
            if not _has_drained(self.total, self.peak):
                return self.total
        self.assignment: Assignment = Assignment(self.batch, len(packed.centres))
        self.total: Floats = self.assignment.tally(packed)
        self.peak: Floats = self.total[:, -1].copy()
        return self.total

    def finish(self, packed: Packed, steps: Floats | None) -> tuple[Floats, float, Integers | None]:
        return self.sums(packed, steps), self.assignment.inertia(packed), self.assignment.labels


@summing_kernel
def _has_drained(sums: Floats, peak: Floats) -> bool:
    drained = False
    for c in range(len(peak)):
        peak[c] = max(peak[c], sums[c, -1])
        drained |= sums[c, -1] < 1e-4 * peak[c]
    return drained


@summing_kernel
def move_to_means(centres: Floats, sums: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """The means, and the length of the step to each. A centre without rows stays."""
    means, steps = np.empty(centres.shape), np.empty(len(centres))
    for c in range(len(centres)):
        weight, square = sums[c, -1], 0.0
        for j in range(len(origin)):
            means[c, j] = origin[j] + sums[c, j] / weight if weight > 0 else centres[c, j]
            square += (means[c, j] - centres[c, j]) ** 2
        steps[c] = np.sqrt(square)
    return means, steps


def _with_empty_clusters_filled(rows: Rows, packed: Packed, sums: Floats) -> Floats:
    """The sums after each empty cluster has taken one of the rows that lie farthest from their centres."""
    empty, sums = np.flatnonzero(sums[:, -1] == 0), sums.copy()
    far = farthest_rows(rows, packed, len(empty))
    points = to_dense(far.batch.X).astype(np.float64)
    for cluster, x, weight, distance, source in zip(
        empty, points, far.batch.weights(), far.cost, far.labels, strict=False
    ):
        shifted = x - packed.origin
        if distance > _EPSILON**2 * (16 * x @ x + 1e8 * shifted @ shifted):  # more than a mean's rounding
            sums[cluster] = weight * np.append(shifted, 1.0)
            sums[source] -= sums[cluster]
    return sums


def lloyd(
    rows: Rows, centres: Floats, *, max_iter: int, tolerance: float, progress: Progress = unwatched
) -> Partition:
    """Take Lloyd's steps from the given centres, until the squared lengths of a step sum to `tolerance`.

    Rows must be finite, and have positive weight.
    """
    tracker = _Running(rows) if isinstance(rows, ArrayRows) else _Passes(rows)
    origin = origin_among(centres, rows.is_sparse)
    packed, steps = pack(centres, rows.is_sparse, origin), None
    iterations, shift, stopped = 0, np.inf, False
    while iterations < max_iter and shift > tolerance and not stopped:
        sums = tracker.sums(packed, steps)
        if not sums[:, -1].all():
            sums = _with_empty_clusters_filled(rows, packed, sums)
        centres, steps = move_to_means(packed.centres, sums, origin)
        packed = pack(centres, rows.is_sparse, origin)
        iterations, shift = iterations + 1, float(steps @ steps)
        stopped = progress(functools.partial(Centres, centres))
    sums, inertia, labels = tracker.finish(packed, steps)
    certificate = Certificate(shift <= tolerance, iterations, shift, stopped)
    return Partition(packed.centres, sums[:, -1].copy(), inertia, labels, certificate)
