"""Cholesky factors of matrices that may be singular to rounding."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from leastwise.errors import DataError
from leastwise.record import Floats
from leastwise.rows.finite import TOO_LARGE


def damped_cholesky(matrix: Floats) -> Floats:
    """The C-ordered upper factor R of a positive semidefinite matrix with a slightly raised diagonal.

    Each diagonal entry grows by the least share of itself, from 1e-14 up, that lets the factor
    exist, so units do not matter. A zero entry becomes 1: its variable has no effect on anything.
    """
    diagonal = matrix.diagonal()
    for damping in (1e-14, 1e-12, 1e-10, 1e-7, 1e-3):
        raised = matrix.copy()
        raised.reshape(-1)[:: len(matrix) + 1] = np.where(diagonal > 0, diagonal * (1 + damping), 1.0)
        lower, failed = dpotrf(raised.T, lower=1, clean=0, overwrite_a=1)
        if not failed:
            return lower.T
    raise DataError(TOO_LARGE)


def cholesky_solve(factor: Floats, vector: Floats) -> Floats:
    return dpotrs(factor.T, vector, lower=1)[0]
