"""The distinct values of a category or text column."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from leastwise.record import Array, Integers
from leastwise.tables.names import INVISIBLE
from leastwise.tables.numbers import as_array

MISSING = -1  # as a code. It indexes the last entry of a lookup table, which is kept for it.
# What word processors put in place of typed quotes and hyphens, and characters that do not show.
_PLAIN_FORMS = dict(zip("‘’“”‐–—−", "''\"\"----", strict=True)) | dict.fromkeys(f"{INVISIBLE}\0", "")
_FEW = 64


def level_keys(spellings: pl.Series) -> pl.Series:
    """The same for spellings that differ only in case, spacing or Unicode form, and for 7 and 7.0."""
    if len(spellings) <= _FEW and (spellings.str.len_bytes().sum() or 0) <= _FEW * 100:
        return _remembered_keys(tuple(spellings)).alias(spellings.name)
    return _keys(spellings)


@lru_cache(256)
def _remembered_keys(spellings: tuple[str, ...]) -> pl.Series:
    """Every piece of a table asks about the same few levels, and Polars takes a millisecond to answer."""
    return _keys(pl.Series(spellings, dtype=pl.String))


def _keys(spellings: pl.Series) -> pl.Series:
    key = pl.first().str.normalize("NFKC").str.to_uppercase().str.to_lowercase()  # so that ß meets SS
    key = key.str.replace_many(list(_PLAIN_FORMS), list(_PLAIN_FORMS.values()))
    key = key.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()
    return spellings.to_frame().select(key.str.replace(r"^(-?[0-9]+)[.,]0{1,2}$", "${1}")).to_series()


def dictionary(cells: pl.Series) -> tuple[Integers, pl.Series]:
    """Each cell's code, and the distinct cells in order of first appearance."""
    categories = pl.Categories.random()
    coded = cells.cast(pl.Categorical(categories))
    codes = coded.to_physical().reinterpret(signed=True).fill_null(MISSING)
    return as_array(codes), categories.to_series()


def detached(cells: pl.Series) -> pl.Series:
    """A copy of some text. A selection only points into its source, all of which then stays in memory."""
    return pl.Series(cells.name, cells.to_list(), pl.String)


def look_up(table: Array, codes: Integers, missing: Any) -> Array:
    """table[codes], with `missing` where the code is MISSING."""
    return np.append(table, np.array(missing, table.dtype))[codes]  # unlike take, this casts codes in pieces


def tally(codes: Integers, n_levels: int) -> Integers:
    """How often each code occurs, leaving out MISSING."""
    counts, step = np.zeros(n_levels + 1, np.int64), max(2**16, 4 * n_levels)  # pieces that stay in cache
    for start in range(0, len(codes), step):
        counts += np.bincount(codes[start : start + step] + 1, minlength=n_levels + 1)
    return counts[1:]


class Levels:
    """Distinct values, in the order of their codes.

    Every subset of a table's rows shares one of these, so what it caches is computed once for all folds.
    None of that is a statistic of the rows.
    """

    def __init__(self, spellings: pl.Series | Sequence[str], keys: pl.Series | None = None) -> None:
        self.spellings = pl.Series("level", spellings, pl.String)
        if keys is not None:
            self.keys = keys

    def __len__(self) -> int:
        return len(self.spellings)

    def to_list(self) -> list[str]:
        return self.spellings.to_list()

    @cached_property
    def keys(self) -> pl.Series:
        return level_keys(self.spellings)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {key: code for code, key in enumerate(self.keys.to_list())}

    def find(self, keys: Sequence[str]) -> Integers:
        """The code of each key, or MISSING."""
        codes = self._codes
        return np.array([codes.get(key, MISSING) for key in keys], np.intp)

    def positions_in(self, spellings: Sequence[str]) -> Integers:
        """Where each level stands in a list, such as a model's class labels, or MISSING."""
        return Levels(spellings).find(self.keys.to_list())

    @cached_property
    def terms(self) -> tuple[Any, "Levels"]:
        """A sparse matrix that counts the terms in each text, and those terms."""
        from leastwise.tables.text import count_terms

        counts, terms = count_terms(self.to_list())
        spellings = pl.Series(terms, dtype=pl.String)
        return counts, Levels(spellings, spellings)
