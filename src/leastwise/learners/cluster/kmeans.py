"""k-means from start to end: seeds, a local search on a sample, and Lloyd's steps on all rows."""

import numpy as np

from leastwise.learners.cluster.distances import pack
from leastwise.learners.cluster.farthest import costs, farthest_rows, stacked
from leastwise.learners.cluster.lloyd import Partition, lloyd
from leastwise.learners.cluster.local_search import searched
from leastwise.learners.cluster.seeding import greedy_plus_plus
from leastwise.optimize.certificate import Progress, unwatched
from leastwise.record import Floats
from leastwise.rows.column_moments import column_moments_of
from leastwise.rows.matrix import readonly
from leastwise.rows.source import ArrayRows, Rows

_SEARCH_STEPS = 20  # of Lloyd's, between rounds of the local search


def shift_tolerance(rows: Rows, tol: float) -> float:
    """`tol` times the mean variance of the columns. The pass also refuses NaN and infinity."""
    return tol * float(column_moments_of(rows).variance.mean())


def sample_of(rows: Rows, count: int, rng: np.random.Generator) -> ArrayRows:
    """About `count` rows in memory. Rows that are there already are not copied to save less than 3 in 4."""
    seed = int(rng.integers(2**31))
    return rows if isinstance(rows, ArrayRows) and rows.n_rows < 4 * count else rows.sample(count, seed)


def _with_far_rows(rows: Rows, sample: ArrayRows, centres: Floats) -> ArrayRows:
    """The costliest of all rows, and the sample to stand for the rest, so that no small group is missed."""
    packed, batch = pack(centres, rows.is_sparse), sample.whole()
    far = farthest_rows(rows, packed, max(1, sample.n_rows // 16), weighted=True)
    batch = batch.take(costs(batch, packed, weighted=True)[0] <= far.cost[-1])
    batch = batch._replace(weight=readonly(batch.weights() * (rows.n_rows / sample.n_rows)))
    return ArrayRows(*stacked(batch, far.batch))


def good_start(rows: Rows, k: int, rng: np.random.Generator, tolerance: float) -> Floats:
    """Greedy k-means++ seeds, improved by the local search."""
    sample = sample_of(rows, max(4096, 128 * k), rng)
    centres = greedy_plus_plus(sample_of(sample, max(1024, 16 * k), rng).whole(), k, rng)
    centres = searched(sample, centres, max_iter=_SEARCH_STEPS, tolerance=tolerance).centres
    if sample.n_rows < rows.n_rows:
        sample = _with_far_rows(rows, sample, centres)
        centres = searched(sample, centres, max_iter=_SEARCH_STEPS, tolerance=tolerance).centres
    return centres


def kmeans(
    rows: Rows,
    k: int,
    rng: np.random.Generator,
    *,
    tolerance: float,
    max_iter: int = 300,
    progress: Progress = unwatched,
) -> Partition:
    """Minimise Σ w·‖x − nearest centre‖², to a local optimum. `tolerance` is as for `lloyd`."""
    start = good_start(rows, k, rng, tolerance)
    return lloyd(rows, start, max_iter=max_iter, tolerance=tolerance, progress=progress)
