"""Telling numbers, categories, free text and identifiers apart. No rule here looks at the target."""

import re
from typing import Literal

import numpy as np
import polars as pl

from leastwise.record import Floats, Integers
from leastwise.tables.numbers import PROBE, has_fractions
from leastwise.tables.text import UNSPACED

Role = Literal["number", "category", "text", "identifier"]

_CODE_WORDS = {"id", "zip", "zipcode", "postcode"}
_KEY_WORDS = {"id", "uid", "uuid", "guid", "key", "idx", "row", "rowid", "rownames", "unnamed", "serial"}
_NUMBERING_WORDS = {"no", "nr", "num", "number", "code", "ref", "#"}
_NAME_WORDS = {"name", "surname", "fullname", "username", "email", "address", "phone", "url"}
_TIME_WORDS = {
    "x",
    "t",
    "time",
    "second",
    "minute",
    "hour",
    "day",
    "week",
    "month",
    "quarter",
    "year",
    "period",
    "age",
}
_FEWEST_ROWS = 20  # below this, values are all different by chance


def _words(name: str) -> list[str]:
    """The words of a name: "customerID" gives ["customer", "id"]."""
    return re.findall(r"[^\W\d_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _names_a_key(name: str) -> bool:
    words = _words(name)
    return words[-1] in _KEY_WORDS or words[0] == "id" or words in (["index"], ["index", "level"])


def names_a_code(name: str) -> bool:
    words = _words(name)
    return words[-1] in _CODE_WORDS or words[-2:] in (["zip", "code"], ["postal", "code"])


def names_a_date(name: str) -> bool:
    words = _words(name)
    return words[0] in ("date", "datum") or (words[-2:] != ["to", "date"] and words[-1] == "date")


def is_numbered_date(name: str, values: Floats) -> bool:
    """Whether a column named as a date holds 20240131, or a spreadsheet's day numbers from 1968 to 2064."""
    if not names_a_date(name) or np.isnan(values).all():
        return False
    low, high = np.nanmin(values), np.nanmax(values)
    if low >= 19000101 and high <= 21001231:
        present = values[~np.isnan(values)]
        return bool(((present % 1 == 0) & (present % 100 <= 31) & (present % 10_000 < 1232)).all())
    return bool(low >= 25_000 and high <= 60_000)


def are_codes(cells: pl.Series) -> bool:
    """Whether whole numbers are often written as no amount is: with leading zeros, or too long for a float.

    One 025 among many ages is a slip, and does not make them codes.
    """
    if cells.head(PROBE).str.contains("[0-9][.,]").any():
        return False
    odd = cells.str.contains(r"^\s*(0[0-9]{2,}|[0-9]{17,})\s*$").sum()
    often = odd >= max(1 + (cells.count() >= _FEWEST_ROWS), 0.02 * cells.count())
    return often and not cells.str.contains("[0-9][.,]").any()


def strays_are_few(values: Integers, strays: Integers) -> bool:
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


def role_of_numbers(name: str, values: Floats, is_first: bool) -> Role:
    """Whole numbers that are named as a key, or just count the rows, are an identifier if they all differ.

    Ones that recur and are named as codes (store_id, zip) are a category.
    """
    words, n = _words(name), len(values)
    is_key, is_code = _names_a_key(name), names_a_code(name)
    numbering = n >= _FEWEST_ROWS and words[-1] in _NUMBERING_WORDS
    may_count_rows = is_first and n >= 50 and not {word.rstrip("s") for word in words} & _TIME_WORDS
    if n < 3 or not (is_key or is_code or numbering or may_count_rows) or has_fractions(values[:PROBE]):
        return "number"
    missing = np.isnan(values)
    present = values[~missing] if missing.any() else values
    if len(present) < 3 or has_fractions(present):
        return "number"
    low, span = present.min(), present.max() - present.min() + 1
    counts_rows = may_count_rows and low in (0, 1) and span == n
    if not (is_key or is_code or counts_rows or (numbering and (is_first or span <= 2 * n))):
        return "number"
    if (present[1:] > present[:-1]).all() or pl.Series(present).n_unique() >= 0.95 * len(present):
        return "identifier"
    return "category" if is_code else "number"


def role_of_words(name: str, distinct: pl.Series, counts: Integers) -> Role:
    """The role of a column with these distinct cells, each occurring so many times."""
    n_present = counts.sum()
    variety = len(distinct) / max(1, n_present)
    if not len(distinct) or (len(distinct) <= 20 and variety < 0.5):
        return "category"
    sample = distinct.gather_every(1 + len(distinct) // 2000)
    words = sample.str.count_matches(f"[{UNSPACED}]{{1,2}}|[^\\s{UNSPACED}]+").to_numpy().mean()
    named = _names_a_key(name) or _words(name)[-1] in _NAME_WORDS
    if named and variety >= 0.95 and words < 8 and n_present > 2:
        return "identifier"
    if (words >= 2.5 and variety >= 0.5 and n_present >= _FEWEST_ROWS) or (words >= 6 and len(distinct) > 5):
        return "text"
    return "identifier" if variety >= 0.95 and n_present >= _FEWEST_ROWS else "category"
