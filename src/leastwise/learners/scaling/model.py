"""The fitted scaler: a map of each column that is applied in one pass."""

from typing import Any

import numpy as np
from numba import uint64
from scipy.special import expit, logit

from leastwise.compute.kernel import kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.record import Floats, Record, require, require_array
from leastwise.rows.matrix import Matrix, Sparse, readonly

LEAST_RUN = 256  # narrow rows are taken several at a time, so that the loop over them vectorises


@kernel
def _rescale(
    values: Floats, out: Floats, start: int, stop: int, table: Floats, run: int, low: float, high: float
) -> bool:
    """out = clip((values − a) / b · c + d), for the rows a, b, c, d of `table`. True if a value was infinite.

    With a `run`, that many values in a row share a column of the table. Without, the columns take turns.
    """
    infinite, width = False, table.shape[1]
    while start < stop:
        column = start // run if run else 0
        count = min(stop - start, run - start % run if run else width)
        first = uint64(start)
        if run:
            a, b, c, d = table[0, column], table[1, column], table[2, column], table[3, column]
            for j in range(uint64(count)):
                x = values[first + j]
                infinite |= abs(x) == np.inf
                y = (x - a) / b * c + d
                out[first + j] = low if y < low else high if y > high else y
        else:
            for j in range(uint64(count)):
                x = values[first + j]
                infinite |= abs(x) == np.inf
                y = (x - table[0, j]) / table[1, j] * table[2, j] + table[3, j]
                out[first + j] = low if y < low else high if y > high else y
        start += count
    return infinite


class Scaling(Record):
    """x ↦ low + (high − low)·(x − origin) / unit, then clipped to [low, high] or put through the logistic.

    The arithmetic is in float64, and the result has the type and order of the input. NaN stays NaN.
    """

    origin: Floats
    unit: Floats
    low: float = 0.0
    high: float = 1.0
    clip: bool = False
    logistic: bool = False

    @property
    def n_features(self) -> int:
        return len(self.origin)

    def transform(self, X: Matrix) -> Any:
        return self.apply(X)[0]

    def inverse_transform(self, X: Matrix) -> Any:
        return self.apply(X, inverse=True)[0]

    def apply(self, X: Matrix, *, inverse: bool = False, out: Floats | None = None) -> tuple[Any, bool]:
        """The mapped rows, and whether X may hold infinity. `out`, if given, has X's layout."""
        if isinstance(X, Sparse):
            require(not (self.origin.any() or self.low or self.logistic), "a scaler that keeps zeros at zero")
            values, columns = X.values[X.stored], X.columns[X.stored]
            scaled = (np.multiply if inverse else np.divide)(values, self.unit[columns]).astype(
                values.dtype, copy=False
            )
            return Sparse(scaled, columns.copy(), X.starts - X.starts[0], X.shape), True
        if not X.flags.forc:
            X = np.ascontiguousarray(X)
        (n, p), by_rows = X.shape, X.flags.c_contiguous
        out = np.empty_like(X) if out is None else out
        values, results = readonly(X).ravel("K"), out.ravel("K")
        table = np.empty((4, min(n, -(-LEAST_RUN // p)) if by_rows else 1, p))
        ends = (self.origin, self.unit), (self.low, self.high - self.low)
        (table[0], table[1]), (table[3], table[2]) = ends[::-1] if inverse else ends
        table = table.reshape(4, -1)
        limits = (float(self.low), float(self.high)) if self.clip and not inverse else (-np.inf, np.inf)

        def fill(span: slice) -> bool:
            source = values
            if self.logistic and inverse:
                logit(values[span], out=results[span])
                source = readonly(results)
            infinite = _rescale(source, results, span.start, span.stop, table, 0 if by_rows else n, *limits)
            if self.logistic and not inverse:
                expit(results[span], out=results[span])
            return infinite

        return out, any(parallel_map(fill, spans(n * p, 8 if self.logistic else 3, multiple=table.shape[1])))

    def check(self) -> None:
        require_array(self.origin, np.float64, None)
        require_array(self.unit, np.float64, len(self.origin))
