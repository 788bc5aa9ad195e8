"""Settling doubtful cells, such as 1,234 and 01/02/2024: by evidence if there is any, and never silently."""

from functools import cached_property
from typing import Any

import polars as pl

from leastwise.errors import DataError
from leastwise.record import Floats
from leastwise.tables.cells import Cells
from leastwise.tables.dates import read_dates
from leastwise.tables.distinct import Distinct
from leastwise.tables.findings import quoted
from leastwise.tables.numbers import mark_in_evidence, read_numbers, with_mark
from leastwise.tables.options import ReadOptions
from leastwise.tables.schema import ColumnType, Schema

_SAMPLE_CELLS = 20_000


class Conventions:
    """A file's ways of writing numbers and dates.

    A flag decides; failing that the column's own cells, then the training file and the rest of this one.
    Where those disagree, or say nothing, the user is asked.
    """

    def __init__(self, cells: Cells, options: ReadOptions, schema: Schema | None) -> None:
        self._cells = cells
        self._options = options
        self._like_training = schema is not None and schema.separator == cells.separator
        self._sentinels: dict[tuple[str, ...], Floats] = {}

    @cached_property
    def _sample(self) -> pl.Series:
        texts = [column.alias("cell") for column in self._cells.frame if column.dtype == pl.String]
        step = max(1, len(texts) * self._cells.frame.height // _SAMPLE_CELLS)
        cells = pl.concat([pl.Series(dtype=pl.String), *(column.gather_every(step) for column in texts)])
        return cells.drop_nulls().unique().str.strip_chars()

    @cached_property
    def _marks(self) -> pl.DataFrame:
        return read_numbers(self._sample.filter(self._sample.str.contains("[0-9][.,][0-9]")))

    @cached_property
    def _file_mark(self) -> str | None:
        if self._cells.separator and pl.Float64 in self._cells.frame.dtypes:
            return (
                "."  # the tokeniser has already found columns of plain numbers, and no sign of another mark
            )
        return mark_in_evidence(self._marks)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return (
            self._marks["."].has_nulls()
            and (self._marks["."].is_null() & self._marks[","].is_not_null()).any()
        )

    def sentinels(self, missing: tuple[str, ...]) -> Floats:
        """The numbers among some spellings of a missing value."""
        if missing not in self._sentinels:
            numbers = with_mark(read_numbers(pl.Series(missing)), self._options.decimal or ".")
            self._sentinels[missing] = numbers.drop_nulls().to_numpy()
        return self._sentinels[missing]

    def _remembered(self, saved: ColumnType | None) -> str | None:
        """The training file's mark, unless this file has been saved in another way."""
        return saved.decimal if saved and self._like_training else None

    def points_are_decimal(self, saved: ColumnType | None) -> bool:
        """Whether 1.234 can be taken at face value without a look at the rest of its column."""
        if self._options.decimal:
            return self._options.decimal == "."
        if remembered := self._remembered(saved):
            return remembered == "." and self._file_mark != ","
        if self._cells.separator is None:
            return not self._has_decimal_commas
        return self._file_mark == "." or (not self._file_mark and self._cells.separator != ";")

    def decimal(self, name: str, distinct: Distinct, readings: pl.DataFrame, saved: ColumnType | None) -> Any:
        """A column's decimal mark, or None if it makes no difference and nothing shows it."""
        if self._options.decimal:
            return self._options.decimal
        separator, shown, remembered = (
            self._cells.separator,
            mark_in_evidence(readings),
            self._remembered(saved),
        )
        doubtful = (readings["."] != readings[","]).fill_null(False)
        if not doubtful.any():
            return shown or remembered or (self._file_mark if separator == ";" else None)
        example = distinct.cells.filter(doubtful)[0]
        if shown:
            mark: str | None = shown
        elif remembered:
            unusual = separator == ";" and remembered == "." and "," in example
            mark = remembered if self._file_mark == remembered or not (self._file_mark or unusual) else None
        elif separator is None and "." in example:  # it may be a typed source's own spelling of a number
            mark = None if self._has_decimal_commas else "."
        else:
            english = (
                separator == "," or "$" in example or "£" in example or (separator != ";" and "." in example)
            )
            mark = self._file_mark or ("." if english else None)
        if mark:
            return mark
        first, second = (f"{readings[mark].filter(doubtful)[0]:g}" for mark in ".,")
        raise DataError(
            f"In column {quoted(name)}, {distinct.locate(doubtful)} could be {first} or {second}. "
            "Pass --decimal . for the first or --decimal , for the second."
        )

    def day_first(
        self, name: str, distinct: Distinct, readings: pl.DataFrame, saved: ColumnType | None
    ) -> bool | None:
        """Whether dates put the day first, or None if it makes no difference and nothing shows it."""
        if self._options.day_first is not None:
            return self._options.day_first
        only_day, only_month = _demands(readings)
        if only_day.any() and only_month.any():
            raise DataError(
                f"Column {quoted(name)} has the day first in {distinct.locate(only_day)} and the month first "
                f"in {distinct.locate(only_month)}. Correct them, or pass --day-first or --month-first to "
                "read the others as missing."
            )
        shown = True if only_day.any() else False if only_month.any() else None
        remembered = saved.day_first if saved else None
        doubtful = (readings["day"] != readings["month"]).fill_null(False)
        if doubtful.any() and shown is not None and remembered not in (None, shown):
            raise DataError(
                f"Column {quoted(name)} had the {'day' if remembered else 'month'} first in training, "
                f"but not in {distinct.locate(only_day | only_month)}. Pass --day-first or --month-first."
            )
        if shown is not None or remembered is not None or not doubtful.any():
            return remembered if shown is None else shown
        elsewhere = [mask.any() for mask in _demands(read_dates(self._sample))]
        if elsewhere[0] != elsewhere[1]:
            return bool(elsewhere[0])
        raise DataError(
            f"In column {quoted(name)}, day and month cannot be told apart, as in "
            f"{distinct.locate(doubtful)}. Pass --day-first or --month-first."
        )


def _demands(readings: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Masks of the cells that are dates only with the day first, and only with the month first."""
    day, month = readings["day"].is_not_null(), readings["month"].is_not_null()
    return day & ~month, month & ~day
