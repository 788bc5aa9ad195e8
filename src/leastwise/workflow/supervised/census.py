"""Training on a table that is not held. One pass learns the recipe and draws a sample to choose by."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.errors import UsageError
from leastwise.record import Array, Integers
from leastwise.rows.matrix import readonly
from leastwise.rows.partitioned import Listed, PartitionedRows
from leastwise.rows.source import ArrayRows, Sums
from leastwise.tables.names import Names
from leastwise.tables.profile import Profile
from leastwise.tables.recipe import Recipe
from leastwise.tables.streaming.joining import extracted, joined_tables
from leastwise.tables.streaming.rows import sizes_by_piece, stream_rows
from leastwise.tables.streaming.sampling import Lottery, Sample
from leastwise.tables.streaming.source import Source
from leastwise.tables.streaming.stream import Stream, merged_fields
from leastwise.tables.table import Table
from leastwise.workflow.supervised.problem import weights_in, zero_weight_remarks
from leastwise.workflow.supervised.target import MOST_CLASSES, Target


class _Roles(NamedTuple):
    target: str
    weight: str | None = None
    group: str | None = None

    def weighty(self, table: Table) -> Array:
        return np.ones(len(table), bool) if self.weight is None else weights_in(table, self.weight) > 0

    def used(self, table: Table) -> Table:
        used = self.weighty(table) & ~table[self.target].missing
        return table if used.all() else table.take(used)


class _Witnesses(NamedTuple):
    """A row for each of the target's values or, if those are too many for classes, for some and the extremes.

    With them, what a sample says of the task, the classes and the range holds for all rows.
    """

    table: Table
    target: str

    @classmethod
    def of(cls, table: Table, target: str) -> "_Witnesses":
        values = table[target].values
        first = np.unique(values[:2000], return_index=True)[1]
        if len(first) <= MOST_CLASSES:
            first = np.unique(values, return_index=True)[1]
        if len(first) > MOST_CLASSES:
            first = np.union1d(first[: MOST_CLASSES + 1], [values.argmin(), values.argmax()])
        return cls(extracted(table, np.sort(first)), target)

    def merge(self, other: "_Witnesses") -> "_Witnesses":
        return _Witnesses.of(joined_tables([self.table, other.table]), self.target)

    def added_to(self, sample: Table) -> Table:
        """The sample, followed by a row for each value that it lacks."""
        both = joined_tables([sample, self.table])
        known, shown = np.split(both[self.target].values, [len(sample)])
        return both.take(np.append(np.ones(len(sample), bool), ~np.isin(shown, known)))


class _Count(NamedTuple):
    """`totals` are the rows of zero weight, the others that have no target, and the weight of the rest."""

    profile: Profile
    sample: Sample
    witnesses: _Witnesses
    sizes: Listed
    totals: Sums

    def merge(self, other: "_Count") -> "_Count":
        return merged_fields(self, other)


def _count(roles: _Roles, labelled: Lottery, unlabelled: Lottery, number: int, table: Table) -> _Count:
    used, weighty, blank = roles.used(table), roles.weighty(table), table[roles.target].missing
    drawn = labelled.drawn(number, table.rows) & ~blank
    if blank.any():
        drawn |= unlabelled.drawn(number, table.rows) & blank
    weight = len(used) if roles.weight is None else used[roles.weight].values.sum()
    return _Count(
        Profile.of(used.without(*filter(None, roles))),
        Sample.of(table, drawn & weighty),
        _Witnesses.of(used, roles.target),
        Listed([(number, len(used), len(table))]),
        Sums([int((~weighty).sum()), int((weighty & blank).sum()), weight]),
    )


@dataclass(frozen=True, eq=False)
class Census:
    """What is known of all the rows that have a target and a weight. `sizes` counts them in each piece."""

    stream: Stream
    roles: _Roles
    profile: Profile
    sizes: Integers
    rows_before: Integers
    mean_weight: float
    n_unlabelled: int

    @property
    def n_rows(self) -> int:
        return self.profile.n_rows

    def rows(self, recipe: Recipe, target: Target) -> PartitionedRows:
        """The rows for a learner, with weights of mean 1."""
        roles, mean_weight = self.roles, self.mean_weight

        def encode(recipe: Recipe, table: Table) -> ArrayRows:
            table = roles.used(table)
            y = target.to_fitted_scale(target.values_in(table[target.name]))
            weight = None if roles.weight is None else readonly(table[roles.weight].values / mean_weight)
            y = y.astype(np.int32) if target.labels else y[:, None]
            return ArrayRows(recipe.apply(table), readonly(y), weight)

        classes = np.arange(len(target.labels)) if target.labels else None
        also = [name for name in (roles.target, roles.weight) if name is not None]
        return stream_rows(self.stream, self.sizes, recipe, encode, also, classes)

    def row_numbers(self, places: Integers) -> Integers:
        """The numbers by which the user knows the rows at these places among those of `rows`."""
        ends, roles, numbers = self.sizes.cumsum(), self.roles, []
        is_numbered_on = self.stream.has_several_files

        def numbers_in(number: int, table: Table) -> Listed:
            table = replace(table, rows=np.arange(1, len(table) + 1)) if is_numbered_on else table
            return Listed([roles.used(table).rows])

        for place, piece in zip(places, np.searchsorted(ends, places, side="right").tolist(), strict=True):
            (rows,) = self.stream.fold(numbers_in, [piece])
            numbers.append(rows[place - ends[piece]] + is_numbered_on * self.rows_before[piece])
        return np.array(numbers, np.int64)


def take_census(
    source: Source,
    target: str,
    weight: str | None,
    group: str | None,
    use_unlabelled: bool,
    seed: int,
    remarks: list[str],
) -> tuple[Census, Table, Table]:
    """The census, its sample, and the sample with a row for each value of the target that it lacks."""
    stream, about = source.typed(target)
    names = Names(column.name for column in stream.schema.types)
    roles = _Roles(names.resolve(target), *(name and names.resolve(name) for name in (weight, group)))
    if roles.target in roles[1:]:
        raise UsageError("The target cannot also be the weight or the group.")
    most = stream.budget.sample_rows(len(stream.schema.types))
    labelled = Lottery.of(stream, most / about, seed)
    unlabelled = labelled._replace(share=labelled.share * use_unlabelled)
    stream.meter.begin("Surveying the table")
    count, account = stream.survey(partial(_count, roles, labelled, unlabelled))
    n = count.profile.n_rows
    if 0 < 2 * n < about and labelled.share < 1:  # so few rows have a target that the sample is too small
        count, _ = stream.survey(partial(_count, roles, labelled._replace(share=most / n / 2), unlabelled))
    weightless, blank, total_weight = count.totals
    remarks += [*account.remarks(), *zero_weight_remarks(weightless)]
    sizes, all_rows = (sizes_by_piece(stream, [(one[0], one[at]) for one in count.sizes]) for at in (1, 2))
    census = Census(
        stream, roles, count.profile, sizes, all_rows.cumsum() - all_rows, total_weight / max(1, n), blank
    )
    sample = count.sample.table(stream)
    return census, sample, count.witnesses.added_to(sample)
