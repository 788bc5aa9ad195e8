"""What is predicted: a number, or one of some classes, and how probabilities become a class."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.errors import DataError, UsageError
from leastwise.record import Array, Floats, Integers, Record, require
from leastwise.tables.findings import counted, listed, quoted
from leastwise.tables.levels import MISSING, Levels, look_up
from leastwise.tables.schema import ColumnType
from leastwise.tables.table import Column

MOST_CLASSES = 200
_MOST_NUMBERED_CLASSES = 10
_YES, _NO = {"1", "true", "t", "yes", "y", "positive", "pos"}, {"0", "-1", "false", "no", "negative", "neg"}
_LARGEST_LOG = 700.0


class Target(Record):
    """A number has no `labels`. Of two, the second is the positive one, predicted from `threshold` up.

    With a `log_shift`, models are fitted to log(y + log_shift).
    """

    column: ColumnType
    labels: tuple[str, ...] = ()
    threshold: float = 0.5
    log_shift: float | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def task(self) -> str:
        return "classification" if self.labels else "regression"

    @property
    def is_binary(self) -> bool:
        return len(self.labels) == 2

    @property
    def type_to_read(self) -> ColumnType:
        return replace(self.column, kind="category") if self.labels else self.column

    def to_fitted_scale(self, values: Array) -> Array:
        if self.log_shift is None:
            return values
        return np.log(np.maximum(values + self.log_shift, math.exp(-_LARGEST_LOG)))

    def from_fitted_scale(self, values: Floats) -> Floats:
        if self.log_shift is None:
            return values
        return np.maximum(np.exp(np.minimum(values, _LARGEST_LOG)) - self.log_shift, 0.0)

    def decide(self, probabilities: Floats) -> Integers:
        if self.is_binary:
            return (probabilities[:, 1] >= self.threshold).astype(np.intp)
        return probabilities.argmax(axis=1)

    def spell(self, codes: Integers) -> pl.Series:
        """The labels of these classes, as numbers if the training column held numbers."""
        labels = pl.Series(self.labels, dtype=pl.String)
        if self.column.kind == "number":
            whole = labels.cast(pl.Int64, strict=False)
            labels = labels.cast(pl.Float64, strict=False) if whole.has_nulls() else whole
        return labels.gather(codes)

    def values_in(self, column: Column, label_map: Mapping[str, str] | None = None) -> Array:
        """A labelled column as numbers, or as class codes. Blank cells are NaN or MISSING."""
        if not self.labels:
            return column.values
        column = column.as_category()
        codes = column.levels.positions_in(self.labels)
        for old, new in (label_map or {}).items():
            codes[column.levels.positions_in([old]) == 0] = _position(new, self.labels, "--label-map")
        if (codes == MISSING).any():
            raise DataError(self._unknown_labels(column.levels.to_list(), codes))
        return look_up(codes, column.values, MISSING)

    def _unknown_labels(self, found: list[str], codes: Integers) -> str:
        import difflib
        import shlex

        unknown = [label for label, code in zip(found, codes, strict=True) if code == MISSING]
        pairs = [(old, *difflib.get_close_matches(old, self.labels, 1), "NEW")[:2] for old in unknown[:4]]
        flags = " ".join(f"--label-map {shlex.quote(f'{old}={new}')}" for old, new in pairs)
        return (
            f"{quoted(self.name)} has labels that the model does not know: {listed(unknown)}. The file has "
            f"{listed(found, 30)}, and the model knows {listed(self.labels, 30)}. If they are the same "
            f"classes spelled differently, add --label-map OLD=NEW for each, such as: {flags}"
        )

    def deciding(self, threshold: float | None, cost: str | Mapping[str, float] | None) -> "Target":
        """This target with the threshold given, or the one that makes the expected cost least."""
        if threshold is None and cost is None:
            return self
        if not self.is_binary:
            raise UsageError("--threshold and --cost apply only to a target with two classes.")
        if cost is not None:
            if threshold is not None:
                raise UsageError("Give --threshold or --cost, not both: the costs set the threshold.")
            threshold = _break_even(cost)
        if threshold is None or not 0 < threshold < 1:
            raise UsageError(f"--threshold must lie between 0 and 1, not {threshold}.")
        return replace(self, threshold=float(threshold))

    def check(self) -> None:
        require(len(set(self.labels)) == len(self.labels) != 1, "at least two distinct labels, or none")
        require(0 < self.threshold < 1, "a threshold between 0 and 1")
        require(self.labels or self.column.kind == "number", "a number to predict")


def _break_even(cost: str | Mapping[str, float]) -> float:
    """Saying yes costs fp·(1 − p) and saying no fn·p, which are equal at p = fp / (fp + fn)."""
    try:
        pairs = [item.split("=") for item in cost.split(",")] if isinstance(cost, str) else cost.items()
        costs = {"fn": 1.0, "fp": 1.0} | {name.strip().lower(): float(value) for name, value in pairs}
    except ValueError:
        costs = {}
    if len(costs) != 2 or not all(0 < value < math.inf for value in costs.values()):
        raise UsageError(
            f"--cost takes the positive costs of a miss and of a false alarm, as in fn=5,fp=1; not {cost!r}."
        )
    return costs["fp"] / (costs["fp"] + costs["fn"])


def _position(label: str, labels: Sequence[str], flag: str) -> int:
    position = int(Levels([str(label)]).positions_in(labels)[0])
    if position == MISSING:
        raise UsageError(f"{flag} names {quoted(str(label))}, but the classes are {listed(labels, 30)}.")
    return position


def _guess_task(column: Column) -> tuple[str, str]:
    if column.coded:
        return "classification", "is not a number"
    values = column.values[~column.missing]
    distinct = np.unique(values)
    few = len(distinct) <= min(_MOST_NUMBERED_CLASSES, len(values) / 5) and not (distinct % 1).any()
    if few or len(distinct) == 2:
        return "classification", f"has only {len(distinct)} values"
    return "regression", f"is a number with {len(distinct):,} values"


def _labels(column: Column, positive: str | None, remarks: list[str]) -> tuple[str, ...]:
    classes = column.as_category()
    labels, counts = classes.levels.to_list(), classes.counts()
    if len(labels) > min(MOST_CLASSES, max(2, counts.sum() / 2)):
        raise DataError(
            f"{quoted(column.name)} has {len(labels):,} different values in {counted(counts.sum(), 'row')}, "
            f"such as {listed(labels[:3])}: too many to be classes (at most {MOST_CLASSES}, with two rows "
            "each on average). If it is a quantity, use --task regression; otherwise merge its rare values."
        )
    if len(labels) > 2:
        return tuple(sorted(labels) if column.coded else labels)
    if positive is None:
        keys = classes.levels.keys.to_list()
        at = max((0, 1), key=lambda k: (keys[k] in _YES, keys[k] not in _NO, -counts[k], keys[k]))
        remarks.append(f"Guessed positive class: {quoted(labels[at])} (change with --positive)")
    else:
        at = _position(positive, labels, "--positive")
    return labels[1 - at], labels[at]


def target_of(
    column: Column, task: str | None, positive: str | None, log: bool, remarks: list[str]
) -> Target:
    """The target for a column's labelled rows. Guesses are added to `remarks`."""
    name, present = quoted(column.name), column.values[~column.missing]
    if column.kind in ("date", "time"):
        raise DataError(f"{name} holds a {column.kind}. Predict a number, such as days elapsed, or a class.")
    if not len(present) or present.min() == present.max():
        raise DataError(f"{name} has {'only one value' if len(present) else 'no values'}: nothing to learn.")
    if task is None and log:
        task = "regression"
    if task is None:
        task, why = _guess_task(column)
        remarks.append(f"Guessed task: {task}, since {name} {why} (change with --task)")
    if task not in ("regression", "classification"):
        raise UsageError(f"--task must be regression or classification, not {task!r}.")
    labels = _labels(column, positive, remarks) if task == "classification" else ()
    if positive is not None and len(labels) != 2:
        raise UsageError("--positive applies only to a target with two classes.")
    if labels:
        if log:
            raise UsageError("--log-target applies only to regression.")
        return Target(column.type, labels)
    if column.coded:
        raise DataError(f"Regression needs numbers, and {name} has {listed(column.levels.to_list(), 3)}.")
    if np.abs(present).max() > 1e100:
        raise DataError(f"{name} has values beyond 1e100, whose errors cannot be squared. Rescale it.")
    if log and present.min() < 0:
        raise DataError(f"--log-target needs values of 0 or more, and {name} goes down to {present.min():g}.")
    return Target(column.type, log_shift=float(present.min() == 0) if log else None)
