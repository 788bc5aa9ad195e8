"""Whether k clusters are really there: set apart by thin regions, tighter than chance, and stable."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from leastwise.compute.threads import parallel_map
from leastwise.learners.cluster.kmeans import kmeans, shift_tolerance
from leastwise.learners.cluster.lloyd import Partition
from leastwise.learners.cluster.model import Centres
from leastwise.record import Floats, Integers
from leastwise.rows.column_moments import column_moments_of
from leastwise.rows.matrix import operand, readonly, to_dense
from leastwise.rows.source import ArrayRows
from leastwise.tables.steps import Feature
from leastwise.workflow.result import Progress
from leastwise.workflow.unsupervised.groups import DEEP_VALLEY, Candidate
from leastwise.workflow.unsupervised.reference import MEASURED, discrete_units, references

_MOST_ROWS, _MOST_FEATURES, _MOST_CELLS = 4000, 1000, 500_000
_REFERENCES = 12
_FEWEST_MEMBERS = 5
_BANDWIDTH = 0.14  # of the density between two centres, as a share of their distance
_PLACES = np.linspace(0, 1, 11)


def best_partition(rows: ArrayRows, k: int, seed: Sequence[int], starts: int = 1) -> Partition:
    rng, tolerance = np.random.default_rng(seed), shift_tolerance(rows, 1e-4)
    return min(
        (kmeans(rows, k, rng, tolerance=tolerance) for _ in range(starts)), key=lambda one: one.inertia
    )


def stabilities(rows: ArrayRows, centres: Floats, seed: int, repeats: int) -> tuple[Floats, float]:
    """How well each cluster is found again from half the rows (Hennig 2007), and the mean over the rows.

    The measure is Jaccard's, with the closest of the new clusters: shared rows over rows in either.
    """
    X, k = rows.whole().X, len(centres)
    labels = Centres(centres).predict(X)
    sizes = np.bincount(labels, minlength=k)

    def overlaps(repeat: int) -> Floats:
        half = rows.sample(max(k, rows.n_rows // 2), seed * 1000 + repeat)
        again = Centres(best_partition(half, k, [seed, k, repeat], starts=2).centres).predict(X)
        shared = np.bincount(labels.astype(np.int64) * k + again, minlength=k * k).reshape(k, k)
        return (shared / np.maximum(1, sizes[:, None] + shared.sum(axis=0) - shared)).max(axis=1)

    each = np.mean(parallel_map(overlaps, range(repeats)), axis=0)
    return np.where(sizes > 0, each, np.nan), float(each @ sizes / len(labels))


def _places(rows: Floats, line: Floats) -> Floats:
    """How far each row is along the line from its cluster's mean to another's, as a share of its length.

    The mean leaves out the row itself. With many columns, its pull would open a gap even in noise.
    """
    n, offsets = len(rows), rows - rows.mean(axis=0)
    lines = line + offsets / max(1, n - 1)
    lengths = np.maximum(np.einsum("ij,ij->i", lines, lines), 1e-18)
    return n / max(1, n - 1) * np.einsum("ij,ij->i", offsets, lines) / lengths


def _valley(first: Floats, second: Floats, units: Integers) -> float:
    """The lowest density on the line between two clusters' means, as a share of that at the lower end.

    A discrete column has a gap between any two of its values, so the one that differs most has no say.
    """
    line = second.mean(axis=0) - first.mean(axis=0)
    differences = np.bincount(units - MEASURED, line**2)[1:]
    if differences.size:
        heard = units != differences.argmax()
        first, second, line = first[:, heard], second[:, heard], line[heard]
    if not line @ line > 1e-18:
        return 1.0
    near, far = _places(first, line), 1 - _places(second, -line)
    apart = far.mean() - near.mean()
    if not near.std() + far.std() < apart:  # they overlap so far that a dip could only be noise
        return 1.0
    places = (np.concatenate([near, far]) - near.mean()) / apart
    density = np.exp(-0.5 * ((places[:, None] - _PLACES) / _BANDWIDTH) ** 2).sum(axis=0)
    return float(density.min() / min(density[0], density[-1]))


def shallowest_valley(X: Floats, labels: Integers, centres: Floats, units: Integers) -> float:
    """The valley between the two clusters that are least set apart. Each is compared with those nearest."""
    members = [X[labels == c] for c in range(len(centres))]
    sizes = sorted(map(len, members))
    if sizes[0] == 0 or sizes[-2] < _FEWEST_MEMBERS:  # a few stray rows beside all the rest
        return 1.0
    nearest = cdist(centres, centres).argsort(axis=1)[:, :8]
    pairs = {
        (min(c, other), max(c, other))
        for c, row in enumerate(nearest.tolist())
        for other in row
        if other != c
    }
    shallowest = 0.0
    for c, other in sorted(pairs):
        if (shallowest := max(shallowest, _valley(members[c], members[other], units))) >= 1:
            break
    return shallowest


def _dense_sample(
    rows: ArrayRows, features: Sequence[Feature], least: int, seed: int
) -> tuple[Floats, Integers]:
    """Few enough rows and features to be clustered hundreds of times, and the features' discrete units."""
    kept = np.sort(np.argsort(-column_moments_of(rows).variance[0], kind="stable")[:_MOST_FEATURES])
    sample = operand(rows.sample(max(least, min(_MOST_ROWS, _MOST_CELLS // len(kept))), seed).whole().X)[
        :, kept
    ]
    X = np.ascontiguousarray(sample.toarray() if rows.is_sparse else sample)
    return readonly(X), discrete_units(X, [features[j] for j in kept])


def _trial(rows: ArrayRows, k: int, units: Integers, seed: int) -> tuple[Partition, float]:
    partition = best_partition(rows, k, [seed, k], starts=3)
    assert partition.labels is not None
    return partition, shallowest_valley(to_dense(rows.whole().X), partition.labels, partition.centres, units)


def candidates(
    rows: ArrayRows, features: Sequence[Feature], counts: Sequence[int], seed: int, progress: Progress
) -> list[Candidate]:
    """The evidence for each number of clusters, from a sample of the rows."""
    X, units = _dense_sample(rows, features, 5 * max(counts), seed)
    sample, total = ArrayRows(X), float(X.var(axis=0).sum() * len(X)) or 1.0
    supply, others = references(X, units, np.random.default_rng(seed)), list[ArrayRows]()
    found = []
    for done, k in enumerate(counts):
        progress(f"Trying {k} clusters", 0.8 * done / len(counts))
        trial = functools.partial(_trial, k=k, units=units, seed=seed)
        partition, valley = trial(sample)
        gap = error = by_chance = np.nan
        if valley <= DEEP_VALLEY:
            others = others or [ArrayRows(readonly(table)) for table in itertools.islice(supply, _REFERENCES)]
            partitions, valleys = zip(*parallel_map(trial, others), strict=True)
            # Discrete rows can leave no inertia at all.
            logs = np.log([one.inertia / total + 1e-6 for one in (partition, *partitions)])
            gap, error, by_chance = (
                float(logs[1:].mean() - logs[0]),
                float(logs[1:].std(ddof=1)),
                min(valleys),
            )
        stability = stabilities(sample, partition.centres, seed, repeats=4)[1]
        found.append(Candidate(k, 1 - partition.inertia / total, valley, by_chance, gap, error, stability))
    return found
