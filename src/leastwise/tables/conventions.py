"""Settling doubtful cells, such as 1,234 and 01/02/2024: by evidence if there is any, and never silently."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import polars as pl

from leastwise.errors import DataError
from leastwise.tables.cells import Cells
from leastwise.tables.dates import read_dates
from leastwise.tables.findings import quoted
from leastwise.tables.numbers import mark_in_evidence, read_numbers
from leastwise.tables.options import ReadOptions
from leastwise.tables.schema import ColumnType, Schema

_SAMPLE_CELLS = 50_000

# Describes, for a message, the first of a column's distinct cells that a mask picks out.
Locator = Callable[[pl.Series], str]


class Conventions:
    """A file's ways of writing numbers and dates.

    A flag decides; failing that the column's own cells, then the rest of the file, then the training file.
    """

    def __init__(self, cells: Cells, options: ReadOptions, schema: Schema | None) -> None:
        self._cells = cells
        self._options = options
        self._like_training = schema is not None and schema.separator == cells.separator

    @cached_property
    def _sample(self) -> pl.Series:
        texts = [column for column in self._cells.frame if column.dtype == pl.String]
        step = max(1, len(texts) * self._cells.frame.height // _SAMPLE_CELLS)
        cells = pl.concat([pl.Series(dtype=pl.String), *(column.gather_every(step) for column in texts)])
        return cells.drop_nulls().unique().str.strip_chars()

    @cached_property
    def _file_mark(self) -> str | None:
        if (
            self._cells.frame.width > self._cells.frame.select(pl.col(pl.String)).width
            and self._cells.separator
        ):
            return "."  # the tokeniser has already found columns of plain decimals
        return mark_in_evidence(
            read_numbers(self._sample.filter(self._sample.str.contains("[0-9][.,][0-9]")))
        )

    def points_are_decimal(self, saved: ColumnType | None) -> bool:
        """Whether 1.234 can be taken at face value without a look at the rest of its column."""
        if self._options.decimal:
            return self._options.decimal == "."
        if saved and saved.decimal == ",":
            return False
        return (
            self._cells.separator is None
            or self._file_mark == "."
            or (not self._file_mark and self._cells.separator != ";")
        )

    def decimal(
        self, name: str, cells: pl.Series, readings: pl.DataFrame, saved: ColumnType | None, locate: Locator
    ) -> Any:
        """A column's decimal mark, or None if it makes no difference and nothing shows it."""
        if mark := self._options.decimal or mark_in_evidence(readings):
            return mark
        doubtful = (readings["."] != readings[","]).fill_null(False)
        separator = self._cells.separator
        remembered = saved.decimal if saved and self._like_training else None
        if not doubtful.any():
            return remembered or (self._file_mark if separator == ";" else None)
        example = cells.filter(doubtful)[0]
        if separator is None and "." in example:  # a typed source spells its own numbers with a point
            return remembered or "."
        if mark := self._file_mark or remembered:
            return mark
        if separator == "," or "$" in example or "£" in example or (separator != ";" and "." in example):
            return "."
        first, second = (f"{readings[mark].filter(doubtful)[0]:g}" for mark in ".,")
        raise DataError(
            f"In column {quoted(name)}, {locate(doubtful)} could be {first} or {second}. "
            "Pass --decimal . for the first or --decimal , for the second."
        )

    def day_first(
        self, name: str, readings: pl.DataFrame, saved: ColumnType | None, locate: Locator
    ) -> bool | None:
        """Whether dates put the day first, or None if it makes no difference and nothing shows it."""
        if self._options.day_first is not None:
            return self._options.day_first
        only_day, only_month = _demands(readings)
        if only_day.any() and only_month.any():
            raise DataError(
                f"Column {quoted(name)} has the day first in {locate(only_day)} and the month first in "
                f"{locate(only_month)}. Correct them, or pass --day-first or --month-first "
                "to read the others as missing."
            )
        if only_day.any() or only_month.any():
            return bool(only_day.any())
        if saved and saved.day_first is not None:
            return saved.day_first
        doubtful = (readings["day"] != readings["month"]).fill_null(False)
        if not doubtful.any():
            return None
        elsewhere = [mask.any() for mask in _demands(read_dates(self._sample))]
        if elsewhere[0] != elsewhere[1]:
            return bool(elsewhere[0])
        raise DataError(
            f"In column {quoted(name)}, day and month cannot be told apart, as in {locate(doubtful)}. "
            "Pass --day-first or --month-first."
        )


def _demands(readings: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Masks of the cells that are dates only with the day first, and only with the month first."""
    day, month = readings["day"].is_not_null(), readings["month"].is_not_null()
    return day & ~month, month & ~day
