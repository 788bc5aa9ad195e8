"""The rows to learn from, with the columns that have a special role set apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.record import Array, Floats, Integers
from leastwise.tables.findings import counted, quoted, row_list
from leastwise.tables.table import Column, Table
from leastwise.workflow.supervised.target import Target

FEWEST_ROWS = 5


@dataclass(frozen=True, eq=False)
class Cases:
    """Some rows: their features, and their weights (of mean 1), groups and times if the user named those."""

    features: Table
    weight: Floats | None = None
    group: Integers | None = None
    time: Floats | None = None

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: Array) -> "Cases":
        roles: list[Any] = [one if one is None else one[rows] for one in (self.weight, self.group, self.time)]
        return Cases(self.features.take(rows), *roles)

    @property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.weight is None else self.weight


@dataclass(frozen=True, eq=False)
class Problem:
    """Labelled cases, with `y` as numbers in the user's units or as class codes; and the unlabelled ones."""

    target: Target
    cases: Cases
    y: Array
    unlabelled: Cases
    self_trains: bool = False

    def __len__(self) -> int:
        return len(self.y)

    def baseline(self, rows: Array | slice = slice(None)) -> Floats:
        """The guess that uses no column: the mean of these rows, or their classes' (smoothed) shares."""
        y, weight = self.y[rows], self.cases.weights[rows]
        if not self.target.labels:
            return np.array(np.average(y, weights=weight))
        totals = np.bincount(y, weight / weight.mean(), len(self.target.labels)) + 0.5
        return totals / totals.sum()

    def unlabelled_beside(self, rows: Integers) -> Cases:
        """The unlabelled cases that a fit to these rows may see: none later, and none of a held-out group."""
        allowed, ours, theirs = np.ones(len(self.unlabelled), bool), self.cases, self.unlabelled
        if len(rows) < len(self) and ours.time is not None and theirs.time is not None:
            allowed &= theirs.time <= ours.time[rows].max()
        if ours.group is not None and theirs.group is not None:
            allowed &= ~np.isin(theirs.group, np.setdiff1d(ours.group, ours.group[rows]))
        return theirs.take(allowed)


def _complete_numbers(table: Table, name: str, flag: str, kinds: tuple[str, ...]) -> Floats:
    column = table[name]
    if column.kind not in kinds:
        raise DataError(f"{flag} needs a {' or '.join(kinds)}, and {quoted(column.name)} is a {column.kind}.")
    if column.missing.any():
        blank = row_list(table.rows[column.missing])
        raise DataError(f"{flag} needs a value in every row, and {quoted(column.name)} is blank in {blank}.")
    return column.values


def weights_in(table: Table, name: str) -> Floats:
    weight = _complete_numbers(table, name, "--weight", ("number",))
    if (weight < 0).any():
        raise DataError(f"The weight {quoted(name)} is negative in {row_list(table.rows[weight < 0])}.")
    return weight


def _groups(column: Column) -> Integers:
    """A row with no group is a group of its own."""
    codes = column.as_category().values.astype(np.intp)
    codes[column.missing] = codes.max() + 1 + np.arange(column.missing.sum())
    return codes


def weighted_rows(table: Table, weight: str | None, remarks: list[str]) -> Table:
    """The table without its rows of zero weight, which must influence nothing."""
    if weight is None or (used := weights_in(table, weight) > 0).all():
        return table
    remarks += zero_weight_remarks(int((~used).sum()))
    return table.take(used)


def zero_weight_remarks(count: int) -> list[str]:
    return [f"Left out {counted(count, 'row')} of zero weight."] * (count > 0)


def problem_of(
    table: Table,
    target: Target,
    *,
    weight: str | None,
    group: str | None,
    time: str | None,
    use_unlabelled: bool,
) -> Problem:
    """Weight and group are not features. The time stays one, for its trend and calendar."""
    roles = [table[name].name for name in (weight, group, time) if name is not None]
    if target.name in roles:
        raise UsageError(f"{quoted(target.name)} is the target, so it cannot be the weight, group or time.")
    labelled = ~table[target.name].missing
    if labelled.sum() < FEWEST_ROWS:
        raise DataError(
            f"There are only {counted(int(labelled.sum()), 'row')} with a target, and validating a model "
            f"takes at least {FEWEST_ROWS}."
        )
    weights = None if weight is None else weights_in(table, weight)
    cases = Cases(
        table.without(target.name, *(name for name in (weight, group) if name is not None)),
        None if weights is None else weights / weights[labelled].mean(),
        None if group is None else _groups(table[group]),
        None if time is None else _complete_numbers(table, time, "--time", ("date", "time", "number")),
    )
    y = target.values_in(table[target.name])[labelled]
    return Problem(
        target, cases.take(labelled), y, cases.take(~labelled), use_unlabelled and not labelled.all()
    )
