"""Exact leave-one-out residuals of ridge regression, for many penalties from one decomposition.

Leaving row i out turns its residual rᵢ into rᵢ / (1 − hᵢ), where hᵢ is its leverage.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from leastwise.errors import DataError
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.learners.linear.row_space import RowSpace
from leastwise.learners.linear.whitening import whiten
from leastwise.record import Floats
from leastwise.rows.centred import centred_blocks
from leastwise.rows.source import Batch, Rows

MOST_DECOMPOSED = 12_000


class LeftOut(NamedTuple):
    """Σ weight·residual², of shape (targets, penalties), and each row's residuals if they were kept."""

    squares: Floats
    residuals: list[Floats]

    def merge(self, other: "LeftOut") -> "LeftOut":
        return LeftOut(self.squares + other.squares, self.residuals + other.residuals)


def require_decomposable(rows: Rows) -> None:
    if min(rows.n_rows, rows.n_columns) > MOST_DECOMPOSED:
        raise DataError(
            f"Leave-one-out validation takes at most {MOST_DECOMPOSED:,} rows or as many columns, and X has "
            f"shape {rows.n_rows, rows.n_columns}. Pass cv=5."
        )


def leave_one_out(
    rows: Rows, equations: NormalEquations, alphas: Floats, intercept: bool, keep: bool
) -> LeftOut:
    # With BᵀB = QΘQᵀ for the basis B that whitens G + α₀I, (G + αI)⁻¹ = BQ·diag(1 / (1 + (α − α₀)θ))·(BQ)ᵀ.
    # Unlike the eigenvectors of G, these stay accurate when the columns differ greatly in size.
    basis = whiten(rows, equations, alphas.min()).basis
    theta, rotation = np.linalg.eigh(basis.T @ basis)
    basis = basis @ rotation
    shrinkage = 1 / (1 + np.outer(np.maximum(theta, 0.0), alphas - alphas.min()))
    effects = ((basis.T @ equations.xy)[:, :, None] * shrinkage[:, None]).reshape(len(theta), -1)
    shape = (len(equations.yy), len(alphas))

    def summarise(batch: Batch) -> LeftOut:
        squares, kept, weights = np.zeros(shape), [], batch.weights()
        for part, block in centred_blocks(batch.X, equations.x_centre):
            scores, weight = block @ basis, weights[part]
            residuals = (scores @ effects).reshape(-1, *shape)
            np.subtract((batch.targets()[part] - equations.y_centre)[:, :, None], residuals, out=residuals)
            rest = np.square(scores, out=scores) @ shrinkage
            rest *= -weight[:, None]
            rest += 1 - intercept * weight[:, None] / equations.weight
            residuals /= np.maximum(rest, 1e-16, out=rest)[:, None]
            if keep:
                kept.append(residuals)
            squares += (weight @ np.square(residuals).reshape(len(weight), -1)).reshape(shape)
        return LeftOut(squares, kept)

    return rows.reduce(summarise, work=4 + (len(theta) + effects.shape[1]) / 8, least=512)


def leave_one_out_wide(space: RowSpace, alphas: Floats) -> LeftOut | None:
    """With A = (K + αI)⁻¹, row i's residual is (Ay)ᵢ / Aᵢᵢ. None if A would be inaccurate.

    The intercept's direction is left out of A.
    """
    y, level = space.centred_targets()[1], space.level
    if len(alphas) <= 6:  # an eigendecomposition costs about as much as that many inverses
        found = []
        for alpha in alphas:
            if (factor := space.factor(alpha)) is None:
                return None
            root = dtrtri(factor.T, lower=1, overwrite_c=1)[0].T
            root -= np.outer(level, level @ root)
            found.append(
                root @ (y.T @ root).T / np.maximum(np.einsum("ij,ij->i", root, root), 1e-300)[:, None]
            )
        weighted = np.stack(found, axis=2)
    else:
        values, vectors = np.linalg.eigh(space.products)
        if values[0] + alphas.min() < 1e-8 * values[-1]:
            return None
        vectors -= np.outer(level, level @ vectors)
        inverse = 1 / (values[:, None] + alphas)
        duals = np.tensordot(vectors, (vectors.T @ y)[:, :, None] * inverse[:, None], 1)
        weighted = duals / np.maximum(np.square(vectors) @ inverse, 1e-300)[:, None]
    return LeftOut(np.square(weighted).sum(axis=0), [weighted / space.root[:, None, None]])
