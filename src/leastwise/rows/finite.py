"""Finding NaN and infinity quickly, and naming the place."""

import math
from collections.abc import Sequence

import numpy as np

from leastwise.compute.threads import parallel_map, spans
from leastwise.errors import DataError
from leastwise.record import Floats
from leastwise.rows.matrix import Matrix, Sparse

# Up to this size a dot product is the cheapest test, and BLAS keeps it on one thread.
_SMALL = 10_000

TOO_LARGE = "Some values are too large to square (beyond about 1e150). Rescale their column."


def _surely_finite(values: Floats) -> bool:
    """False if any value is NaN or infinite, and sometimes when one is merely huge."""
    if values.size <= _SMALL:
        return math.isfinite(np.vdot(values, values))
    if values.flags.forc:
        values = values.ravel(order="K")
    parts = spans(len(values), values.size / len(values))
    return all(parallel_map(lambda part: bool(np.isfinite(values[part]).all()), parts))


def require_finite(X: Matrix, names: Sequence[str] | None = None, *, allow_nan: bool = False) -> None:
    """Raise a DataError that names the first row and column with infinity or, unless allowed, NaN."""
    values = X.values[X.stored] if isinstance(X, Sparse) else X
    if values.dtype.kind != "f" or _surely_finite(values):
        return
    bad = np.isinf(values) if allow_nan else ~np.isfinite(values)
    if not bad.any():
        return
    first = int(bad.argmax())
    if isinstance(X, Sparse):
        at = X.stored.start + first
        row, column = int(np.searchsorted(X.starts, np.uint64(at), side="right")) - 1, int(X.columns[at])
    else:
        row, column = divmod(first, X.shape[1])
    place = f"column {column if names is None else repr(str(names[column]))} (first at row {row})"
    if np.isnan(values.flat[first]):
        raise DataError(
            f"Input X contains NaN in {place}. Fill or drop the missing values, "
            "or use a tree or forest, which accept them."
        )
    raise DataError(f"Input X contains infinity in {place}. Replace it with a finite value, or drop the row.")
