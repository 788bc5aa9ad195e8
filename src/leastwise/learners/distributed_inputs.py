"""Checked rows from Dask collections. Each partition is checked by the worker that holds it."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from leastwise.errors import DataError
from leastwise.learners import inputs
from leastwise.record import Array
from leastwise.rows.dask_source import DaskPartitions, example_of
from leastwise.rows.finite import require_finite
from leastwise.rows.matrix import readonly
from leastwise.rows.partitioned import Listed, PartitionedRows, naming_partition
from leastwise.rows.source import ArrayRows


class _Checks(NamedTuple):
    """`estimator` is an unfitted twin that knows the columns, so that workers are sent no model."""

    estimator: Any
    targets: str | None  # "numbers" or "labels"
    check_finite: bool


def _weights(weight: Any, n_rows: int) -> Array | None:
    """Unlike the whole, one partition may have no weight at all."""
    if weight is not None and np.shape(weight) == (n_rows,) and not np.any(weight):
        return readonly(np.zeros(n_rows))
    return inputs.checked_weights(weight, n_rows)


def _survey(checks: _Checks, number: int, contents: Any) -> Listed:
    """How many rows count, and their distinct labels."""
    X, y, weight = contents
    if X.shape[0] == 0:
        return Listed([(0, None)])
    with naming_partition(number):
        weight = _weights(weight, X.shape[0])
        labels = (
            inputs.class_codes(checks.estimator, y, X.shape[0])[0] if checks.targets == "labels" else None
        )
    return Listed([(X.shape[0] if weight is None else np.count_nonzero(weight), labels)])


def _load(checks: _Checks, classes: Array | None, number: int, contents: Any) -> ArrayRows:
    (X, y, weight), estimator = contents, checks.estimator
    names = estimator.__dict__.get("feature_names_in_")
    with naming_partition(number):
        X = inputs.checked_matrix(estimator, X, reset=False)
        if checks.check_finite:
            require_finite(X, names, allow_nan=estimator._takes_nan)
        if classes is not None:
            labels, codes = inputs.class_codes(estimator, y, X.shape[0])
            y = readonly(np.searchsorted(classes, labels).astype(np.int32)[codes])
        elif checks.targets:
            y = inputs.numeric_targets(estimator, y, X.shape[0]).reshape(X.shape[0], -1)
        return ArrayRows(X, y, _weights(weight, X.shape[0]), names).without_zero_weights()


def dask_rows(
    estimator: Any, X: Any, y: Any, weight: Any, targets: str | None, *, reset: bool, check_finite: bool
) -> PartitionedRows:
    """Takes one pass if it must find the classes, the rows of zero weight, or the partitions' sizes."""
    inputs.checked_matrix(estimator, example_of(X), reset=reset)
    twin = clone(estimator).set_callbacks()
    inputs.checked_matrix(twin, example_of(X), reset=True)
    if targets:
        inputs.require_target(estimator, y)
    partitions, checks = DaskPartitions(X, y, weight), _Checks(twin, targets, check_finite)
    sizes, classes = partitions.counts, None
    if targets == "labels" or weight is not None or np.isnan(sizes).any():
        surveyed = partitions.fold(partial(_survey, checks), range(len(partitions)))
        sizes = [size for size, _ in surveyed]
        if targets == "labels" and any(sizes):
            found = np.concatenate([labels for _, labels in surveyed if labels is not None])
            classes = inputs.class_codes(estimator, found, len(found))[0]
    if not any(sizes):
        raise DataError("X has no rows, or none with a weight above zero.")
    return PartitionedRows(partitions, np.array(sizes, np.int64), partial(_load, checks, classes), classes)
