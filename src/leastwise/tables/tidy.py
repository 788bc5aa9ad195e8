"""Taking out what is not data from a file's or sheet's grid of text, and naming the columns that remain."""

from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Array, Integers
from leastwise.tables.cells import Cells, stripped
from leastwise.tables.findings import Findings, counted, quoted, row_list
from leastwise.tables.footer import without_footer, without_units
from leastwise.tables.header import Row, Start
from leastwise.tables.names import distinct_names, numbered
from leastwise.tables.options import ReadOptions
from leastwise.tables.schema import Schema
from leastwise.tables.tokenise import is_comment


def report_start(head: list[Row], start: Start, options: ReadOptions, findings: Findings) -> None:
    if options.header is None:
        choice = f"row {start.row + 1}" if start.headed else "none, so columns are named by position"
        findings.guess("header", choice, "--header")
    if start.row:
        text = next((" ".join(row).strip() for row in head[: start.row] if any(row)), "")
        findings.note(
            f"Skipped {counted(start.row, 'row')} above the table{f' ({quoted(text)})' * bool(text)}."
        )


def tidy(
    body: Cells, lengths: Integers, header: Row | None, schema: Schema | None, findings: Findings
) -> Cells:
    """The data among the rows below the header. `lengths` counts the cells that each row was written with."""
    first = int(body.rows[0]) if len(body.rows) else 0
    width = body.frame.width

    def shorter_than(count: int) -> Array:
        short = lengths < count
        return short[body.rows - first] if short.any() else short[: len(body.rows)]

    empty = _rows_where(body.frame, [""] * width)
    findings.skipped(body.rows[empty], "empty row")
    body = body.without_rows(empty)
    comments = _comments(body, shorter_than(width))
    findings.skipped(body.rows[comments], "comment row")
    body = body.without_rows(comments)
    if header and width > 1:
        repeats = _rows_where(body.frame, header + [""] * (width - len(header)))
        findings.skipped(body.rows[repeats], "repeated header")
        body = without_units(body.without_rows(repeats), findings)
    body = without_footer(body, shorter_than(width), findings)
    if not len(body.rows):
        raise DataError("There is a header but no rows. If that line is data, pass --header no.")
    named = _name_by_header(body, header, findings) if header else _name_by_position(body, schema, findings)
    short = body.rows[shorter_than(named.width)]
    if len(short):
        findings.note(
            f"{counted(len(short), 'row')} with fewer than {named.width} cells ({row_list(short)}): "
            "the last columns are taken as missing there."
        )
    return replace(body, frame=named)


def _rows_where(frame: pl.DataFrame, cells: Row) -> Array:
    """A mask of the rows that hold just these cells. One column mostly ends the search."""
    mask = np.zeros(frame.height, bool)
    columns = sorted(
        zip(frame, cells, strict=False), key=lambda pair: (pair[0].dtype == pl.String, pair[0].null_count())
    )
    found = None
    for column, cell in columns:
        some = column if found is None else column.gather(found)
        matches = (
            (stripped(some) == cell if column.dtype == pl.String else some.is_null()).arg_true().to_numpy()
        )
        found = matches if found is None else found[matches]
        if not len(found):
            break
    mask[found] = True
    return mask


def _comments(body: Cells, short: Array) -> Array:
    mask = np.zeros(len(short), bool)
    for index, cell in zip(np.flatnonzero(short), body.frame[:, 0].filter(short), strict=True):
        mask[index] = isinstance(cell, str) and is_comment([cell])
    return mask


def _is_empty(column: pl.Series) -> bool:
    return not (stripped(column.head(20)) != "").any() and not (stripped(column) != "").any()


def _names_rows(column: pl.Series) -> bool:
    """Whether cells all differ, and are words or rising integers. A split decimal is neither."""
    numbers = stripped(column).cast(pl.Int64, strict=False)
    return bool(column.is_unique().all()) and (numbers.has_nulls() or numbers.is_sorted())


def _name_by_header(body: Cells, header: Row, findings: Findings) -> pl.DataFrame:
    columns = body.frame.get_columns()
    if len(header) == len(columns) - 1 and not _is_empty(columns[-1]) and _names_rows(columns[0]):
        findings.note(
            "The header is one name short, so the first column is taken for row names, as R writes them."
        )
        header = ["row", *header]
    elif extra := [column for column in columns[len(header) :] if not _is_empty(column)]:
        raise DataError(
            f"The header has {counted(len(header), 'name')}, but rows have {len(header) + len(extra)} cells. "
            "Name every column and put quotes round cells that hold the separator, "
            "or check --separator and --header."
        )
    header = header + [""] * (len(columns) - len(header))
    if (
        is_comment(header)
        and header[0].lstrip("#/ ")
        and header[0][1] == " "
        and not header[0].startswith("# of ")
    ):
        header = [header[0].lstrip("#/ "), *header[1:]]
    kept = [at for at, column in enumerate(columns) if header[at] or not _is_empty(column)]
    _report_empty(len(columns) - len(kept), findings)
    names = distinct_names([header[at] for at in kept], findings)
    return pl.DataFrame([columns[at].alias(name) for at, name in zip(kept, names, strict=True)])


def _name_by_position(body: Cells, schema: Schema | None, findings: Findings) -> pl.DataFrame:
    columns = body.frame.get_columns()
    known = schema.positions if schema else {}
    for edge in -1, 0:
        while len(columns) not in known and len(columns) > 1 and _is_empty(columns[edge]):
            columns.pop(edge)
    _report_empty(body.frame.width - len(columns), findings)
    return pl.DataFrame(
        [column.alias(name) for column, name in zip(columns, numbered(len(columns)), strict=True)]
    )


def _report_empty(count: int, findings: Findings) -> None:
    if count:
        findings.note(f"Skipped {counted(count, 'empty column')} with no name.")
