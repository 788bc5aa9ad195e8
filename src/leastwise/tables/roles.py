"""Telling categories from free text and identifiers. No rule here looks at the target."""

import re

import numpy as np
import polars as pl

from leastwise.record import Floats
from leastwise.tables.text import UNSPACED

_KEY_WORDS = {
    "id",
    "uid",
    "uuid",
    "guid",
    "key",
    "index",
    "idx",
    "row",
    "rowid",
    "rownames",
    "unnamed",
    "serial",
}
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
    """ "customerID" as ["customer", "id"]."""
    return re.findall(r"[^\W\d_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _names_a_key(name: str) -> bool:
    words = _words(name)
    return words[-1] in _KEY_WORDS - {"index"} or words[0] == "id" or words in (["index"], ["index", "level"])


def is_numeric_identifier(name: str, values: Floats, is_first: bool) -> bool:
    """Whole numbers, all different, that are named as a key or just count the rows."""
    words, n = _words(name), len(values)
    named = _names_a_key(name) or (n >= _FEWEST_ROWS and words[-1] in _NUMBERING_WORDS)
    counts_rows = is_first and n >= 50 and not {word.rstrip("s") for word in words} & _TIME_WORDS
    if n < 3 or not (named or counts_rows) or (values[:100] % 1 > 0).any():
        return False
    if not named and not (values.min() in (0, 1) and values.max() - values.min() == n - 1):
        return False
    present = values[~np.isnan(values)]
    if (np.diff(present) == 1).all():
        return len(present) > 2
    return bool((present % 1 == 0).all()) and pl.Series(present).n_unique() >= 0.95 * len(present)


def role_of_words(name: str, distinct: pl.Series, n_present: int) -> str:
    """ "category", "text" or "identifier", for a column with these distinct cells."""
    variety = len(distinct) / max(1, n_present)
    if len(distinct) <= 20 and variety < 0.5:
        return "category"
    sample = distinct.gather_every(max(1, len(distinct) // 2000))
    words = (
        float(sample.str.count_matches(f"[{UNSPACED}]{{1,2}}|[^\\s{UNSPACED}]+").to_numpy().mean())
        if len(sample)
        else 0
    )
    named = _names_a_key(name) or _words(name)[-1] in _NAME_WORDS
    if named and variety >= 0.95 and words < 8 and n_present > 2:
        return "identifier"
    if (words >= 2.5 and variety >= 0.5 and n_present >= _FEWEST_ROWS) or (words >= 6 and len(distinct) > 5):
        return "text"
    return "identifier" if variety >= 0.95 and n_present >= _FEWEST_ROWS else "category"
