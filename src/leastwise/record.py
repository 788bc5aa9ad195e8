"""Frozen plain data: the form of every fitted model, and all that a model file can hold."""

from dataclasses import dataclass
from typing import Any, dataclass_transform

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Array = NDArray[Any]


@dataclass_transform(frozen_default=True, eq_default=False)
class Record:
    """Base of frozen dataclasses whose fields are arrays, scalars, text, containers or other records."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def check(self) -> None:
        """Raise ValueError unless the fields fit together.

        The loader calls this on records from a file. Kernels check no bounds, so a record must
        vouch here for every shape and index that one of them will follow.
        """


def require(condition: object, what: str) -> None:
    """Raise ValueError, naming `what` should have held, unless it does."""
    if not condition:
        raise ValueError(f"expected {what}")


def require_array(array: Array, dtype: DTypeLike, *shape: int | None) -> None:
    """Require an array of this type and shape; None allows any length along its axis."""
    require(
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)),
        f"an array of {np.dtype(dtype)} with shape {shape}",
    )


def require_indices(indices: Array, bound: int) -> None:
    """Require that every index lies in range(bound)."""
    require(indices.size == 0 or (indices.min() >= 0 and indices.max() < bound), f"indices below {bound}")
