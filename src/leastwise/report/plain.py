"""Records as the plain values of JSON."""

import dataclasses
import datetime
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl


def plain(value: Any) -> Any:
    """Records and named tuples become objects, a frame a list of them, and NaN and infinity null."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, pl.DataFrame):
        return plain(value.to_dicts())
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | pl.Series):
        return [plain(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)
