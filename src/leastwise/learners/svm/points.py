"""Sets of points between which a kernel can be evaluated, however they are stored."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np

from leastwise.compute.product import TILE_ROWS, panel_size
from leastwise.compute.simd import aligned_zeros
from leastwise.compute.threads import parallel_map, spans
from leastwise.learners.svm import tiles
from leastwise.learners.svm.kernels import GAUSSIAN, Kernel, shifted, squared_lengths
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, readonly, to_dense

_MATRIX_ENTRIES = 1 << 18  # formed at a time on the way to a product
_LARGEST_SIZE = 1e8  # beyond it, ‖u‖² + ‖v‖² − 2u·v leaves under seven digits of a Gaussian kernel


class Points:
    """The points at `rows` of a store, which all sets taken from one another share.

    `sizes` are those of `Kernel.bias_and_size`, and `cost` is about the processor cycles for one entry.
    """

    def __init__(self, store: Any, rows: Integers) -> None:
        self.store, self.rows = store, rows

    dtype: Any = np.dtype(np.float64)
    cost: float = 1.0
    terms: float = 1.0  # in the dot product of two points

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix) -> Self:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.store, self.rows[rows])

    @property
    def sizes(self) -> Floats:
        return self.store.sizes[self.rows]

    @property
    def width(self) -> int:
        """Their number, padded to whole panels."""
        size = panel_size(self.dtype)
        return -(-len(self.rows) // size) * size

    def rough(self) -> "Points | None":
        """The same points in float32, where that is quicker."""
        return None

    def matrix(self, others: Self) -> Floats:
        """K(these, others), with finite padding out to the width of the others."""
        raise NotImplementedError

    def diagonal(self) -> Floats:
        parts = (self.take(slice(start, start + 96)) for start in range(0, len(self), 96))
        return np.concatenate([part.matrix(part).diagonal().copy() for part in parts])

    def expand(self, others: Self, coef: Floats) -> Floats:
        """K(these, others)·coef, in float64."""
        count = max(1, _MATRIX_ENTRIES // max(1, len(others)))
        parts = [slice(start, start + count) for start in range(0, len(self), count)]
        sums = parallel_map(lambda part: self.take(part).matrix(others)[:, : len(others)] @ coef, parts)
        return np.concatenate([np.empty(0), *sums])

    def rounding(self, others: "Points", coef: Floats) -> Floats:
        """A bound on the error of `expand`, if every entry's rounding were to err the same way."""
        unit, weight = float(np.finfo(self.dtype).eps) * (3 + math.sqrt(self.terms)), np.abs(coef)
        return unit * (self.sizes * weight.sum() + others.sizes @ weight) + 1e-30 * (1 + weight.sum())

    def _in_parts(self, work: Callable[[slice], None], others: "Points") -> None:
        cycles = 0.6 * others.width * self.cost
        parallel_map(work, spans(len(self), cycles, least=4 * TILE_ROWS, multiple=TILE_ROWS))


class _Coordinates:
    def __init__(self, kernel: Kernel, values: Any, sizes: Floats, bias: Any = None) -> None:
        self.kernel, self.values, self.sizes, self.bias = kernel, values, sizes, bias
        self.function: tuple[int, int] = kernel.form, kernel.degree

    @cached_property
    def single(self) -> "_Coordinates":
        with np.errstate(over="ignore"):
            return _Coordinates(self.kernel, self.values.astype(np.float32), self.sizes)


class DensePoints(Points):
    """Entries are computed afresh each time, a tile in registers, and are never stored unless asked for."""

    store: _Coordinates

    def __init__(self, store: _Coordinates, rows: Integers) -> None:
        super().__init__(store, rows)
        self.dtype, self.terms = store.values.dtype, store.values.shape[1]
        self.cost = (self.terms + 16) * self.dtype.itemsize / 128
        self._panels: Floats | None = None
        self._rough: DensePoints | None = None

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix) -> Self:
        values = np.empty((X.shape[0], X.shape[1] + 1))
        coordinates = values[:, :-1]
        with np.errstate(all="ignore"):
            np.subtract(to_dense(X), kernel.origin, out=coordinates)
            coordinates *= kernel.scale
            values[:, -1], sizes = kernel.bias_and_size(squared_lengths(coordinates))
        return cls(_Coordinates(kernel, values, sizes), np.arange(len(values)))

    def rough(self) -> Points | None:
        if self._rough is None:
            self._rough = DensePoints(self.store.single, self.rows)
        return self._rough

    def packed(self) -> Floats:
        if self._panels is None:
            columns = self.store.values.shape[1]
            panels = aligned_zeros(self.width * columns, self.dtype)
            panels = panels.reshape(-1, columns, panel_size(self.dtype))
            tiles.pack(self.store.values, self.rows, panels)
            self._panels = panels
        return self._panels

    def matrix(self, others: Self) -> Floats:
        panels, width, store = others.packed(), others.width, self.store
        flat = np.empty((len(self) + TILE_ROWS) * width, self.dtype)

        def fill(part: slice) -> None:
            rows, target = self.rows[part], flat[part.start * width :]
            tiles.dense_kernel(store.values, rows, panels, *store.function, flat[:0], np.empty(0), target)

        self._in_parts(fill, others)
        return flat[: len(self) * width].reshape(len(self), width)

    def expand(self, others: Self, coef: Floats) -> Floats:
        panels, store = others.packed(), self.store
        padded, sums = np.zeros(others.width, self.dtype), np.zeros(len(self))
        padded[: len(coef)] = coef

        def add(part: slice) -> None:
            rows = self.rows[part]
            tiles.dense_kernel(store.values, rows, panels, *store.function, padded, sums[part], padded[:0])

        self._in_parts(add, others)
        return sums


class DistantPoints(DensePoints):
    """For a Gaussian kernel far narrower than the data: distances are summed from differences."""

    def __init__(self, store: _Coordinates, rows: Integers) -> None:
        super().__init__(store, rows)
        self.cost = 20.0 + self.terms

    @property
    def sizes(self) -> Floats:
        return np.ones(len(self))

    def rough(self) -> None:
        return None

    def matrix(self, others: Self) -> Floats:
        from scipy.spatial.distance import cdist

        ours, theirs = (points.store.values[points.rows, :-1] for points in (self, others))
        matrix = np.zeros((len(self), others.width))
        matrix[:, : len(others)] = np.exp2(-0.5 * cdist(ours, theirs, "sqeuclidean"))
        return matrix

    expand = Points.expand


class SparsePoints(Points):
    store: _Coordinates

    def __init__(self, store: _Coordinates, rows: Integers) -> None:
        super().__init__(store, rows)
        self.terms = entries_per_row(store.values)
        self.cost = 4 + self.terms / 4

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix) -> Self:
        from scipy.sparse import csr_array

        X = X if isinstance(X, Sparse) else Sparse.of(csr_array(X))
        with np.errstate(all="ignore"):
            X = Sparse.of(shifted(X, kernel.origin)) if kernel.origin.any() else X
            values = readonly(np.multiply(X.values[X.stored], kernel.scale, dtype=np.float64))
            X = Sparse(values, X.columns[X.stored], readonly(X.starts - X.starts[0]), X.shape)
            bias, sizes = kernel.bias_and_size(squared_lengths(X))
        store = _Coordinates(kernel, X, sizes, np.zeros(len(sizes)) + bias)
        return cls(store, np.arange(len(sizes)))

    @cached_property
    def _packed(self) -> tuple[Sparse, Floats]:
        bias = np.zeros(self.width)
        bias[: len(self)] = self.store.bias[self.rows]
        return Sparse.of(self.store.values.to_scipy()[self.rows].T), bias

    def matrix(self, others: Self) -> Floats:
        matrix, packed, store = np.empty((len(self), others.width)), others._packed, self.store

        def fill(part: slice) -> None:
            rows = self.rows[part]
            tiles.sparse_kernel(store.values, store.bias, rows, *packed, *store.function, matrix[part])

        self._in_parts(fill, others)
        return matrix


class _Table:
    """A symmetric kernel matrix. With a `source`, each row is computed when it is first wanted."""

    def __init__(self, values: Floats, sizes: Floats, source: Points | None = None) -> None:
        self.values, self.sizes, self.source = values, sizes, source
        self.places = np.arange(len(sizes)) if source is None else np.full(len(sizes), -1)
        self.filled = 0

    def find(self, rows: Integers) -> tuple[Floats, Integers]:
        """The values, and where these rows lie in them."""
        if self.source is not None and len(missing := rows[self.places[rows] < 0]):
            start, self.filled = self.filled, self.filled + len(missing)
            self.values[start : self.filled] = self.source.take(missing).matrix(self.source)
            self.places[missing] = np.arange(start, self.filled)
        return readonly(self.values), self.places[rows]


class TabledPoints(Points):
    """Points whose entries are looked up."""

    store: _Table

    def __init__(self, store: _Table, rows: Integers) -> None:
        super().__init__(store, rows)
        self.dtype = store.values.dtype

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix) -> Self:
        values = np.ascontiguousarray(X, dtype=np.float64)
        return cls(_Table(values, np.abs(values.diagonal())), np.arange(len(values)))

    @classmethod
    def remembering(cls, points: Points) -> Self:
        """The same points, none of whose entries is computed twice. For one thread's use."""
        values = np.empty((len(points), points.width), points.dtype)
        return cls(_Table(values, points.sizes, points), np.arange(len(points)))

    def matrix(self, others: Self) -> Floats:
        matrix = np.zeros((len(self), others.width), self.dtype)
        tiles.gather(*self.store.find(self.rows), others.rows, matrix)
        return matrix

    def expand(self, others: Self, coef: Floats) -> Floats:
        sums = np.zeros(len(self.store.sizes))
        tiles.sum_rows(*self.store.find(others.rows), coef, sums)
        return sums[self.rows]


def points_of(kernel: Kernel, X: Matrix) -> Points:
    """The rows of X, in the form that suits them. A sparse matrix with few zeros is quicker as tiles."""
    if isinstance(X, Sparse) and X.shape[1] > 16 + 8 * entries_per_row(X):
        return SparsePoints.of(kernel, X)
    points = DensePoints.of(kernel, X)
    if kernel.form == GAUSSIAN and points.store.sizes.max(initial=0) > _LARGEST_SIZE:
        return DistantPoints(points.store, points.rows)
    return points
