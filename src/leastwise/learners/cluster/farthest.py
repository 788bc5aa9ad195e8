"""The rows that their centres serve worst, as a mergeable summary."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from leastwise.learners.cluster.assignment import assigned
from leastwise.learners.cluster.distances import Packed, work_per_entry
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, operand, readonly
from leastwise.rows.source import Batch, Rows


def stacked(first: Batch, second: Batch) -> Batch:
    """The rows of both batches, with their weights."""
    parts = [operand(first.X), operand(second.X)]
    X: Matrix = Sparse.of(sparse.vstack(parts)) if isinstance(first.X, Sparse) else readonly(np.vstack(parts))
    return Batch(X, None, readonly(np.concatenate([first.weights(), second.weights()])))


def _largest(values: Floats, count: int) -> Integers:
    """Where the largest values are, from the top down."""
    top = np.argpartition(values, -count)[-count:] if count < len(values) else np.arange(len(values))
    return top[np.lexsort((top, -values[top]))]


def costs(batch: Batch, packed: Packed, weighted: bool) -> tuple[Floats, Integers]:
    """Each row's squared distance to its nearest centre, times its weight if asked, and that centre."""
    assignment = assigned(batch, packed)
    distances = assignment.distances(packed)
    return distances * batch.weights() if weighted else distances, assignment.labels


class Farthest(NamedTuple):
    """At most `most` rows in order of falling cost, and the labels that they have."""

    most: int
    batch: Batch
    cost: Floats
    labels: Integers

    @classmethod
    def of(cls, batch: Batch, packed: Packed, most: int, weighted: bool) -> "Farthest":
        return cls(most, batch, *costs(batch, packed, weighted))._trimmed()

    def merge(self, other: "Farthest") -> "Farthest":
        cost, labels = np.concatenate([self.cost, other.cost]), np.concatenate([self.labels, other.labels])
        return Farthest(self.most, stacked(self.batch, other.batch), cost, labels)._trimmed()

    def _trimmed(self) -> "Farthest":
        top = _largest(self.cost, self.most)
        return Farthest(self.most, self.batch.take(top), self.cost[top], self.labels[top])


def farthest_rows(rows: Rows, packed: Packed, most: int, *, weighted: bool = False) -> Farthest:
    summary = functools.partial(Farthest.of, packed=packed, most=most, weighted=weighted)
    return rows.reduce(summary, work=work_per_entry(len(packed.centres)), least=32 * most)
