"""Turning one column of cells into typed values, by a given type or by the one that fits all its cells."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Array, Floats, Integers
from leastwise.tables import roles
from leastwise.tables.categories import coded_column, gaps, missing_among_words
from leastwise.tables.conventions import Conventions
from leastwise.tables.dates import in_days, read_dates, read_iso, read_times
from leastwise.tables.distinct import Distinct
from leastwise.tables.findings import Findings, Note, counted, listed, note_on_rows, quoted
from leastwise.tables.numbers import (
    NEVER_A_LEVEL,
    NEVER_A_VALUE,
    PROBE,
    as_array,
    has_fractions,
    read_numbers,
    read_plain_numbers,
    shared_unit,
    with_mark,
)
from leastwise.tables.schema import ColumnType, Kind
from leastwise.tables.table import Column

_NOUNS = {"number": "number", "date": "date", "time": "time of day"}
# Loose patterns that every cell of a kind matches. They rule a kind out without the cost of parsing.
_OUTLINES = {
    "number": r"^[\W\p{Lu}]{0,6}(kr\W*)?\d[\d\W]*([eE][-+]?\d+)?\D{0,12}$",
    "date": r"^\s*(\d+[-/.年 ]+\d|\d{5})|(?i:\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d)",
    "time": r"^\s*\d\d?[:.]\d\d",
}


class ColumnParser:
    """Reads one column, and keeps what it has to say about it in `findings`.

    `missing` lists the user's spellings of a missing value, and `saved` is the type that a model expects.
    """

    def __init__(
        self,
        cells: pl.Series,
        rows: Integers,
        conventions: Conventions,
        missing: tuple[str, ...] = (),
        saved: ColumnType | None = None,
    ) -> None:
        self.cells = cells.alias("cell")  # Polars would take a name such as * or ^a$ for a pattern
        self.rows, self.conventions, self.saved = rows, conventions, saved
        self.name = saved.name if saved else cells.name
        self.missing = tuple(dict.fromkeys((*(saved.missing if saved else ()), *missing)))
        self.findings = Findings()

    def infer(self, is_target: bool = False) -> Column:
        """The column as the type that fits it. A target is never free text or an identifier."""
        kind = self._kind()
        if kind is None and is_target:
            return self.parse("category")
        if kind is None:
            present = ~gaps(self._distinct, self._missing_words)
            role = roles.role_of_words(
                self.name, self._distinct.cells.filter(present), self._distinct.counts[present]
            )
            return self.parse("text" if role == "text" else "category", identifier=role == "identifier")
        column = self.parse(kind)
        if kind == "number" and not is_target and roles.is_numbered_date(self.name, column.values):
            self.findings.guess("numbers", "dates", "--numeric")
            return self.parse("date")
        return column

    def parse(self, kind: Kind, identifier: bool = False) -> Column:
        """The column as this type. Cells that do not fit are missing, and are reported."""
        if kind in ("category", "text"):
            column = ColumnType(self.name, kind, identifier, self._missing_words)
            return coded_column(self._distinct, column, self.findings)
        column = ColumnType(self.name, kind, identifier, self.missing)
        values = self._direct(kind)
        if values is None:
            column, parsed = self._settled(column)
            self._report_unread(parsed.is_null().to_numpy(), kind)
            values = self._distinct.by_row(np.where(self._could_be_value, parsed.to_numpy(), np.nan), np.nan)
        elif kind == "number" and has_fractions(values[:PROBE]):
            column = replace(column, decimal=".")  # for a later file whose cells are all doubtful
        return Column(column, self._without_sentinels(values) if kind == "number" else values)

    def _kind(self) -> Kind | None:
        """The type that the cells settle by themselves, or None if they are words."""
        dtype = self.cells.dtype
        if dtype in (pl.Categorical, pl.Enum, pl.Boolean):
            return "category"
        if dtype != pl.String:
            return "date" if dtype in (pl.Date, pl.Datetime) else "time" if dtype == pl.Time else "number"
        if self._iso_dates is not None:
            return "date"
        kind = "number" if self._plain_numbers is not None else self._kind_of_values()
        if kind == "number" and roles.are_codes(self.cells) and not roles.names_a_date(self.name):
            self.findings.guess("digits", "codes, for their leading zeros or length", "--numeric")
            return None
        return kind

    def _kind_of_values(self) -> Kind | None:
        """Number, date or time, if all but a few stray cells are of that kind."""
        cells = self._distinct.cells
        sample = cells.gather_every(1 + len(cells) // PROBE)
        sample = sample.filter(self._are_not_markers(sample))
        if not len(sample):
            return "number" if gaps(self._distinct, (*NEVER_A_LEVEL, *self.missing)).all() else None
        if not sample.str.contains(r"\d").any():
            return None
        kind: Kind
        for kind in "number", "date", "time":
            if 2 * sample.str.contains(_OUTLINES[kind]).sum() >= len(sample) and self._fits_some(
                kind, sample
            ):
                fits = _readable(self._readings(kind))
                counts, candidates = self._distinct.counts, self._could_be_value
                if roles.strays_are_few(counts[candidates & fits], counts[candidates & ~fits]):
                    return kind
        return None

    def _readings(self, kind: Kind) -> pl.DataFrame | pl.Series:
        if kind == "time":
            return self._times
        return self._numbers if kind == "number" else self._dates

    def _fits_some(self, kind: Kind, sample: pl.Series) -> bool:
        """Whether a kind is worth trying on very many distinct cells."""
        if len(self._distinct) < 50 * PROBE:
            return True
        if kind == "number":
            fits = _readable(read_numbers(sample, self._unit))
        else:
            fits = _readable(read_dates(sample)) if kind == "date" else _readable(read_times(sample))
        return bool(4 * fits.sum() > len(sample))

    def _direct(self, kind: Kind) -> Floats | None:
        """The values, where the source has typed them or a program has written them."""
        dtype = self.cells.dtype
        if kind == "number" and (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null, pl.Duration)):
            numbers = self.cells.dt.total_microseconds() / 1e6 if dtype == pl.Duration else self.cells
            return as_array(numbers.cast(pl.Float64))
        if (kind == "date" and dtype in (pl.Date, pl.Datetime)) or (kind == "time" and dtype == pl.Time):
            days = in_days(self.cells)
            return None if self.missing else days.to_numpy()
        if dtype != pl.String or kind == "time":
            return None
        return self._plain_numbers if kind == "number" else self._iso_dates

    def _settled(self, column: ColumnType) -> tuple[ColumnType, pl.Series]:
        """The type with its convention chosen, and each distinct cell's value by that convention."""
        if column.kind == "time":
            return column, self._times
        if column.kind == "date":
            day_first = self.conventions.day_first(self.name, self._distinct, self._dates, self.saved)
            return replace(column, day_first=day_first), self._dates["month" if day_first is False else "day"]
        mark = self.conventions.decimal(self.name, self._distinct, self._numbers, self.saved)
        parsed = with_mark(self._numbers, mark or ".")
        self._report_signs(self._distinct.cells.filter(parsed.is_not_null()))
        return replace(column, decimal=mark, unit=self._unit), parsed

    @cached_property
    def _plain_numbers(self) -> Floats | None:
        numbers = read_plain_numbers(self.cells)
        if numbers is None:
            return None
        sure = (
            self.conventions.points_are_decimal(self.saved)
            or not self.cells.str.contains(".", literal=True).any()
        )
        return as_array(numbers) if sure else None

    @cached_property
    def _iso_dates(self) -> Floats | None:
        days = None if self.missing or read_iso(self.cells.head(PROBE)) is None else read_iso(self.cells)
        return None if days is None else as_array(days)

    @cached_property
    def _distinct(self) -> Distinct:
        return Distinct(self.cells, self.rows)

    @cached_property
    def _missing_words(self) -> tuple[str, ...]:
        return self.missing if self.saved else missing_among_words(self._distinct, self.missing)

    @cached_property
    def _could_be_value(self) -> Array:
        return self._are_not_markers(self._distinct.cells)

    def _are_not_markers(self, cells: pl.Series) -> Array:
        markers = [*NEVER_A_VALUE, *(marker.lower() for marker in self.missing)]
        return ~cells.str.to_lowercase().is_in(markers).to_numpy()

    @cached_property
    def _unit(self) -> str:
        return self.saved.unit if self.saved else shared_unit(self._distinct.cells)

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        return read_numbers(self._distinct.cells, self._unit)

    @cached_property
    def _dates(self) -> pl.DataFrame:
        return read_dates(self._distinct.cells)

    @cached_property
    def _times(self) -> pl.Series:
        return read_times(self._distinct.cells)

    def _without_sentinels(self, values: Floats) -> Floats:
        gone = np.isinf(values)
        if gone.any():
            opening = f"Column {quoted(self.name)} has "
            self.findings.note(note_on_rows(self.rows[gone], opening, "infinite value", ", read as missing"))
        if self.missing:
            gone |= np.isin(values, self.conventions.sentinels(self.missing))
        return np.where(gone, np.nan, values) if gone.any() else values

    def _report_signs(self, numbers: pl.Series) -> None:
        percent = numbers.str.ends_with("%")
        if percent.any():
            mixed = "" if percent.all() else ", and numbers without the sign as they stand"
            self.findings.note(f"Column {quoted(self.name)} has percentages: 12% is read as 0.12{mixed}.")
        signs = numbers.str.extract(r"(\p{Sc}|[A-Z]{3})").drop_nulls().unique().sort()
        if len(signs) > 1:
            self.findings.note(
                f"Column {quoted(self.name)} mixes currencies ({listed(signs)}), which are not converted."
            )

    def _report_unread(self, unread: Array, kind: Kind) -> None:
        distinct, stray = self._distinct, unread & self._could_be_value
        words = distinct.cells.filter(
            ~self._could_be_value & ~gaps(distinct, (*NEVER_A_LEVEL, *self.missing))
        )
        if len(words) and not self.saved:
            self.findings.guess("missing", listed(words.unique().sort()), "--categorical")
        if not stray.any():
            return
        rows = np.flatnonzero(distinct.by_row(stray, False))
        examples = ", ".join(
            f"{quoted(distinct.cells[int(distinct.codes[at])])} in row {self.rows[at]}" for at in rows[:3]
        )
        examples += " and more" * (len(rows) > 3)
        found = f"Column {quoted(self.name)} has {counted(len(rows), 'cell')} with no {_NOUNS[kind]}"
        n_read = distinct.counts[self._could_be_value].sum() - len(rows)
        if self.saved and len(rows) >= 5 and (not n_read or (stray.sum() > 3 and len(rows) > n_read)):
            raise DataError(
                f"{found} ({examples}), where the model expects one. Check that it is the right column, "
                "or name these cells with --na if they mean missing."
            )
        text = f"{found}, read as missing: {examples}."
        self.findings.note(Note.of(text, f"strays in {self.name}", len(rows), "cell", examples))


def _readable(readings: pl.DataFrame | pl.Series) -> Array:
    return np.isfinite(pl.DataFrame(readings).to_numpy()).any(axis=1)
