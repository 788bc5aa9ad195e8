"""Dates and times in their common spellings. A time zone is ignored: a moment is the clock time written."""

import re

import polars as pl

from leastwise.tables.table import MICROSECONDS_A_DAY

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:length]: str(n + 1) for n, name in enumerate(_MONTH_NAMES) for length in (3, 4, 9)}
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_CLOCK = (
    r"(?<hour>[0-9]{1,2})(?<joint>[:.])(?<minute>[0-5][0-9])(?:[:.](?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:z|utc|gmt)?(?:[+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_FIELD = r"[0-9]{1,4}|[a-z]{3,9}"
_DATE = (
    rf"^(?<a>{_FIELD})(?:st|nd|rd|th)?(?<gap>[-/.年]|\.? )\s?(?<b>{_FIELD})(?:st|nd|rd|th)?"
    rf"(?:(?:[-/.月]|[,.]? )\s?(?<c>[0-9]{{1,4}})[.日]?)?(?:(?:t|,?\s+){_CLOCK})?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d)?")
_DAY_NUMBER = r"^[2-6][0-9]{4}(\.[0-9]+)?$"  # a spreadsheet's, from 1954 to 2091
_DAY_NUMBER_OF_1970 = 25_569


def in_days(moments: pl.Series) -> pl.Series:
    """Dates or datetimes as days since 1970, or times as a share of the day."""
    if moments.dtype == pl.Time:
        return moments.to_physical() // 1000 / MICROSECONDS_A_DAY
    if moments.dtype == pl.Date:
        return moments.to_physical().cast(pl.Float64)
    return moments.dt.replace_time_zone(None).dt.epoch("us") / MICROSECONDS_A_DAY


def read_iso(cells: pl.Series) -> pl.Series | None:
    """Days since 1970 if every cell is spelled 2024-01-31, or every one 2024-01-31 12:00:00."""
    first = cells.drop_nulls().first() if cells.has_nulls() else cells.first()
    if not isinstance(first, str) or not _ISO.fullmatch(first):
        return None
    if len(first) == 10:
        moments = cells.str.to_date("%Y-%m-%d", strict=False, cache=False)
    else:
        moments = cells.str.to_datetime(f"%Y-%m-%d{first[10]}%H:%M:%S", strict=False, cache=False)
    whole = moments.null_count() == cells.null_count() and cells.str.len_bytes().min() == len(first)
    return in_days(moments) if whole else None


def _microseconds_into_day() -> pl.Expr:
    """From the groups of _CLOCK; zero without them, and null for an hour that no clock shows."""
    hour, half = pl.col("hour").cast(pl.Int64).fill_null(0), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    minutes = 60 * hour + pl.col("minute").cast(pl.Int64).fill_null(0)
    return pl.when(hour < 24).then(60_000_000 * minutes + (1e6 * second).round().cast(pl.Int64))


def _groups(cells: pl.Series, pattern: str) -> pl.DataFrame:
    tidy = pl.first().str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(_WEEKDAY, "")
    return cells.to_frame().select(tidy.str.extract_groups(pattern).struct.unnest())


def read_times(cells: pl.Series) -> pl.Series:
    """Times of day as a share of the day, or null. 18.30 is a number, but 18.30.00 is a time."""
    is_time = (pl.col("joint") == ":") | pl.col("second").is_not_null() | pl.col("half").is_not_null()
    times = pl.when(is_time).then(_microseconds_into_day())
    return _groups(cells, f"^{_CLOCK}$").select(times).to_series() / MICROSECONDS_A_DAY


def read_dates(cells: pl.Series) -> pl.DataFrame:
    """Stripped cells as days since 1970, read with the day first ("day") and the month first ("month").

    A reading is null where it fails. Both agree unless the order is in doubt: a leading year, a month's
    name and dots (31.01.2024) each settle it. A two-digit year lies from 1969 to 2068.
    20240131 and a spreadsheet's day number, 45322, are read too.
    """
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.len_bytes().eq(4) & a.str.contains("^[0-9]")
    named_first, named_second = a.str.contains("^[a-z]"), b.str.contains("^[a-z]")
    # Without a third field there is no day: 2024-01, 01/2024, Jan 2024. With a dot, that would be a number.
    monthly = c.is_null() & (pl.col("gap") != ".") & (year_first | b.str.len_bytes().eq(4))
    year = pl.when(year_first).then(a).when(monthly).then(b).otherwise(c)
    dotted = pl.col("gap").str.starts_with(".")
    version = dotted & c.str.len_bytes().eq(2) & (a.str.len_bytes() + b.str.len_bytes() < 4) & ~year_first
    readings = {}
    for order, day_first in ("day", ~named_first), ("month", named_second | (dotted & ~named_first)):
        month = pl.when(year_first | (day_first & ~monthly)).then(b).otherwise(a).replace(_MONTHS)
        day = pl.when(monthly).then(pl.lit("1")).when(year_first).then(c).when(day_first).then(a).otherwise(b)
        century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year < "69").then(pl.lit("20"))
        full_year = century.otherwise(pl.lit("19")) + year
        date = pl.concat_str(full_year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
        moment = date.to_physical().cast(pl.Int64) * MICROSECONDS_A_DAY + _microseconds_into_day()
        plausible = full_year.str.contains("^(?:1[5-9]|2[0-2]|99)[0-9]{2}$") & ~version.fill_null(False)
        readings[order] = pl.when(plausible).then(moment)
    spaced = cells.str.replace(r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])$", "${1}-${2}-${3}")
    days = _groups(spaced, _DATE).select(**readings) / MICROSECONDS_A_DAY
    numbered = cells.set(~cells.str.contains(_DAY_NUMBER), None).cast(pl.Float64) - _DAY_NUMBER_OF_1970
    return days.with_columns(pl.all().fill_null(numbered))
