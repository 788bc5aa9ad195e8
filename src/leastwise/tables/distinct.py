"""A column's distinct cells. Parsing each once is far quicker than parsing every row."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from leastwise.record import Array, Integers
from leastwise.tables.findings import quoted
from leastwise.tables.levels import dictionary, look_up, tally
from leastwise.tables.table import spelled

_LONG = 100_000


def _hardly_repeats(column: pl.Series) -> bool:
    if len(column) < _LONG or column.has_nulls() or column.head(2000).n_unique() < 1990:
        return False
    estimate: Any = column.approx_n_unique()
    return estimate > 0.98 * len(column)


class Distinct:
    """The distinct `cells` of a column of any type, as stripped text, and each row's code among them.

    In a long column that hardly repeats, finding the few repeats costs more than it saves, so they stay.
    """

    def __init__(self, column: pl.Series, rows: Integers) -> None:
        if column.dtype.is_float():
            column = spelled(column.fill_nan(None))
        elif column.dtype == pl.Duration:
            column = column.dt.to_string("polars")
        column = column.cast(pl.String)
        self.codes: Integers
        self._one_for_each_row = _hardly_repeats(column)
        if self._one_for_each_row:
            self.codes, cells = np.arange(len(column), dtype=np.int32), column
        else:
            self.codes, cells = dictionary(column)
        self.cells = cells.str.strip_chars()
        self.rows = rows

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def counts(self) -> Integers:
        return np.ones(len(self), np.int32) if self._one_for_each_row else tally(self.codes, len(self))

    def by_row(self, values: Array, missing: Any) -> Array:
        """A value for each distinct cell, spread over the rows."""
        return look_up(values, self.codes, missing)

    def locate(self, mask: pl.Series) -> str:
        """For a message: the first cell that a mask picks out, with its row."""
        code = mask.arg_true()[0]
        return f"{quoted(self.cells[code])} (row {self.rows[(self.codes == code).argmax()]})"
