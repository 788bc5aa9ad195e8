"""One model over numbers, category codes and word counts, from one pass."""

import functools
from typing import NamedTuple

import numpy as np

from leastwise.errors import DataError
from leastwise.learners.bayes.categories import Categories, CategoryCounts
from leastwise.learners.bayes.counts import ClassCounts, Events, least_batch, multinomial_log_probabilities
from leastwise.learners.bayes.gaussian import Gaussians
from leastwise.learners.bayes.model import Likelihood, select
from leastwise.record import Floats, Integers, Record, require
from leastwise.rows.column_moments import ColumnMoments
from leastwise.rows.source import Batch, Rows


class ColumnKinds(NamedTuple):
    """The indices of the columns of each kind."""

    numbers: Integers
    categories: Integers
    words: Integers


class MixedCounts(Record):
    """A summary for each kind of column. That of a kind with no columns is empty."""

    numbers: ColumnMoments
    categories: CategoryCounts
    words: ClassCounts

    @classmethod
    def of(cls, batch: Batch, classes: int, kinds: ColumnKinds) -> "MixedCounts":
        def part(columns: Integers, counts: bool = False) -> Batch:
            return batch._replace(X=select(batch.X, columns, counts=counts))

        return cls(
            ColumnMoments.of(part(kinds.numbers), classes),
            CategoryCounts.of(part(kinds.categories), classes),
            ClassCounts.of(part(kinds.words, counts=True), classes),
        )

    def merge(self, other: "MixedCounts") -> "MixedCounts":
        return MixedCounts(
            self.numbers.merge(other.numbers),
            self.categories.merge(other.categories),
            self.words.merge(other.words),
        )

    @property
    def total(self) -> Floats:
        return self.words.total

    def likelihoods(
        self, kinds: ColumnKinds, alpha: float, smoothing: float
    ) -> tuple[tuple[Likelihood, Integers], ...]:
        parts: list[tuple[Likelihood, Integers]] = []
        if len(kinds.numbers):
            parts.append((Gaussians.of(self.numbers, smoothing), kinds.numbers))
        if len(kinds.categories):
            parts.append((Categories.of(self.categories, alpha), kinds.categories))
        if len(kinds.words):
            parts.append((Events.of(multinomial_log_probabilities(self.words, alpha)), kinds.words))
        return tuple(parts)

    def check(self) -> None:
        require(len(self.numbers.total) == len(self.categories.total) == len(self.total), "the same classes")


def mixed_counts_of(rows: Rows, classes: int, kinds: ColumnKinds) -> MixedCounts:
    """The summaries of all rows. Values may be NaN where they are missing."""
    summarise = functools.partial(MixedCounts.of, classes=classes, kinds=kinds)
    counts = rows.reduce(summarise, work=2, least=max(256 * classes, least_batch(rows, classes)))
    if not (counts.words.usable and np.isfinite(counts.words.sums.sum())):
        raise DataError("Word counts must be finite and not negative. Treat other columns as numbers.")
    if not np.isfinite(counts.numbers.squares).all():
        raise DataError("Some values are too large to square (beyond about 1e150). Rescale their column.")
    return counts
