"""One pass over a batch for a linear model: scores, loss and gradient together, reading X once."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.product import add_product
from leastwise.compute.simd import (
    LANES64,
    aligned_matrix,
    fma,
    load,
    load_tile,
    prefetch,
    round_up,
    spread,
    store,
    store_tile,
    zeros,
)
from leastwise.compute.simd_reduce import row_totals, sum_down
from leastwise.optimize.losses import LOGISTIC, SOFTMAX, apply_loss
from leastwise.record import Array, Floats
from leastwise.rows.access import add_row, by_storage, read_rows, row_dot
from leastwise.rows.gram import shifted_gram
from leastwise.rows.matrix import Matrix, Sparse, readonly
from leastwise.rows.source import Batch, Sums

_BLOCK = 32  # rows whose scores are formed together, and which stay in the cache for the gradient
_GROUP = 3  # outputs that share each load of the rows, when there are several
_UNWEIGHTED = readonly(np.empty(0))
_NOT_WANTED = np.empty((0, 0))


class Loss(NamedTuple):
    """A code from `losses`, and what it needs. A two-class loss sets class `positive` against the rest."""

    code: int
    outputs: int = 1
    width: float = 1.0
    positive: int = 1


_block_rows = by_storage(lambda X: _BLOCK if X.shape[1] <= 1024 else 8, lambda X: _BLOCK)


# Dense rows are staged, centred and padded to whole registers, and weights have a row for each output.
# Sparse rows are read in place, centred by the caller, and weights have a row for each column.


def _dense_weights(X: Any, theta: Floats, origin: Floats) -> tuple[Floats, Floats, Floats]:
    group = 1 if len(theta) == 1 else _GROUP
    width = round_up(X.shape[1], group * LANES64)
    weights, offsets = aligned_matrix(theta, round_up(len(theta), group), width), np.empty(len(theta))
    for k in range(len(theta)):
        offsets[k] = theta[k, -1]
        for j in range(X.shape[1]):
            weights[k, j] = theta[k, j]
    return weights, offsets, aligned_matrix(theta, _block_rows(X), width)


def _sparse_weights(X: Any, theta: Floats, origin: Floats) -> tuple[Floats, Floats, Floats]:
    weights, offsets = np.empty((X.shape[1], len(theta))), np.empty(len(theta))
    for k in range(len(theta)):
        offset = theta[k, -1]
        for j in range(X.shape[1]):
            weights[j, k] = theta[k, j]
            offset -= theta[k, j] * origin[j]
        offsets[k] = offset
    return weights, offsets, np.empty((1, len(theta)))


def _dense_scores(
    X: Floats, first: int, count: int, origin: Floats, weights: Floats, staged: Floats, scores: Floats
) -> None:
    read_rows(X, first, count, origin, staged)
    width = staged.shape[1]
    upcoming = (first + count) * X.shape[1] if X.strides[1] == X.itemsize else 0
    for i in range(0, count, LANES64):
        for k in range(0, len(weights), _GROUP):
            one = two = three = zeros(staged, LANES64, 1)
            for j in range(0, X.shape[1], LANES64):
                values, at = load_tile(staged, i * width + j, width, LANES64, 1), k * width + j
                one = fma(values, load(weights, at), one)
                if len(weights) > 1:
                    two = fma(values, load(weights, at + width), two)
                    three = fma(values, load(weights, at + 2 * width), three)
                if k == 0 and upcoming:
                    for line in range(0, LANES64 * LANES64, 8):
                        prefetch(X, upcoming + i * X.shape[1] + j * LANES64 + line)
            store(scores, k * _BLOCK + i, row_totals(one))
            if len(weights) > 1:
                store(scores, (k + 1) * _BLOCK + i, row_totals(two))
                store(scores, (k + 2) * _BLOCK + i, row_totals(three))


def _sparse_scores(
    X: Sparse, first: int, count: int, origin: Floats, weights: Floats, staged: Floats, scores: Floats
) -> None:
    outputs = weights.shape[1]
    if outputs == 1:
        vector = weights.reshape(-1)
        for i in range(count):
            scores[0, i] = row_dot(X, first + i, vector)
        return
    for i in range(count):
        for k in range(outputs):
            staged[0, k] = 0.0
        for at in range(X.starts[first + i], X.starts[first + i + 1]):
            value, j = X.values[at], X.columns[at]
            for k in range(outputs):
                staged[0, k] += value * weights[j, k]
        for k in range(outputs):
            scores[k, i] = staged[0, k]


def _dense_gradient(X: Floats, first: int, count: int, slopes: Floats, staged: Floats, sums: Floats) -> None:
    width = staged.shape[1]
    if len(sums) == 1:
        for i in range(0, count, LANES64):
            factors = spread(slopes, i, 1, LANES64)
            for j in range(0, width, LANES64):
                terms = load_tile(staged, i * width + j, width, LANES64, 1) * factors
                store(sums, j, load(sums, j) + sum_down(terms))
        return
    for j in range(0, width, _GROUP * LANES64):
        for k in range(0, len(sums), _GROUP):
            tile = load_tile(sums, k * width + j, width, _GROUP, _GROUP)
            tile = add_product(tile, count, slopes, (k * _BLOCK, _BLOCK, 1), staged, (j, LANES64, width))
            store_tile(sums, k * width + j, width, tile)


def _sparse_gradient(X: Sparse, first: int, count: int, slopes: Floats, staged: Floats, sums: Floats) -> None:
    outputs = sums.shape[1]
    if outputs == 1:
        vector = sums.reshape(-1)
        for i in range(count):
            if slopes[0, i] != 0:
                add_row(X, first + i, slopes[0, i], vector)
        return
    for i in range(count):
        for k in range(outputs):
            staged[0, k] = slopes[k, i]
        for at in range(X.starts[first + i], X.starts[first + i + 1]):
            value, j = X.values[at], X.columns[at]
            for k in range(outputs):
                sums[j, k] += value * staged[0, k]


_weights_and_stage = by_storage(_dense_weights, _sparse_weights)
_form_scores = by_storage(_dense_scores, _sparse_scores)
_add_gradient = by_storage(_dense_gradient, _sparse_gradient)
_centred_sum = by_storage(
    lambda X, sums, k, j, shift: sums[k, j], lambda X, sums, k, j, shift: sums[j, k] - shift
)


@kernel
def _loss_and_gradient(
    X: Matrix,
    y: Array,
    weight: Floats,
    loss: int,
    width: float,
    positive: int,
    theta: Floats,
    origin: Floats,
    gradient: Floats,
    curvature: Floats,
) -> float:
    weights, offsets, staged = _weights_and_stage(X, theta, origin)
    outputs, sums = len(theta), aligned_matrix(theta, weights.shape[0], weights.shape[1])
    scores, bends = np.zeros((round_up(outputs, _GROUP), _BLOCK)), np.zeros((outputs, _BLOCK))
    targets, row_weights = np.zeros(_BLOCK), np.zeros(_BLOCK)
    slope_sums, value = np.zeros((outputs, _BLOCK)), 0.0
    for first in range(0, X.shape[0], _block_rows(X)):
        count = min(_block_rows(X), X.shape[0] - first)
        _form_scores(X, first, count, origin, weights, staged, scores)
        for i in range(count):
            target = y[uint64(first + i)]
            targets[i] = (1.0 if target == positive else -1.0) if LOGISTIC <= loss < SOFTMAX else target
            row_weights[i] = weight[uint64(first + i)] if len(weight) else 1.0
        for i in range(count, _BLOCK):
            row_weights[i] = 0.0
        for k in range(outputs):
            for i in range(count):
                scores[k, i] += offsets[k]
        value += apply_loss(loss, width, scores[:outputs], targets, row_weights, count, bends)
        _add_gradient(X, first, count, scores, staged, sums)
        for k in range(outputs):
            for i in range(count):
                slope_sums[k, i] += scores[k, i]
        for k in range(len(curvature)):
            for i in range(count):
                curvature[k, uint64(first + i)] = bends[k, i]
    for k in range(outputs):
        slope = 0.0
        for i in range(_BLOCK):
            slope += slope_sums[k, i]
        gradient[k, -1] = slope
        for j in range(X.shape[1]):
            gradient[k, j] = _centred_sum(X, sums, k, j, slope * origin[j])
    return value


def loss_and_gradient(
    batch: Batch, loss: Loss, theta: Floats, origin: Floats, curvature: Floats = _NOT_WANTED
) -> Sums:
    """The weighted loss of the scores W(x − origin) + c, and its gradient in θ = [W, c].

    θ has shape (outputs, columns + 1). If `curvature` is given, with shape (outputs, rows), it gets the
    weighted second derivative of each row's loss in each of its scores.
    """
    X, y, weight = batch
    assert y is not None
    gradient = np.empty(theta.shape)
    weight = _UNWEIGHTED if weight is None else weight
    y = y if y.ndim == 1 else y.reshape(-1)
    code, _, width, positive = loss
    return Sums(
        (
            _loss_and_gradient(X, y, weight, code, width, positive, theta, origin, gradient, curvature),
            gradient,
        )
    )


def row_curvature(batch: Batch, loss: Loss, theta: Floats, origin: Floats) -> Floats:
    curvature = np.empty((loss.outputs, batch.X.shape[0]))
    loss_and_gradient(batch, loss, theta, origin, curvature)
    return curvature


def with_hessians(batch: Batch, loss: Loss, theta: Floats, origin: Floats) -> Sums:
    """The loss and gradient, then Σᵢ curvatureᵢₖ·zᵢzᵢᵀ for each output k, with zᵢ = (xᵢ − origin, 1)."""
    curvature = np.empty((loss.outputs, batch.X.shape[0]))
    sums = loss_and_gradient(batch, loss, theta, origin, curvature)
    return Sums((*sums, *[shifted_gram(batch.X, None, weight, origin) for weight in readonly(curvature)]))
