"""Residuals and their products with X in twice the precision of a float, for iterative refinement.

Each number is an unevaluated sum high + low (Ogita, Rump and Oishi, 2005).
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

from leastwise.compute.kernel import inline, kernel
from leastwise.learners.linear.model import Linear
from leastwise.record import Floats
from leastwise.rows.access import entry, row_entries
from leastwise.rows.matrix import Matrix, readonly
from leastwise.rows.source import Batch


@intrinsic
def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c with a single rounding, on any processor."""
    double = types.float64
    return double(double, double, double), lambda context, builder, signature, values: builder.fma(*values)


@register_jitable(fastmath=False, forceinline=True)
def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum, and exactly what rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@inline
def _add_product(high: float, low: float, a: float, b_high: float, b_low: float) -> tuple[float, float]:
    product = a * b_high
    high, lost = _two_sum(high, product)
    return high, low + (lost + (_fused(a, b_high, -product) + a * b_low))


@kernel
def _add_residual_products(
    X: Matrix, y: Floats, weight: Floats, coef: Floats, intercept: Floats, high: Floats, low: Floats
) -> None:
    """For each target, Σ w·r·[x, 1, r] with r = y − coef·x − intercept."""
    p = X.shape[1]
    for t in range(len(coef)):
        for i in range(X.shape[0]):
            r, r_low = _two_sum(y[i, t], -intercept[t])
            for k in row_entries(X, i):
                j, x = entry(X, i, k)
                r, r_low = _add_product(r, r_low, np.float64(x), -coef[t, j], 0.0)
            r, r_low = _two_sum(r, r_low)
            wr, wr_low = _add_product(0.0, 0.0, weight[i], r, r_low)
            for k in row_entries(X, i):
                j, x = entry(X, i, k)
                high[t, j], low[t, j] = _add_product(high[t, j], low[t, j], np.float64(x), wr, wr_low)
            high[t, p], low[t, p] = _add_product(high[t, p], low[t, p], 1.0, wr, wr_low)
            high[t, p + 1] += wr * r


class ResidualSums(NamedTuple):
    """Σ w·r·[x, 1, r], of shape (targets, columns + 2)."""

    high: Floats
    low: Floats

    @classmethod
    def of(cls, model: Linear, batch: Batch) -> "ResidualSums":
        high, low = np.zeros((2, len(model.coef), model.n_features + 2))
        weights = batch.weights()
        _add_residual_products(
            batch.X, batch.targets(), weights, readonly(model.coef), model.intercept, high, low
        )
        return cls(high, low)

    def merge(self, other: "ResidualSums") -> "ResidualSums":
        high, lost = _two_sum(self.high, other.high)
        return ResidualSums(high, self.low + other.low + lost)
