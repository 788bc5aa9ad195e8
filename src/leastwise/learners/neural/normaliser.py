"""The shift and scale under which columns and targets are trained."""

import functools
from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import kernel
from leastwise.record import Floats, Integers, Record, require_array
from leastwise.rows.column_moments import ColumnMoments, column_moments_of
from leastwise.rows.matrix import Sparse
from leastwise.rows.source import Batch, Rows

# A sparse column is centred only if its squared mean is this share of its mean square. At least that
# share of its entries is then stored, which bounds how much centring can fill in.
_WORTH_CENTRING = 1 / 8
_FEWEST_TELLING_ROWS = 20
ROUNDING = 1e-14


class Normaliser(Record):
    """Training sees (x − origin)·scale and (y − target_origin)·target_scale."""

    origin: Floats
    scale: Floats
    target_origin: Floats
    target_scale: Floats

    @functools.cached_property
    def centred(self) -> tuple[Integers, Integers]:
        """The columns that have an origin, and for each column its place among those (from 1), or 0."""
        columns = np.flatnonzero(self.origin)
        places = np.zeros(len(self.origin), np.uint32)
        places[columns] = 1 + np.arange(len(columns))
        return columns, places

    def check(self) -> None:
        require_array(self.origin, np.float64, None)
        require_array(self.scale, np.float64, len(self.origin))
        require_array(self.target_origin, np.float64, None)
        require_array(self.target_scale, np.float64, len(self.target_origin))


class Spread(NamedTuple):
    """The mean and variance of each column."""

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, moments: ColumnMoments) -> "Spread":
        return cls(moments.mean[0], moments.variance[0])

    def square_about(self, origin: Floats | float) -> Floats:
        """The mean of (x − origin)²."""
        return self.variance + (self.mean - origin) ** 2


def column_spread(rows: Rows) -> Spread:
    return Spread.of(column_moments_of(rows))


def target_spread(rows: Rows) -> Spread:
    def moments(batch: Batch) -> ColumnMoments:
        return ColumnMoments.of(Batch(batch.targets(), None, batch.weight))

    return Spread.of(rows.reduce(moments, work=1 / rows.n_columns))


class _Peaks(NamedTuple):
    size: Floats

    @classmethod
    def of(cls, batch: Batch) -> "_Peaks":
        assert isinstance(batch.X, Sparse)
        size = np.zeros(batch.X.shape[1])
        _raise_peaks(batch.X, size)
        return cls(size)

    def merge(self, other: "_Peaks") -> "_Peaks":
        return _Peaks(np.maximum(self.size, other.size))


@kernel
def _raise_peaks(X: Sparse, size: Floats) -> None:
    for k in range(X.starts[0], X.starts[X.shape[0]]):
        size[X.columns[k]] = max(size[X.columns[k]], abs(X.values[k]))


def origin_and_unit(spread: Spread, centre: bool, rows_so_far: int | None = None) -> tuple[Floats, Floats]:
    """The mean, if `centre`, and the root mean square about it, which is zero for a constant column.

    `rows_so_far` says that more rows will follow. A handful tells nothing of the spread, so their values
    are then only kept from being large.
    """
    if rows_so_far is not None and rows_so_far < _FEWEST_TELLING_ROWS:
        return np.zeros_like(spread.mean), np.sqrt(np.maximum(spread.square_about(0.0), 1.0))
    origin = spread.mean if centre else np.zeros_like(spread.mean)
    return origin, np.sqrt(spread.square_about(origin))


def column_scaling(
    rows: Rows,
    spread: Spread,
    *,
    centre: bool,
    least_density: float = 0.0,
    ridge: float = 0.0,
    partial: bool = False,
) -> tuple[Floats, Floats]:
    """The origin and scale that give each column zero mean and, with its ridge penalty, unit curvature.

    A mostly empty column of a sparse matrix is not centred. Dividing it by its deviation would make each
    rare entry huge, and so stochastic steps noisy; its variance is therefore raised by what it would
    be if its largest value filled the share `least_density` of the rows.
    """
    origin, unit = origin_and_unit(spread, centre, rows.n_rows if partial else None)
    usual = 1.0
    if rows.is_sparse:
        is_rare = spread.mean**2 <= _WORTH_CENTRING * spread.square_about(0.0)
        origin = np.where(is_rare, 0.0, origin)
        if least_density:
            peaks = rows.reduce(_Peaks.of, least=rows.n_columns // 16 + 1).size
            unit = np.sqrt(unit**2 + is_rare * least_density * peaks**2)
        if unit.any():
            usual = float(np.median(unit[unit > 0]))
    # Differences in the last digits are rounding, which must not be blown up into a signal.
    unit = np.where(unit > ROUNDING * np.abs(origin), unit, np.maximum(np.abs(origin), usual))
    return origin, 1 / np.sqrt(unit**2 + ridge)
