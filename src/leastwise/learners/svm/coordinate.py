"""Dual coordinate descent for a linear machine whose intercept is penalised (Hsieh and others, 2008)."""

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import prefetch
from leastwise.errors import DataError
from leastwise.learners.svm.dual import Dual
from leastwise.learners.svm.kernels import squared_lengths
from leastwise.learners.svm.smo import shifts
from leastwise.record import Floats, Integers
from leastwise.rows.access import add_row, by_storage, row_dot
from leastwise.rows.finite import TOO_LARGE
from leastwise.rows.matrix import Matrix, Sparse, readonly

CALL_ENTRIES = 2e8  # visited between returns to Python


def _fetch_dense(X: Floats, row: int) -> None:
    for j in range(0, min(X.shape[1], 64), 8):
        prefetch(X, row * X.shape[1] + j)


def _fetch_sparse(X: Sparse, row: int) -> None:
    start = np.int64(X.starts[row])
    for k in range(start, min(np.int64(X.starts[row + 1]), start + 96), 8):
        prefetch(X.values, k)
        prefetch(X.columns, k)


_fetch_row = by_storage(_fetch_dense, _fetch_sparse)


@inline
def shuffle(order: Integers, count: int, seed: int) -> int:
    """Shuffle the first `count` entries with Knuth's linear congruential generator, and return its state."""
    for k in range(count - 1, 0, -1):
        seed = seed * 6364136223846793005 + 1442695040888963407
        other = ((seed >> 33) & 0x7FFFFFFF) * (k + 1) >> 31
        order[k], order[other] = order[other], order[k]
    return seed


@kernel
def sweep(
    X: Matrix,
    dual: Dual,
    curvature: Floats,
    softness: Floats,
    bias_square: float,
    beta: Floats,
    theta: Floats,
    order: Integers,
    aim: float,
    most_visits: int,
) -> tuple[int, float]:
    """Optimise one β at a time, in random order, until no slope exceeds `aim`. Returns visits and that slope.

    θ = (w, b) is kept equal to Σ βᵢ·(xᵢ, `bias_square`). `softness` is added to the diagonal of K, and
    `curvature` is that diagonal with it. A row is set aside once it is further from moving than the
    steepest slope of the sweep before.
    """
    count, visits, steepest, seed = len(order), 0, np.inf, int(order[0])
    while count and steepest > aim and visits < most_visits:
        seed, margin, steepest, kept = shuffle(order, count, seed), steepest, 0.0, 0
        for k in range(count):
            row = order[k]
            _fetch_row(X, order[min(k + 4, count - 1)])
            old = beta[row]
            residual = dual.target[row] - row_dot(X, row, theta) - theta[-1] - softness[row] * old
            rise, fall = shifts(dual, row, old)
            slope = max(residual + rise, -residual - fall)
            if slope < -margin:
                continue
            order[k], order[kept], kept = order[kept], row, kept + 1
            if slope > 0:
                steepest, pull = max(steepest, slope), residual + curvature[row] * old
                excess = max(pull - dual.epsilon, 0.0) + min(pull + dual.epsilon, 0.0)
                beta[row] = min(max(excess / curvature[row], dual.lower[row]), dual.upper[row])
                add_row(X, row, beta[row] - old, theta)
                theta[-1] += bias_square * (beta[row] - old)
        visits, count = visits + count, kept
    return visits, steepest


def row_major(X: Matrix, scaling: float) -> tuple[Matrix, Floats]:
    """X as float64 in the order that coordinate descent reads it, and the squared length of [x, scaling]."""
    if isinstance(X, Sparse):
        X = X._replace(values=readonly(X.values.astype(np.float64, copy=False)))
    else:
        X = readonly(np.ascontiguousarray(X, np.float64))
    with np.errstate(over="ignore"):
        squares = squared_lengths(X)
    if not squares.max() < 1e300:
        raise DataError(TOO_LARGE)
    return X, squares + (scaling**2 + 1e-300)
