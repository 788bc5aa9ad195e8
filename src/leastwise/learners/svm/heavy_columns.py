"""Columns that dwarf the rest, such as a price beside word frequencies, in dual coordinate descent.

Such a column makes ½(Σ βᵢxᵢ)² a stiff term, along which single steps crawl. The method of multipliers relaxes
it: the column's weight is tied to its last value, which acts like shrinking the column, and the tie
is moved after each round. A free intercept is the limit of a constant column that grows without bound.
"""

import numpy as np

from leastwise.record import Floats
from leastwise.rows.matrix import Matrix, Sparse, readonly

_MOST = 256


class HeavyColumns:
    """`X` and `bias_square` pose the relaxed problem, whose θ times `shrink` is that of the original."""

    def __init__(self, X: Matrix, scaling: float, *, search: bool) -> None:
        n, p = X.shape
        self.X, self.bias_square = X, scaling**2
        self.shrink, self.tie, self.anchor, self.size = np.ones(p + 1), np.zeros(p + 1), np.zeros(p + 1), 0.0
        if not search:
            return
        if isinstance(X, Sparse):
            squares = np.bincount(X.columns[X.stored], X.values[X.stored] ** 2, p) / n
        else:
            squares = np.einsum("ij,ij->j", X, X) / n
        ordinary = float(np.sort(squares)[:-_MOST].sum()) or 1.0
        self.size = 0.1 * ordinary
        if (heavy := np.flatnonzero(squares > ordinary)).size:
            self.shrink[heavy] = np.sqrt(self.size / squares[heavy])
            self.tie = 1 - self.shrink**2
            if isinstance(X, Sparse):
                self.X = X._replace(values=readonly(X.values * self.shrink[X.columns]))
            else:
                self.X = readonly(X * self.shrink[:-1])
        if np.isinf(scaling):
            self.bias_square, self.tie[-1] = self.size, 1.0

    def move_ties(self, theta: Floats) -> float:
        """Tie each weight to its present value. Returns about how far that moves a score."""
        change = self.tie * (theta - self.anchor)
        self.anchor = theta.copy()
        theta += change
        return float(np.sqrt(self.size * (change[:-1] @ change[:-1]) + change[-1] ** 2))
