"""Telling labelled rows from unlabelled ones."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from leastwise.errors import DataError
from leastwise.learners import inputs
from leastwise.learners.parameters import NONE, instance, number
from leastwise.record import Array

MARKER = NONE | number() | instance(str, "text")


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA, which refuses to be true or false
        return True


def _is_marked(labels: Array, marker: Any) -> Array:
    if labels.dtype.kind == "U":  # NumPy has turned the marker into text along with the rest
        marked, opposite = labels == str(marker), labels == "1"
    else:
        marked, opposite = labels == marker, labels == 1
    are_two_classes = marker == -1 and opposite.any() and (marked | opposite).all()
    return marked & (not are_two_classes)


def split_labels(estimator: Any, y: Any, n_rows: int, marker: Any = None) -> tuple[Array, Array]:
    """A mask of the labelled rows, and their labels. None, NaN and the marker mean that there is none.

    Labels of exactly −1 and 1 are two classes, even if the marker is −1.
    """
    if y is None:
        inputs.class_codes(estimator, y, n_rows)  # which refuses it in the usual words
    # A list of text and NaN must not become all text.
    y = column_or_1d(np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y), warn=True)
    if len(y) != n_rows:
        raise DataError(
            f"X has {n_rows} rows and y has {len(y)}. Give None or NaN for a row without a label."
        )
    labelled = ~np.fromiter(map(_is_missing, y), bool, n_rows) if y.dtype == object else y == y
    if marker is not None:
        labelled[labelled] = ~_is_marked(y[labelled], marker)
    if not labelled.any():
        raise DataError("No row has a label. Label at least a few.")
    labels = y[labelled]
    if labels.dtype == object and not any(isinstance(label, str) for label in labels):
        labels = np.array(labels.tolist())
    return labelled, labels
