"""Numbers as people write them: either decimal mark, grouped thousands, currency and percent signs."""

import numpy as np
import polars as pl

from leastwise.record import Array, Floats

PROBE = 200  # cells that are tried first, to spare a pass over a column that cannot fit

# What spreadsheets and statistics packages write for a missing value. No real level is spelled like these.
NEVER_A_LEVEL = (
    *("?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "#N/A", "#DIV/0!", "#VALUE!"),
    *("#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
)
# These mean "missing" among numbers or dates, in any case, though they could be levels of a category.
NEVER_A_VALUE = frozenset(
    {marker.lower() for marker in NEVER_A_LEVEL}
    | {
        "",
        "none",
        "nil",
        "nat",
        "n.a.",
        "n.a",
        "missing",
        "unknown",
        "-",
        "--",
        "–",
        "—",
        ".",
        "..",
        "#nv",
        "#wert!",
    }
)

_CURRENCY = r"(?:(?:US|R|C|A|AU|CA|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč)"
_SIGNS = rf"^([+-]?)\s*{_CURRENCY}\s*|\s*(?:{_CURRENCY}|%)$"
# 1,234,567 or, as in India, 12,34,567
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+|[1-9][0-9]?(?:{0}[0-9]{{2}})+{0}[0-9]{{3}}"
_NUMBER = r"^[+-]?(?:(?:[0-9]+|{grouped})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_PATTERNS = {
    mark: _NUMBER.format(mark=f"[{mark}]", grouped=_GROUPED.format(f"[{group} '’]"))
    for mark, group in (".,", ",.")
}


def as_array(numbers: pl.Series) -> Array:
    """Numbers in one array, with NaN for null. NumPy joins chunks faster than Polars does."""
    return np.concatenate([chunk.to_numpy() for chunk in numbers.get_chunks()])


def has_fractions(values: Floats) -> bool:
    return bool((np.floor(values) < values).any())


def read_plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The values, if every cell is empty, a usual marker of a gap, or a number as a program writes it."""
    for some in (cells.head(PROBE), cells) if len(cells) > PROBE else (cells,):
        numbers = some.cast(pl.Float64, strict=False)
        if numbers.null_count() > some.null_count():
            rest = some.filter(numbers.is_null()).drop_nulls()
            if numbers.null_count() == len(some) or not rest.is_in([*NEVER_A_LEVEL, " ", ""]).all():
                return None
    return numbers


def shared_unit(distinct: pl.Series) -> str:
    """The word that follows nearly all of many different numbers, as in "12 kg", or ""."""
    some = distinct.head(PROBE)
    units = some.str.extract(r"^[-+.,0-9]+ ([\p{L}°][\p{L}°/²³]{0,11})$").drop_nulls()
    is_shared = len(units) > max(5, 0.8 * len(some)) and units.n_unique() == 1
    return units[0] if is_shared else ""


def read_numbers(cells: pl.Series, unit: str = "") -> pl.DataFrame:
    """Stripped cells as read with each decimal mark, in columns "." and ",": null where that fails.

    A cell with two different readings, such as 1,234, is doubtful; one with a single reading is evidence
    for that mark. 12% is 0.12, and (5) and 5- are −5.
    """
    cell = pl.first()
    # NFKC makes full-width digits and no-break spaces plain, but would also turn 5² into 52.
    cells = cells.set(cells.str.contains(r"\p{No}"), None)
    signed = cell.str.strip_suffix(unit).str.strip_chars_end() if unit else cell
    signed = signed.str.normalize("NFKC").str.replace("^[−–]", "-").str.strip_prefix("'")
    signed = signed.str.replace(rf"^({_CURRENCY}?)\s*\((.*)\)$|^(.*[0-9])-$", "-${1}${2}${3}")
    bare = cells.to_frame().select(
        signed.str.replace(_SIGNS, "${1}").alias("bare"), percent=cell.str.ends_with("%")
    )
    # Shifting the exponent is exact, where dividing by 100 would round a second time.
    exponent = pl.when("percent").then(pl.lit("e-2")).otherwise(pl.lit(""))
    readings = []
    for mark, group in ".,", ",.":
        digits = cell.str.replace_all(f"[{group} '’]", "").str.replace(",", ".", literal=True)
        number = (digits + exponent).cast(pl.Float64, strict=False)
        readings.append(
            pl.when(cell.str.contains(_PATTERNS[mark]) & number.is_finite()).then(number).alias(mark)
        )
    return bare.select(readings)


def mark_in_evidence(readings: pl.DataFrame) -> str | None:
    """The decimal mark that more of the cells demand, if any do."""
    # A cell that suits both marks, or neither, adds the same to each count.
    points, commas = readings["."].count(), readings[","].count()
    return None if points == commas else "." if points > commas else ","


def with_mark(readings: pl.DataFrame, mark: str) -> pl.Series:
    """Each cell's only reading, or for a doubtful one its reading with this mark."""
    return readings[mark].fill_null(readings["," if mark == "." else "."])
