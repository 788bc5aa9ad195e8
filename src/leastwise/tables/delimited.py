"""Reading delimited text: work out its layout from the first lines, then tokenise the rest."""

import codecs
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Integers
from leastwise.tables import limits
from leastwise.tables.cells import Cells
from leastwise.tables.dialect import choose_dialect, separator_name
from leastwise.tables.findings import Findings
from leastwise.tables.header import HEAD_ROWS, Row, Start, find_start
from leastwise.tables.hints import plain_columns
from leastwise.tables.numbers import read_plain_numbers
from leastwise.tables.options import ReadOptions
from leastwise.tables.schema import Schema
from leastwise.tables.source import Bytes, decoded, not_text
from leastwise.tables.strict import Dialect
from leastwise.tables.tidy import report_start, tidy
from leastwise.tables.tokenise import records, tokenise

_HEAD_BYTES = 2**17
_FEWEST_HEAD_LINES = 12
_LINE_END = re.compile(rb"\r\n?|\n")


class Layout(NamedTuple):
    """How to cut up a file: its rows of data begin at byte `offset`, after the `head` rows up to `start`."""

    dialect: Dialect
    head: list[Row]
    start: Start
    offset: int

    @property
    def header(self) -> Row | None:
        return self.head[self.start.row] if self.start.headed else None

    @property
    def first_row(self) -> int:
        return self.start.row + self.start.headed + 1

    def numbered(self, frame: pl.DataFrame, first_row: int) -> Cells:
        rows = np.arange(first_row, first_row + frame.height)
        return Cells(frame, rows, self.start.headed, self.dialect.separator)


def head_of(data: Bytes) -> str:
    """Enough whole lines from the top to judge the layout by."""
    ends = (found.end() for found in _LINE_END.finditer(data))
    end = len(data)
    for count, position in enumerate(ends):
        if position > _HEAD_BYTES and (count >= _FEWEST_HEAD_LINES or position > 64 * _HEAD_BYTES):
            end = position
            break
    if end > 8 * limits.MOST_CELL_CHARACTERS:
        raise limits.cell_too_long(1)
    head = decoded(data[:end])
    if "\0" in head[:100].rstrip("\0") and head[:100].count("\0") > len(head[:100]) // 4:
        raise not_text(1)
    return head


def find_layout(head: str, dialect: Dialect, options: ReadOptions, schema: Schema | None) -> Layout:
    """The layout of a file that begins with `head`."""
    text = head.removeprefix("\ufeff")
    wanted = HEAD_ROWS + (options.header if isinstance(options.header, int) else 0)
    raw = list(itertools.islice(records(text, dialect, strict=False), wanted))
    rows = [[cell.strip() for cell in row] for row in raw]
    if rows and re.fullmatch('"?sep=.?"?', "".join(rows[0]), re.IGNORECASE):
        rows[0] = []
    start = find_start(rows, options.header, schema)
    above = raw[: start.row + start.headed]
    n_lines = len(above) + sum(len(_LINE_END.findall(cell.encode())) for row in above for cell in row)
    data = head.encode()
    ends = [
        len(codecs.BOM_UTF8) * (text != head),
        *(end.end() for end in itertools.islice(_LINE_END.finditer(data), n_lines)),
    ]
    return Layout(dialect, rows, start, ends[-1] if len(ends) > n_lines else len(data))


def read_delimited(
    data: Bytes,
    options: ReadOptions,
    schema: Schema | None,
    verbatim: Sequence[str] | None,
    findings: Findings,
) -> Cells:
    """The file's cells as text, though in a large file columns of plain numbers may come as numbers.

    That is never so for the columns named in `verbatim`, or for any if it is None.
    """
    layout, body, lengths = read_grid(data, options, schema, verbatim, findings)
    return tidy(body, lengths, layout.header, schema, findings)


def read_grid(
    data: Bytes,
    options: ReadOptions,
    schema: Schema | None,
    verbatim: Sequence[str] | None,
    findings: Findings,
) -> tuple[Layout, Cells, Integers]:
    """The layout, and every row below the header with the number of cells that it was written with."""
    head = head_of(data)
    dialect = choose_dialect(head.removeprefix("\ufeff"), options, schema)
    layout, frame, lengths = _best_reading(data, head, dialect, options, schema, verbatim)
    if options.separator is None:
        findings.guess("separator", separator_name(dialect.separator), "--separator")
    if options.quote is None and layout.dialect.quote != '"':
        findings.guess("quote", layout.dialect.quote or "none", "--quote")
    if layout.dialect.quote != dialect.quote:
        findings.note(
            "Quotation marks do not follow CSV's rules here, so they are read as ordinary characters."
        )
    report_start(layout.head, layout.start, options, findings)
    return layout, layout.numbered(frame, layout.first_row), lengths


def _best_reading(
    data: Bytes,
    head: str,
    dialect: Dialect,
    options: ReadOptions,
    schema: Schema | None,
    verbatim: Sequence[str] | None,
) -> tuple[Layout, pl.DataFrame, Integers]:
    """The file by CSV's rules for quotes or, if it breaks them, by another rule that makes it rectangular."""

    def reading(dialect: Dialect) -> tuple[Layout, pl.DataFrame, Integers]:
        layout = find_layout(head, dialect, options, schema)
        width = layout.start.width
        floats = set() if verbatim is None else plain_columns(data, dialect, layout.header, width, verbatim)
        return layout, *read_rows(data, layout, floats, layout.offset, layout.first_row)

    def rectangular(dialect: Dialect) -> tuple[Layout, pl.DataFrame, Integers] | None:
        try:
            layout, frame, lengths = reading(dialect)
        except DataError:
            return None
        return (layout, frame, lengths) if ((lengths == 0) | (lengths >= frame.width)).all() else None

    if options.quote is not None or data.find(dialect.quote.encode(), 0) < 0:
        return reading(dialect)
    plain = dialect._replace(quote="")
    try:
        found = reading(dialect)
    except DataError:
        escaped = data.find(b'\\"', 0) >= 0 and rectangular(dialect._replace(backslash=True))
        if other := escaped or rectangular(plain):
            return other
        raise
    # Two stray marks can pair up and swallow the lines between them. Each of those lines is then a full row.
    if found[1].width > 1 and _has_rows_inside_cells(found[1], dialect.separator):
        return rectangular(plain) or found
    return found


def read_rows(
    data: Bytes, layout: Layout, floats: set[int], start: int, first_row: int
) -> tuple[pl.DataFrame, Integers]:
    """The rows from byte `start`, and their lengths. Columns in `floats` are numbers if they prove to be."""
    width = layout.start.width
    frames: list[pl.DataFrame] = []
    lengths: list[Integers] = [np.zeros(0, np.int32)]
    for cells, some in tokenise(data, layout.dialect, width, start=start, first_row=first_row, floats=floats):
        if floats and pl.Float64 not in cells.dtypes:
            numbers = {at: read_plain_numbers(cells[:, at]) for at in floats}
            if failed := {at for at, column in numbers.items() if column is None}:
                others = floats - failed if len(frames) < 3 else set()
                return read_rows(data, layout, others, start, first_row)
            cells = cells.with_columns(numbers.values())
        frames.append(cells)
        lengths.append(some)
    empty = pl.DataFrame(schema={str(at): pl.String for at in range(width)})
    return pl.concat(frames or [empty]), np.concatenate(lengths)


def _has_rows_inside_cells(frame: pl.DataFrame, separator: str) -> bool:
    if separator != "\t":  # with commas, such a cell is far more often a real paragraph
        return False
    return bool(frame.select(pl.any_horizontal(pl.col(pl.String).str.contains("\n.*\t")).any()).item())
