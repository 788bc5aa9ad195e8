"""Rows that come in partitions, each of which fits in memory though the whole may not."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np

from leastwise.errors import DataError
from leastwise.record import Array, Integers
from leastwise.rows.matrix import entries_per_row, stacked
from leastwise.rows.source import ArrayRows, Batch, S, even_draws

_PROBE_ROWS = 256
_STRETCHES = 16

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

    `classes` are the labels that the targets are codes for, if they are. `most_held` limits the entries of X
    that are brought together to be shuffled.
    """

    def __init__(
        self,
        partitions: Partitions,
        sizes: Integers,
        load: Load,
        classes: Array | None = None,
        most_held: int = 2**24,
    ) -> None:
        self.most_held = most_held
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

    def batches(self, size: int, seed: int | None = None) -> Iterator[Batch]:
        """Every batch but the last is full, wherever the partitions end."""
        left_over: list[Batch] = []
        for rows in self._in_order() if seed is None else self._cross_sections(seed):
            for batch in rows.batches(size, seed):
                if left_over:
                    batch = joined([left_over.pop(), batch])
                if batch.X.shape[0] >= size:
                    yield batch.take(slice(0, size))
                    batch = batch.take(slice(size, None))
                left_over += [batch] * (batch.X.shape[0] > 0)
        yield from left_over

    def _in_order(self) -> Iterator[ArrayRows]:
        return (self.each(lambda rows: rows, [number])[0] for number in self._filled())

    def _cross_sections(self, seed: int) -> Iterator[ArrayRows]:
        """Sets of rows that each look like the whole, even if that is sorted.

        The partitions are divided into stretches, and a set takes one at random from each stretch. Where
        those would be too much to hold, it takes every so-many-th row of them, and they are read again.
        """
        random, filled = np.random.default_rng(seed), np.array(self._filled())
        count = -(-len(filled) // _STRETCHES)
        turn = np.concatenate([random.permutation(count) for _ in range(_STRETCHES)])[: len(filled)]
        entries = entries_per_row(self._probe.X) * self.n_rows / count
        step = math.ceil(entries / self.most_held) or 1
        for index in random.permutation(count * step):
            choices = {
                number: slice(index % step, int(self.sizes[number]), step)
                for number in filled[turn == index // step].tolist()
                if index % step < self.sizes[number]
            }
            if choices:
                chosen = self._with(partial(_chosen, self.load, choices), self.sizes)
                yield ArrayRows(*joined(chosen.each(ArrayRows.whole, list(choices))))

    def _draws(self, count: int, seed: int) -> dict[int, Integers]:
        """The very rows that an array would give, by their places in each partition."""
        draws, ends = even_draws(self.n_rows, min(count, self.n_rows), seed), self.sizes.cumsum()
        parts = np.split(draws, np.searchsorted(draws, ends[:-1]))
        return {number: part - (ends[number] - self.sizes[number]) for number, part in enumerate(parts)}

    def sample(self, count: int, seed: int = 0) -> ArrayRows:
        choices = self._draws(count, seed)
        sizes = np.array([len(part) for part in choices.values()])
        return ArrayRows(
            *joined(self._with(partial(_chosen, self.load, choices), sizes).each(ArrayRows.whole))
        )

    def without_sample(self, count: int, seed: int = 0) -> "PartitionedRows":
        """The rows that `sample` does not give."""
        load, drawn = self.load, self._draws(count, seed)

        def rest(number: int, contents: Any) -> ArrayRows:
            rows = load(number, contents)
            return rows.take(np.delete(np.arange(rows.n_rows), drawn[number]))

        return self._with(rest, self.sizes - np.array([len(part) for part in drawn.values()]))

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
