"""The steps of a recipe. Each turns one part of one column into a block of features."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from leastwise.record import Array, Floats, Integers, Record, require, require_array
from leastwise.tables.levels import MISSING, look_up
from leastwise.tables.parts import WHOLE
from leastwise.tables.profile import Spread, Tally
from leastwise.tables.table import Column

Encoding = Literal["standard", "reference", "native"]

MOST_LEVELS: dict[Encoding, int] = {"standard": 10_000, "reference": 100, "native": 250}
MOST_TERMS: dict[Encoding, int] = {"standard": 50_000, "reference": 100, "native": 300}
OTHER_LABEL, MISSING_LABEL = "(other)", "(missing)"


class Feature(NamedTuple):
    """One column of the matrix: (x − centre) / scale, where x comes from the table's `column`.

    A coefficient w on it is w / scale in the user's units, and moves the intercept by −w·centre / scale.
    `part` is "" for the column itself; a date has "years", "month", "weekday" and "hour", and a time
    has "hours" and "hour". By `role`, x is the "value", a 0/1 flag for "missing" or for one "level",
    a category's "code", or the weight of a "term". `level` names the level or term.
    """

    column: str
    part: str
    role: Literal["value", "missing", "level", "code", "term"]
    level: str | None = None
    centre: float = 0.0
    scale: float = 1.0

    @property
    def name(self) -> str:
        stem = self.column if self.part == WHOLE else f"{self.column} ({self.part})"
        joint = {"missing": " is missing", "level": " = ", "term": " has "}.get(self.role, "")
        return stem + joint + (self.level or "")


class Entries(NamedTuple):
    """The cells of a block that need not be zero. No cell is listed twice."""

    rows: Integers
    columns: Integers
    values: Floats


class NumberStep(Record):
    """A number, with gaps set to `fill` (NaN keeps them), and flagged if training had any."""

    column: str
    part: str
    fill: float
    centre: float
    scale: float
    flagged: bool
    low: float
    high: float

    @classmethod
    def of(cls, column: str, part: str, spread: Spread, n_rows: int, encoding: Encoding) -> "NumberStep":
        flagged = spread.present < n_rows and encoding != "native"
        fill = np.nan if encoding == "native" else spread.mean
        centre, scale = (spread.mean, spread.deviation or 1.0) if encoding == "standard" else (0.0, 1.0)
        return cls(column, part, fill, centre, scale, flagged, spread.low, spread.high)

    @property
    def width(self) -> int:
        return 1 + self.flagged

    def features(self) -> Iterator[Feature]:
        yield Feature(self.column, self.part, "value", None, self.centre, self.scale)
        if self.flagged:
            yield Feature(self.column, self.part, "missing")

    def encode(self, column: Column) -> list[Array]:
        missing = column.missing
        values = column.values - self.centre
        values[missing] = self.fill - self.centre
        values /= self.scale
        return [values, missing] if self.flagged else [values]

    def check(self) -> None:
        require(np.isfinite([self.centre, self.scale]).all() and self.scale > 0, "a finite centre and scale")


class CategoryStep(Record):
    """A category, as one code (if `coded`) or as a 0/1 flag for each of `labels` but the `reference`.

    The labels are the common levels, in the order of their `keys`, then "(other)" if some were rare, then
    "(missing)" if rows had none. A level unseen in training counts as other. Where training had no
    such rows, or no gaps, the code is NaN and every flag is zero.
    """

    column: str
    part: str
    labels: tuple[str, ...]
    keys: tuple[str, ...]
    other: int
    missing: int
    coded: bool
    reference: int

    @classmethod
    def of(cls, column: str, part: str, tally: Tally, n_rows: int, encoding: Encoding) -> "CategoryStep":
        least = min(5, max(1, n_rows // 100))
        if np.count_nonzero((tally.counts > 0) & (tally.counts < least)) == 1:
            least = 1  # a pool of one would only hide its name
        common = tally.commonest(least, MOST_LEVELS[encoding])
        if part != WHOLE:
            common = np.sort(common)  # calendar order
        labels, counts = tally.levels.spellings.gather(common).to_list(), tally.counts[common].tolist()
        present = int(tally.counts.sum()) + tally.forgotten
        gaps = n_rows - present if part == WHOLE else 0  # a date's trend already flags its gaps
        pools = []
        for label, count in (OTHER_LABEL, present - sum(counts)), (MISSING_LABEL, gaps):
            pools.append(len(labels) if count else MISSING)
            if count:
                labels.append(label)
                counts.append(count)
        dropped = encoding == "reference" or (encoding == "standard" and len(labels) == 2)
        reference = int(np.argmax(counts)) if dropped and counts else MISSING
        keys = tuple(tally.levels.keys.gather(common).to_list())
        return cls(column, part, tuple(labels), keys, pools[0], pools[1], encoding == "native", reference)

    @property
    def width(self) -> int:
        return 1 if self.coded else len(self.labels) - (self.reference != MISSING)

    def features(self) -> Iterator[Feature]:
        if self.coded:
            yield Feature(self.column, self.part, "code")
            return
        for code, label in enumerate(self.labels):
            if code != self.reference:
                yield Feature(self.column, self.part, "level", label)

    def codes_of_levels(self, column: Column, unknown: int) -> Integers:
        """The position in `labels` of each of the column's levels."""
        codes = np.full(len(column.levels) + 1, unknown)
        codes[column.levels.find(self.keys)] = np.arange(len(self.keys))
        return codes[:-1]

    def encode(self, column: Column) -> list[Array] | Entries:
        codes = look_up(self.codes_of_levels(column, self.other), column.values, self.missing)
        if self.coded:
            return [np.where(codes == MISSING, np.nan, codes)]
        rows = np.flatnonzero((codes != MISSING) & (codes != self.reference))
        flags = codes[rows]
        if self.reference != MISSING:
            flags -= flags > self.reference
        return Entries(rows, flags, np.ones(len(rows)))

    def check(self) -> None:
        codes = self.other, self.missing, self.reference
        require(all(MISSING <= code < len(self.labels) for code in codes), "codes among the labels")
        require(len(self.keys) <= len(self.labels), "a label for each level")


class TextStep(Record):
    """Free text as TF-IDF: (1 + log count)·idf for each term, with each row scaled to unit length.

    idf = 1 + log((1 + rows) / (1 + rows with the term)).
    """

    column: str
    part: str
    terms: tuple[str, ...]
    idf: Floats

    @classmethod
    def of(cls, column: str, part: str, tally: Tally, n_rows: int, encoding: Encoding) -> "TextStep":
        common = tally.commonest(2, MOST_TERMS[encoding])
        idf = 1 + np.log((1 + n_rows) / (1 + tally.counts[common]))
        return cls(column, part, tuple(tally.levels.spellings.gather(common).to_list()), idf)

    @property
    def width(self) -> int:
        return len(self.terms)

    def features(self) -> Iterator[Feature]:
        return (Feature(self.column, self.part, "term", term) for term in self.terms)

    def encode(self, column: Column) -> Entries:
        counts, terms = column.levels.terms
        position = np.full(len(terms) + 1, MISSING)
        position[terms.find(self.terms)] = np.arange(self.width)
        present = np.flatnonzero(~column.missing)
        found = counts[column.values[present]].tocoo()
        known = position[found.col] != MISSING
        rows, columns = present[found.row[known]], position[found.col[known]]
        # Summing in the order of the terms makes a row's length the same whatever other rows were read.
        order = np.argsort(rows * self.width + columns, kind="stable")
        rows, columns = rows[order], columns[order]
        weights = (1 + np.log(found.data[known][order])) * self.idf[columns]
        return Entries(rows, columns, weights / np.sqrt(np.bincount(rows, weights**2))[rows])

    def check(self) -> None:
        require_array(self.idf, np.float64, len(self.terms))
        require(np.isfinite(self.idf).all() and (self.idf >= 1).all(), "finite weights for the terms")


Step = NumberStep | CategoryStep | TextStep
