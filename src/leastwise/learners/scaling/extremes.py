"""The least and greatest value of each column, as a mergeable summary."""

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.learners.scaling.model import LEAST_RUN
from leastwise.record import Floats, Record, require_array
from leastwise.rows.matrix import to_dense
from leastwise.rows.source import Batch


@kernel
def _widen(values: Floats, least: Floats, greatest: Floats) -> None:
    """Widen the bounds to hold the values, which take turns among them. NaN fails both comparisons."""
    for start in range(0, len(values), len(least)):
        for j in range(uint64(min(len(least), len(values) - start))):
            x = values[uint64(start) + j]
            least[j] = x if x < least[j] else least[j]
            greatest[j] = x if x > greatest[j] else greatest[j]


class Extremes(Record):
    """NaN is skipped. A column with no value at all has a least of ∞ and a greatest of −∞."""

    least: Floats
    greatest: Floats
    count: int

    @classmethod
    def of(cls, batch: Batch) -> "Extremes":
        X = to_dense(batch.X)
        n, p = X.shape
        if X.flags.c_contiguous:
            bounds = np.empty((2, min(n, -(-LEAST_RUN // p)) * p), X.dtype)
            bounds[0], bounds[1] = np.inf, -np.inf
            _widen(X.ravel(), bounds[0], bounds[1])
            lows, highs = bounds.reshape(2, -1, p)
        else:
            lows = highs = X
        least, greatest = np.fmin.reduce(lows, initial=np.inf), np.fmax.reduce(highs, initial=-np.inf)
        return cls(least.astype(np.float64), greatest.astype(np.float64), n)

    def merge(self, other: "Extremes") -> "Extremes":
        least, greatest = np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest)
        return Extremes(least, greatest, self.count + other.count)

    def check(self) -> None:
        require_array(self.least, np.float64, None)
        require_array(self.greatest, np.float64, len(self.least))
