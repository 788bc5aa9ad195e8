"""Baskets of items, from lists, a matrix of 0 and 1, or a long table."""

import itertools
import operator
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from leastwise.errors import DataError, UsageError
from leastwise.record import Array, Integers
from leastwise.rows.matrix import Sparse

_BASKETS_AT_ONCE = 256


class Baskets(NamedTuple):
    """Basket b holds the items whose places in `items` are codes[starts[b]:starts[b + 1]].

    Within a basket they come in any order, and may repeat. A code of −1 stands for no item.
    """

    items: Sequence[Any]
    codes: Integers  # int32
    starts: Integers  # int64

    @property
    def n_baskets(self) -> int:
        return len(self.starts) - 1


def _baskets(items: Sequence[Any], codes: Array, sizes: Array) -> Baskets:
    if len(sizes) == 0:
        raise DataError("There are no baskets.")
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return Baskets(items, np.require(codes, np.int32, ["C", "W"]), starts)


def _pieces(rows: list[Any]) -> Iterator[list[Any]]:
    """The items of a few baskets at a time, so that they are still in the cache when they are read."""
    for start in range(0, len(rows), _BASKETS_AT_ONCE):
        piece: list[Any] = []
        for row in rows[start : start + _BASKETS_AT_ONCE]:
            piece.extend(row)
        yield piece


def _own_numbers(rows: list[Any]) -> tuple[Sequence[Any], Array] | None:
    """Items that are small whole numbers serve as their own codes, which saves hashing each."""
    codes = array("I")
    try:
        for piece in _pieces(rows):
            codes.fromlist(piece)
    except (TypeError, OverflowError):
        return None
    numbers = np.frombuffer(codes, np.uintc)
    bound = int(numbers.max(initial=0)) + 1
    return (range(bound), numbers.view(np.intc)) if bound <= min(len(numbers), 2**31) else None


def _numbered(rows: list[Any]) -> tuple[Sequence[Any], Array]:
    code: dict[Any, int] = defaultdict(itertools.count(1).__next__, {None: 0})
    codes = array("I")
    try:
        for piece in _pieces(rows):  # two more keys make the getter give a tuple, however few the items
            codes.fromlist(list(operator.itemgetter(None, None, *piece)(code))[2:])
    except TypeError as error:
        raise DataError(f"An item must be text or a number ({error}).") from None
    real = np.array([isinstance(item, str | int) or not _is_missing(item) for item in code])
    items = [item.item() if isinstance(item, np.generic) else item for item in itertools.compress(code, real)]
    return items, np.where(real, real.cumsum() - 1, -1).astype(np.int32).take(np.frombuffer(codes, np.uintc))


def from_lists(baskets: Iterable[Iterable[Any]]) -> Baskets:
    """None and NaN, which pad ragged rows, are not items."""
    rows: list[Any] = baskets if isinstance(baskets, list) else list(baskets)
    kinds = set(map(type, rows))
    if any(issubclass(kind, str | bytes) or not issubclass(kind, Iterable) for kind in kinds):
        raise DataError("Each basket must be a list or set of items, such as ['bread', 'milk'].")
    if not all(hasattr(kind, "__len__") for kind in kinds):
        rows = [list(row) for row in rows]
    sizes = np.fromiter(map(len, rows), np.int64, len(rows))
    items, codes = _own_numbers(rows) or _numbered(rows)
    if sizes.size and sizes.min() == sizes.max() > 2 and len(items) == 2 and set(items) == {0, 1}:
        raise DataError(
            "These baskets look like rows of a 0/1 matrix. If they are, pass them as a NumPy array; "
            "if 0 and 1 are the items, pass each basket as a set."
        )
    return _baskets(items, codes, sizes)


def _is_missing(item: Any) -> bool:
    return item is None or item is getattr(sys.modules.get("pandas"), "NA", None) or item != item


def from_marks(marks: Array | Sparse, items: Sequence[Any] | None = None) -> Baskets:
    """A matrix with a row for each basket, and 1 or True in the columns of its items."""
    n, p = marks.shape
    if isinstance(marks, Sparse):
        rows = np.repeat(np.arange(n), np.diff(marks.starts).astype(np.int64))
        codes, values = marks.columns[marks.stored], marks.values[marks.stored]
        rows, codes, values = rows[values != 0], codes[values != 0], values[values != 0]
    else:
        rows, codes = np.divmod(np.flatnonzero(marks), max(p, 1))
        values = marks[rows, codes]
    items = list(range(p) if items is None else items)
    if (wrong := np.flatnonzero(values != 1)).size:
        raise DataError(
            f"A matrix of baskets must hold only 0 and 1, but column {items[codes[wrong[0]]]!r} has "
            f"{values[wrong[0]]} at row {rows[wrong[0]]}. For quantities pass `X > 0`; for rows of item "
            "numbers, `X.tolist()`; for a table with one item a row, name its `basket` and `item` columns."
        )
    return _baskets(items, codes, np.bincount(rows, minlength=n))


def from_long(table: pl.DataFrame, basket: Sequence[str], item: str) -> Baskets:
    """A table with one item a row. Rows that agree in all `basket` columns form a basket."""
    table = table.select(*basket, item).fill_nan(None)
    for name in basket:
        if missing := table[name].null_count():
            raise DataError(
                f"Column {name!r} is empty in {missing:,} rows, so their basket is unknown. "
                "Fill in or drop those rows."
            )
    items = table[item].drop_nulls().unique(maintain_order=True)
    numbers = pl.Series(np.arange(len(items), dtype=np.int32))
    codes = pl.col(item).replace_strict(items, numbers, default=-1, return_dtype=pl.Int32)
    lists = table.with_columns(codes).group_by(basket, maintain_order=True).agg(item)[item]
    return _baskets(items.to_list(), lists.explode().to_numpy(), lists.list.len().to_numpy())


def basket_columns(names: Sequence[str], basket: str | Sequence[str] | None, item: str | None) -> list[str]:
    """The columns that identify a basket, once both they and the item's column are known to exist."""
    keys = list(dict.fromkeys([basket] if isinstance(basket, str) else basket or []))
    if not keys or item is None or item in keys:
        raise UsageError(
            "A long table needs the columns that name a basket, and another that names the item."
        )
    for name in [*keys, item]:
        if name not in names:
            raise UsageError(f"There is no column {name!r}. The columns are {', '.join(map(repr, names))}.")
    return keys


def as_baskets(data: Any, basket: str | Sequence[str] | None = None, item: str | None = None) -> Baskets:
    """Baskets from lists, a 0/1 matrix or frame, or a frame in long form with its columns named."""
    if isinstance(data, Baskets):
        return data
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if basket is not None or item is not None:
        if not isinstance(frame, nw.DataFrame):
            raise UsageError("`basket` and `item` name columns, so the baskets must be a data frame.")
        keys = basket_columns(frame.columns, basket, item)
        return from_long(frame.select(*keys, str(item)).to_polars(), keys, str(item))
    if isinstance(frame, nw.DataFrame):
        if frame.shape[1] == 1 and frame.schema.dtypes()[0] == nw.List:
            return as_baskets(frame[:, 0].to_native())
        try:
            marks = frame.to_numpy()
            return from_marks(marks if marks.dtype.kind in "biuf" else marks.astype(float), frame.columns)
        except (ValueError, TypeError) as error:
            if isinstance(error, DataError):
                raise
            raise DataError(
                "A frame of baskets must hold only 0 and 1, with a column for each item. For a table with "
                "one item a row, name its `basket` and `item` columns."
            ) from None
    if hasattr(data, "tocsr"):
        return from_marks(Sparse.of(data))
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf":
        return from_marks(np.asarray(data))
    if isinstance(data, str | dict) or not isinstance(data, Iterable):
        raise DataError(
            f"Baskets must be lists of items, a matrix or a data frame, not a {type(data).__name__}."
        )
    return from_lists([row or [] for row in data.to_list()] if isinstance(data, pl.Series) else data)
