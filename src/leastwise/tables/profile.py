"""Everything that a recipe learns from training rows, as summaries that merge across chunks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leastwise.record import Floats, Integers
from leastwise.tables.levels import Levels, detached, dictionary
from leastwise.tables.parts import PARTS, part_of
from leastwise.tables.schema import Schema
from leastwise.tables.table import Column, Table

_MOST_TALLIED = 400_000


class Spread(NamedTuple):
    """The count, mean, standard deviation and range of the numbers that are present."""

    present: int
    mean: float = 0.0
    deviation: float = 0.0
    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, values: Floats) -> "Spread":
        missing = np.isnan(values)
        values = values[~missing] if missing.any() else values
        if not len(values):
            return cls(0)
        low, high = float(values.min()), float(values.max())
        # Working within [−1, 1] keeps squares from overflowing, and a large offset from costing digits.
        middle, reach = low / 2 + high / 2, (high / 2 - low / 2) or 1.0
        unit = (values - middle) / reach
        mean = float(unit.mean())
        unit -= mean
        deviation = float(np.sqrt(np.einsum("i,i", unit, unit) / len(unit)))
        return cls(len(values), middle + reach * mean, reach * deviation, low, high)

    def merge(self, other: "Spread") -> "Spread":
        if not (self.present and other.present):
            return self if self.present else other
        present = self.present + other.present
        ours, theirs, apart = self.present / present, other.present / present, other.mean - self.mean
        within = np.hypot(ours**0.5 * self.deviation, theirs**0.5 * other.deviation)
        deviation = float(np.hypot(within, (ours * theirs) ** 0.5 * apart))
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Spread(present, self.mean + theirs * apart, deviation, low, high)


class Tally(NamedTuple):
    """How many rows hold each level of a category, or each term of a text.

    A merge keeps only the commonest, so that memory is bounded. `forgotten` sums the counts of the others.
    """

    levels: Levels
    counts: Integers
    forgotten: int = 0

    @classmethod
    def of(cls, column: Column) -> "Tally":
        if column.kind == "category":
            return cls(column.levels, column.counts())
        counts, terms = column.levels.terms
        rows_of_entry = np.repeat(column.counts(), np.diff(counts.indptr))
        return cls(terms, np.bincount(counts.indices, rows_of_entry, len(terms)).astype(np.int64))

    def merge(self, other: "Tally") -> "Tally":
        forgotten = self.forgotten + other.forgotten
        if self.levels is other.levels:
            return Tally(self.levels, self.counts + other.counts, forgotten)
        codes, keys = dictionary(pl.concat([self.levels.keys, other.levels.keys]))
        first = np.unique(codes, return_index=True)[1]
        spellings = pl.concat([self.levels.spellings, other.levels.spellings]).gather(first)
        counts = np.bincount(codes, np.concatenate([self.counts, other.counts]), len(keys)).astype(np.int64)
        if len(counts) <= _MOST_TALLIED:
            return Tally(Levels(spellings, keys), counts, forgotten)
        kept = np.sort(np.argsort(-counts, kind="stable")[: _MOST_TALLIED // 2])
        levels = Levels(detached(spellings.gather(kept)), detached(keys.gather(kept)))
        return Tally(levels, counts[kept], forgotten + int(counts.sum() - counts[kept].sum()))

    def commonest(self, least: int, most: int) -> Integers:
        """The codes of up to `most` levels with `least` rows or more, in the order of their keys."""
        codes = np.flatnonzero(self.counts >= least)
        if len(codes) > 1:
            codes = codes[self.levels.keys.gather(codes).arg_sort().to_numpy()]
        return codes[np.sort(np.argsort(-self.counts[codes], kind="stable")[:most])]


@dataclass(frozen=True, eq=False)
class Profile:
    """A summary of each (column, part) of some rows. One profile serves recipes of every encoding."""

    schema: Schema
    n_rows: int
    summaries: dict[tuple[str, str], Any]  # each a Spread or a Tally

    @classmethod
    def of(cls, table: Table) -> "Profile":
        summaries = {}
        for column in table.columns:
            if not (column.type.identifier and column.coded):
                for name in PARTS[column.kind]:
                    part = part_of(column, name)
                    summaries[column.name, name] = Tally.of(part) if part.coded else Spread.of(part.values)
        return cls(table.schema, len(table), summaries)

    def merge(self, other: "Profile") -> "Profile":
        """The profile of both sets of rows, which must have been read with the same types."""
        summaries = {key: summary.merge(other.summaries[key]) for key, summary in self.summaries.items()}
        return Profile(self.schema, self.n_rows + other.n_rows, summaries)
