"""Finding the categorical columns of an input, and replacing their levels by codes."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from leastwise.errors import DataError, UsageError
from leastwise.record import Array, Floats


def as_table(X: Any) -> Any:
    """A data frame in Narwhals' wrapper, or anything else as it is."""
    return X if isinstance(X, np.ndarray) else nw.from_native(X, eager_only=True, pass_through=True)


def categorical_mask(table: Any, chosen: Any) -> Array | None:
    """The columns that the `categorical_features` parameter picks, or None if it picks none."""
    is_frame = isinstance(table, nw.DataFrame)
    if isinstance(chosen, str) and is_frame:
        mask = np.array(
            [kind in (nw.Categorical, nw.Enum, nw.String) for kind in table.schema.dtypes()], bool
        )
        return mask if mask.any() else None
    if chosen is None or isinstance(chosen, str) or len(chosen) == 0 or len(shape := np.shape(table)) != 2:
        return None
    chosen, mask = np.asarray(chosen), np.zeros(shape[1], bool)
    if chosen.dtype.kind in "OU":
        names = table.columns if is_frame else []
        if unknown := [name for name in chosen.tolist() if name not in names]:
            raise UsageError(f"categorical_features names {unknown}, but X has no column so named.")
        mask[[names.index(name) for name in chosen.tolist()]] = True
    elif chosen.dtype.kind == "b" and chosen.shape == mask.shape:
        mask |= chosen
    elif chosen.dtype.kind in "iu" and chosen.min() >= 0 and chosen.max() < len(mask):
        mask[chosen] = True
    else:
        raise UsageError(
            f"categorical_features must list names, or places from 0 to {len(mask) - 1}, "
            f"or hold True or False for each of the {len(mask)} columns. Got {chosen.tolist()}."
        )
    if mask.any() and sparse.issparse(table):
        raise UsageError(
            "A sparse X cannot have categorical_features. Pass it dense, or one-hot encode them."
        )
    return mask if mask.any() else None


def holds_codes(table: Any) -> bool:
    """Whether the table is all numbers already, so that its categorical columns are taken as codes."""
    return isinstance(table, np.ndarray) and table.dtype.kind in "fiub"


def require_codes(X: Array, mask: Array) -> Array:
    """X, with NaN for the negative codes of its categorical columns."""
    codes = X[:, mask]
    if (bad := ((np.floor(codes) < codes) | (codes >= 2**31)).any(axis=0)).any():
        raise DataError(
            f"Column {np.flatnonzero(mask)[bad.argmax()]} is categorical, so it must hold whole numbers "
            "below 2**31 as codes. Encode it, or pass a data frame, whose levels may be anything."
        )
    return np.where(mask & (X < 0), np.nan, X) if (codes < 0).any() else X


def _cells(table: Any, column: int) -> tuple[list[Any], Array]:
    """A column's values that are not missing, and their rows."""
    if isinstance(table, nw.DataFrame):
        series = table.get_column(table.columns[column])
        values, rows = series.drop_nulls().to_list(), np.flatnonzero(~series.is_null().to_numpy())
    else:
        values, rows = table[:, column].tolist(), np.arange(len(table))
    present = [value is not None and value == value for value in values]
    return [value for value, kept in zip(values, present, strict=True) if kept], rows[present]


def learn_levels(table: Any, mask: Array) -> list[Array | None]:
    """For each column, its sorted levels if it is categorical."""

    def levels(column: int) -> Array:
        distinct = sorted(set(_cells(table, column)[0]), key=lambda level: (isinstance(level, str), level))
        return np.fromiter(distinct, object, len(distinct))

    return [levels(column) if categorical else None for column, categorical in enumerate(mask)]


def encode(table: Any, categories: list[Array | None]) -> Floats:
    """The table as numbers. A level's code is its place among the column's; a new level gets the next."""
    X = np.full(table.shape, np.nan, order="F")
    if numeric := [column for column, levels in enumerate(categories) if levels is None]:
        numbers = nw.to_native(table[:, numeric], pass_through=True)
        X[:, numeric] = check_array(numbers, dtype=np.float64, ensure_all_finite=False)
    for column, levels in enumerate(categories):
        if levels is not None:
            code = {level: place for place, level in enumerate(levels.tolist())}
            values, rows = _cells(table, column)
            X[rows, column] = [code.get(value, len(code)) for value in values]
    return X
