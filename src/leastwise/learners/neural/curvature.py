"""The curvature of a linear model's cost, which decides the rates at which descent is stable."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from leastwise.learners.neural.layout import BLOCK_ROWS, Layout
from leastwise.learners.neural.normaliser import Spread, column_spread, target_spread
from leastwise.learners.neural.objective import Objective
from leastwise.optimize.losses import LOGISTIC, SOFTMAX, SQUARED
from leastwise.record import Floats
from leastwise.rows.moments import Moments, moments_of
from leastwise.rows.source import Batch, Rows

_MOST_GRAM_COLUMNS = 500
_LOSS_CURVATURE = {SQUARED: 1.0, LOGISTIC: 0.25, SOFTMAX: 0.5}  # the largest that each can have


class Survey(NamedTuple):
    """What one pass tells of the columns and targets. Only narrow rows have `moments`."""

    columns: Spread
    targets: Spread
    moments: Moments | None

    @classmethod
    def of(cls, rows: Rows, numeric: bool) -> "Survey":
        p = rows.n_columns
        if p > _MOST_GRAM_COLUMNS:
            return cls(
                column_spread(rows), target_spread(rows) if numeric else Spread(*np.ones((2, 1))), None
            )
        if numeric:
            moments = moments_of(rows)
        else:
            rows.require_finite()
            moments = rows.reduce(lambda batch: Moments.of(Batch(batch.X, None, batch.weight)), least=2048)
        mean, variance = moments.mean, np.maximum(moments.products.diagonal(), 0.0) / moments.weight
        targets = Spread(mean[p:], variance[p:]) if numeric else Spread(*np.ones((2, 1)))
        return cls(Spread(mean[:p], variance[:p]), targets, moments)


def mean_products(moments: Moments, objective: Objective) -> Floats:
    """The mean of z·zᵀ, for z = [normalised columns, the intercept's input, normalised targets]."""
    normaliser, p, count = objective.normaliser, objective.sizes[0], len(moments.origin)
    origin = np.append(normaliser.origin, normaliser.target_origin)[:count]
    scale = np.append(normaliser.scale, normaliser.target_scale)[:count]
    mean = np.insert((moments.origin - origin + moments.offset) * scale, p, float(objective.fit_intercept))
    products, others = np.outer(mean, mean), np.delete(np.arange(count + 1), p)
    products[np.ix_(others, others)] += moments.products / moments.weight * scale * scale[:, None]
    return products


def row_curvature(objective: Objective, columns: Spread) -> float:
    """A bound on the curvature of an average row's loss: ‖z‖², times that of the loss itself."""
    normaliser = objective.normaliser
    length = columns.square_about(normaliser.origin) @ normaliser.scale**2 + objective.fit_intercept
    return _LOSS_CURVATURE.get(objective.loss, 1.0) * float(length)


def largest_curvature(rows: Rows, objective: Objective, products: Floats | None) -> float:
    """The Hessian's largest eigenvalue for the squared loss, and a bound on it for the others."""
    size, bend = objective.sizes[0] + 1, _LOSS_CURVATURE[objective.loss]
    ridge = np.append(objective.column_penalties()[0], 0.0)
    if products is not None:
        return float(np.linalg.eigvalsh(bend * products[:size, :size] + np.diag(ridge))[-1])

    # The squared loss's gradient is linear in the weights, so a pass of it multiplies by the Hessian.
    outputs = len(objective.normaliser.target_origin)
    layout = Layout(replace(objective, loss=SQUARED, sizes=(size - 1, outputs)), np.float64, BLOCK_ROWS)

    def gradient(weights: Floats) -> Floats:
        packed = layout.pack(np.repeat(weights, outputs), layout.zeros(1)[0])
        return next(layout.layers(layout.mean_loss(rows, packed)[1]))[:, 0]

    at_zero = gradient(np.zeros(size))
    reach = 1.0 + float(np.abs(at_zero).max())  # so that the difference is not lost in the targets' share
    hessian = LinearOperator(
        (size, size),
        lambda v: bend * (gradient(reach * v) - at_zero) / reach + (ridge + 1e-300) * v,
        dtype=float,
    )
    start = np.random.default_rng(0).standard_normal(size)
    return float(eigsh(hessian, 1, which="LA", v0=start, ncv=12, tol=1e-3, return_eigenvectors=False)[0])
