"""Cutting delimited bytes into cells, once the dialect is known.

Blocks of strict CSV take a quick route; the standard library's reader takes all others.
"""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from leastwise.compute.threads import parallel_map
from leastwise.errors import DataError
from leastwise.tables import limits
from leastwise.tables.findings import quoted
from leastwise.tables.options import SPACES
from leastwise.tables.source import Bytes, decoded
from leastwise.tables.strict import Block, Dialect, read_strict

BLOCK_BYTES = 2**24
_BLOCKS_AT_ONCE = 32
_CELLS_AT_ONCE = 2**20


class BrokenQuoting(DataError):
    """The text does not follow CSV's rules for quotation marks."""


def records(text: str, dialect: Dialect, first_row: int = 1, *, strict: bool = True) -> Iterator[list[str]]:
    """Each row's cells, for any dialect and line ending. An empty line is a row of no cells."""
    separator, quote = dialect.separator or "\0", dialect.quote
    if quote and quote in text:
        text = _unpadded(text, dialect)
    lines: Iterator[str] = io.StringIO(text, newline="")
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MOST_CELL_CHARACTERS))
    reader = csv.reader(
        lines,
        delimiter=separator,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        escapechar="\\" if dialect.backslash else None,
        skipinitialspace=separator == SPACES,
        strict=strict,
    )
    row = first_row
    try:
        for cells in reader:
            limits.check_columns(len(cells))
            yield cells
            row += 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise limits.cell_too_long(row) from None
        raise BrokenQuoting(
            f"Row {row:,} has a quotation mark that is left open, or text after a closing one. Correct it "
            "(a mark inside a quoted cell is written twice), or pass --quote none."
        ) from None


def _unpadded(text: str, dialect: Dialect) -> str:
    """The text without spaces round its quoted cells."""
    if dialect.separator == SPACES or dialect.backslash:
        return text
    ends, quote = re.escape(dialect.separator) + r"\r\n", re.escape(dialect.quote)
    pad = " *+" if dialect.separator == "\t" else "[ \t]*+"
    return re.sub(
        f"(?<![^{ends}]){pad}({quote}(?:[^{quote}]++|{quote}{quote})*+(?:{quote}|\\Z)){pad}(?![^{ends}])",
        r"\1",
        text,
    )


def tokenise(
    data: Bytes,
    dialect: Dialect,
    width: int,
    *,
    start: int = 0,
    first_row: int = 1,
    floats: Collection[int] = (),
) -> Iterator[Block]:
    """The rows of data[start:], which must begin and end between rows, as blocks of `width` columns.

    Every row is kept, empty ones too. One with text beyond `width` cells is an error. The columns at the
    positions in `floats` may come as Float64, in blocks where they hold nothing but plain numbers.
    """
    # Any line break is taken for the end of a row, until a block turns out to end inside quotes.
    heeded = ""
    while spans := list(itertools.islice(_spans(data, start, heeded), _BLOCKS_AT_ONCE)):
        quick = parallel_map(lambda span: read_strict(data[span], dialect, width, floats), spans)
        for span, block in zip(spans, quick, strict=True):
            if not block and heeded != dialect.quote and span.stop < len(data):
                heeded = dialect.quote
                break
            try:
                blocks = [block] if block else list(_by_python(data[span], dialect, width, first_row))
            except BrokenQuoting:  # a loose quote may have put this span's end inside a cell
                if span.stop == len(data):
                    raise
                yield from _by_python(data[start:], dialect, width, first_row)
                return
            for each in blocks:
                _check_cell_sizes(each.cells, span.stop - start, first_row)
                first_row += each.cells.height
                yield each
            start = span.stop


def _spans(data: Bytes, start: int, quote: str) -> Iterator[slice]:
    """Stretches of about a block that end at a line break after an even number of quotes."""
    mark = quote.encode()

    def quotes_in(start: int, end: int) -> int:
        if not mark or data.find(mark, start, end) < 0:
            return 0
        return int(np.count_nonzero(np.frombuffer(data, np.uint8, end - start, start) == ord(mark)))

    while start < len(data):
        end = data.find(b"\n", start + BLOCK_BYTES) + 1 or len(data)
        count = quotes_in(start, end) if end < len(data) else 0
        while count % 2 and (closing := data.find(mark, end)) >= 0:
            end = data.find(b"\n", closing) + 1 or len(data)
            count += quotes_in(closing, end)
        yield slice(start, end)
        start = end


def _by_python(piece: bytes, dialect: Dialect, width: int, first_row: int) -> Iterator[Block]:
    reader = records(decoded(piece, first_line=first_row), dialect, first_row)
    while rows := list(itertools.islice(reader, max(16, _CELLS_AT_ONCE // width))):
        lengths = np.fromiter(map(len, rows), np.int32, len(rows))
        for index in np.flatnonzero(lengths != width):
            row = rows[index]
            if is_comment(row):
                row, lengths[index] = [dialect.separator.join(row)], 1
            elif extra := "".join(row[width:]).strip():
                raise DataError(
                    f"Row {first_row + index:,} has {len(row):,} cells where the table has {width:,} columns "
                    f"({quoted(extra)} is left over). Put quotes round a cell that holds the separator, or "
                    "check --separator, --quote and --header."
                )
            rows[index] = row[:width] + [""] * (width - len(row))
        flat = pl.Series(list(itertools.chain.from_iterable(rows)), dtype=pl.String).replace("", None)
        yield Block(pl.DataFrame({str(at): flat.gather_every(width, at) for at in range(width)}), lengths)
        first_row += len(rows)


def is_comment(cells: list[str]) -> bool:
    """Whether a row opens like a comment. #N/A and #12 are cells."""
    return bool(cells) and re.match(r"\s*(#(?![A-Z/0]+[!?]|N/A|[0-9])|//|```)", cells[0]) is not None


def _check_cell_sizes(cells: pl.DataFrame, n_bytes: int, first_row: int) -> None:
    most = limits.MOST_CELL_CHARACTERS
    for column in cells if n_bytes > most else ():
        if column.dtype == pl.String and (column.str.len_bytes() > most).any():
            too_long = (column.str.len_chars() > most).arg_true()
            if len(too_long):
                raise limits.cell_too_long(first_row + too_long[0])
