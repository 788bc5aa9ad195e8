"""Taking out what is not data from a file's or sheet's grid of text, and naming the columns that remain."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Array, Integers
from leastwise.tables.cells import Cells
from leastwise.tables.findings import Findings, counted, quoted, row_list
from leastwise.tables.header import Row, Start, is_value
from leastwise.tables.names import distinct_names, numbered
from leastwise.tables.numbers import NEVER_A_VALUE, mark_in_evidence, read_numbers, with_mark
from leastwise.tables.options import ReadOptions
from leastwise.tables.schema import Schema
from leastwise.tables.tokenise import is_comment

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean)\b.{0,20}|合计|合計", re.IGNORECASE
)
_MOST_FOOTER_ROWS = 20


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
    empty = _rows_where(body.frame, [""] * width)
    findings.skipped(body.rows[empty], "empty row")
    body = body.without_rows(empty)
    comments = _comments(body, lengths[body.rows - first] < width)
    findings.skipped(body.rows[comments], "comment row")
    body = body.without_rows(comments)
    if header and width > 1:
        repeats = _rows_where(body.frame, header + [""] * (width - len(header)))
        findings.skipped(body.rows[repeats], "repeated header")
        body = body.without_rows(repeats)
    body = _without_footer(body, lengths[body.rows - first] < width, findings)
    if not len(body.rows):
        raise DataError("There is a header but no rows. If that line is data, pass --header no.")
    named = _name_by_header(body, header, findings) if header else _name_by_position(body, schema, findings)
    short = body.rows[lengths[body.rows - first] < named.width]
    if len(short):
        findings.note(
            f"{counted(len(short), 'row')} with fewer than {named.width} cells ({row_list(short)}): "
            "the last columns are taken as missing there."
        )
    return replace(body, frame=named)


def _stripped(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars().fill_null("")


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
            (_stripped(some) == cell if column.dtype == pl.String else some.is_null()).arg_true().to_numpy()
        )
        found = matches if found is None else found[matches]
        if not len(found):
            break
    mask[found] = True
    return mask


def _row(frame: pl.DataFrame, index: int) -> Row:
    return ["" if cell is None else str(cell).strip() for cell in frame.row(index)]


def _comments(body: Cells, short: Array) -> Array:
    mask = np.zeros(len(short), bool)
    for index, cell in zip(np.flatnonzero(short), body.frame[:, 0].filter(short), strict=True):
        mask[index] = isinstance(cell, str) and is_comment([cell])
    return mask


def _without_footer(body: Cells, short: Array, findings: Findings) -> Cells:
    """Drop totals and notes from the end."""
    end = height = len(body.rows)
    while end > max(1, height - _MOST_FOOTER_ROWS):
        row = _row(body.frame, end - 1)
        apart = (
            bool((np.diff(body.rows[max(0, end - 4) : end]) > 1).any()) and body.rows[1] == body.rows[0] + 1
        )
        if _is_total(row, body.frame[: end - 1]):
            findings.skipped(body.rows[end - 1 : end], "totals row")
        elif _is_remark(row, body.frame[: min(end - 1, 50)], short[end - 1] or apart):
            findings.note(
                f"Skipped row {body.rows[end - 1]}, a note below the table ({quoted(max(row, key=len))})."
            )
        else:
            break
        end -= 1
    return body.without_rows(np.arange(height) >= end)


def _holds_values(column: pl.Series) -> bool:
    cells = [cell for cell in _stripped(column.head(50)) if cell.lower() not in NEVER_A_VALUE]
    return 2 * sum(map(is_value, cells)) > len(cells)


def _is_remark(row: Row, above: pl.DataFrame, set_apart: bool) -> bool:
    """Whether a last row is a lone piece of text, such as "Source: census", and not a row with gaps."""
    filled = [at for at, cell in enumerate(row) if cell]
    if len(filled) != 1 or len(row) == 1 or is_value(cell := row[filled[0]]) or cell.lower() in NEVER_A_VALUE:
        return False
    column = above[:, filled[0]]
    if _holds_values(column):
        return True
    known = _stripped(column)
    return (
        filled == [0]
        and cell not in known
        and ((" " in cell and set_apart) or (": " in cell and not known.str.contains(": ").any()))
    )


def _is_total(row: Row, above: pl.DataFrame) -> bool:
    """Whether a last row sums the rows above. A firm named Total is data, so a label alone is not enough."""
    words = [at for at, cell in enumerate(row) if cell.lower() not in NEVER_A_VALUE and not is_value(cell)]
    labelled = len(words) == 1 and _TOTAL.fullmatch(row[words[0]]) is not None
    if above.height < 2 or (words and not labelled):
        return False
    if labelled and _holds_values(above[:, words[0]]):
        return True
    values = [at for at, cell in enumerate(row) if is_value(cell)]
    if labelled:
        if not values:
            return row[words[0]] not in above[:, words[0]]
        return any(_sums_up(row[at], above[:, at], or_averages=True) for at in values)
    # With no label, every number must be a sum, and the row must have a gap or several of them.
    return (
        above.height > 3
        and len(values) > (all(row))
        and all(_sums_up(row[at], above[:, at]) for at in values)
    )


def _sums_up(cell: str, column: pl.Series, or_averages: bool = False) -> bool:
    if not or_averages and len(column) > 1000 and not _exceeds(cell, column.head(1000)):
        return False
    total, numbers = _numbers(cell, column)
    if total is None or not len(numbers):
        return False
    if or_averages:  # a displayed total is rounded, as are its terms
        return bool(np.isclose(total, [numbers.sum(), numbers.mean()], rtol=0.005, atol=0).any())
    return bool(np.count_nonzero(numbers) > 2 and np.isclose(total, numbers.sum(), rtol=1e-9, atol=0))


def _exceeds(cell: str, column: pl.Series) -> bool:
    """A quick test that spares summing a long column: a total of so many rows lies outside their range."""
    total, numbers = _numbers(cell, column)
    return total is not None and len(numbers) > 0 and not numbers.min() <= total <= numbers.max()


def _numbers(cell: str, column: pl.Series) -> tuple[float | None, Array]:
    if column.dtype != pl.String:
        return float(cell), column.drop_nulls().to_numpy()
    readings = read_numbers(pl.concat([pl.Series([cell]), _stripped(column)]))
    numbers = with_mark(readings, mark_in_evidence(readings) or ".")
    return numbers[0], numbers[1:].drop_nulls().to_numpy()


def _is_empty(column: pl.Series) -> bool:
    return not (_stripped(column.head(20)) != "").any() and not (_stripped(column) != "").any()


def _name_by_header(body: Cells, header: Row, findings: Findings) -> pl.DataFrame:
    columns = body.frame.get_columns()
    if len(header) == len(columns) - 1 and not _is_empty(columns[-1]) and columns[0].is_unique().all():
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
