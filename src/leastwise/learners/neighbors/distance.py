"""The definition of distance that every search method reproduces bit for bit.

A metric is its Minkowski power, or COSINE. Searches rank by the reduced distance Σ|q − x|^power (the
largest term for an infinite power), summed in float64 in column order and with no fused operation.
A column of zeros then adds exactly nothing, so dense and sparse rows agree too.
"""

from typing import Any

import numpy as np
from numba import uint64

from leastwise.compute.kernel import inline
from leastwise.compute.simd import absolute, maximum, minimum, where_less
from leastwise.compute.simd_math import exp, log1p
from leastwise.record import Floats
from leastwise.rows.access import by_storage
from leastwise.rows.matrix import Sparse

COSINE = 0.0


def is_rooted(power: float) -> bool:
    """Whether the distance is a root of the reduced distance, rather than that itself."""
    return power not in (COSINE, 1.0, np.inf)


@inline
def is_multiplied(power: float) -> bool:
    """Whether `add_term` is monotone and, on small integers, exact."""
    return power == np.inf or (power <= 64 and power == np.floor(power))


@inline
def add_term(total: Any, difference: Any, power: float) -> Any:
    """A tile of reduced distances, with one more column's differences taken in."""
    if power == 2:
        return total + difference * difference
    size = absolute(difference)
    if power == 1:
        return total + size
    if power == np.inf:
        return maximum(total, size)
    term = size
    if is_multiplied(power):
        for _ in range(1, int(power)):
            term = term * size
    else:
        log = log1p(minimum(maximum(size, 1.0 / size), 1e300) - 1.0)
        term = where_less(0.0, size, exp(log * where_less(size, 1.0, -power, power)), 0.0)
    return total + term


@inline
def _add_pair(
    sums: tuple[float, float, float], x: float, q: float, power: float
) -> tuple[float, float, float]:
    if power == COSINE:
        return sums[0] + x * q, sums[1] + x * x, sums[2] + q * q
    return sums[0] + ((q - x) * (q - x) if power == 2 else abs(q - x)), 0.0, 0.0


@inline
def _finish(sums: tuple[float, float, float], power: float) -> float:
    if power != COSINE:
        return sums[0]
    product, xx, qq = sums
    # One root is exact for equal rows, which so get a distance of zero. Two cannot overflow.
    norms = np.sqrt(xx * qq) if 1e-300 < xx * qq < np.inf else np.sqrt(xx) * np.sqrt(qq)
    if norms == np.inf:
        return np.inf
    return min(max(1.0 - product / norms, 0.0), 2.0) if norms > 0 else 1.0


@inline
def _dense_distance(X: Floats, i: int, queries: Floats, q: int, power: float) -> float:
    sums = (0.0, 0.0, 0.0)
    for j in range(X.shape[1]):
        sums = _add_pair(sums, np.float64(X[uint64(i), j]), queries[uint64(q), j], power)
    return _finish(sums, power)


@inline
def _sparse_distance(X: Sparse, i: int, queries: Sparse, q: int, power: float) -> float:
    sums, past = (0.0, 0.0, 0.0), np.uint32(X.shape[1])
    a, a_end, b, b_end = X.starts[i], X.starts[i + 1], queries.starts[q], queries.starts[q + 1]
    while a < a_end or b < b_end:
        mine, theirs = X.columns[a] if a < a_end else past, queries.columns[b] if b < b_end else past
        x = np.float64(X.values[a]) if mine <= theirs else 0.0
        sums = _add_pair(sums, x, queries.values[b] if theirs <= mine else 0.0, power)
        a, b = a + uint64(mine <= theirs), b + uint64(theirs <= mine)
    return _finish(sums, power)


pair_distance = by_storage(
    lambda X, i, queries, q, power: _dense_distance(X, i, queries, q, power),
    lambda X, i, queries, q, power: _sparse_distance(X, i, queries, q, power),
)
"""The reduced Euclidean, Manhattan or cosine distance from X[i] to queries[q], which are stored alike."""
