"""Recognising totals and notes below a table, and a row of units below its header."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from leastwise.record import Array
from leastwise.tables.cells import Cells, stripped
from leastwise.tables.findings import Findings, quoted
from leastwise.tables.header import Row, is_value, is_word
from leastwise.tables.numbers import NEVER_A_LEVEL, mark_in_evidence, read_numbers, with_mark

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean)\b.{0,20}|合计|合計", re.IGNORECASE
)
_MOST_FOOTER_ROWS = 20
_TYPICAL_ROWS = 50
_LONG = 1000


def without_footer(body: Cells, short: Array, findings: Findings, *, is_whole: bool) -> Cells:
    """The rows without totals and notes at their end. `short` marks rows written with too few cells.

    Unless `is_whole`, these are only the last rows of the table.
    """
    end = height = len(body.rows)
    while end > max(1, height - _MOST_FOOTER_ROWS):
        row = _row(body.frame, end - 1)
        after_gap = (np.diff(body.rows[max(0, end - 4) : end]) > 1).any() and body.rows[1] == body.rows[0] + 1
        if _is_total(row, body.frame, end - 1, _sums_up if is_whole else _outweighs):
            findings.skipped(body.rows[end - 1 : end], "totals row")
        elif _is_remark(row, body.frame, end - 1, bool(short[end - 1] or after_gap)):
            findings.note(
                f"Skipped row {body.rows[end - 1]}, a note below the table ({quoted(max(row, key=len))})."
            )
        else:
            break
        end -= 1
    return body.without_rows(np.arange(height) >= end) if end < height else body


def without_units(body: Cells, findings: Findings) -> Cells:
    """The rows without a first one such as `,kg,$,-`, which has no value in any column of values."""
    if len(body.rows) < 3 or not any(row := _row(body.frame, 0)):
        return body
    if any(is_value(cell) or cell in NEVER_A_LEVEL or len(cell) > 25 for cell in row):
        return body
    if all(re.fullmatch(":?-{3,}:?", cell) for cell in row if cell):
        findings.skipped(body.rows[:1], "ruled line")
        return body.without_rows(np.arange(len(body.rows)) == 0)
    below = body.frame[1 : 1 + _TYPICAL_ROWS]
    filled = [at for at, cell in enumerate(row) if cell][:_TYPICAL_ROWS]
    others = [at for at in filled if not _holds_values(below[:, at])]
    labels_only = all(row[at] not in stripped(below[:, at]) for at in others)
    n_units = len(filled) - len(others)
    if labels_only and (
        n_units > 1 or (n_units and len(row) > 1 and not any(is_word(row[at]) for at in others))
    ):
        findings.note(
            f"Skipped row {body.rows[0]}, which gives units ({quoted(' '.join(filter(None, row)))})."
        )
        return body.without_rows(np.arange(len(body.rows)) == 0)
    return body


def _row(frame: pl.DataFrame, index: int) -> Row:
    return ["" if cell is None else str(cell).strip() for cell in frame.row(index)]


def _holds_values(column: pl.Series) -> bool:
    cells = stripped(column.head(_TYPICAL_ROWS)).to_list()
    return sum(map(is_value, cells)) > sum(map(is_word, cells))


def _is_remark(row: Row, frame: pl.DataFrame, index: int, set_apart: bool) -> bool:
    """Whether a last row is a lone piece of text, such as "Source: census", and not a row with gaps."""
    filled = [at for at, cell in enumerate(row) if cell]
    if len(filled) != 1 or len(row) == 1 or not is_word(cell := row[filled[0]]):
        return False
    top = frame[: min(index, _TYPICAL_ROWS)]
    if _holds_values(top[:, filled[0]]):
        return True
    others_are_full = all(sum(map(bool, _row(top, at))) > 1 for at in range(max(1, top.height - 3)))
    known = stripped(top[:, 0])
    unlike_them = (" " in cell and set_apart) or (
        len(row) > 2 and ": " in cell and not known.str.contains(": ").any()
    )
    return filled == [0] and others_are_full and unlike_them and cell not in known


def _is_total(row: Row, frame: pl.DataFrame, index: int, sums_up: Callable[..., bool]) -> bool:
    """Whether a last row sums the rows above. A firm named Total is data, so a label alone is not enough."""
    words = [at for at, cell in enumerate(row) if is_word(cell)]
    if index < 2 or len(words) > 1 or (words and not _TOTAL.fullmatch(row[words[0]])):
        return False
    above = frame[:index]
    values = [at for at, cell in enumerate(row) if is_value(cell)]
    if not words:  # then every number must be an exact sum, and a full row needs two
        return (
            index > 3
            and len(values) > all(row)
            and all(sums_up(row[at], above[:, at], 1e-9) for at in values)
        )
    labels = above[:, words[0]]
    if _holds_values(labels):
        return True
    if row[words[0]].lower() in stripped(labels.head(100 * _LONG)).str.to_lowercase():
        return False
    # A displayed total is rounded, as are its terms.
    if any(sums_up(row[at], above[:, at], 0.005) for at in values):
        return True
    if values and all(_averages(row[at], above[:, at]) for at in values):
        return True
    blanks = (above[:_LONG, at] for at, cell in enumerate(row) if not cell)
    return row[words[0]].lower().endswith(("total", "totals")) and any(
        (stripped(blank) != "").all() for blank in blanks
    )


def _sums_up(cell: str, column: pl.Series, tolerance: float) -> bool:
    if len(column) > _LONG:  # a total of so many lies outside their range, which spares summing the column
        total, numbers = _numbers(cell, column.head(_LONG))
        if not len(numbers) or numbers.min() <= total <= numbers.max():
            return False
    total, numbers = _numbers(cell, column)
    return bool(total and np.count_nonzero(numbers) > 1 and np.isclose(total, numbers.sum(), tolerance, 0))


def _outweighs(cell: str, column: pl.Series, tolerance: float) -> bool:
    """Whether a cell could be the sum of a far longer column that ends with this one, and no value of it."""
    total, numbers = _numbers(cell, column)
    sizes = np.abs(numbers)
    least = min(sizes.sum(), 1000 * sizes.max(initial=0.0)) * (1 - tolerance)
    return bool(np.count_nonzero(numbers) > 20 and abs(total) >= least)


def _averages(cell: str, column: pl.Series) -> bool:
    average, numbers = _numbers(cell, column)
    return bool(len(numbers) and np.isclose(average, numbers.mean(), 0.005, 0))


def _numbers(cell: str, column: pl.Series) -> tuple[float, Array]:
    """A cell's value or NaN, and the finite numbers in the column above it."""
    if column.dtype == pl.String:
        readings = read_numbers(pl.concat([pl.Series([cell]), stripped(column)]))
        numbers = with_mark(readings, mark_in_evidence(readings) or ".").to_numpy()
    else:
        numbers = np.append(float(cell), column.to_numpy())
    return numbers[0], numbers[1:][np.isfinite(numbers[1:])]
