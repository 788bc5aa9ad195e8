"""Cross-validation folds as rows, and as moments from a single pass."""

from abc import ABC, abstractmethod
from functools import partial
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from leastwise.errors import DataError, UsageError
from leastwise.learners.linear.model import Linear
from leastwise.record import Floats, Integers
from leastwise.rows.moments import Moments, moments_of
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows, Batch, Rows, Sums

_MOST_HELD = 1 << 30  # bytes of the folds' moments


class Folds(ABC):
    """The training and test rows of each split, without those of zero weight."""

    rows: ArrayRows | PartitionedRows

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def train(self, fold: int) -> Rows: ...

    @abstractmethod
    def test(self, fold: int) -> Rows: ...

    def _is_partition(self) -> bool:
        """Whether each row is tested once, by a fit to exactly the rest."""
        return True

    def moments(self) -> tuple[Moments, list[tuple[Moments, Moments]]] | None:
        """The moments of all rows, and of each fold's training and test rows. None if too many to hold."""
        if 32 * len(self) * self.rows.n_columns**2 > _MOST_HELD:
            return None
        tests = [moments_of(self.test(fold)) for fold in range(len(self))]
        if len(self) < 2 or not self._is_partition():
            trains = [moments_of(self.train(fold)) for fold in range(len(self))]
            return moments_of(self.rows.without_zero_weights()), list(zip(trains, tests, strict=True))
        # Merging the other folds is as cheap as subtracting this one from the whole, and cancels nothing.
        up_to, from_on = (
            list(accumulate(tests, Moments.merge)),
            list(accumulate(tests[::-1], Moments.merge))[::-1],
        )
        trains = [from_on[1], *map(Moments.merge, up_to[:-2], from_on[2:]), up_to[-2]]
        return up_to[-1], list(zip(trains, tests, strict=True))


class IndexedFolds(Folds):
    """Any of scikit-learn's splits, of rows in memory."""

    rows: ArrayRows

    def __init__(self, rows: ArrayRows, cv: Any, groups: Any = None, *, classifier: bool = False) -> None:
        assert rows.y is not None
        y = rows.y[:, 0] if rows.y.shape[1:] == (1,) else rows.y
        self.rows, every = rows, np.arange(rows.n_rows)
        counts = np.ones(rows.n_rows, bool) if rows.weight is None else rows.weight > 0
        self.n_counted = int(counts.sum())
        if cv is None or isinstance(cv, Integral):  # then rows that do not count must not move the boundaries
            every, y, groups = every[counts], y[counts], None
        splits = check_cv(cv, y, classifier=classifier).split(np.empty((len(y), 0)), y, groups)
        self.splits = [
            tuple(part[counts[part]] for part in (every[train], every[test])) for train, test in splits
        ]
        self.splits = [split for split in self.splits if len(split[0]) and len(split[1])]
        if not self.splits:
            raise DataError("No split of cv has both training and test rows with a weight above zero.")

    def __len__(self) -> int:
        return len(self.splits)

    def _take(self, indices: Integers) -> ArrayRows:
        is_range = indices[-1] - indices[0] == len(indices) - 1 and (np.diff(indices) == 1).all()
        return self.rows.take(slice(indices[0], indices[-1] + 1) if is_range else indices)

    def train(self, fold: int) -> ArrayRows:
        return self._take(self.splits[fold][0])

    def test(self, fold: int) -> ArrayRows:
        return self._take(self.splits[fold][1])

    def _is_partition(self) -> bool:
        def covers(*parts: Integers) -> bool:
            joined = np.concatenate(parts)
            return len(joined) == self.n_counted and np.bincount(joined).max() == 1

        return covers(*(test for _, test in self.splits)) and all(covers(*split) for split in self.splits)


class ContiguousFolds(Folds):
    """The folds of an unshuffled KFold, which need no list of rows."""

    rows: PartitionedRows

    def __init__(self, rows: PartitionedRows, cv: Any) -> None:
        count = 5 if cv is None else cv
        if not (isinstance(count, Integral) and 2 <= int(count) <= rows.n_rows):
            raise UsageError(f"For rows that are not in memory, cv must be a number of folds. Got {cv!r}.")
        size, longer = divmod(rows.n_rows, int(count))
        ends = [fold * size + min(fold, longer) for fold in range(int(count) + 1)]
        self.rows, self.tests = rows, [range(*pair) for pair in pairwise(ends)]

    def __len__(self) -> int:
        return len(self.tests)

    def train(self, fold: int) -> Rows:
        return self.rows.within(
            [range(self.tests[fold].start), range(self.tests[fold].stop, self.rows.n_rows)]
        )

    def test(self, fold: int) -> Rows:
        return self.rows.within([self.tests[fold]])


def folds_of(rows: ArrayRows | PartitionedRows, cv: Any, groups: Any) -> Folds:
    return IndexedFolds(rows, cv, groups) if isinstance(rows, ArrayRows) else ContiguousFolds(rows, cv)


def _squared_errors(models: Linear, batch: Batch) -> Sums:
    y, weight = batch.targets(), batch.weights()
    errors = models.scores(batch.X).reshape(len(y), -1, y.shape[1]) - y[:, None]
    return Sums((np.tensordot(weight, np.square(errors, out=errors), 1), weight.sum()))


def held_out_errors(models: Linear, test: Rows) -> Floats:
    """Mean squared errors, of shape (models, targets), for models that are stacked one after another."""
    squares, weight = test.reduce(partial(_squared_errors, models), work=1 + len(models.coef) / 4)
    return squares / weight
