"""Pieces of files. Each can be read on its own, in any process that sees the file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.tables import frames
from leastwise.tables.cells import Cells
from leastwise.tables.delimited import Layout, head_of, read_grid, read_rows
from leastwise.tables.dialect import choose_dialect
from leastwise.tables.findings import Findings
from leastwise.tables.hints import LARGE_BYTES, plain_columns
from leastwise.tables.names import Names, name_key
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import read_cells, verbatim_columns
from leastwise.tables.schema import Schema
from leastwise.tables.streaming.cuts import Cut, cuts_of, row_ends
from leastwise.tables.streaming.files import File
from leastwise.tables.tidy import column_names, data_rows, named

_HEAD_BYTES = 2**18


@dataclass(frozen=True, eq=False)
class Piece:
    """A whole source, if it is small or cannot be cut."""

    file: File

    def cells(
        self, options: ReadOptions, schema: Schema | None, keep: Sequence[str], findings: Findings
    ) -> Cells:
        options = replace(options, encoding=self.file.encoding)
        return read_cells(self.file.content, options, schema, findings, keep)

    def most_rows(self, width: int) -> int:
        return table_bytes(self.file) // (4 * width)

    def glimpse(self, options: ReadOptions, most_cells: int) -> tuple[Cells, int]:
        """A few rows as they are written, and about how many rows there are."""
        cells = self.cells(replace(options, decimal=","), None, (), Findings())  # so, no numbers yet
        count = len(cells.rows)
        return cells.without_rows(np.arange(count) % -(-count * cells.frame.width // most_cells) > 0), count


@dataclass(frozen=True, eq=False)
class ParquetPiece(Piece):
    start: int
    n_rows: int
    width: int

    def most_rows(self, width: int) -> int:
        return self.n_rows

    def cells(self, *_: Any) -> Cells:
        with frames.parquet_faults():
            frame = pl.scan_parquet(self.file.content, glob=False).slice(self.start, self.n_rows).collect()
        cells = frames.from_frame(frame, Findings())
        return replace(cells, rows=cells.rows + self.start)

    def glimpse(self, options: ReadOptions, most_cells: int) -> tuple[Cells, int]:
        return replace(self, n_rows=min(self.n_rows, 1 + most_cells // self.width)).cells(), self.n_rows


@dataclass(frozen=True, eq=False)
class TextPiece(Piece):
    """The `layout` and `names` come from the top of the file, where the `plain` columns held only numbers."""

    layout: Layout
    names: dict[int, str]
    plain: frozenset[int]
    file_size: int
    cut: Cut

    def most_rows(self, width: int) -> int:
        return self.cut.n_rows

    def _cells(self, data: bytes, floats: set[int], findings: Findings) -> Cells:
        layout, (start, _, first_row, _) = self.layout, self.cut
        frame, lengths = read_rows(data, layout, floats, 0, first_row)
        place = {"is_top": start == layout.offset, "is_bottom": start + len(data) == self.file_size}
        rows = data_rows(layout.numbered(frame, first_row), lengths, layout.header, findings, **place)
        return named(*rows, self.names, findings)

    def cells(
        self, options: ReadOptions, schema: Schema | None, keep: Sequence[str], findings: Findings
    ) -> Cells:
        if self.file.size != self.file_size:
            raise DataError("The file changed while it was being read. Try again once it is complete.")
        verbatim, floats = verbatim_columns(options, schema, keep), set[int]()
        if verbatim is not None and schema is not None and (self.layout.header or not schema.headed):
            spelled = {name_key(part) for item in verbatim for part in (item, *item.split(","))}
            known = Names(schema.names if self.layout.header else schema.positions.get(len(self.names), ()))
            floats = {at for at in self.plain if name_key(self.names[at]) not in spelled}
            floats = floats if self.layout.header or all(map(known.find, self.names.values())) else set()
        return self._cells(self.file.read(self.cut.start, self.cut.size), floats, findings)

    def glimpse(self, options: ReadOptions, most_cells: int) -> tuple[Cells, int]:
        start, size, _, n_rows = self.cut
        data = self.file.read(start, min(size, size * (2 + most_cells // len(self.names)) // n_rows))
        if len(data) < size:
            ends = row_ends(data, self.layout.dialect)
            data = data[: ends[-1]] if len(ends) else self.file.read(start, size)
        return self._cells(data, set(), Findings()), n_rows


def _text_pieces(
    file: File, options: ReadOptions, schema: Schema | None, most_bytes: int, findings: Findings
) -> list[Piece]:
    size, top = file.size, file.read(0, max(most_bytes, LARGE_BYTES))
    head = top[: max(_HEAD_BYTES, top.find(b"\n", 12 * top.find(b"\n")) + 1)]
    if len(head) < size:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
        dialect = choose_dialect(head_of(head).removeprefix("\ufeff"), options, schema)
        ends = row_ends(head, dialect)
        head = head[: ends[-1]] if len(ends) and 2 * ends[-1] > len(head) else head
    layout, body, lengths = read_grid(head, options, schema, None, findings)
    body, _ = data_rows(body, lengths, layout.header, Findings(), is_bottom=len(head) == size)
    names = column_names(body, layout.header, schema, findings)
    plain = frozenset(plain_columns(top, layout.dialect, layout.header, layout.start.width, ()) & set(names))
    with file.open() as opened:
        whole = Cut(layout.offset, size - layout.offset, layout.first_row, 0)
        cuts = cuts_of(opened, whole, layout.dialect, most_bytes)
        return [TextPiece(file, layout, names, plain, size, cut) for cut in cuts]


def table_bytes(file: File) -> int:
    """Roughly what the file's cells take as numbers."""
    if file.format != "parquet":
        return file.size
    with frames.parquet_faults():
        n_rows, width = frames.parquet_shape(pl.scan_parquet(file.content, glob=False))
    return max(file.size, 8 * n_rows * width)


def pieces_of(
    file: File, options: ReadOptions, schema: Schema | None, most_bytes: int, findings: Findings
) -> list[Piece]:
    """Cutting text takes one quick look at each of its bytes."""
    if (kind := file.format) == "other" or table_bytes(file) <= most_bytes:
        return [Piece(file)]
    if kind == "text":
        return _text_pieces(file, options, schema, most_bytes, findings)
    n_rows, width = frames.parquet_shape(pl.scan_parquet(file.content, glob=False))
    if not n_rows:
        return [Piece(file)]
    step = max(1, n_rows * most_bytes // table_bytes(file))
    return [ParquetPiece(file, start, min(step, n_rows - start), width) for start in range(0, n_rows, step)]
