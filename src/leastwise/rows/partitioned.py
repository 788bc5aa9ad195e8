"""Rows that come in partitions, each of which fits in memory though the whole may not."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np

from leastwise.errors import DataError
from leastwise.record import Array, Integers
from leastwise.rows.matrix import stacked
from leastwise.rows.source import ArrayRows, Batch, S, even_draws

_PROBE_ROWS = 256

# Turns what a partition holds, given with its number, into rows. It runs where the partition is.
Load = Callable[[int, Any], ArrayRows]


class Partitions(Protocol):
    """Somewhere that holds partitions, and can run a function on them: a cluster, or files."""

    def __len__(self) -> int: ...

    def fold(self, summarise: Callable[[int, Any], S], which: Sequence[int]) -> S:
        """Merge `summarise(number, contents)` over these partitions, in an order that `which` alone fixes."""


class Listed(list):
    """The summary that keeps every item."""

    def merge(self, other: "Listed") -> "Listed":
        return Listed([*self, *other])


def joined(batches: Sequence[Batch]) -> Batch:
    """The rows of several batches as one."""
    X, y, weight = (None if parts[0] is None else stacked(parts) for parts in zip(*batches, strict=True))
    return Batch(X, y, weight)  # type: ignore[arg-type]


@contextmanager
def naming_partition(number: int) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"In partition {number}: {error}") from None


def _chosen(load: Load, choices: dict[int, Any], number: int, contents: Any) -> ArrayRows:
    rows = load(number, contents)
    return rows if choices[number] is None else rows.take(np.r_[choices[number]])


class PartitionedRows:
    """`sizes` counts the rows that `load` gives for each partition. None of them has zero weight.

    `classes` are the labels that the targets are codes for, if they are.
    """

    def __init__(
        self, partitions: Partitions, sizes: Integers, load: Load, classes: Array | None = None
    ) -> None:
        self.partitions, self.sizes, self.load, self.classes = partitions, sizes, load, classes
        first = self._filled()[:1]
        (self._probe,) = self.each(
            lambda rows: rows.take(np.arange(min(rows.n_rows, _PROBE_ROWS))).whole(), first
        )
        probe = ArrayRows(*self._probe)
        self.n_columns, self.is_sparse = probe.n_columns, probe.is_sparse

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())

    def _filled(self) -> list[int]:
        return np.flatnonzero(self.sizes).tolist()

    def each(self, function: Callable[[ArrayRows], Any], which: Sequence[int] | None = None) -> list[Any]:
        """`function` of each partition's rows, in order."""
        load = self.load
        return self.partitions.fold(lambda *given: Listed([function(load(*given))]), which or self._filled())

    def _with(self, load: Load, sizes: Integers) -> "PartitionedRows":
        changed = copy.copy(self)
        changed.load, changed.sizes = load, sizes
        return changed

    def changed_by(self, change: Callable[[Batch], Batch]) -> "PartitionedRows":
        """The same rows with other targets or weights."""
        load = self.load
        changed = self._with(lambda *given: ArrayRows(*change(load(*given).whole())), self.sizes)
        changed._probe = change(self._probe)
        return changed

    def without_zero_weights(self) -> "PartitionedRows":
        return self

    def within(self, ranges: Sequence[range]) -> "PartitionedRows":
        """The rows at these places, which are in order and do not overlap. Other partitions are not read."""
        choices: dict[int, Any] = {}
        sizes = np.zeros_like(self.sizes)
        for number, (end, size) in enumerate(
            zip(self.sizes.cumsum().tolist(), self.sizes.tolist(), strict=True)
        ):
            parts = [
                slice(max(0, one.start - end + size), min(size, one.stop - end + size)) for one in ranges
            ]
            parts = [part for part in parts if part.start < part.stop]
            sizes[number] = sum(part.stop - part.start for part in parts)
            choices[number] = None if sizes[number] == size else tuple(parts)
        return self._with(partial(_chosen, self.load, choices), sizes)

    def reduce(self, summarise: Callable[[Batch], S], *, work: float = 1, least: int = 1) -> S:
        load = self.load
        return self.partitions.fold(
            lambda *given: load(*given).reduce(summarise, work=work, least=least), self._filled()
        )

    def batches(self, size: int) -> Iterator[Batch]:
        for number in self._filled():
            yield from self.each(lambda rows: rows, [number])[0].batches(size)

    def sample(self, count: int, seed: int = 0) -> ArrayRows:
        """The very rows that an array would give."""
        draws, ends = even_draws(self.n_rows, min(count, self.n_rows), seed), self.sizes.cumsum()
        parts = np.split(draws, np.searchsorted(draws, ends[:-1]))
        choices = {number: part - (ends[number] - self.sizes[number]) for number, part in enumerate(parts)}
        drawn = self._with(partial(_chosen, self.load, choices), np.array([len(part) for part in parts]))
        return ArrayRows(*joined(drawn.each(ArrayRows.whole)))

    def probe(self) -> Batch:
        return self._probe

    def require_finite(self) -> None:
        load = self.load

        def check(number: int, contents: Any) -> Listed:
            rows = load(number, contents)
            with naming_partition(number):
                rows.require_finite()
            return Listed()

        self.partitions.fold(check, self._filled())
