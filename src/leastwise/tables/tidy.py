"""Taking out what is not data from a file's or sheet's grid of text, and naming the columns that remain."""

from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Array, Integers
from leastwise.tables.cells import Cells, NoRows, stripped
from leastwise.tables.findings import Findings, counted, note_on_rows, quoted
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
    data, lengths = data_rows(body, lengths, header, findings)
    return named(data, lengths, column_names(data, header, schema, findings), findings)


def data_rows(
    body: Cells,
    lengths: Integers,
    header: Row | None,
    findings: Findings,
    *,
    is_top: bool = True,
    is_bottom: bool = True,
) -> tuple[Cells, Integers]:
    """The rows that are data, and their lengths. A piece of a file may lack its top and its bottom."""
    first = int(body.rows[0]) if len(body.rows) else 0
    width = body.frame.width

    def kept_lengths() -> Integers:
        return lengths if len(lengths) == len(body.rows) else lengths[body.rows - first]

    empty = _rows_where(body.frame, [""] * width)
    findings.skipped(body.rows[empty], "empty row")
    body = body.without_rows(empty)
    comments = _comments(body, kept_lengths() < width)
    findings.skipped(body.rows[comments], "comment row")
    body = body.without_rows(comments)
    if header and width > 1:
        repeats = _rows_where(body.frame, header + [""] * (width - len(header)))
        findings.skipped(body.rows[repeats], "repeated header")
        body = body.without_rows(repeats)
        body = without_units(body, findings) if is_top else body
    if is_bottom:
        body = without_footer(body, kept_lengths() < width, findings, is_whole=is_top)
    return body, kept_lengths()


def column_names(
    body: Cells, header: Row | None, schema: Schema | None, findings: Findings
) -> dict[int, str]:
    """The name of the column at each position. An empty one that has no name is left out."""
    if not len(body.rows):
        raise NoRows("There is a header but no rows. If that line is data, pass --header no.")
    return _name_by_header(body, header, findings) if header else _name_by_position(body, schema, findings)


def named(body: Cells, lengths: Integers, names: dict[int, str], findings: Findings) -> Cells:
    columns = body.frame.get_columns()
    for at, column in enumerate(columns):
        if at not in names and not _is_empty(column):  # the names were settled from another piece of the file
            row = body.rows[(stripped(column) != "").arg_true()[0]]
            raise DataError(f"Row {row:,} has a value in column {at + 1}, which has no name. Give it one.")
    short = body.rows[lengths < len(names)]
    if len(short):
        after = ": the last columns are taken as missing there."
        findings.note(note_on_rows(short, "", "row", f" with fewer than {len(names)} cells", after))
    return replace(body, frame=pl.DataFrame([columns[at].alias(name) for at, name in names.items()]))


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


def _name_by_header(body: Cells, header: Row, findings: Findings) -> dict[int, str]:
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
    return dict(zip(kept, names, strict=True))


def _name_by_position(body: Cells, schema: Schema | None, findings: Findings) -> dict[int, str]:
    kept = list(range(body.frame.width))
    known = schema.positions if schema else {}
    for edge in -1, 0:
        while len(kept) not in known and len(kept) > 1 and _is_empty(body.frame[:, kept[edge]]):
            kept.pop(edge)
    _report_empty(body.frame.width - len(kept), findings)
    return dict(zip(kept, numbered(len(kept)), strict=True))


def _report_empty(count: int, findings: Findings) -> None:
    if count:
        findings.note(f"Skipped {counted(count, 'empty column')} with no name.")
