"""The matrices that learners see: a float array of any layout, or compressed sparse rows.

This module compiles nothing, so a fitted model can use it without loading Numba.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from leastwise.record import Array, Floats, Integers, require, require_array, require_indices


class Sparse(NamedTuple):
    """Compressed sparse rows with sorted, distinct columns in each, in a form that kernels accept.

    Row i is at starts[i]:starts[i + 1] of `values` and `columns`. The starts need not begin at
    zero, so a range of rows is a view. Unsigned indices spare kernels the test for negative ones.
    """

    values: Floats
    columns: Integers  # uint32
    starts: Integers  # uint64
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: Any) -> "Sparse":
        """View a SciPy sparse matrix of any format, copying only what is not yet in this form."""
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.astype(
                np.promote_types(matrix.dtype, np.float32)
            )  # a copy, whose sums cannot wrap
            matrix.sum_duplicates()
        columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        parts = as_floats(matrix.data), columns, matrix.indptr.astype(np.uint64)
        values, columns, starts = (readonly(np.ascontiguousarray(part)) for part in parts)
        return cls(values, columns, starts, (int(matrix.shape[0]), int(matrix.shape[1])))

    @property
    def stored(self) -> slice:
        """Where the entries of these rows lie in `values` and `columns`."""
        return slice(int(self.starts[0]), int(self.starts[-1]))

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        starts = (self.starts - self.starts[0]).astype(np.int32 if self.starts[-1] < 2**31 else np.int64)
        matrix = csr_array(
            (self.values[self.stored], self.columns[self.stored].view(np.int32), starts), self.shape
        )
        matrix.has_canonical_format = True
        return matrix

    def check(self) -> None:
        require(
            len(self.shape) == 2 and all(type(n) is int and n >= 0 for n in self.shape), "a matrix's shape"
        )
        require_array(self.values, np.float32 if self.values.itemsize == 4 else np.float64, None)
        require_array(self.columns, np.uint32, len(self.values))
        require_array(self.starts, np.uint64, self.shape[0] + 1)
        require_indices(self.columns, self.shape[1])
        require_indices(self.starts, len(self.values) + 1)
        require((self.starts[:-1] <= self.starts[1:]).all(), "rows in order")


Matrix = Floats | Sparse


def readonly(array: Array) -> Array:
    """A read-only view. Numba compiles again for each writability, so inputs are always passed this way."""
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array


def as_floats(array: Array) -> Floats:
    """The array itself if it holds float32 or float64, otherwise a float64 copy."""
    return array if array.dtype in (np.float64, np.float32) else array.astype(np.float64)


def take_rows(X: Matrix, rows: slice | Array) -> Matrix:
    """Some rows, as read-only floats: a view for a slice of floats, a copy for indices or a mask."""
    if not isinstance(X, Sparse):
        return readonly(as_floats(X[rows]))
    if not isinstance(rows, slice):
        return Sparse.of(X.to_scipy()[rows])
    start, stop, _ = rows.indices(X.shape[0])
    return Sparse(X.values, X.columns, X.starts[start : stop + 1], (stop - start, X.shape[1]))


def take_columns(X: Matrix, columns: Integers) -> Matrix:
    if isinstance(X, Sparse):
        return Sparse.of(X.to_scipy()[:, columns])
    return readonly(X.take(columns, axis=1) if X.flags.c_contiguous else X[:, columns])


def stacked(parts: Sequence[Any]) -> Any:
    """The rows of several matrices or vectors, as a read-only copy."""
    if not isinstance(parts[0], Sparse):
        return readonly(np.concatenate(parts))
    from scipy.sparse import vstack

    return Sparse.of(vstack([part.to_scipy() for part in parts]))


def operand(X: Matrix) -> Any:
    """The matrix as something that supports `@`, `.T` and indexing."""
    return X.to_scipy() if isinstance(X, Sparse) else X


def to_dense(X: Matrix) -> Floats:
    return X.to_scipy().toarray() if isinstance(X, Sparse) else X


def entries_per_row(X: Matrix) -> float:
    if isinstance(X, Sparse):
        return (X.stored.stop - X.stored.start) / max(1, X.shape[0])
    return X.shape[1]
