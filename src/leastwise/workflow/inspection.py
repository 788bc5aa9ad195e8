"""`inspect`: what the reader makes of a table."""

from typing import Any

import numpy as np

from leastwise.record import Record
from leastwise.tables.findings import Guess, counted, quoted
from leastwise.tables.options import ReadOptions
from leastwise.tables.profile import Spread
from leastwise.tables.read import read_table
from leastwise.tables.schema import Kind
from leastwise.tables.table import Column
from leastwise.workflow.result import Result

_MOST_LEVELS = 20
_STAND_INS = (-1, -9, -99, -200, -999, -9999, -99999, 99, 999, 9999, 99999, 999999)


class ColumnSummary(Record):
    """A column's type and content.

    `low` and `high` are floats for a number, and text for a date or time. `levels` counts the commonest
    values of a category or text.
    """

    name: str
    type: Kind
    identifier: bool
    missing: int
    distinct: int
    low: float | str | None = None
    high: float | str | None = None
    mean: float | None = None
    levels: dict[str, int] | None = None


class Inspection(Result):
    """A table's shape and columns, with each guess that was made in reading it."""

    view = "inspection"

    source: str
    rows: int
    columns: tuple[ColumnSummary, ...]
    guesses: tuple[Guess, ...]
    notes: tuple[str, ...]


def inspect(data: Any, *, reading: ReadOptions | None = None) -> Inspection:
    """Describe a file or data frame as every other command will read it."""
    table = read_table(data, reading)
    summaries = tuple(map(_summary, table.columns))
    hints = [
        hint
        for column, summary in zip(table.columns, summaries, strict=True)
        for hint in _stand_ins(column, summary)
    ]
    return Inspection(table.source, len(table), summaries, table.guesses, (*map(str, table.notes), *hints))


def _summary(column: Column) -> ColumnSummary:
    common = column.name, column.kind, column.type.identifier, int(column.missing.sum())
    if column.coded:
        category = column.as_category()
        counts = category.counts()
        top = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        levels = dict(zip(category.levels.spellings.gather(top), counts[top].tolist(), strict=True))
        return ColumnSummary(*common, len(counts), levels=levels)
    spread, distinct = Spread.of(column.values), len(np.unique(column.values[~column.missing]))
    if not spread.present:
        return ColumnSummary(*common, 0)
    if column.kind == "number":
        return ColumnSummary(*common, distinct, spread.low, spread.high, spread.mean)
    low, high = Column(column.type, np.array([spread.low, spread.high])).to_text()
    return ColumnSummary(*common, distinct, low, high)


def _stand_ins(column: Column, summary: ColumnSummary) -> list[str]:
    """Notes on a number such as −999 that recurs apart from all others. Only the user knows its meaning."""
    notes = []
    for value in (
        value for value in _STAND_INS if value in (summary.low, summary.high) and summary.distinct > 3
    ):
        count = int(np.count_nonzero(column.values == value))
        rest = Spread.of(column.values[column.values != value])
        gap = min(abs(value - rest.low), abs(value - rest.high))
        if count > 1 and (gap > rest.high - rest.low or (value < -1 and rest.low >= 0)):
            notes.append(
                f"Column {quoted(column.name)} has {value:g} in {counted(count, 'row')}, far from its other "
                f"values. If that means missing, pass --na={value:g}."
            )
    return notes
