"""A table in memory, with typed columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from leastwise.record import Array, Integers
from leastwise.tables.findings import Guess
from leastwise.tables.levels import MISSING, Levels, dictionary, look_up, tally
from leastwise.tables.names import Names
from leastwise.tables.numbers import NEVER_A_LEVEL
from leastwise.tables.schema import ColumnType, Kind, Schema

MICROSECONDS_A_DAY = 86_400_000_000
_NO_LEVELS = Levels([])


def spelled(numbers: pl.Series) -> pl.Series:
    """Numbers as text that reads back exactly, with whole ones as integers."""
    return numbers.cast(pl.String).str.strip_suffix(".0")


@dataclass(frozen=True, eq=False)
class Column:
    """One typed column. Treat `values` as read-only.

    number: float64, with NaN for missing. date: the same, in days since 1970. time: a share of the day.
    category and text: int32 codes into `levels`, with −1 for missing. Only the levels of a text or an
    identifier may repeat.
    """

    type: ColumnType
    values: Array
    levels: Levels = _NO_LEVELS

    @property
    def name(self) -> str:
        return self.type.name

    @property
    def kind(self) -> Kind:
        return self.type.kind

    @property
    def coded(self) -> bool:
        return self.kind in ("category", "text")

    @property
    def missing(self) -> Array:
        """A mask of the rows that have no value."""
        return self.values == MISSING if self.coded else np.isnan(self.values)

    def counts(self) -> Integers:
        """How many rows hold each level."""
        return tally(self.values, len(self.levels))

    def take(self, rows: slice | Array) -> "Column":
        return Column(self.type, self.values[rows], self.levels)

    def as_category(self) -> "Column":
        """The column as class labels or groups: only the levels that occur, and numbers in rising order."""
        if self.coded:
            used = self.counts() > 0
            new_codes = np.full(len(used), MISSING, np.int32)
            new_codes[used], levels = dictionary(self.levels.spellings.filter(used))
            codes = look_up(new_codes, self.values, MISSING)
        else:
            distinct = np.unique(self.values[~self.missing]) + 0.0
            codes = np.where(self.missing, MISSING, np.searchsorted(distinct, self.values)).astype(np.int32)
            levels = Column(self.type, distinct).to_text()
        missing = self.type.missing if self.coded else (*self.type.missing, *NEVER_A_LEVEL)
        return Column(replace(self.type, kind="category", missing=missing), codes, Levels(levels))

    def to_polars(self) -> pl.Series:
        return self._unnamed().alias(self.name)

    def _unnamed(self) -> pl.Series:
        if self.coded:
            codes = pl.Series(self.values)
            return self.levels.spellings.gather(codes.set(codes == MISSING, None))
        numbers = pl.Series(self.values, nan_to_null=True)
        if self.kind == "number":
            return numbers
        # Days in a float64 resolve under a microsecond, so rounding to milliseconds gives back what was read.
        moments = (numbers * 86_400_000).round().cast(pl.Int64).cast(pl.Datetime("ms"))
        if self.kind == "time":
            return moments.dt.time()
        return moments if (self.values % 1 > 0).any() else moments.dt.date()

    def to_text(self) -> pl.Series:
        """The values as a person would write them."""
        series = self._unnamed()
        if self.kind == "number":
            return spelled(series)
        return series if self.coded else series.cast(pl.String).str.strip_suffix(".000")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Typed columns, and an account of how they were read.

    `table[name]` is a Column; names match whatever their case or spacing. `rows` gives each row's number
    in its source, as a spreadsheet would show it. `kept` holds the columns asked for with `keep`, exactly
    as they were written. `guesses` and `notes` are for showing to the user.
    """

    columns: tuple[Column, ...]
    rows: Integers
    schema: Schema
    source: str = "the table"
    kept: pl.DataFrame = field(default_factory=pl.DataFrame)
    guesses: tuple[Guess, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _lookup(self) -> Names:
        return Names(self._by_name)

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name if name in self._by_name else self._lookup.resolve(name)]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name or self._lookup.find(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def take(self, rows: slice | Array) -> "Table":
        """Some rows, by slice, indices or mask."""
        kept = self.kept[np.arange(len(self))[rows]] if self.kept.width else self.kept
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, rows=self.rows[rows], kept=kept)

    def select(self, *names: str) -> "Table":
        columns = tuple(self[name] for name in names)
        return replace(self, columns=columns, schema=self.schema.only({column.name for column in columns}))

    def without(self, *names: str) -> "Table":
        gone = {self[name].name for name in names}
        return self.select(*(name for name in self if name not in gone))

    def with_column(self, column: Column) -> "Table":
        """The table with this column added, or in place of the one of its name."""
        columns = tuple((self._by_name | {column.name: column}).values())
        return replace(self, columns=columns, schema=self.schema.including(column.type))

    def to_polars(self) -> pl.DataFrame:
        return pl.DataFrame([column.to_polars() for column in self.columns])

    def __repr__(self) -> str:
        return "\n".join([repr(self.to_polars()), *map(str, self.guesses), *self.notes])
