"""Input with more columns than rows. Under an L2 penalty, or none, the solution lies in the rows' span."""

import operator
from collections.abc import Callable
from typing import TypeGuard

import numpy as np
import scipy.linalg

from leastwise.compute.threads import parallel_fold, parallel_map, spans
from leastwise.errors import DataError
from leastwise.learners.linear.model import Linear
from leastwise.optimize.cholesky import cholesky_solve, plus_diagonal, trusted_cholesky
from leastwise.record import Floats
from leastwise.rows.column_moments import column_moments_of
from leastwise.rows.gram import shifted_gram
from leastwise.rows.matrix import Sparse, readonly, to_dense
from leastwise.rows.source import ArrayRows, Rows

_BLOCK = 1 << 19  # entries of X that are centred at a time
_MOST_DENSE = 250_000_000  # entries of a sparse X that may be filled in, if its scales demand it


def is_wide(rows: Rows) -> TypeGuard[ArrayRows]:
    return isinstance(rows, ArrayRows) and rows.n_columns > max(rows.n_rows, 100)


class RowSpace:
    """The products K = ZZᵀ between rows, for Z = √weight·(X − centre), and the way back to coefficients."""

    def __init__(self, rows: ArrayRows, intercept: bool) -> None:
        self.rows, self.batch, self.intercept = rows, rows.whole(), intercept
        self.root = np.sqrt(self.batch.weights())
        self.centre = column_moments_of(rows).mean[0] * intercept
        self.products = self._products()
        # Centring makes √weight a null vector of K. Nothing points that way, so it can be given any length.
        self.level = self.root / np.linalg.norm(self.root) * intercept
        self.products += np.outer(self.level, self.level) * np.median(self.products.diagonal())

    def _column_spans(self) -> list[slice]:
        n, p = self.batch.X.shape
        size = max(256, _BLOCK // n)
        return [slice(start, start + size) for start in range(0, p, size)]

    def _products(self) -> Floats:
        X, (n, p) = self.batch.X, self.batch.X.shape
        if isinstance(X, Sparse):
            matrix = X.to_scipy().astype(np.float64, copy=False)
            # Columns that are mostly filled may sit on an offset, so those are centred before multiplying.
            filled = np.bincount(matrix.indices, minlength=p) > n / 2
            dense, rest = matrix[:, filled].toarray() - self.centre[filled], matrix[:, ~filled]
            shift = rest @ self.centre[~filled] - self.centre[~filled] @ self.centre[~filled] / 2
            products = dense @ dense.T + (rest @ rest.T).toarray() - shift - shift[:, None]
        else:

            def multiply(part: slice) -> Floats:
                total = np.zeros((n + 1, n + 1))
                for start in range(part.start, part.stop, 2048):
                    columns = slice(start, min(start + 2048, part.stop))
                    centred = readonly((X[:, columns] - self.centre[columns]).T)
                    total += shifted_gram(centred, None, None, np.zeros(n))
                return total[:n, :n]

            products = parallel_fold(
                multiply, spans(p, n * n / 32, least=min(2048, p // 2)), operator.add, np.zeros((n, n))
            )
        return products * np.outer(self.root, self.root)

    def coefficients(self, duals: Floats) -> Floats:
        """Zᵀ·duals, with a row for each column of `duals`."""
        X, weighted = self.batch.X, duals.T * self.root
        if isinstance(X, Sparse):
            return weighted @ X.to_scipy() - np.outer(weighted.sum(axis=1), self.centre)
        return np.hstack(
            parallel_map(lambda part: weighted @ (X[:, part] - self.centre[part]), self._column_spans())
        )

    def factor(self, alpha: float) -> Floats | None:
        """The Cholesky factor of K + αI, unless fewer than about eight digits would survive it."""
        return trusted_cholesky(plus_diagonal(self.products, alpha), 1e-8)

    def centred_targets(self) -> tuple[Floats, Floats]:
        """The targets' centre, and √weight·(y − centre)."""
        y = self.batch.targets()
        centre = np.average(y, axis=0, weights=self.batch.weight) * self.intercept
        return centre, (y - centre) * self.root[:, None]

    def ridge(self, alpha: float) -> Linear | None:
        """w = Zᵀ(K + αI)⁻¹y, if that is accurate."""
        if (factor := self.factor(alpha)) is None:
            return None
        y_centre, y = self.centred_targets()
        coef = self.coefficients(cholesky_solve(factor, y))
        return Linear(np.ascontiguousarray(coef), y_centre - coef @ self.centre)

    def reduced(self) -> tuple[ArrayRows, Callable[[Linear], Linear]]:
        """The same rows in an orthonormal basis of their span, and the map from their model to one of X."""
        factor = self.factor(0.0)
        coordinates, lift = self._by_reflections() if factor is None else self._by_factor(factor.T)

        def expand(model: Linear) -> Linear:
            coef = np.ascontiguousarray(lift(model.coef))
            return Linear(coef, model.intercept - coef @ self.centre)

        X = readonly(np.ascontiguousarray(coordinates / self.root[:, None]))
        return ArrayRows(X, self.batch.y, self.batch.weight), expand

    def _by_factor(self, factor: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """With K = LLᵀ, the rows of L⁻¹Z are orthonormal, and L holds the coordinates."""

        def lift(coef: Floats) -> Floats:
            return self.coefficients(scipy.linalg.solve_triangular(factor, coef.T, lower=True, trans="T"))

        return factor - np.outer(self.level, self.level @ factor), lift

    def _by_reflections(self) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Pivoted QR of Zᵀ, which with its largest rows first is accurate in each (Cox and Higham, 1998)."""
        n, p = self.batch.X.shape
        if self.rows.is_sparse and n * p > _MOST_DENSE:
            raise DataError(
                "This sparse matrix has repeated rows or columns of very different sizes, and is too "
                "large to factor densely. Scale its columns, or use a larger penalty."
            )
        Z = (to_dense(self.batch.X) - self.centre) * self.root[:, None]
        order = np.argsort(-np.abs(Z).max(axis=0), kind="stable")
        Z = Z.take(order, axis=1)
        # What the earlier rows leave of a row is rounding if it is tiny beside the remaining columns.
        floor = 1e-14 * np.sqrt(np.cumsum(np.einsum("ij,ij->j", Z, Z)[::-1])[::-1][:n])
        Q, R, pivots = scipy.linalg.qr(
            Z.T, mode="economic", pivoting=True, overwrite_a=True, check_finite=False
        )
        kept = np.abs(R.diagonal()) > floor
        kept[0] = True
        return R[kept].T[np.argsort(pivots)], lambda coef: (coef @ Q[:, kept].T)[:, np.argsort(order)]
