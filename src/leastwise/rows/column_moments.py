"""Each column's weight, mean and centred sum of squares, by class if wanted, as a mergeable summary."""

import functools

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.simd import LANES64, absolute, aligned_zeros, fma, load, store, where_less, zeros
from leastwise.compute.simd_reduce import total
from leastwise.errors import DataError
from leastwise.record import Floats, Integers, Record, require_array
from leastwise.rows.access import read_rows
from leastwise.rows.matrix import Sparse, readonly
from leastwise.rows.source import Batch, Rows

_STAGED = 16  # rows read at once: whole cache lines of a column-major matrix
_NO_CODES, _NO_WEIGHT = readonly(np.empty(0, np.int32)), readonly(np.empty(0))
_ORIGIN, _WEIGHT, _SUM, _SQUARES, _STORED = range(5)  # the sums kept for each class and column


@kernel
def _add_dense(
    X: Floats, codes: Integers, weight: Floats, staged: Floats, sums: Floats, totals: Floats
) -> bool:
    """Sum w, w·d and w·d² for d = x − origin, and say whether any x was NaN.

    An origin that is NaN becomes the first value seen.
    """
    (n, p), width = X.shape, staged.shape[1]
    unset, sizes = np.ones(len(totals), np.bool_), zeros(staged, 1, 1)
    for first in range(0, n, _STAGED):
        count = min(_STAGED, n - first)
        read_rows(X, first, count, staged[_STAGED], staged)
        for i in range(count):
            w = weight[uint64(first + i)] if len(weight) else 1.0
            if w == 0:
                continue
            c = codes[uint64(first + i)] if len(codes) else 0
            totals[c] += w
            if unset[c]:
                unset[c] = False
                for j in range(p):
                    if np.isnan(sums[c, _ORIGIN, j]):
                        sums[c, _ORIGIN, j] = staged[i, j]
                        unset[c] |= np.isnan(staged[i, j])
            for j in range(0, width, LANES64):
                x, at = load(staged, i * width + j), c * sums.shape[1] * width + j
                size = absolute(x)  # exceeds −1 unless it is NaN
                sizes += size
                d = where_less(-1.0, size, x - load(sums, at), 0.0)
                store(sums, at + width, load(sums, at + width) + where_less(-1.0, size, w, 0.0))
                store(sums, at + 2 * width, fma(d, w, load(sums, at + 2 * width)))
                store(sums, at + 3 * width, fma(d * w, d, load(sums, at + 3 * width)))
    return np.isnan(total(sizes))


@kernel
def _add_sparse(X: Sparse, codes: Integers, weight: Floats, sums: Floats, totals: Floats) -> bool:
    """The same sums over the stored entries alone, in an array of shape (classes, columns, sums)."""
    has_nan = False
    for i in range(X.shape[0]):
        w = weight[i] if len(weight) else 1.0
        if w == 0:
            continue
        c = codes[i] if len(codes) else 0
        totals[c] += w
        own = sums[c]
        for k in range(X.starts[i], X.starts[i + 1]):
            j, x = X.columns[k], X.values[k]
            own[j, _STORED] += w
            if np.isnan(x):
                has_nan = True
            else:
                if np.isnan(own[j, _ORIGIN]):
                    own[j, _ORIGIN] = x
                d = x - own[j, _ORIGIN]
                own[j, _WEIGHT] += w
                own[j, _SUM] += w * d
                own[j, _SQUARES] += w * d * d
    return has_nan


def _sums_about(origin: Floats, batch: Batch, codes: Integers) -> tuple[Floats, Floats, bool]:
    """The sums, with shape (sums, classes, columns), each class's total weight, and whether NaN was met."""
    classes, p = origin.shape
    weight, totals = _NO_WEIGHT if batch.weight is None else batch.weight, np.zeros(classes)
    if isinstance(batch.X, Sparse):
        sums = np.zeros((classes, p, 5))
        sums[..., _ORIGIN] = origin
        has_nan = _add_sparse(batch.X, codes, weight, sums, totals)
        return sums.transpose(2, 0, 1), totals, has_nan
    width = max(1, -(-p // LANES64)) * LANES64
    memory = aligned_zeros((4 * classes + _STAGED + 1) * width, np.float64).reshape(-1, width)
    sums = memory[: 4 * classes].reshape(classes, 4, width)
    sums[:, _ORIGIN, :p] = origin
    has_nan = _add_dense(batch.X, codes, weight, memory[4 * classes :], sums, totals)
    return sums[..., :p].transpose(1, 0, 2), totals, has_nan


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, 1.0)


class ColumnMoments(Record):
    """Σw, the mean and Σw·(x − x̄)² of the values that are not NaN, each of shape (classes, columns).

    `total` is the weight of each class's rows, and `has_nan` says whether any of them lacked a value.
    Where there is no value at all, the mean and variance are zero. The mean is kept as origin + offset,
    so that merging loses nothing on a large offset, and a constant column has no spread at all.
    """

    total: Floats
    weight: Floats
    origin: Floats
    offset: Floats
    squares: Floats
    has_nan: bool = False

    @classmethod
    def of(cls, batch: Batch, classes: int | None = None) -> "ColumnMoments":
        """With `classes`, the batch's targets are class codes. Without, all its rows form one class."""
        codes = _NO_CODES if classes is None else batch.targets()
        origin = np.full((classes or 1, batch.X.shape[1]), np.nan)
        with np.errstate(all="ignore"):
            for _ in range(4):
                sums, totals, has_nan = _sums_about(origin, batch, codes)
                weight = sums[_WEIGHT].copy()
                origin, offset = np.where(weight > 0, sums[_ORIGIN], 0.0), _ratio(sums[_SUM], weight)
                squares = sums[_SQUARES] - offset * sums[_SUM]
                moments = cls(totals, weight, origin, offset, np.maximum(squares, 0.0), has_nan)
                # A first value far from the mean cancels digits, so then start again from the mean.
                if not (squares < 1e-3 * sums[_SQUARES]).any():
                    break
                origin = origin + offset
        if not isinstance(batch.X, Sparse):
            return moments
        zero = np.zeros_like(weight)
        return moments.merge(cls(0 * totals, totals[:, None] - sums[_STORED], zero, zero, zero))

    def merge(self, other: "ColumnMoments") -> "ColumnMoments":
        """Chan, Golub and LeVeque's update, about the origin of the heavier side."""
        weight, heavier = self.weight + other.weight, self.weight >= other.weight
        with np.errstate(all="ignore"):
            apart = (other.origin - self.origin) + (other.offset - self.offset)
            mine, theirs = _ratio(self.weight, weight), _ratio(other.weight, weight)
            offset = np.where(heavier, self.offset + apart * theirs, other.offset - apart * mine)
            squares = self.squares + other.squares + (apart * self.weight) * (apart * theirs)
        origin = np.where(heavier, self.origin, other.origin)
        return ColumnMoments(
            self.total + other.total, weight, origin, offset, squares, self.has_nan or other.has_nan
        )

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def variance(self) -> Floats:
        return _ratio(self.squares, self.weight)

    def pooled(self) -> "ColumnMoments":
        """The moments of all classes together, as one class."""
        heaviest = self.weight.argmax(axis=0), np.arange(self.weight.shape[1])
        origin, weight = self.origin[heaviest][None], self.weight.sum(axis=0, keepdims=True)
        with np.errstate(all="ignore"):
            means = np.where(self.weight > 0, (self.origin - origin) + self.offset, 0.0)
            offset = _ratio((self.weight * means).sum(axis=0), weight)
            squares = (self.squares + self.weight * (means - offset) ** 2).sum(axis=0, keepdims=True)
        return ColumnMoments(self.total.sum(keepdims=True), weight, origin, offset, squares, self.has_nan)

    def check(self) -> None:
        require_array(self.total, np.float64, None)
        require_array(self.weight, np.float64, len(self.total), None)
        for part in (self.origin, self.offset, self.squares):
            require_array(part, np.float64, *self.weight.shape)


def column_moments_of(rows: Rows, classes: int | None = None, *, allow_nan: bool = False) -> ColumnMoments:
    """The moments of all rows in one pass, which also stands in for the check for NaN and infinity.

    Rows of zero weight are not read, so that check does not cover them.
    """
    least = 64 * (classes or 1) * (max(1, rows.n_columns // 16) if rows.is_sparse else 8)
    moments = rows.reduce(functools.partial(ColumnMoments.of, classes=classes), least=least)
    finite = np.isfinite(moments.squares).all() and np.isfinite(moments.origin).all()
    if not allow_nan and (moments.has_nan or not finite):
        rows.require_finite()
    if not finite:
        raise DataError(
            "Some values are infinite, or too large to square (beyond about 1e150). Rescale their column."
        )
    return moments
