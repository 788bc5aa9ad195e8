"""The quick route through delimited text: Polars, for blocks that it is sure to read rightly.

It misreads some others without an error (spaces before a quote, quotes inside a cell, a lone carriage
return), and does not tell a short row from empty cells, so the bytes are checked here first.
"""

import codecs
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.record import Array, Integers
from leastwise.tables.limits import check_cells
from leastwise.tables.options import SPACES

_LINE_FEED, _RETURN = 10, 13


class Dialect(NamedTuple):
    """An empty `separator` means one column, and an empty `quote` that quotation marks are plain text."""

    separator: str = ","
    quote: str = '"'
    backslash: bool = False  # whether a quote inside a quoted cell is written \" and not ""


class Block(NamedTuple):
    """Rows of cells, null where empty, in columns "0", "1", …; and how many cells each row really had."""

    cells: pl.DataFrame
    lengths: Integers


def read_strict(piece: bytes, dialect: Dialect, width: int, floats: Collection[int]) -> Block | None:
    """The rows in these bytes, or None unless they are strict CSV of at most `width` columns."""
    text = np.frombuffer(piece, np.uint8)
    if width > 50:
        check_cells(width * int(np.count_nonzero(text == _LINE_FEED)), 10 * len(piece))
    if dialect.separator in ("", SPACES) or dialect.backslash:
        return None
    if b"\r" in piece and np.greater(text[:-1] == _RETURN, text[1:] == _LINE_FEED).any():
        return None
    quoted = dialect.quote and dialect.quote.encode() in piece
    quotes = np.flatnonzero(text == ord(dialect.quote)) if quoted else np.zeros(0, np.intp)
    if not quotes_are_strict(text, quotes, dialect):
        return None
    if piece.startswith((b"x", b"\x1f", b"(", codecs.BOM_UTF8)):  # or Polars may take it for compressed data
        piece = codecs.BOM_UTF8 + piece
    try:
        cells = pl.read_csv(
            piece,
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote or None,
            schema={str(at): pl.Float64 if at in floats else pl.String for at in range(width)},
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return read_strict(text.tobytes(), dialect, width, ()) if floats else None
    lengths = _lengths(cells, text, quotes, dialect.separator)
    return Block(cells, lengths) if len(lengths) == cells.height else None


def quotes_are_strict(text: Array, quotes: Integers, dialect: Dialect) -> bool:
    """Whether quotes open only at the start of a cell and close only at its end, doubled ones apart."""
    is_edge = np.zeros(256, bool)
    is_edge[list(f"{dialect.separator}{dialect.quote}\r\n".encode())] = True
    before, after = text.take(quotes[::2] - 1, mode="clip"), text.take(quotes[1::2] + 1, mode="clip")
    return len(quotes) % 2 == 0 and bool(is_edge.take(before).all() and is_edge.take(after).all())


def _lengths(cells: pl.DataFrame, text: Array, quotes: Integers, separator: str) -> Integers:
    """The number of cells that each row was written with; zero for an empty line."""
    full = np.full(cells.height, cells.width, np.int32)
    if not cells[:, -1].has_nulls():
        return full
    separators_before = _counter(text == ord(separator))
    at_quotes = separators_before(quotes)
    quoted = at_quotes[1::2] - at_quotes[::2]
    if cells.width > 1 and separators_before(np.array(len(text))) - quoted.sum() == full.sum() - len(full):
        return full
    ends = np.flatnonzero(text == _LINE_FEED)
    ends = ends if text[-1] == _LINE_FEED else np.append(ends, len(text))
    quotes_before = np.searchsorted(quotes, ends)
    outside = quotes_before % 2 == 0
    ends, quoted_before = ends[outside], np.append(0, np.cumsum(quoted))[quotes_before[outside] // 2]
    lengths = 1 + np.diff(separators_before(ends) - quoted_before, prepend=0)
    sizes = np.diff(ends, prepend=-1) - 1
    lengths[sizes <= (text.take(ends - 1, mode="clip") == _RETURN)] = 0
    return lengths.astype(np.int32)


def _counter(mask: Array) -> Callable[[Integers], Integers]:
    """A function that says how many of a mask's entries are true before each position. It counts by 64s."""
    packed = np.zeros(8 * (len(mask) // 64 + 1), np.uint8)
    packed[: (len(mask) + 7) // 8] = np.packbits(mask, bitorder="little")
    words = packed.view("<u8")
    through_word = np.cumsum(np.bitwise_count(words), dtype=np.int64)

    def before(positions: Integers) -> Integers:
        word, bit = positions >> 6, (positions & 63).astype(np.uint64)
        return through_word.take(word) - np.bitwise_count(words.take(word) >> bit)

    return before
