"""Numbers as people write them: either decimal mark, grouped thousands, currency and percent signs."""

import polars as pl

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


def read_numbers(cells: pl.Series) -> pl.DataFrame:
    """Stripped cells as read with each decimal mark, in columns "." and ",": null where that fails.

    A cell with two different readings, such as 1,234, is doubtful; one with a single reading is evidence
    for that mark. 12% is 0.12, and (5) and 5- are −5.
    """
    cell = pl.first()
    signed = cell.str.replace_all("[\u00a0\u202f\u2009]", " ").str.replace("^[−–]", "-").str.strip_prefix("'")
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
