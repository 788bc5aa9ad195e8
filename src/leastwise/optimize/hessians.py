"""The Hessian of a linear model's objective, and cheaper stand-ins for it, each with a way to solve."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from leastwise.optimize.cholesky import cholesky_solve, damped_cholesky
from leastwise.optimize.linear_pass import row_curvature, with_hessians
from leastwise.optimize.objective import Objective
from leastwise.record import Floats, Integers
from leastwise.rows.column_moments import ColumnMoments
from leastwise.rows.derived import only_columns
from leastwise.rows.gram import shifted_gram
from leastwise.rows.matrix import readonly, to_dense
from leastwise.rows.moments import rows_for_products
from leastwise.rows.source import Batch, Rows, Sums

Solve = Callable[[Floats], Floats]

MOST_PARAMETERS = 4096  # for which a whole Hessian is formed


def _softmax_products(batch: Batch, theta: Floats, origin: Floats) -> Sums:
    """Σᵢ weightᵢ·(pᵢ ⊗ zᵢ)(pᵢ ⊗ zᵢ)ᵀ, for the class probabilities pᵢ."""
    total = np.zeros((theta.size + 1, theta.size + 1))
    for start in range(0, batch.X.shape[0], 1024):
        X, _, weight = batch.take(slice(start, start + 1024))
        z = np.column_stack([to_dense(X) - origin, np.ones(X.shape[0])])
        probabilities = softmax(z @ theta.T, axis=1)
        probabilities[probabilities < 1e-100] = 0.0  # their products would be subnormal, and very slow
        spread = np.einsum("ik,ij->ikj", probabilities, z, order="C").reshape(len(z), -1)
        total += shifted_gram(readonly(spread), None, weight, np.zeros(theta.size))
    return Sums([total[:-1, :-1]])


def _penalised(objective: Objective, hessian: Floats, share: float, l2: Floats) -> Floats:
    """Scale a sample's Hessian up to all rows, add the penalty's, and cut off an absent intercept."""
    if share != 1:
        hessian = hessian / share
    if not objective.penalty.intercept:
        size = len(l2)
        hessian[size - 1 :: size] = hessian[:, size - 1 :: size] = 0.0
    hessian = np.ascontiguousarray(hessian)
    hessian.ravel()[:: len(hessian) + 1] += l2 if len(l2) == len(hessian) else np.resize(l2, len(hessian))
    return hessian


def whole_hessian(objective: Objective, rows: Rows, theta: Floats, columns: Integers | None = None) -> Floats:
    """The Hessian in θ, flattened by rows, from the objective's rows or a sample of them.

    With `columns`, it is in only those and the intercept, and θ must be zero in all others.
    """
    loss, origin, l2 = objective.loss, objective.origin, objective.l2
    share = rows.n_rows / objective.rows.n_rows
    if columns is not None:
        kept = np.append(columns, -1)
        rows, origin, l2, theta = (
            only_columns(rows, columns),
            origin[columns],
            l2[kept],
            theta.take(kept, axis=1),
        )
    outputs, size = theta.shape
    work, least = outputs * (1 + theta.size / 32), rows_for_products(rows)
    if outputs == 1:
        *_, hessian = rows.reduce(
            lambda batch: with_hessians(batch, loss, theta, origin), work=work, least=least
        )
        return _penalised(objective, hessian, share, l2)
    (products,) = rows.reduce(lambda batch: _softmax_products(batch, theta, origin), work=work, least=least)
    # diag(p) − ppᵀ has rows that sum to zero, which gives the diagonal blocks without cancellation.
    blocks, each = -products.reshape(outputs, size, outputs, size), np.arange(outputs)
    blocks[each, :, each, :] = 0.0
    blocks[each, :, each, :] = -blocks.sum(axis=2)
    return _penalised(objective, blocks.reshape(theta.size, theta.size), share, l2)


def by_whole_hessian(objective: Objective, rows: Rows, theta: Floats) -> Solve:
    return by_matrix(whole_hessian(objective, rows, theta), len(theta))


def by_carried_hessian(objective: Objective, hessian: Floats) -> Solve:
    """For the Hessian of the loss that came with a point."""
    return by_matrix(_penalised(objective, hessian.copy(), 1.0, objective.l2), 1)


def by_matrix(hessian: Floats, outputs: int) -> Solve:
    """May overwrite the Hessian."""
    size = len(hessian) // outputs
    if outputs > 1:
        # Adding one vector to every class changes no probability, and no gradient points that way.
        # Giving that direction some curvature makes the matrix definite, and changes no step.
        blocks, each = hessian.reshape(outputs, size, outputs, size), np.arange(outputs)
        blocks += (
            blocks[each, :, each, :].min(axis=0).diagonal()[:, None, None] * np.eye(size)[:, None] / outputs
        )
    factor = damped_cholesky(hessian)
    return lambda gradient: cholesky_solve(factor, gradient.reshape(-1)).reshape(gradient.shape)


def by_class_blocks(objective: Objective, rows: Rows, theta: Floats) -> Solve:
    """Keeps all correlation between columns, and drops that between classes."""
    loss, origin, share = objective.loss, objective.origin, rows.n_rows / objective.rows.n_rows
    work = len(theta) * (1 + len(origin) / 32)
    _, _, *blocks = rows.reduce(
        lambda batch: with_hessians(batch, loss, theta, origin), work=work, least=2048
    )
    factors = [damped_cholesky(_penalised(objective, block, share, objective.l2)) for block in blocks]
    return lambda gradient: np.array([cholesky_solve(*pair) for pair in zip(factors, gradient, strict=True)])


def by_diagonal(objective: Objective, rows: Rows, theta: Floats) -> Solve:
    """Keeps each column's spread and its correlation with the intercept, pooled over the classes."""
    loss, origin = objective.loss, objective.origin

    def summarise(batch: Batch) -> ColumnMoments:
        weight = row_curvature(batch, loss, theta, origin).mean(axis=0)
        return ColumnMoments.of(Batch(batch.X, None, readonly(weight + 1e-12 * batch.weights())))

    moments = rows.reduce(summarise, work=4, least=objective.least_rows)
    weight, mean = moments.weight.max(), moments.mean.reshape(-1) - origin
    on_intercept = weight + objective.l2[-1]
    lean = mean * (weight / on_intercept * objective.penalty.intercept)
    diagonal = moments.squares.reshape(-1) + weight * mean * (mean - lean) + objective.l2[:-1]
    inverse = np.divide(1.0, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 0)

    def solve(gradient: Floats) -> Floats:
        step = np.empty(gradient.shape)
        slopes = gradient[:, :-1]
        # Under an L1 penalty, a weight that rests at zero has no slope here, and must stay out.
        scale = inverse * (slopes != 0) if objective.has_l1 else inverse
        np.multiply(slopes - gradient[:, -1:] * lean, scale, out=step[:, :-1])
        step[:, -1] = gradient[:, -1] / on_intercept - step[:, :-1] @ lean
        return step

    return solve
