"""Sources that bring their own names and types: data frames, Parquet and JSON Lines."""

import contextlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import DataError, UsageError
from leastwise.tables import limits
from leastwise.tables.cells import Cells, NoRows
from leastwise.tables.findings import Findings, quoted
from leastwise.tables.names import distinct_names, numbered
from leastwise.tables.source import Bytes, decoded
from leastwise.tables.tokenise import is_comment

_DEEPEST = 10

_COMMENTS = rb"(?:\s*(?://|#|```).*\n)*+"
_JSON = re.compile(rb"(?:\xef\xbb\xbf)?" + _COMMENTS + rb'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:')


def is_json(data: Bytes) -> bool:
    return _JSON.match(data[:4096]) is not None


def read_json(data: Bytes, findings: Findings) -> Cells:
    """JSON Lines, or one array of objects."""
    text = decoded(data).removeprefix("\ufeff")
    if text.lstrip().startswith("["):
        objects = _parsed(text, 0)
        rows = list(range(1, len(objects) + 1))
    else:
        lines = {number: line for number, line in enumerate(re.split("\r\n?|\n", text), 1) if line.strip()}
        findings.skipped([number for number, line in lines.items() if is_comment([line])], "comment row")
        rows = [number for number, line in lines.items() if not is_comment([line])]
        objects = [_parsed(lines[number], number - 1) for number in rows]
    flat = [dict(_fields(one, row)) for one, row in zip(objects, rows, strict=True)]
    names = dict.fromkeys(name for fields in flat for name in fields)
    limits.check_columns(len(names))
    limits.check_cells(len(names) * len(flat), 10 * len(text))
    cells = from_frame({name: [fields.get(name) for fields in flat] for name in names}, findings)
    return replace(cells, rows=np.array(rows))


def _parsed(text: str, lines_before: int) -> Any:
    """Python's parser takes NaN, integers of any length and a field whose type varies; Polars' does not."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"Line {lines_before + getattr(error, 'lineno', 1):,} is not valid JSON "
            f"({getattr(error, 'msg', 'it is too long or too deep')}). "
            "JSON Lines has one whole object on each line."
        ) from None


def _fields(one: Any, row: int, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """An object's values, with those of a nested one named `outer.inner`."""
    if not isinstance(one, dict):
        raise DataError(f"Row {row:,} is not a JSON object with a value for each column.")
    for name, value in one.items():
        if isinstance(value, dict) and prefix.count(".") < _DEEPEST:
            yield from _fields(value, row, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def is_parquet(data: Bytes) -> bool:
    return data[:4] == b"PAR1" and (data[-4:] == b"PAR1" or data[4:5] < b" ")


@contextlib.contextmanager
def parquet_faults() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"The Parquet file is damaged or cut short. {_first_line(error)}") from None


def parquet_shape(file: pl.LazyFrame) -> tuple[int, int]:
    """The rows and columns, from the file's metadata alone."""
    with parquet_faults():
        width = len(file.collect_schema())
        limits.check_columns(width)
        return file.select(pl.len()).collect().item(), width


def read_parquet(data: Bytes, findings: Findings) -> Cells:
    with parquet_faults():
        file = pl.scan_parquet(data[:])
        limits.check_cells(math.prod(parquet_shape(file)), limits.MOST_PACKING_RATIO * len(data))
        return from_frame(file.collect(), findings)


def _first_line(error: BaseException) -> str:
    return f"The reader says: {quoted(str(error).partition(chr(10))[0], 200)}."


def from_frame(source: Any, findings: Findings) -> Cells:
    """A pandas, Polars or Arrow frame, a mapping of names to columns, or a two-dimensional array."""
    named = [flat for name, column in _columns(source) for flat in _flattened(name, column)]
    limits.check_columns(len(named))
    if len({len(column) for _, column in named}) > 1:
        raise DataError("The columns differ in length.")
    if not named:
        raise DataError("The table has no columns.")
    if not len(named[0][1]):
        raise NoRows("The table has no rows.")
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
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int, float} or (len(kinds) == 1 and kinds.isdisjoint((list, tuple, dict))):
        with contextlib.suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            series = pl.Series(values, dtype=pl.Float64 if float in kinds else None)
            if series.dtype != pl.Object:
                return series
    return pl.Series([None if value is None else _text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return text.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair


def _flattened(name: str, column: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    """A nested object as columns named `outer.inner`, and a list as the text of its items."""
    column = column.alias("cell")
    if isinstance(column.dtype, pl.Struct):
        for inner in column.struct.unnest():
            yield from _flattened(f"{name}.{inner.name}", inner)
    elif column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        yield (
            name,
            pl.Series([None if cell is None else _text(cell) for cell in column.to_list()], dtype=pl.String),
        )
    else:
        yield name, column
