"""Rows that repeat. A model that is scored on a copy of a row that it trained on looks better than it is."""

from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.record import Array, Integers
from leastwise.tables.table import Table

_MOST_COPIES = 10  # of the average row. Beyond this the rows are the cells of a design, not records.
_CHANCE_SHARE = 0.25


class Copies(NamedTuple):
    """How many rows repeat the features of an earlier one; and, unless chance explains it, which do."""

    repeats: int
    sets: Integers | None = None


def _sets(columns: list[Array]) -> Integers:
    """For each row, a number that it shares only with identical rows, in order of first appearance."""
    hashes = pl.DataFrame({str(j): values for j, values in enumerate(columns)}).hash_rows().to_numpy()
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def copies_in(features: Table, random: np.random.Generator) -> Copies:
    """Shuffling each column on its own shows how many repeats come of there being few possible rows."""
    columns = [column.values for column in features.columns]
    sets = _sets(columns)
    distinct = int(sets.max()) + 1
    count = len(sets) - distinct
    if not count or len(sets) > _MOST_COPIES * distinct or distinct < 20:
        return Copies(count)
    if len(columns) > 1:
        by_chance = len(sets) - 1 - _sets([random.permutation(values) for values in columns]).max()
        is_chance = by_chance > _CHANCE_SHARE * count
    else:  # shuffling a lone column changes nothing; texts repeat by copying, and other values by chance
        is_chance = features.columns[0].kind != "text"
    return Copies(count, None if is_chance else sets)
