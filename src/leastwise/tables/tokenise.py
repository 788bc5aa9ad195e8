"""Cutting delimited bytes into cells, once the dialect is known.

Polars takes blocks that are strict, rectangular CSV. It misreads some others without an error (spaces
before a quote, quotes inside a cell, short rows), so those go to the standard library's reader.
"""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Integers
from leastwise.tables import limits
from leastwise.tables.findings import quoted
from leastwise.tables.options import SPACES
from leastwise.tables.source import Bytes, decoded

BLOCK_BYTES = 2**23
_CELLS_AT_ONCE = 2**20


class Dialect(NamedTuple):
    """An empty `separator` means one column, and an empty `quote` that quotation marks are plain text."""

    separator: str = ","
    quote: str = '"'
    backslash: bool = False  # whether a quote inside a quoted cell is written \" and not ""


class Block(NamedTuple):
    """Rows of cells, null where empty, in columns "0", "1", …; and how many cells each row really had."""

    cells: pl.DataFrame
    lengths: Integers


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
        f"(?<![^{ends}]){pad}({quote}(?:[^{quote}]++|{quote}{quote})*+{quote}){pad}(?![^{ends}])", r"\1", text
    )


def tokenise(
    data: Bytes, dialect: Dialect, width: int, *, start: int = 0, first_row: int = 1
) -> Iterator[Block]:
    """The rows of data[start:], which must begin and end between rows, as blocks of `width` columns.

    Every row is kept, empty ones too. One with text beyond `width` cells is an error.
    """
    while start < len(data):
        piece, whole = _next_piece(data, start, dialect)
        block = _by_polars(piece, dialect, width) if whole else None
        for each in (
            [block] if block else _by_python(decoded(piece, first_line=first_row), dialect, width, first_row)
        ):
            _check_cell_sizes(each.cells, len(piece), first_row)
            first_row += each.cells.height
            yield each
        start += len(piece)


def _next_piece(data: Bytes, start: int, dialect: Dialect) -> tuple[bytes, bool]:
    """A block of whole rows and True or, if quoting is too loose to find a row's end, all the rest."""
    quote, size = dialect.quote.encode(), BLOCK_BYTES
    while True:
        piece = data[start : data.find(b"\n", start + size) + 1 or len(data)]
        if not quote or quote not in piece:
            return piece, True
        text = np.frombuffer(piece, np.uint8)
        quotes = np.flatnonzero(text == ord(quote))
        if dialect.backslash or not _quotes_are_strict(text, quotes, dialect):
            return data[start:], False
        if len(quotes) % 2 == 0:
            return piece, True
        for opening in quotes[::-2][:1000]:  # end at the last line break that is outside quotes
            closed = quotes[np.searchsorted(quotes, opening) - 1] if opening > quotes[0] else 0
            if end := piece.rfind(b"\n", closed, opening) + 1:
                return piece[:end], True
        if start + len(piece) == len(data):
            return piece, False
        size *= 2


def _quotes_are_strict(text: Integers, quotes: Integers, dialect: Dialect) -> bool:
    """Whether quotes open only at the start of a cell and close only at its end, doubled ones apart."""
    is_edge = np.zeros(256, bool)
    is_edge[list(f"{dialect.separator}{dialect.quote}\r\n".encode())] = True
    before, after = text.take(quotes[::2] - 1, mode="clip"), text.take(quotes[1::2] + 1, mode="clip")
    return bool(is_edge[before].all() and is_edge[after].all())


def _by_polars(piece: bytes, dialect: Dialect, width: int) -> Block | None:
    """The block, or None unless Polars is sure to read it rightly."""
    if dialect.separator in ("", SPACES):
        return None
    text = np.frombuffer(piece, np.uint8)
    if b"\r" in piece and (text.take(np.flatnonzero(text == 13) + 1, mode="clip") != 10).any():
        return None
    if piece.startswith((b"x", b"\x1f", b"(", codecs.BOM_UTF8)):  # or Polars may take it for compressed data
        piece = codecs.BOM_UTF8 + piece
    try:
        cells = pl.read_csv(
            piece,
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote or None,
            schema={str(position): pl.String for position in range(width)},
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None
    if cells[:, -1].has_nulls():  # an empty last cell looks just like a short row, so count the separators
        separators = np.count_nonzero(text == ord(dialect.separator))
        if dialect.quote and dialect.quote.encode() in piece:
            inside = cells.select(pl.all().str.count_matches(dialect.separator, literal=True).sum())
            separators -= sum(inside.row(0))
        if separators != cells.height * (width - 1):
            return None
    return Block(cells, np.full(cells.height, width, np.int32))


def _by_python(text: str, dialect: Dialect, width: int, first_row: int) -> Iterator[Block]:
    reader = records(text, dialect, first_row)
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
    return bool(cells) and re.match(r"\s*(#(?![A-Z/0]+[!?]|N/A|[0-9])|//)", cells[0]) is not None


def _check_cell_sizes(cells: pl.DataFrame, n_bytes: int, first_row: int) -> None:
    if n_bytes > limits.MOST_CELL_CHARACTERS:
        too_long = cells.select(
            pl.any_horizontal(pl.col(pl.String).str.len_chars() > limits.MOST_CELL_CHARACTERS)
        )
        if too_long.to_series().any():
            raise limits.cell_too_long(first_row + too_long.to_series().arg_true()[0])
