"""Numbers: an independent normal distribution for each class and column."""

import functools

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.simd import LANES64, fma, load_tile, store, where_less
from leastwise.compute.threads import parallel_map, spans
from leastwise.record import Floats, Record, require, require_array
from leastwise.rows.column_moments import ColumnMoments
from leastwise.rows.matrix import Matrix, take_rows, to_dense

_WIDTH = 4
_ROWS = _WIDTH * LANES64  # rows at a time, one in each lane
_COLUMNS = 64  # columns at a time, so that they stay in the first-level cache for every class
_LEAST_SMOOTHING = np.finfo(np.float64).eps ** 2


@kernel
def _log_densities(X: Floats, mean: Floats, precision: Floats, log_width: Floats, out: Floats) -> None:
    """out[i, c] = −½ Σⱼ ((xᵢⱼ − μ)·precision)² + log_width, over the columns where xᵢⱼ is not NaN."""
    (n, p), classes = X.shape, len(mean)
    staged, sums = np.zeros((_COLUMNS, _ROWS)), np.zeros((classes, _ROWS))
    for first in range(0, n, _ROWS):
        count = min(_ROWS, n - first)
        for start in range(0, p, _COLUMNS):
            columns = min(_COLUMNS, p - start)
            for i in range(count):
                for j in range(columns):
                    staged[j, i] = X[uint64(first + i), uint64(start + j)]
            for c in range(classes):
                total = load_tile(sums, c * _ROWS, 0, 1, _WIDTH)
                for j in range(columns):
                    at = uint64(start + j)
                    z = (load_tile(staged, j * _ROWS, 0, 1, _WIDTH) - mean[c, at]) * precision[c, at]
                    term = fma(z, z, log_width[c, at])
                    total += where_less(-np.inf, term, term, 0.0)
                store(sums, c * _ROWS, total)
        for i in range(count):
            for c in range(classes):
                out[uint64(first + i), c] = -0.5 * sums[c, i]
                sums[c, i] = 0.0


class Gaussians(Record):
    """A mean and a variance for each class and column. A variance of zero marks a column to ignore."""

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, moments: ColumnMoments, smoothing: float) -> "Gaussians":
        """Each variance is widened by `smoothing` times that of its own column, so units do not matter.

        A class that has no value in a column takes the mean and variance of the whole column.
        """
        pooled, seen = moments.pooled(), moments.weight > 0
        variance = np.where(seen, moments.variance, pooled.variance) + smoothing * pooled.variance
        variance = np.maximum(variance, _LEAST_SMOOTHING * pooled.variance)
        return cls(np.where(seen, moments.mean, pooled.mean), variance * variance.all(axis=0))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mean.shape

    @functools.cached_property
    def _precision_and_log_width(self) -> tuple[Floats, Floats]:
        used = self.variance > 0
        variance = np.where(used, self.variance, 1.0)
        return used / np.sqrt(variance), used * (np.log(variance) + np.log(2 * np.pi))

    def log_likelihood(self, X: Matrix) -> Floats:
        out = np.empty((X.shape[0], len(self.mean)))
        terms = self._precision_and_log_width
        parallel_map(
            lambda rows: _log_densities(to_dense(take_rows(X, rows)), self.mean, *terms, out[rows]),
            spans(len(out), X.shape[1] * (1 + len(self.mean) / 4), multiple=_ROWS),
        )
        return out

    def check(self) -> None:
        require_array(self.mean, np.float64, None, None)
        require_array(self.variance, np.float64, *self.mean.shape)
        require(np.isfinite(self.variance).all() and np.isfinite(self.mean).all(), "finite moments")
