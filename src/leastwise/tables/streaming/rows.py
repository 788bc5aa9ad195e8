"""A stream's pieces as the rows that learners read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from leastwise.record import Array, Integers
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows
from leastwise.tables.recipe import Recipe
from leastwise.tables.streaming.stream import Stream
from leastwise.tables.table import Table


def sizes_by_piece(stream: Stream, counts: Iterable[tuple[int, int]]) -> Integers:
    """A count for every piece, from pairs of a number and a count. A piece without rows gives no pair."""
    known = dict(counts)
    return np.array([known.get(number, 0) for number in range(len(stream))], np.int64)


def _unlabelled(recipe: Recipe, table: Table) -> ArrayRows:
    return ArrayRows(recipe.apply(table))


def stream_rows(
    stream: Stream,
    sizes: Integers,
    recipe: Recipe,
    encode: Callable[[Recipe, Table], ArrayRows] = _unlabelled,
    also: Sequence[str] = (),
    classes: Array | None = None,
) -> PartitionedRows:
    """`encode` gives `sizes` rows for each piece, from the recipe's columns and those in `also`."""
    if recipe.encoding != "native" and recipe.n_features > 4 * len(recipe.steps):
        recipe = replace(recipe, sparse=True)  # or a piece's flags could outgrow the budget
    needed = stream.reading(stream.schema.only({*recipe.spans, *also}))
    held = max(2**16, stream.budget.working // 50)
    return PartitionedRows(needed, sizes, lambda number, table: encode(recipe, table), classes, held)
