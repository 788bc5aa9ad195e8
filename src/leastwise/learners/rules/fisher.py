"""Fisher's exact test that two sets of items go together more often than chance would have it."""

import math

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.record import Floats, Integers


@inline
def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@inline
def _upper_tail(both: float, first: float, second: float, n: float) -> float:
    """The hypergeometric P(X ≥ both), beyond the mean, where each term is smaller than the last."""
    if both > min(first, second):
        return 0.0
    log_term = _log_choose(first, both) + _log_choose(n - first, second - both) - _log_choose(n, second)
    term, total = 1.0, 1.0
    while term > 1e-14 * total and log_term > -800:
        term *= (first - both) * (second - both) / ((both + 1) * (n - first - second + both + 1))
        total, both = total + term, both + 1
    return math.exp(log_term) * total


@kernel
def _fill(counts: Floats, p_values: Floats) -> None:
    for i in range(len(p_values)):
        both, first, second, n = counts[i, 0], counts[i, 1], counts[i, 2], counts[i, 3]
        if both * n > first * second:
            p_values[i] = _upper_tail(both, first, second, n)
        else:  # fewer than `both` with the second is more than first − both without it
            p_values[i] = 1 - _upper_tail(first - both + 1, first, n - second, n)


def p_values(both: Integers, first: Integers, second: Integers, total: Integers | int) -> Floats:
    """The chance of at least `both` baskets with both sets, were they independent, given each one's count."""
    counts = np.stack(np.broadcast_arrays(both, first, second, total), axis=1, dtype=np.float64)
    found = np.empty(len(counts))
    parallel_map(lambda part: _fill(counts[part], found[part]), spans(len(found), 1000))
    return found
