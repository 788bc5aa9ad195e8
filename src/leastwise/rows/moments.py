"""Means and centred products of columns, as a mergeable summary."""

import numpy as np

from leastwise.errors import DataError
from leastwise.record import Floats, Record, require_array
from leastwise.rows.finite import TOO_LARGE
from leastwise.rows.gram import shifted_gram
from leastwise.rows.matrix import Sparse, to_dense
from leastwise.rows.source import Batch, Rows

_PROBE_ROWS = 32


def typical_row(batch: Batch) -> Floats:
    """A point near the mean of [X, y], from a few rows. Products are taken about it, so nothing cancels.

    A constant column gets exactly its value. A sparse column that is often zero gets zero: its mean
    is then no larger than a few standard deviations, and shifting would fill it in.
    """
    n, p = batch.X.shape
    every = slice(0, n, -(-n // _PROBE_ROWS))
    probe = batch.take(np.arange(n)[every] if isinstance(batch.X, Sparse) else every)
    values = to_dense(probe.X).astype(np.float64, copy=False)
    if probe.y is not None:
        values = np.hstack([values, probe.y])
    weight = probe.weights()
    if batch.weight is not None:  # the heaviest row may outweigh all the rest
        heaviest = batch.take(batch.weight.argmax(0, keepdims=True))
        values = np.vstack([typical_row(heaviest._replace(weight=None)), values])
        weight = np.append(heaviest.weights(), weight)
    with np.errstate(all="ignore"):
        centre = values[0] + weight @ (values - values[0]) / (weight.sum() or 1.0)
    if isinstance(batch.X, Sparse):
        centre[:p][weight @ (values[:, :p] != 0) < 0.75 * weight.sum()] = 0.0
    return centre


class Moments(Record):
    """The total weight, the means and Σ w·(z − z̄)(z − z̄)ᵀ of the columns z = [X, y].

    The mean is kept as origin + offset. One float would round it by more than a narrow column on
    a large offset can bear when two summaries merge.
    """

    weight: float
    origin: Floats
    offset: Floats
    products: Floats

    @classmethod
    def of(cls, batch: Batch) -> "Moments":
        origin = typical_row(batch)
        gram = shifted_gram(batch.X, batch.y, batch.weight, origin)
        weight, sums = gram[-1, -1], gram[-1, :-1]
        with np.errstate(all="ignore"):
            offset = sums / (weight or 1.0)
            products = np.outer(offset, offset)
            products *= -weight
            products += gram[:-1, :-1]
        return cls(float(weight), origin, offset, products)

    def merge(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's update."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        with np.errstate(all="ignore"):
            apart = other.mean_from(self)
            products = np.outer(apart, apart)
            products *= self.weight / weight * other.weight
            products += self.products
            products += other.products
            return Moments(weight, self.origin, self.offset + apart * (other.weight / weight), products)

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def mean_from(self, other: "Moments") -> Floats:
        """This mean minus the other's, without rounding either."""
        return (self.origin - other.origin) + (self.offset - other.offset)

    def check(self) -> None:
        require_array(self.origin, np.float64, None)
        require_array(self.offset, np.float64, len(self.origin))
        require_array(self.products, np.float64, len(self.origin), len(self.origin))


def rows_for_products(rows: Rows) -> int:
    """The fewest rows in a batch of products. Merging two costs as much as several hundred rows do."""
    return min(8192, max(500, rows.n_rows // 2))


def moments_of(rows: Rows) -> Moments:
    """The moments of all rows, in one pass that also stands in for the check for NaN and infinity."""
    p = rows.n_columns
    moments = rows.reduce(Moments.of, work=1 + p / 32, least=rows_for_products(rows))
    if not np.isfinite(moments.products.diagonal()).all():
        rows.require_finite()
        raise DataError(TOO_LARGE)
    return moments
