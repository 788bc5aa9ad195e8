"""The protocol by which learners read rows, and its simplest source: arrays in memory."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast

import numpy as np

from leastwise.compute.threads import parallel_fold, spans
from leastwise.record import Array, Floats
from leastwise.rows.finite import require_finite
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, readonly, take_rows


class Batch(NamedTuple):
    """Some rows, all read-only.

    `y` is absent, class codes (int32, one for each row) or numbers (float64, rows × targets).
    `weight` is absent when every row counts once.
    """

    X: Matrix
    y: Array | None = None
    weight: Floats | None = None

    def take(self, rows: slice | Array) -> "Batch":
        y, weight = (None if part is None else readonly(part[rows]) for part in (self.y, self.weight))
        return Batch(take_rows(self.X, rows), y, weight)

    def targets(self) -> Array:
        assert self.y is not None
        return self.y

    def weights(self) -> Floats:
        """A weight for each row, even where none was given."""
        return readonly(np.ones(self.X.shape[0])) if self.weight is None else self.weight


class Summary(Protocol):
    """What is known of some rows. Merging is associative, and changes neither side."""

    def merge(self, other: Self) -> Self: ...


S = TypeVar("S", bound=Summary)


class Sums(tuple):
    """The simplest summary: numbers and arrays that merge by addition."""

    def merge(self, other: "Sums") -> "Sums":
        return Sums(map(operator.add, self, other))


class Rows(Protocol):
    """Rows that may be in memory, in files or on a cluster. A learner written to this runs on all three."""

    @property
    def n_rows(self) -> int: ...

    @property
    def n_columns(self) -> int: ...

    @property
    def is_sparse(self) -> bool: ...

    def reduce(self, summarise: Callable[[Batch], S], *, work: float = 1, least: int = 1) -> S:
        """One pass, in any order: summarise each batch and merge the results.

        `work` is the rough number of operations for each entry of X, and `least` the fewest rows
        that repay the cost of a merge. Both only guide the size of batches. `summarise` must be
        free of side effects, since it may run in another process, or twice.
        """

    def batches(self, size: int, seed: int | None = None) -> Iterator[Batch]:
        """One pass, of at most `size` rows at a time: in order or, given a seed, shuffled."""

    def sample(self, count: int, seed: int = 0) -> "ArrayRows":
        """At most `count` rows, drawn evenly at random and held in memory in their original order."""

    def probe(self) -> Batch:
        """Some rows that need no pass, to show how all are stored and roughly where they lie."""

    def require_finite(self) -> None:
        """Raise a DataError that names the first column with NaN or infinity, if there is one."""


def merged(total: S | None, summary: S) -> S:
    return summary if total is None else total.merge(summary)


def even_draws(n_rows: int, count: int, seed: int) -> Array:
    """One random row from each of `count` equal stretches, which covers even sorted data evenly."""
    steps = np.arange(count + 1)
    starts = steps * (n_rows // count) + steps * (n_rows % count) // count
    return np.random.default_rng(seed).integers(starts[:-1], starts[1:])


class ArrayRows:
    """Rows in memory. Integers are converted a batch at a time, so X is never copied whole."""

    def __init__(
        self,
        X: Matrix,
        y: Array | None = None,
        weight: Floats | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self._all = Batch(X, y, weight)
        self._first_given = X  # which a subset remembers, so that an error can name a row by its place there
        self._whole: Batch | None = None
        self.y, self.weight, self.names = y, weight, names
        self.n_rows, self.n_columns = X.shape
        self.is_sparse, self._row_size = isinstance(X, Sparse), entries_per_row(X) + 4

    def whole(self) -> Batch:
        """All rows at once, for a learner that needs them so."""
        if self._whole is None:
            self._whole = self._all.take(slice(None))
        return self._whole

    def take(self, rows: slice | Array) -> "ArrayRows":
        some = ArrayRows(*self._all.take(rows), self.names)
        some._first_given = self._first_given
        return some

    def with_targets(self, y: Array | None, weight: Floats | None) -> "ArrayRows":
        return ArrayRows(self._all.X, y, weight, self.names)

    def without_zero_weights(self) -> "ArrayRows":
        return self if self.weight is None or self.weight.all() else self.take(self.weight > 0)

    def reduce(self, summarise: Callable[[Batch], S], *, work: float = 1, least: int = 1) -> S:
        parts = spans(self.n_rows, work * self._row_size, least=least)
        if len(parts) == 1:
            return summarise(self.whole())
        add: Any = merged
        return parallel_fold(lambda rows: summarise(self._all.take(rows)), parts, add, cast(S, None))

    def batches(self, size: int, seed: int | None = None) -> Iterator[Batch]:
        parts = (slice(start, start + size) for start in range(0, self.n_rows, size))
        if seed is None:
            return map(self._all.take, parts)
        order = np.random.default_rng(seed).permutation(self.n_rows)
        return (self._all.take(order[part]) for part in parts)

    def sample(self, count: int, seed: int = 0) -> "ArrayRows":
        if count >= self.n_rows:
            return self
        return self.take(even_draws(self.n_rows, count, seed))

    def probe(self) -> Batch:
        X = self._all.X
        return self.whole() if isinstance(X, Sparse) or X.dtype.kind == "f" else self.sample(256).whole()

    def require_finite(self) -> None:
        require_finite(self._first_given, self.names)


def class_totals(rows: Rows, classes: int) -> Floats:
    """The weight of each class's rows."""
    return rows.reduce(lambda batch: Sums([np.bincount(batch.targets(), batch.weight, classes)]), work=0)[0]
