"""Dask arrays and data frames as partitions. Dask itself is imported only once one has been passed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from leastwise.compute.threads import using_threads
from leastwise.errors import DataError
from leastwise.rows.source import S

_MERGED_AT_ONCE = 16


def is_dask(data: Any) -> bool:
    return type(data).__module__.startswith("dask")


def on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask runs a task on each thread that a worker is allowed, so a task must not start more."""
    with using_threads(1):
        return function(*arguments)


def _is_array(data: Any) -> bool:
    return hasattr(data, "chunks")


def row_counts(data: Any) -> list[float]:
    """The rows in each partition; NaN where only computing it would tell."""
    return list(data.chunks[0]) if _is_array(data) else [np.nan] * data.npartitions


def blocks_of(data: Any) -> list[Any]:
    """A delayed value for each partition of rows, with all its columns."""
    if not _is_array(data):
        return list(data.to_delayed())
    return list((data.rechunk({1: -1}) if data.ndim == 2 else data).to_delayed().ravel())


def _aligned(name: str, values: Any, X: Any) -> list[Any]:
    """Targets or weights, cut into partitions as X is."""
    counts = row_counts(X)
    if values is None or np.isscalar(values):
        return [values] * len(counts)
    if not np.isnan(counts).any():
        values = values if is_dask(values) else as_dask(np.asarray(values))
        if not np.isnan(row_counts(values)).any():
            if len(values) != len(X):
                raise DataError(f"X has {len(X)} rows, but {name} has {len(values)}.")
            return blocks_of(values.rechunk({0: tuple(counts)}))
    if not is_dask(values) or len(row_counts(values)) != len(counts):
        raise DataError(
            f"{name} must be a Dask collection partitioned as X is, such as a column of the same frame."
        )
    return blocks_of(values)


def _merged(*summaries: S) -> S:
    return functools.reduce(lambda total, summary: total.merge(summary), summaries)


class DaskPartitions:
    """Each partition holds (X, y, weight). Only summaries travel, and a lost one is computed again."""

    def __init__(self, X: Any, y: Any = None, weight: Any = None) -> None:
        self.counts = row_counts(X)
        self.parts = list(
            zip(blocks_of(X), _aligned("y", y, X), _aligned("sample_weight", weight, X), strict=True)
        )

    def __len__(self) -> int:
        return len(self.parts)

    def fold(self, summarise: Callable[[int, Any], S], which: Sequence[int]) -> S:
        return _folded(summarise, {number: self.parts[number] for number in which})


def _folded(summarise: Callable[[int, Any], S], parts: dict[int, Any]) -> S:
    import dask

    # As one node of the graph, the function and the arrays that it holds are sent once.
    function = dask.delayed(_Opaque(summarise), traverse=False)
    level = [dask.delayed(on_one_thread)(function, number, part) for number, part in parts.items()]
    while len(level) > 1:
        groups = [level[start : start + _MERGED_AT_ONCE] for start in range(0, len(level), _MERGED_AT_ONCE)]
        level = [dask.delayed(_merged)(*group) for group in groups]
    return level[0].compute(optimize_graph=False)


def fold_on_cluster(summarise: Callable[[int, Any], S], items: dict[int, Any]) -> S:
    """Merge `summarise(number, item)` in order, for small items that say what a worker should read."""
    return _folded(lambda number, _: summarise(number, items[number]), dict.fromkeys(items))


def as_dask(array: Any) -> Any:
    import dask.array

    return dask.array.from_array(array, chunks=-1, name=False)


def gathered(data: Any) -> Any:
    """A delayed value that is the whole of a collection, on whichever workers need it."""
    import dask

    return dask.delayed(lambda whole: whole)(data) if is_dask(data) else dask.delayed(data, traverse=False)


def map_on_cluster(function: Callable[..., Any], tasks: Sequence[Any], *shared: Any) -> list[Any]:
    """`function(task, *shared)` for each task, where `shared` are delayed values."""
    import dask

    opaque = dask.delayed(_Opaque(lambda number, *rest: function(tasks[number], *rest)), traverse=False)
    calls = [dask.delayed(on_one_thread)(opaque, number, *shared) for number in range(len(tasks))]
    return list(dask.compute(*calls, optimize_graph=False))


class _Opaque:
    """A function that Dask treats as data."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def example_of(X: Any) -> Any:
    """One row with X's columns and types, made without computing anything."""
    if _is_array(X):
        return np.zeros((1, *X.shape[1:]), X.dtype)
    from dask.dataframe.utils import meta_nonempty

    return meta_nonempty(X._meta).iloc[:1].fillna(0)


def _of_block(function: Callable[[Any], Any], empty: Any, block: Any) -> Any:
    return function(block) if block.shape[0] else empty


def lazily(function: Callable[[Any], Any], X: Any) -> Any:
    """A Dask array of what `function`, which treats each row apart, gives for X."""
    import dask
    import dask.array

    empty = np.asarray(function(example_of(X)))[:0]
    shared = dask.delayed(_Opaque(functools.partial(_of_block, function, empty)), traverse=False)
    parts = [
        dask.array.from_delayed(
            dask.delayed(on_one_thread)(shared, block), (count, *empty.shape[1:]), meta=empty
        )
        for block, count in zip(blocks_of(X), row_counts(X), strict=True)
    ]
    return dask.array.concatenate(parts, allow_unknown_chunksizes=True)
