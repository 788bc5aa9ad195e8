"""Sources that bring their own names and types: data frames, Parquet and JSON Lines."""

import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import DataError, UsageError
from leastwise.tables import limits
from leastwise.tables.cells import Cells
from leastwise.tables.findings import Findings, quoted
from leastwise.tables.names import distinct_names, numbered
from leastwise.tables.source import Bytes, decoded

_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:')


def is_json(data: Bytes) -> bool:
    return _JSON.match(data[:4096]) is not None


def read_json(data: Bytes, findings: Findings) -> Cells:
    """JSON Lines, or one array of objects."""
    text = decoded(data).removeprefix("\ufeff").strip()
    read = pl.read_json if text.startswith("[") else pl.read_ndjson
    try:
        return from_frame(read(io.BytesIO(text.encode()), infer_schema_length=None), findings)
    except pl.exceptions.PolarsError as error:
        raise DataError(
            f"{_json_fault(text) or _first_line(error)} JSON Lines has one whole object on each line."
        ) from None


def _json_fault(text: str) -> str | None:
    import json

    for number, line in enumerate([text] if text.startswith("[") else text.split("\n")):
        try:
            json.loads(line.strip() or "{}")
        except json.JSONDecodeError as error:
            return f"Line {number + error.lineno:,} is not valid JSON ({error.msg})."
    return None


def read_parquet(data: Bytes, findings: Findings) -> Cells:
    try:
        file = pl.scan_parquet(data[:])
        limits.check_columns(len(file.collect_schema()))
        return from_frame(file.collect(), findings)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"The Parquet file is damaged or cut short. {_first_line(error)}") from None


def _first_line(error: BaseException) -> str:
    return f"The reader says: {quoted(str(error).partition(chr(10))[0], 200)}."


def from_frame(source: Any, findings: Findings) -> Cells:
    """A pandas, Polars or Arrow frame, a mapping of names to columns, or a two-dimensional array."""
    named = [flat for name, column in _columns(source) for flat in _flattened(name, column)]
    limits.check_columns(len(named))
    if len({len(column) for _, column in named}) > 1:
        raise DataError("The columns differ in length.")
    if not named or not len(named[0][1]):
        raise DataError("The table has no rows." if named else "The table has no columns.")
    names = distinct_names([name for name, _ in named], findings)
    frame = pl.DataFrame([column.alias(name) for name, (_, column) in zip(names, named, strict=True)])
    return Cells(frame, np.arange(1, frame.height + 1), headed=not isinstance(source, np.ndarray))


def _columns(source: Any) -> list[tuple[str, pl.Series]]:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = dict(zip(numbered(source.shape[1]), source.T, strict=True))
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas, where a named index is data too
        levels = [
            (name, source.index.get_level_values(name).to_series())
            for name in source.index.names
            if name and name not in source.columns
        ]
        return [(str(name), _from_pandas(column)) for name, column in (*levels, *source.items())]
    if isinstance(source, Mapping):
        return [(str(name), _from_sequence(column)) for name, column in source.items()]
    if isinstance(source, pl.DataFrame) or hasattr(source, "__arrow_c_stream__"):
        return [(column.name, column) for column in pl.DataFrame(source)]
    raise UsageError(
        f"Expected a path or a pandas, Polars or Arrow data frame, not a {type(source).__name__}."
    )


def _from_pandas(column: Any) -> pl.Series:
    """Needs no Arrow library, and takes columns of mixed objects."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiubMm":
        values = column.to_numpy()
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values)
    series = _from_sequence(column.astype(object).where(column.notna(), None).tolist())
    return series.cast(pl.String).cast(pl.Categorical) if column.dtype.name == "category" else series


def _from_sequence(values: Any) -> pl.Series:
    if hasattr(values, "iloc"):
        return _from_pandas(values)
    if isinstance(values, pl.Series) or (isinstance(values, np.ndarray) and values.dtype != object):
        return pl.Series(values)
    values = list(values)
    try:
        series = pl.Series(values)
        if series.dtype != pl.Object and len(set(map(type, values)) - {type(None)}) <= 1:
            return series
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _flattened(name: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """A nested object as columns named `outer.inner`, and a list as the text of its items."""
    if isinstance(column.dtype, pl.Struct):
        for inner in column.struct.unnest():
            yield from _flattened(f"{name}.{inner.name}", inner)
    elif column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        cells = (", ".join(map(str, cell)) if isinstance(cell, list) else cell for cell in column.to_list())
        yield name, pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    else:
        yield name, column
