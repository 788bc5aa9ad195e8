"""Finding where a large delimited file can be cut: between rows, and so never inside quotes."""

import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from leastwise.record import Array, Integers
from leastwise.tables import limits
from leastwise.tables.strict import Dialect, quotes_are_strict

_LINE_FEED, _RETURN = 10, 13


class Cut(NamedTuple):
    """Whole rows, which take `size` bytes from `start`."""

    start: int
    size: int
    first_row: int
    n_rows: int


def _real_quotes(block: bytes, dialect: Dialect) -> Array:
    """Where quoted cells open and close. A mark in the middle of a cell, as in 5" disk, does neither."""
    text = np.frombuffer(block, np.uint8)
    marks = np.flatnonzero(text == ord(dialect.quote))
    paired = marks[: len(marks) - len(marks) % 2]
    is_closed_or_opens_a_cell = len(paired) == len(marks) or block[marks[-1] - 1 :].startswith(
        tuple(f"{edge}{dialect.quote}".encode() for edge in (dialect.separator or "\n", "\n", dialect.quote))
    )
    if not dialect.backslash and is_closed_or_opens_a_cell and quotes_are_strict(text, paired, dialect):
        return marks
    edge, quote = re.escape(dialect.separator), re.escape(dialect.quote)
    inside = rf"[^{quote}\\]++|\\.?" if dialect.backslash else f"[^{quote}]++|{quote}{quote}"
    cell = re.compile(rf"(?<![^{edge}\r\n])[ \t]*+{quote}(?:{inside})*+(?:{quote}|\Z)".encode(), re.DOTALL)
    ends = [end for found in cell.finditer(block) for end in found.span()]
    return np.array(ends, np.intp) - 0.5  # between bytes


def row_ends(block: bytes, dialect: Dialect) -> Integers:
    """The position after each row that is known to end within a block, which begins with a row."""
    text = np.frombuffer(block, np.uint8)
    breaks = text == _LINE_FEED
    if b"\r" in block:
        breaks[:-1] |= np.greater(text[:-1] == _RETURN, breaks[1:])
    ends = np.flatnonzero(breaks)
    if dialect.quote and dialect.quote.encode() in block:
        ends = ends[np.searchsorted(_real_quotes(block, dialect), ends) % 2 == 0]
    return ends + 1


def cuts_of(file: BinaryIO, whole: Cut, dialect: Dialect, most_bytes: int) -> Iterator[Cut]:
    """Cuts of about equal size, so that the last has enough rows to tell a footer by."""
    start, row, end = whole.start, whole.first_row, whole.start + whole.size
    while start < end:
        size = -(-(end - start) // max(1, round((end - start) / most_bytes)))
        while True:
            file.seek(start)
            ends = row_ends(file.read(size), dialect)
            if len(ends) or start + size >= end:
                break
            if size > 8 * limits.MOST_CELL_CHARACTERS:
                raise limits.cell_too_long(row)
            size *= 2
        size = end - start if start + size >= end else int(ends[-1])
        n_rows = len(ends) + (not len(ends) or int(ends[-1]) < size)
        yield Cut(start, size, row, n_rows)
        start, row = start + size, row + n_rows
