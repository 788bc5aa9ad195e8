"""Cholesky factors of matrices that may be singular to rounding, and updates to them.

A factor is the C-ordered upper triangle R of RᵀR; what lies below its diagonal means nothing.
"""

import numpy as np
from numba import uint64
from scipy.linalg.lapack import dpocon, dpotrf, dpotrs

from leastwise.compute.kernel import summing_kernel
from leastwise.errors import DataError
from leastwise.record import Floats, Integers
from leastwise.rows.finite import TOO_LARGE

_LEAST_DAMPING = 1e-14


@summing_kernel
def _raised(matrix: Floats, damping: float) -> Floats:
    raised = np.empty(matrix.shape)
    for i in range(len(matrix)):
        for j in range(uint64(i), uint64(len(matrix))):
            raised[i, j] = matrix[i, j]
        raised[i, i] = matrix[i, i] * (1 + damping) if matrix[i, i] > 0 else 1.0
    return raised


def damped_cholesky(matrix: Floats) -> Floats:
    """The factor of a positive semidefinite matrix with a slightly raised diagonal.

    Each diagonal entry grows by the least share of itself, from 1e-14 up, that lets the factor
    exist, so units do not matter. A zero entry becomes 1: its variable has no effect on anything.
    """
    for damping in (_LEAST_DAMPING, 1e-12, 1e-10, 1e-7, 1e-3):
        lower, failed = dpotrf(_raised(matrix, damping).T, 1, 0, 1)
        if not failed:
            return lower.T
    raise DataError(TOO_LARGE)


def plus_diagonal(matrix: Floats, amount: float) -> Floats:
    raised = np.array(matrix, order="C")
    raised.ravel()[:: len(raised) + 1] += amount
    return raised


def trusted_cholesky(matrix: Floats, least_rcond: float) -> Floats | None:
    """The factor, in place of the matrix, or None if 1 / its condition number is below the limit."""
    norm = max(np.abs(matrix[start : start + 64]).sum(axis=1).max() for start in range(0, len(matrix), 64))
    lower, failed = dpotrf(matrix.T, lower=1, overwrite_a=1)
    return None if failed or not dpocon(lower, norm, uplo="L")[0] > least_rcond else lower.T


def cholesky_solve(factor: Floats, right: Floats) -> Floats:
    return dpotrs(factor.T, right, 1)[0]


# These work on the leading `size` rows and columns of a factor, whose variables `support` lists.


@summing_kernel
def _solve_transposed(factor: Floats, size: int, vector: Floats) -> None:
    for i in range(size):
        vector[i] = known = vector[i] / factor[i, i]
        for j in range(uint64(i + 1), uint64(size)):
            vector[j] -= known * factor[i, j]


@summing_kernel
def solve_in_place(factor: Floats, size: int, vector: Floats) -> None:
    """Solve RᵀR·x = vector."""
    _solve_transposed(factor, size, vector)
    for i in range(size - 1, -1, -1):
        rest = vector[i]
        for j in range(uint64(i + 1), uint64(size)):
            rest -= factor[i, j] * vector[j]
        vector[i] = rest / factor[i, i]


@summing_kernel
def append_variable(
    factor: Floats, support: Integers, size: int, matrix: Floats, new: int, spare: Floats
) -> bool:
    """Add one variable of the matrix to the factor, unless rounding leaves it no pivot."""
    for i in range(size):
        spare[i] = matrix[new, support[i]]
    _solve_transposed(factor, size, spare)
    pivot = matrix[new, new] * (1 + _LEAST_DAMPING)
    for i in range(size):
        factor[i, size] = spare[i]
        pivot -= spare[i] * spare[i]
    factor[size, size], support[size] = np.sqrt(pivot), new
    return pivot > 0


@summing_kernel
def delete_variable(factor: Floats, support: Integers, size: int, gone: int, spare: Floats) -> int:
    """Close the gap of variable number `gone`, rotate its row into those below, and return the size."""
    one, last = uint64(1), uint64(size - 1)
    for j in range(uint64(gone), last):
        spare[j], support[j] = factor[gone, j + one], support[j + one]
    for i in range(gone):
        for j in range(uint64(gone), last):
            factor[i, j] = factor[i, j + one]
    for i in range(gone, size - 1):
        length = np.hypot(factor[i + 1, i + 1], spare[i])
        cos, sin = factor[i + 1, i + 1] / length, spare[i] / length
        for j in range(uint64(i), last):
            factor[i, j] = cos * factor[i + 1, j + one] + sin * spare[j]
        for j in range(uint64(i), last):
            spare[j] = cos * spare[j] - sin * factor[i + 1, j + one]
    return size - 1
