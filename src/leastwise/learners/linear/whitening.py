"""A basis in which the columns are orthonormal, found accurately however ill-conditioned they are.

A Cholesky factor of XᵀX loses twice the digits that a QR factor of X does. So only its large pivots
are trusted. Each remaining direction v is measured again from the rows, as X·v, where it has full
relative accuracy, and is factored in turn. This is as stable as QR, and costs a thin product for each
round in place of a second factorisation. Well-conditioned columns need no round at all.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.optimize.cholesky import plus_diagonal
from leastwise.record import Floats
from leastwise.rows.centred import centred_blocks
from leastwise.rows.matrix import Sparse
from leastwise.rows.source import Batch, Rows, Sums

_TRUSTED_PIVOT = 1e-6  # of a unit diagonal, which leaves ten digits
_MOST_ROUNDS = 12
# Variation below this share of a column's size is the rounding of its values, not information.
_ROUNDING = {8: 1e-14, 4: 1e-7}


class Whitening(NamedTuple):
    """With G = XᵀX + αI, basisᵀ·G·basis = I and G·null = 0, so basis·basisᵀ is a generalised inverse of G.

    `least_pivot` is about the inverse of G's condition number, once its diagonal is scaled to 1.
    """

    basis: Floats
    null: Floats
    least_pivot: float


def split_by_pivots(gram: Floats, size: Floats, least_pivot: float) -> Whitening:
    """Whiten the directions whose pivots in gram / (size·sizeᵀ) pass the limit. The rest count as null."""
    scaled = gram / size
    scaled /= size[:, None]
    count, factor, order, rank = len(size), scaled, np.arange(1, len(size) + 1), 0
    if scaled.diagonal().max() > least_pivot:  # LAPACK takes its first pivot whatever its size
        factor, order, rank, _ = dpstrf(scaled.T, tol=least_pivot, overwrite_a=1)
    order = order - 1
    basis, null = np.zeros((count, rank)), np.zeros((count, count - rank))
    null[order[rank:], np.arange(count - rank)] = 1.0
    if rank:
        basis[order[:rank]] = np.triu(dtrtri(factor[:rank, :rank])[0])
        null -= basis @ factor[:rank, rank:]
    pivot = float(factor[rank - 1, rank - 1] ** 2) if rank == count else 0.0
    return Whitening(basis / size[:, None], null / size[:, None], pivot)


def _products_along(directions: Floats, centre: Floats, batch: Batch) -> Sums:
    """XᵀWU and UᵀWU, for the centred X and U = X·directions."""
    cross, own = np.zeros(directions.shape), np.zeros((directions.shape[1],) * 2)
    weights = batch.weights()
    for rows, block in centred_blocks(batch.X, centre):
        along = block @ directions
        weighted = along * weights[rows, None]
        cross += block.T @ weighted
        own += along.T @ weighted
    return Sums((cross, own))


def whiten(rows: Rows, equations: NormalEquations, alpha: float = 0.0) -> Whitening:
    X, centre = rows.probe().X, equations.x_centre
    squares = equations.xx.diagonal()
    noise = _ROUNDING[(X.values if isinstance(X, Sparse) else X).itemsize] ** 2 * (
        squares + equations.weight * centre**2
    )

    def sizes(measured: Floats, floor: Floats) -> Floats:
        """Scaled by these, a pivot that is trusted also stands above the noise."""
        size = np.sqrt(np.maximum(measured, floor / _TRUSTED_PIVOT))
        return np.where(size > 0, size, 1.0)

    gram = plus_diagonal(equations.xx, alpha) if alpha else equations.xx
    basis, pending, pivot = split_by_pivots(gram, sizes(gram.diagonal(), noise), _TRUSTED_PIVOT)
    constant = ~pending[gram.diagonal() > 0].any(axis=0)  # these need no second look
    nulls, pending = [pending[:, constant]], pending[:, ~constant]
    for _ in range(_MOST_ROUNDS):
        if pending.shape[1] == 0:
            break
        cross, own = rows.reduce(
            partial(_products_along, pending, centre), work=2 + pending.shape[1] / 8, least=1024
        )
        if alpha:
            cross, own = cross + alpha * pending, own + alpha * pending.T @ pending
        overlap = basis.T @ cross
        pending, left = pending - basis @ overlap, own - overlap.T @ overlap
        floor = noise @ pending**2
        real = left.diagonal() + 1e-9 * own.diagonal() > floor
        nulls.append(pending[:, ~real])
        pending = pending[:, real]
        if real.any():
            found = split_by_pivots(
                left[np.ix_(real, real)], sizes(own.diagonal(), floor)[real], _TRUSTED_PIVOT
            )
            basis, pending = np.hstack([basis, pending @ found.basis]), pending @ found.null
    null = np.hstack([*nulls, pending])
    return Whitening(basis, without_dust(null, sizes(gram.diagonal(), noise)), pivot)


def without_dust(null: Floats, size: Floats) -> Floats:
    """Null vectors with exact zeros for the columns that take no part in them."""
    parts = np.abs(null) * size[:, None]
    return np.where(parts > 1e-8 * parts.max(axis=0, initial=0.0), null, 0.0)
