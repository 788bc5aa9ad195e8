"""Products with a centred matrix, without a centred copy of the whole."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from leastwise.record import Floats
from leastwise.rows.matrix import Matrix, Sparse, take_rows

_BLOCK = 1 << 15  # entries, so that a block and what is made of it stay in the second-level cache


class _LessOuter(NamedTuple):
    """matrix − left·rightᵀ, for `@` and `.T`."""

    matrix: Any
    left: Floats
    right: Floats

    @property
    def T(self) -> "_LessOuter":
        return _LessOuter(self.matrix.T, self.right, self.left)

    def __matmul__(self, other: Floats) -> Floats:
        return self.matrix @ other - np.multiply.outer(self.left, self.right @ other)


def centred_blocks(X: Matrix, centre: Floats) -> Iterator[tuple[slice, Any]]:
    """Each range of rows with X[rows] − centre: an array or, if X is sparse, a stand-in with `@` and `.T`."""
    n, p = X.shape
    size = max(2048 if isinstance(X, Sparse) else 256, _BLOCK // p)
    for start in range(0, n, size):
        rows = slice(start, min(start + size, n))
        block = take_rows(X, rows)
        if isinstance(block, Sparse):
            yield rows, _LessOuter(block.to_scipy(), np.ones(block.shape[0]), centre)
        else:
            yield rows, block - centre
