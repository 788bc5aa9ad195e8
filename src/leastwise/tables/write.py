"""Writing results, so that a user's text stays text in a spreadsheet and in a terminal."""

import gzip
import io
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from leastwise.errors import UsageError
from leastwise.tables.atomic import atomic_write

Destination = str | os.PathLike[str] | None

# C0 and C1 control codes but tab and line breaks, and the marks that reorder text on a screen.
_CONTROL = "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_UNSAFE_IN_A_CELL = re.compile(f"[{_CONTROL}]|\r(?!\n)")
_UNSAFE_IN_A_LINE = re.compile(f"[{_CONTROL}\t\n\r\u2028\u2029]")
_FORMULA = r"^\s*[=+\-@＝＋－＠]\s*\S"
_SIGNED_NUMBER = r"^\s*[+-]\s?\p{Sc}?[0-9.,]*[0-9][0-9.,]*([eE][+-]?[0-9]+)?\s?[%\p{Sc}]?\s*$"
_IN_A_FOLDER = {".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson"}
_UNWRITABLE = {".xlsx", ".xls", ".xlsb", ".xlsm", ".ods", ".zip", ".bz2", ".xz", ".zst"}


def _spelled_out(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def printable(text: str) -> str:
    """A name or cell for one line of a terminal, with control codes spelled out. Markup is left alone."""
    return _UNSAFE_IN_A_LINE.sub(_spelled_out, text)


def _inert(cells: pl.Series) -> pl.Series:
    """Cells with control codes spelled out, and an apostrophe before what a spreadsheet would run."""
    unsafe = cells.filter(cells.str.contains(f"[{_CONTROL}\r]")).unique()
    if len(unsafe):
        cells = cells.replace(unsafe, [_UNSAFE_IN_A_CELL.sub(_spelled_out, cell) for cell in unsafe])
    cell = pl.first()
    formula = cell.str.contains(_FORMULA) & ~cell.str.contains(_SIGNED_NUMBER)
    return cells.to_frame().select(pl.when(formula).then("'" + cell).otherwise(cell)).to_series()


def write_csv(frame: pl.DataFrame, file: BinaryIO, *, separator: str = ",", header: bool = True) -> None:
    """Append rows, safely escaped, to an open file. A list in a cell gets commas between its items."""
    columns = []
    for position, named in enumerate(frame):
        column = named.alias("cell")  # Polars would take a name such as * for a pattern
        if isinstance(column.dtype, pl.List):
            column = column.cast(pl.List(pl.String)).list.join(", ")
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = _inert(column.cast(pl.String))
        columns.append(column.alias(str(position)))
    options: dict[str, Any] = {"separator": separator, "include_header": False}
    if header:
        names = _inert(pl.Series(frame.columns, dtype=pl.String))
        file.write(names.to_frame().transpose().write_csv(**options).encode())
    # Python does the writing, so that a closed pipe or a full disk raises its usual OSError.
    for rows in pl.DataFrame(columns).iter_slices(100_000):
        file.write(rows.write_csv(**options).encode())


def write_table(table: pl.DataFrame | Mapping[str, Any], destination: Destination = None) -> None:
    """Write a Polars frame, or a mapping of names to columns, whole or not at all.

    The name's ending picks the format: .parquet, .jsonl, .json, .tsv, or else CSV, with .gz for packed text.
    None or "-" is CSV on standard output. Only CSV and TSV escape anything.
    """
    write_frames([table if isinstance(table, pl.DataFrame) else pl.DataFrame(dict(table))], destination)


def write_frames(frames: Iterable[pl.DataFrame], destination: Destination) -> None:
    """As `write_table`, for a table that comes in one or more frames, which are not held."""
    if destination is None or destination == "-":
        sys.stdout.flush()
        _write(frames, sys.stdout.buffer, ".csv", None)
        sys.stdout.buffer.flush()
        return
    check_table_name(destination)
    path = Path(destination)
    name, folder = path.name.lower(), None if path.exists() and not path.is_file() else path.parent
    with atomic_write(destination) as file:
        if name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                _write(frames, packed, Path(name).with_suffix("").suffix, folder)
        else:
            _write(frames, file, Path(name).suffix, folder)


def _write(frames: Iterable[pl.DataFrame], file: Any, suffix: str, folder: Path | None) -> None:
    if suffix in (".parquet", ".pq"):
        _write_parquet(frames, file, folder)
        return
    for number, frame in enumerate(frames):
        if suffix == ".json":
            rows = frame.write_json()[1:-1]
            file.write((("," * bool(rows) if number else "[") + rows).encode())
        elif suffix in (".jsonl", ".ndjson"):
            file.write(frame.write_ndjson().encode())
        else:
            write_csv(frame, file, separator="\t" if suffix == ".tsv" else ",", header=not number)
    if suffix == ".json":
        file.write(b"]")


def _write_parquet(frames: Iterable[pl.DataFrame], file: Any, folder: Path | None) -> None:
    """Polars cannot append to a Parquet file, so the frames wait in `folder` until the last has come."""
    with tempfile.TemporaryDirectory(prefix=".leastwise-", dir=folder) as waiting:
        parts = []
        for number, frame in enumerate(frames):
            part, content = Path(waiting, str(number)), io.BytesIO()
            frame.write_parquet(content, compression="lz4")
            part.write_bytes(content.getbuffer())
            parts.append(pl.scan_parquet(part, glob=False))
        try:
            pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # which is how Polars passes on a full disk
            raise OSError(str(error)) from None


def is_table_name(name: str) -> bool:
    """Whether a file of this name is read when its folder is. Spark's _SUCCESS and hidden files are not."""
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    return suffix in _IN_A_FOLDER and not name.startswith((".", "_"))


def check_table_name(destination: Destination) -> None:
    """Refuse a name that promises a format which is not written."""
    if destination is not None and (suffix := Path(destination).suffix.lower()) in _UNWRITABLE:
        raise UsageError(f"Cannot write {suffix} files. Use .csv, which spreadsheets open, or .parquet.")


def check_destination(destination: Destination, inputs: Iterable[Any] = ()) -> None:
    """Before any work is done, refuse an output that cannot be written or would replace one of `inputs`."""
    if destination is None or destination == "-":
        return
    check_table_name(destination)
    path = Path(destination)
    if path.is_dir():
        raise UsageError(f"{printable(str(path))} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise UsageError(f"Cannot write {printable(str(path))}: its folder does not exist.")
    for source in (one for some in inputs for one in (some if isinstance(some, list | tuple) else [some])):
        if not isinstance(source, str | os.PathLike) or not Path(source).exists():
            continue
        if path.parent.samefile(source) and is_table_name(path.name):
            raise UsageError(
                f"{printable(str(path))} would become part of the input folder. Write it somewhere else."
            )
        if path.is_file() and path.samefile(source):
            raise UsageError(
                f"{printable(str(path))} is an input, and would be overwritten. Choose another name."
            )


def beside(kept: pl.DataFrame, results: pl.DataFrame | Mapping[str, Any]) -> pl.DataFrame:
    """Kept columns, then results. A kept column with a result's name gets `input_` before its own."""
    frame = results if isinstance(results, pl.DataFrame) else pl.DataFrame(dict(results))
    taken, columns = {*kept.columns, *frame.columns}, []
    for column in kept:
        name = column.name
        while column.name in frame.columns and name in taken:
            name = f"input_{name}"
        taken.add(name)
        columns.append(column.alias(name))
    return pl.DataFrame([*columns, *frame])
