"""The forward and backward passes of a network, as tiled products. A linear model is the one-layer case.

All matrices are flat and row-major, with rows padded to whole cache lines. Each layer's values are
followed by the intercept's input, so the intercepts are just the last row of the next layer's weights.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import intp

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.product import TILE_ROWS, TILE_WIDTH, add_product
from leastwise.compute.simd import (
    lanes,
    load,
    load_tile,
    maximum,
    round_up,
    store,
    store_tile,
    where_less,
    zeros,
)
from leastwise.compute.simd_math import exp
from leastwise.learners.neural.objective import ACTIVATIONS, POISSON
from leastwise.optimize.losses import SOFTMAX, apply_loss
from leastwise.record import Floats, Integers
from leastwise.rows.access import by_storage
from leastwise.rows.matrix import Sparse

_IDENTITY, _RELU, _TANH = (ACTIVATIONS.index(name) for name in ("identity", "relu", "tanh"))
_DEPTH = 160  # terms of a product at a time, so that the strip of the right factor stays in the first cache

# For each layer, the inputs being layer 0: its units, the stride of their values, and where its values,
# its weights into the next layer and their transpose begin.
UNITS, STRIDE, VALUES_AT, WEIGHTS_AT, TRANSPOSED_AT = range(5)


class Wiring(NamedTuple):
    table: Integers
    activation: int
    one: float  # the intercepts' input
    loss: int
    width: float


@kernel
def _multiply(
    out: Floats,
    out_at: int,
    stride: int,
    shape: tuple[int, int, int],
    left: Floats,
    left_at: tuple[int, int, int],
    right: Floats,
    right_at: int,
    add: int,
) -> None:
    """out (+)= left·right, of shape (rows, columns, depth), rounded up to whole tiles and registers.

    `out` and `right` share their stride, and `left_at` is as in `add_product`.
    """
    rows, columns, depth = shape
    (left_start, left_stride, left_step), lane = left_at, lanes(out)
    columns = round_up(columns, lane)
    part = -(-depth // -(-depth // _DEPTH))
    for k in range(0, depth, part):
        terms, keep, column = min(part, depth - k), add > 0 or k > 0, 0
        while column < columns:
            wide = column + TILE_WIDTH * lane <= columns
            strip = (right_at + k * stride + column, lane, stride)
            for row in range(0, rows, TILE_ROWS):
                at = out_at + row * stride + column
                band = (left_start + row * left_stride + k * left_step, left_stride, left_step)
                if wide:
                    tile = zeros(out, TILE_ROWS, TILE_WIDTH)
                    if keep:
                        tile = load_tile(out, at, stride, TILE_ROWS, TILE_WIDTH)
                    store_tile(out, at, stride, add_product(tile, terms, left, band, right, strip))
                else:
                    thin = load_tile(out, at, stride, TILE_ROWS, 1) if keep else zeros(out, TILE_ROWS, 1)
                    store_tile(out, at, stride, add_product(thin, terms, left, band, right, strip))
            column += (TILE_WIDTH if wide else 1) * lane


def _dense_forward(
    X: Floats, first: int, rows: int, table: Integers, W: Floats, out: Floats, at: int
) -> None:
    shape, stride = (rows, table[1, UNITS], table[0, UNITS] + 1), table[0, STRIDE]
    _multiply(out, at, table[1, STRIDE], shape, X, (first * stride, stride, intp(1)), W, intp(0), intp(0))


def _sparse_forward(
    X: Sparse, first: int, rows: int, table: Integers, W: Floats, out: Floats, at: int
) -> None:
    stride = table[1, STRIDE]
    for i in range(rows):
        for j in range(0, table[1, UNITS], lanes(W)):
            summed = zeros(W, 1, 1)
            for k in range(X.starts[first + i], X.starts[first + i + 1]):
                summed += X.values[k] * load(W, X.columns[k] * stride + j)
            store(out, at + i * stride + j, summed)


def _dense_gradient(
    X: Floats, first: int, rows: int, table: Integers, D: Floats, G: Floats, low: int, high: int, add: int
) -> None:
    shape, left_at = (
        (high - low, table[1, UNITS], rows),
        (first * table[0, STRIDE] + low, intp(1), table[0, STRIDE]),
    )
    _multiply(G, low * table[1, STRIDE], table[1, STRIDE], shape, X, left_at, D, table[1, VALUES_AT], add)


def _sparse_gradient(
    X: Sparse, first: int, rows: int, table: Integers, D: Floats, G: Floats, low: int, high: int, add: int
) -> None:
    stride = table[1, STRIDE]
    if not add:
        for at in range(low * stride, high * stride, lanes(G)):
            store(G, at, zeros(G, 1, 1))
    for i in range(rows):
        for k in range(X.starts[first + i], X.starts[first + i + 1]):
            if low <= X.columns[k] < high:
                for j in range(0, table[1, UNITS], lanes(G)):
                    at, delta = X.columns[k] * stride + j, load(D, table[1, VALUES_AT] + i * stride + j)
                    store(G, at, load(G, at) + X.values[k] * delta)


_input_forward = by_storage(_dense_forward, _sparse_forward)
_input_gradient = by_storage(_dense_gradient, _sparse_gradient)


@inline
def _activate(activation: int, x: Any) -> Any:
    if activation == _RELU:
        return maximum(x, 0.0)
    logistic = 1.0 / (1.0 + exp((-2.0 if activation == _TANH else -1.0) * x))
    return 2.0 * logistic - 1.0 if activation == _TANH else logistic


@inline
def _through_activation(activation: int, value: Any, delta: Any) -> Any:
    """delta times the activation's derivative, written in terms of its value."""
    if activation == _RELU:
        return where_less(0.0, value, delta, 0.0)
    return delta * (1.0 - value) * (1.0 + value if activation == _TANH else value)


@kernel
def forward(X: Any, first: int, low: int, high: int, wiring: Wiring, weights: Floats, values: Floats) -> None:
    """Fill rows low to high of every layer's values, from the rows of X that begin at first + low."""
    table, rows = wiring.table, high - low
    at = table[1, VALUES_AT] + low * table[1, STRIDE]
    _input_forward(X, first + low, rows, table, weights, values, at)
    for layer in range(1, len(table) - 1):
        units, stride = table[layer, UNITS], table[layer, STRIDE]
        for start in range(at, at + rows * stride, stride):
            if wiring.activation != _IDENTITY:
                for j in range(start, start + units, lanes(values)):
                    store(values, j, _activate(wiring.activation, load(values, j)))
            values[start + units] = wiring.one
        shape, left_at = (rows, table[layer + 1, UNITS], units + 1), (at, stride, intp(1))
        stride = table[layer + 1, STRIDE]
        at = table[layer + 1, VALUES_AT] + low * stride
        _multiply(values, at, stride, shape, values, left_at, weights, table[layer, WEIGHTS_AT], intp(0))


@kernel
def output_deltas(
    targets: Floats,
    weight: Floats,
    first: int,
    rows: int,
    share: float,
    wiring: Wiring,
    values: Floats,
    deltas: Floats,
    scores: Floats,
) -> float:
    """The weighted loss of some rows, times `share`. Its derivatives become the last layer's deltas.

    `scores` is room for 2·outputs + 2 rows. One column of class codes stands for all of several outputs.
    """
    last = len(wiring.table) - 1
    outputs, stride, at = wiring.table[last, UNITS], wiring.table[last, STRIDE], wiring.table[last, VALUES_AT]
    target, weights = scores[2 * outputs], scores[2 * outputs + 1]
    for i in range(round_up(rows, lanes(values))):
        weights[i] = share * weight[first + i] if i < rows else 0.0
        for k in range(outputs):
            scores[k, i] = values[at + i * stride + k] if i < rows else 0.0
    together = outputs if wiring.loss == SOFTMAX else 1
    summed = 0.0
    for k in range(0, outputs, together):
        for i in range(rows):
            if targets.shape[1] * together == outputs:
                target[i] = targets[first + i, k]
            else:
                target[i] = 1.0 if targets[first + i, 0] == k else -1.0
        if wiring.loss == POISSON:
            for i in range(rows):
                y, mean = target[i], np.exp(scores[k, i])
                summed += weights[i] * (mean - y + (y * (np.log(y) - scores[k, i]) if y > 0 else 0.0))
                scores[k, i] = weights[i] * (mean - y)
        else:
            own, spare = scores[k : k + together], scores[outputs : 2 * outputs]
            summed += apply_loss(wiring.loss, wiring.width, own, target, weights, rows, spare)
    for i in range(rows):
        for k in range(outputs):
            deltas[at + i * stride + k] = scores[k, i]
    return summed


@kernel
def backward(low: int, high: int, wiring: Wiring, transposed: Floats, values: Floats, deltas: Floats) -> None:
    """Carry rows low to high of the last layer's deltas back through the hidden layers."""
    table, rows = wiring.table, high - low
    for layer in range(len(table) - 2, 0, -1):
        units, stride, above = table[layer, UNITS], table[layer, STRIDE], table[layer + 1, STRIDE]
        at = table[layer, VALUES_AT] + low * stride
        shape, left_at = (
            (rows, units, table[layer + 1, UNITS]),
            (table[layer + 1, VALUES_AT] + low * above, above, intp(1)),
        )
        _multiply(
            deltas, at, stride, shape, deltas, left_at, transposed, table[layer, TRANSPOSED_AT], intp(0)
        )
        if wiring.activation != _IDENTITY:
            for start in range(at, at + rows * stride, stride):
                for j in range(start, start + units, lanes(values)):
                    store(deltas, j, _through_activation(wiring.activation, load(values, j), load(deltas, j)))


@kernel
def weight_gradient(
    X: Any,
    first: int,
    rows: int,
    band: tuple[int, int, int],
    table: Integers,
    values: Floats,
    deltas: Floats,
    gradient: Floats,
    add: int,
) -> None:
    """valuesᵀ·deltas for a band (layer, low, high) of rows of one layer's weights, added if `add`."""
    layer, low, high = band
    stride, at = table[layer + 1, STRIDE], table[layer, WEIGHTS_AT]
    if layer == 0:
        _input_gradient(X, first, rows, table, deltas, gradient, low, high, add)
    else:
        shape = (high - low, table[layer + 1, UNITS], rows)
        left_at = (table[layer, VALUES_AT] + low, intp(1), table[layer, STRIDE])
        _multiply(
            gradient,
            at + low * stride,
            stride,
            shape,
            values,
            left_at,
            deltas,
            table[layer + 1, VALUES_AT],
            add,
        )
    for j in range(at + high * stride, at + round_up(high, TILE_ROWS) * stride):
        gradient[j] = 0.0  # what the last tile wrote past the weights


@kernel
def transpose(band: tuple[int, int, int], table: Integers, weights: Floats, transposed: Floats) -> None:
    """Copy a band of weights to where `backward` reads them. It needs neither inputs nor intercepts."""
    layer, low, high = band
    if layer == 0:
        return
    stride, count = table[layer + 1, STRIDE], min(high, table[layer, UNITS]) - low
    for j in range(table[layer + 1, UNITS]):
        source = np.uint64(table[layer, WEIGHTS_AT] + low * stride + j)
        target = np.uint64(table[layer, TRANSPOSED_AT] + j * table[layer, STRIDE] + low)
        for i in range(count):
            transposed[target + np.uint64(i)] = weights[source + np.uint64(i * stride)]
