"""Kernel functions, each written as a function of s = u·v + bias(u) + bias(v) for rescaled rows u and v."""

import math
from typing import Any

import numpy as np

from leastwise.record import Floats, Record, require, require_array
from leastwise.rows.matrix import Matrix, Sparse, operand, take_rows

GAUSSIAN = 0  # 2ˢ
TANH = 1  # 1 − 2 / (2ˢ + 1)
POWER = 2  # s to the degree
_FORMS = {"rbf": GAUSSIAN, "sigmoid": TANH, "poly": POWER, "linear": POWER, "precomputed": POWER}
NAMES = tuple(_FORMS)

_LOG2_E = math.log2(math.e)
_PROBE_ROWS = 15


class Kernel(Record):
    """One of scikit-learn's kernels, applied to rows from which `origin` has been subtracted."""

    name: str
    gamma: float
    degree: int
    coef0: float
    origin: Floats

    @classmethod
    def for_rows(cls, name: str, gamma: float, degree: int, coef0: float, X: Matrix) -> "Kernel":
        """Moving the origin leaves distances alone, and changes only the intercept of a linear machine."""
        origin = middle_row(X) if name in ("rbf", "linear") else np.zeros(X.shape[1])
        if name == "linear":
            return cls(name, 1.0, 1, 0.0, origin)
        return cls(name, float(gamma), int(degree), float(coef0), origin)

    @property
    def form(self) -> int:
        return _FORMS[self.name]

    @property
    def scale(self) -> float:
        """The factor from x − origin to u."""
        return math.sqrt(self.gamma if self.form == POWER else 2 * _LOG2_E * self.gamma)

    def bias_and_size(self, squares: Floats) -> tuple[Floats | float, Floats]:
        """Given ‖u‖², each row's bias and size. Rounding errs in K(u, v) by about ε·(size(u) + size(v))."""
        if self.form == GAUSSIAN:
            return -0.5 * squares, 0.5 + 0.5 * squares
        if self.form == TANH:
            return _LOG2_E * self.coef0, 0.5 + 0.5 * squares + abs(self.coef0)
        return 0.5 * self.coef0, 0.5 * (1 + self.degree) * (squares + abs(self.coef0)) ** self.degree

    def check(self) -> None:
        require(self.name in NAMES, "a known kernel")
        require(self.gamma >= 0 and 0 <= self.degree < 2**31, "a kernel's parameters")
        require_array(self.origin, np.float64, None)


def middle_row(X: Matrix) -> Floats:
    """The median of a few rows: wild rows cannot move it. A column that is often zero gets zero."""
    n, p = X.shape
    probe = operand(take_rows(X, slice(None)))[:: n // _PROBE_ROWS + 1]
    middle, filled = np.zeros(p), slice(None)
    if isinstance(X, Sparse):
        filled = np.bincount(probe.indices, minlength=p) > 0.8 * probe.shape[0]
        probe = probe[:, filled].toarray()
    middle[filled] = np.sort(probe, axis=0)[len(probe) // 2]
    return middle


def shifted(X: Matrix, origin: Floats) -> Any:
    """X − origin in float64, as a new array or SciPy matrix."""
    if not isinstance(X, Sparse):
        return np.subtract(X, origin, order="C")
    from scipy.sparse import csr_array

    if not origin.any():
        return X.to_scipy().astype(np.float64)
    return X.to_scipy() - csr_array(np.ones((X.shape[0], 1))) @ csr_array(origin[None])


def scale_gamma(X: Matrix, weight: Floats | None) -> float:
    """1 / (columns × the variance of all entries), with each row counted by its weight."""
    n, p = X.shape
    share = np.full(n, 1 / n) if weight is None else weight / weight.sum()
    with np.errstate(all="ignore"):
        if isinstance(X, Sparse):
            stored, values = np.diff(X.starts).astype(np.intp), X.values[X.stored].astype(np.float64)
            each = np.repeat(share, stored)
            mean = each @ values / p
            spread = each @ (values - mean) ** 2 + share @ (p - stored) * mean**2
        else:
            # Taken about one entry first, so that a constant matrix has no variance at all.
            apart = np.subtract(X, X[0, 0], dtype=np.float64)
            apart -= (share @ apart).mean()
            spread = share @ np.einsum("ij,ij->i", apart, apart)
        return float(1 / spread) if spread else 1.0


def squared_lengths(X: Matrix) -> Floats:
    if not isinstance(X, Sparse):
        return np.einsum("ij,ij->i", X, X)
    starts = (X.starts - X.starts[0]).astype(np.intp)
    sums = np.add.reduceat(np.append(np.square(X.values[X.stored]), 0.0), starts[:-1])
    return np.where(starts[1:] > starts[:-1], sums, 0.0)
