"""Checks of X, targets and weights. Plain input takes a short path; the rest goes to scikit-learn."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from leastwise.errors import DataError, UsageError
from leastwise.record import Array, Floats, Integers
from leastwise.rows.dask_source import is_dask
from leastwise.rows.matrix import Matrix, Sparse, readonly
from leastwise.rows.partitioned import PartitionedRows

_CSR = sparse.csr_matrix, sparse.csr_array
_POLARS_NUMBERS = {
    "Float32",
    "Float64",
    *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
}


def _is_plain(array: Any) -> bool:
    return type(array) is np.ndarray and array.dtype.kind in "fiub" and array.size > 0


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def _names_of_plain_frame(X: Any) -> list[str] | None:
    """The columns of a pandas or Polars frame, if it holds only ordinary numbers under distinct names."""
    library = type(X).__module__.partition(".")[0] if type(X).__name__ == "DataFrame" else None
    if library == "pandas" and all(map(_is_numpy_number, set(X.dtypes.values))):
        names = X.columns.tolist()
    elif library == "polars" and set(map(str, X.dtypes)) <= _POLARS_NUMBERS:
        names = X.columns
    else:
        return None
    return names if len(X) and set(map(type, names)) == {str} and len(set(names)) == len(names) else None


def _plain_vector(values: Any) -> Any:
    """A pandas or Polars series of ordinary numbers as an array. Anything else is unchanged."""
    if type(values).__name__ != "Series" or not hasattr(values, "to_numpy"):
        return values
    is_plain = _is_numpy_number(values.dtype) or (
        hasattr(values, "has_nulls") and str(values.dtype) in _POLARS_NUMBERS
    )
    return values.to_numpy() if is_plain else values


def checked_matrix(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """X as a matrix of numbers, which may still be integers or not finite.

    With `reset` the estimator learns the number and names of the columns; without, X must match them.
    """
    known = estimator.__dict__.get("feature_names_in_")
    is_rows = (
        type(X) in _CSR and X.dtype.kind == "f" and 0 not in X.shape and get_tags(estimator).input_tags.sparse
    )
    if (is_rows or _is_plain(X)) and X.ndim == 2 and known is None:
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return Sparse.of(X) if is_rows else X
    elif names := _names_of_plain_frame(X):
        if reset:
            estimator.feature_names_in_, estimator.n_features_in_ = np.array(names, object), len(names)
        if reset or (known is not None and names == known.tolist()):
            return X.to_numpy()
    if isinstance(X, Sparse):
        X = X.to_scipy()
    if is_dask(X) or isinstance(X, PartitionedRows):
        raise UsageError(
            f"This method of {type(estimator).__name__} needs all its rows in memory, and will not gather "
            "them unasked. Pass X.compute(), or a sample of it."
        )
    if np.ma.is_masked(X):  # converting would drop the mask, and use the values under it
        X = X.astype(np.float64).filled(np.nan)
    formats = ["csr"] if get_tags(estimator).input_tags.sparse else False
    X = validate_data(estimator, X, reset=reset, accept_sparse=formats, ensure_all_finite=False)
    if sparse.issparse(X):
        return Sparse.of(X)
    return X if X.dtype.kind in "fiub" else X.astype(np.float64)


def _require_one_each(name: str, values: Array, n_rows: int) -> None:
    if len(values) != n_rows:
        raise DataError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows "
            f"and {name} has {len(values)}."
        )


def require_target(estimator: Any, y: Any) -> None:
    if y is None:
        raise DataError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")


def numeric_targets(estimator: Any, y: Any, n_rows: int) -> Floats:
    """Finite float64 targets, in one dimension or, if the estimator takes several, as given."""
    require_target(estimator, y)
    y = _plain_vector(y)
    if not _is_plain(y) or y.ndim not in (1, 2):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", ensure_all_finite=False)
    if y.ndim != 1 and not get_tags(estimator).target_tags.multi_output:
        y = column_or_1d(y, warn=True)
    _require_one_each("y", y, n_rows)
    y = np.ascontiguousarray(y, dtype=np.float64)
    if not (finite := np.isfinite(y)).all():
        row = int(np.argwhere(~finite)[0, 0])
        kind = "NaN" if np.isnan(y[row]).any() else "infinity"
        raise DataError(
            f"Input y contains {kind} (first at row {row}). Drop the rows that have no finite target."
        )
    return readonly(y)


def _encode_integers(y: Integers) -> tuple[Array, Integers]:
    low, high = int(y.min()), int(y.max())
    if high - low > 4 * len(y) or high >= 2**63:
        return np.unique(y, return_inverse=True)
    shifted = y.astype(np.intp, copy=False) - low if low else y.astype(np.intp, copy=False)
    present = np.bincount(shifted) > 0
    codes = shifted if present.all() else (np.cumsum(present) - 1)[shifted]
    return (np.flatnonzero(present) + low).astype(y.dtype), codes


def _encode_objects(y: Array) -> tuple[Array, Integers]:
    """Hash the labels and sort only the distinct ones: sorting every string would outlast most fits."""
    labels = y.tolist()
    try:
        distinct = sorted(set(labels))
    except TypeError:
        raise DataError(
            "Unknown label type: y mixes kinds of label, or has missing ones. "
            "Drop the rows without a label, and make the rest all text or all numbers."
        ) from None
    code = {label: index for index, label in enumerate(distinct)}
    return np.array(distinct, dtype=y.dtype), np.fromiter(
        map(code.__getitem__, labels), np.int32, len(labels)
    )


def class_codes(estimator: Any, y: Any, n_rows: int) -> tuple[Array, Integers]:
    """The sorted distinct labels, and for each row the int32 index of its label among them."""
    require_target(estimator, y)
    y = _plain_vector(y)
    if type(y) is not np.ndarray or y.ndim != 1:
        y = column_or_1d(y, warn=True)
    _require_one_each("y", y, n_rows)
    if y.dtype.kind in "iub":
        classes, codes = _encode_integers(y)
    elif y.dtype.kind in "OU":
        classes, codes = _encode_objects(y)
        if not isinstance(classes[0], str):
            check_classification_targets(y)
    elif y.dtype.kind == "f" and np.abs(y).max() < 2**53 and ((whole := y.astype(np.int64)) == y).all():
        classes, codes = _encode_integers(whole)
        classes = classes.astype(y.dtype)
    else:
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        classes, codes = np.unique(y, return_inverse=True)
    return classes, readonly(codes.astype(np.int32))


def checked_weights(weight: Any, n_rows: int) -> Floats | None:
    if weight is None:
        return None
    weight = np.asarray(weight, dtype=np.float64, order="C")
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise DataError(
            f"sample_weight has shape {weight.shape}, but there must be one for each of {n_rows} rows."
        )
    if not (weight.min() >= 0 and 0 < weight.max() < np.inf):
        if not weight.any():
            raise DataError("Sample weights are all zero; at least one weight must be non-zero.")
        row = int(np.argmin((weight >= 0) & (weight < np.inf)))
        raise DataError(
            "Negative values, NaN and infinity are not allowed in sample_weight, "
            f"which is {weight[row]} at row {row}."
        )
    return readonly(weight)


def class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    """The factor on each class's weights, given the total weight that each has to begin with."""
    if isinstance(class_weight, str):  # "balanced"
        present = totals > 0
        return np.divide(totals.sum() / present.sum(), totals, out=np.zeros(len(totals)), where=present)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise UsageError(f"class_weight names {unknown}, but the classes are {labels}.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    if not (np.isfinite(factors).all() and factors.min() >= 0 and factors @ totals > 0):
        raise UsageError(f"class_weight must be finite, not negative and not all zero. Got {class_weight}.")
    return factors
