"""Turning one column of cells into typed values, by a given type or by the one that fits all its cells."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Array, Floats, Integers
from leastwise.tables.conventions import Conventions
from leastwise.tables.dates import in_days, read_dates, read_iso, read_times
from leastwise.tables.findings import Findings, counted, listed, quoted
from leastwise.tables.levels import MISSING, Levels, dictionary, level_keys, look_up, tally
from leastwise.tables.numbers import NEVER_A_LEVEL, NEVER_A_VALUE, read_numbers, with_mark
from leastwise.tables.roles import role_of_words
from leastwise.tables.schema import ColumnType, Kind
from leastwise.tables.table import Column, spelled

_PROBE = 200
_NOUNS = {"number": "number", "date": "date", "time": "time of day"}
_CODE = r"^0[0-9]{2,}$|^[0-9]{17,}$"  # leading zeros, or more digits than a float holds


class ColumnParser:
    """Reads one column. All but plain numbers and ISO dates are parsed once for each distinct cell.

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
        self.cells, self.rows, self.conventions, self.saved = cells, rows, conventions, saved
        self.name = saved.name if saved else cells.name
        self.missing = tuple(dict.fromkeys((*(saved.missing if saved else ()), *missing)))
        self.findings = Findings()

    def infer(self) -> Column:
        """The column as the type that fits it."""
        dtype = self.cells.dtype
        if dtype in (pl.Categorical, pl.Enum, pl.Boolean):
            return self.parse("category")
        if dtype != pl.String:
            return self.parse(
                "date" if dtype in (pl.Date, pl.Datetime) else "time" if dtype == pl.Time else "number"
            )
        if self._plain_numbers is not None:
            return self._codes() if self._has_codes(self._plain_numbers) else self.parse("number")
        if self._iso_dates is not None:
            return self.parse("date")
        if not self._could_be_value.any():
            return self.parse("category" if (self._distinct.str.to_lowercase() == "none").any() else "number")
        kind = self._kind_of_values()
        if (
            kind == "number"
            and self._distinct.str.contains(_CODE).any()
            and not self._distinct.str.contains("[0-9][.,]").any()
        ):
            return self._codes()
        return self.parse(kind) if kind else self._words()

    def parse(self, kind: Kind) -> Column:
        """The column as this type. Cells that do not fit are missing, and are reported."""
        column = ColumnType(self.name, kind, missing=self.missing)
        if kind in ("category", "text"):
            return self._levels(column, merge=kind == "category")
        if (values := self._direct(kind)) is not None:
            # Plain decimals show the mark, which a later file of doubtful cells will need.
            shows_mark = (
                kind == "number"
                and (values[:_PROBE] != np.floor(values[:_PROBE]))[~np.isnan(values[:_PROBE])].any()
            )
            return Column(
                replace(column, decimal="." if shows_mark else None), self._without_sentinels(values)
            )
        if kind == "number":
            mark = self.conventions.decimal(
                self.name, self._distinct, self._numbers, self.saved, self._locate
            )
            column, parsed = replace(column, decimal=mark), with_mark(self._numbers, mark or ".")
            self._report_signs(parsed)
        elif kind == "date":
            day_first = self.conventions.day_first(self.name, self._dates, self.saved, self._locate)
            column, parsed = (
                replace(column, day_first=day_first),
                self._dates["month" if day_first is False else "day"],
            )
        else:
            parsed = read_times(self._distinct)
        self._report_strays(self._could_be_value & parsed.is_null().to_numpy(), kind)
        values = look_up(
            np.where(self._could_be_value, parsed.to_numpy(), np.nan), self._dictionary[0], np.nan
        )
        return Column(column, self._without_sentinels(values) if kind == "number" else values)

    # The quick routes

    def _direct(self, kind: Kind) -> Floats | None:
        dtype = self.cells.dtype
        if kind == "number" and (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null, pl.Duration)):
            numbers = self.cells.dt.total_microseconds() / 1e6 if dtype == pl.Duration else self.cells
            return numbers.cast(pl.Float64).to_numpy()
        if (kind == "date" and dtype in (pl.Date, pl.Datetime)) or (kind == "time" and dtype == pl.Time):
            return in_days(self.cells).to_numpy()
        if dtype != pl.String or kind == "time":
            return None
        return self._plain_numbers if kind == "number" else self._iso_dates

    @cached_property
    def _plain_numbers(self) -> Floats | None:
        """The values, if every cell is empty, a usual marker of a gap, or a number as a program writes it."""
        for cells in self.cells.head(_PROBE), self.cells:
            numbers = cells.cast(pl.Float64, strict=False)
            if numbers.null_count() > cells.null_count():
                rest = cells.filter(numbers.is_null()).drop_nulls()
                if numbers.null_count() == len(cells) or not rest.is_in([*NEVER_A_LEVEL, " ", ""]).all():
                    return None
        if (
            not self.conventions.points_are_decimal(self.saved)
            and self.cells.str.contains(".", literal=True).any()
        ):
            return None
        return numbers.to_numpy()

    @cached_property
    def _iso_dates(self) -> Floats | None:
        days = None if self.missing or read_iso(self.cells.head(_PROBE)) is None else read_iso(self.cells)
        return None if days is None else days.to_numpy()

    def _has_codes(self, values: Floats) -> bool:
        if (values[:_PROBE] % 1 > 0).any():
            return False
        lengths = self.cells.str.len_bytes()
        suspects = self.cells.filter((self.cells.str.starts_with("0") & (lengths > 2)) | (lengths > 16))
        return bool(suspects.str.contains(_CODE).any()) and not (values % 1 > 0).any()

    def _without_sentinels(self, values: Floats) -> Floats:
        gone = np.isinf(values)
        if gone.any():
            self.findings.note(
                f"Column {quoted(self.name)} has {counted(int(gone.sum()), 'infinite value')}, read as "
                f"missing (first in row {self.rows[gone.argmax()]})."
            )
        if self.missing:
            sentinels = with_mark(read_numbers(pl.Series(self.missing)), ".").drop_nulls().to_numpy()
            gone |= np.isin(values, sentinels)
        return np.where(gone, np.nan, values) if gone.any() else values

    # Distinct cells

    @cached_property
    def _dictionary(self) -> tuple[Integers, pl.Series]:
        cells = self.cells
        if cells.dtype.is_float():
            cells = spelled(cells.fill_nan(None))
        elif cells.dtype == pl.Duration:
            cells = cells.dt.to_string("polars")
        codes, distinct = dictionary(cells.cast(pl.String))
        return codes, distinct.str.strip_chars()

    @property
    def _distinct(self) -> pl.Series:
        return self._dictionary[1]

    @cached_property
    def _counts(self) -> Integers:
        return tally(self._dictionary[0], len(self._distinct))

    @cached_property
    def _could_be_value(self) -> Array:
        markers = [*NEVER_A_VALUE, *(marker.lower() for marker in self.missing)]
        return ~self._distinct.str.to_lowercase().is_in(markers).to_numpy()

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        return read_numbers(self._distinct)

    @cached_property
    def _dates(self) -> pl.DataFrame:
        return read_dates(self._distinct)

    def _locate(self, mask: pl.Series) -> str:
        code = mask.arg_true()[0]
        return f"{quoted(self._distinct[code])} (row {self.rows[(self._dictionary[0] == code).argmax()]})"

    def _kind_of_values(self) -> Kind | None:
        """Number, date or time, if all but a few stray cells are of that kind."""
        candidates = self._could_be_value
        # Where many cells differ, a spread of them rules a kind out without the cost of parsing them all.
        sample = self._distinct.filter(candidates).gather_every(max(1, len(self._distinct) // _PROBE))
        if not sample.str.contains("[0-9]").any():
            return None
        few = len(self._distinct) <= 10 * _PROBE
        kind: Kind
        for kind, read in ("number", read_numbers), ("date", read_dates), ("time", read_times):
            if few or 4 * _readable(read(sample)).sum() > len(sample):
                readings = (
                    read_times(self._distinct)
                    if kind == "time"
                    else self._numbers
                    if kind == "number"
                    else self._dates
                )
                fits = _readable(readings)
                if _strays_are_few(self._counts[candidates & fits], self._counts[candidates & ~fits]):
                    return kind
        return None

    def _report_signs(self, parsed: pl.Series) -> None:
        numbers = self._distinct.filter(parsed.is_not_null())
        percent = numbers.str.ends_with("%")
        if percent.any():
            mixed = "" if percent.all() else ", and numbers without the sign as they stand"
            self.findings.note(f"Column {quoted(self.name)} has percentages: 12% is read as 0.12{mixed}.")
        signs = numbers.str.extract(r"(\p{Sc}|[A-Z]{3})").drop_nulls().unique().sort()
        if len(signs) > 1:
            self.findings.note(
                f"Column {quoted(self.name)} mixes currencies ({listed(signs)}), which are not converted."
            )

    def _report_strays(self, stray: Array, kind: Kind) -> None:
        if not stray.any():
            return
        codes = self._dictionary[0]
        rows = np.flatnonzero(look_up(stray, codes, False))
        examples = ", ".join(
            f"{quoted(self._distinct[int(codes[at])])} in row {self.rows[at]}" for at in rows[:3]
        )
        found = f"Column {quoted(self.name)} has {counted(len(rows), 'cell')} with no {_NOUNS[kind]}"
        examples += " and more" * (len(rows) > 3)
        n_read = self._counts[self._could_be_value].sum() - len(rows)
        if self.saved and len(rows) >= 5 and (not n_read or (stray.sum() > 3 and len(rows) > n_read)):
            raise DataError(
                f"{found} ({examples}), where the model expects one. Check that it is the right column, "
                "or name these cells with --na if they mean missing."
            )
        self.findings.note(f"{found}, read as missing: {examples}.")

    # Categories and text

    def _codes(self) -> Column:
        self.findings.guess("digits", "codes and not amounts, for their leading zeros or length", "--numeric")
        return self._words()

    def _words(self) -> Column:
        present = ~self._gaps
        role = role_of_words(self.name, self._distinct.filter(present), int(self._counts[present].sum()))
        column = ColumnType(self.name, "text" if role == "text" else "category", role == "identifier")
        return self._levels(column, merge=role == "category")

    @cached_property
    def _markers(self) -> tuple[str, ...]:
        """What means missing among words: the user's or the model's list, or else the usual one."""
        if self.saved or self.missing:
            return self.missing
        others = self._distinct.head(_PROBE).filter(~self._distinct.head(_PROBE).is_in(["", *NEVER_A_LEVEL]))
        two_letter_codes = (
            len(others) > 1 and others.str.contains("^[A-Z]{2,4}$").all()
        )  # Namibia, North America
        return tuple(marker for marker in NEVER_A_LEVEL if not (marker == "NA" and two_letter_codes))

    @cached_property
    def _gaps(self) -> Array:
        return self._distinct.is_in(["", *self._markers]).to_numpy()

    def _levels(self, column: ColumnType, merge: bool) -> Column:
        column = replace(column, missing=self._markers)
        present = np.flatnonzero(~self._gaps)
        spellings, keys = self._distinct.gather(present), None
        new_codes = np.full(len(self._distinct), MISSING, np.int32)
        new_codes[present] = np.arange(len(present))
        if merge:
            new_codes[present], spellings, keys = self._merged(spellings, self._counts[present])
        markers = [
            cell
            for cell in self._distinct.filter(self._gaps).unique().sort()
            if cell and cell not in self.missing
        ]
        if markers:
            self.findings.guess("missing", listed(markers), "--na")
        return Column(column, look_up(new_codes, self._dictionary[0], MISSING), Levels(spellings, keys))

    def _merged(self, spellings: pl.Series, counts: Integers) -> tuple[Array, pl.Series, pl.Series]:
        """Each spelling's code, with levels in sorted order and each under its commonest spelling."""
        frame = pl.DataFrame({"key": level_keys(spellings), "count": -counts, "spelling": spellings})
        frame = frame.with_row_index("index").sort("key", "count", "spelling")
        is_first = frame["key"].is_first_distinct().to_numpy()
        sorted_codes = np.cumsum(is_first) - 1
        codes = np.empty(len(spellings), np.int32)
        codes[frame["index"].to_numpy()] = sorted_codes
        levels = frame.filter(is_first)
        respelled = frame["spelling"] != levels["spelling"].gather(sorted_codes)
        if respelled.any():
            at = respelled.arg_true()[0]
            self.findings.note(
                f"Column {quoted(self.name)} has {counted(int(respelled.sum()), 'spelling')} merged with "
                "another that differs only in case, spacing or form, such as "
                f"{quoted(frame['spelling'][at])} with {quoted(levels['spelling'][int(sorted_codes[at])])}."
            )
        return codes, levels["spelling"], levels["key"]


def _readable(readings: pl.DataFrame | pl.Series) -> Array:
    return np.isfinite(pl.DataFrame(readings).to_numpy()).any(axis=1)


def _strays_are_few(values: Integers, strays: Integers) -> bool:
    """Whether a column is values with some words among them, given the count of each distinct cell.

    0, 1, 2 and a recurring "3+" are the levels of a category. Many different numbers and "refused" are not.
    """
    n_values, n_strays = values.sum(), strays.sum()
    if not n_strays:
        return n_values > 0
    if len(values) > 10:
        return n_strays <= 0.1 * n_values + 1 or (len(strays) <= 3 and n_strays <= n_values)
    recurring = strays.max() > max(2, 0.01 * n_values)
    return n_values >= 2 and n_strays <= 0.1 * n_values + 1 and not recurring
