"""Reading one sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
import zlib
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import DataError, UsageError
from leastwise.tables import limits
from leastwise.tables.cells import Cells
from leastwise.tables.findings import Findings, listed, quoted
from leastwise.tables.header import HEAD_ROWS, find_start
from leastwise.tables.names import Names
from leastwise.tables.options import ReadOptions
from leastwise.tables.schema import Schema
from leastwise.tables.table import spelled
from leastwise.tables.tidy import report_start, tidy

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(data: bytes, options: ReadOptions, schema: Schema | None, findings: Findings) -> Cells:
    import fastexcel

    try:
        if data.startswith(b"PK"):
            _check_size(data)
        grid = _chosen_sheet(fastexcel.read_excel(data), options.sheet, findings)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DataError(
            f"The file is not a workbook that can be opened ({quoted(str(error).splitlines()[0], 100)}). "
            "Unpack it if it is a zip archive, remove any password, or save it again."
        ) from None
    limits.check_columns(grid.width)
    wanted = HEAD_ROWS + (options.header if isinstance(options.header, int) else 0)
    head = [[(cell or "").strip() for cell in row] for row in grid.head(wanted).iter_rows()]
    start = find_start(head, options.header, schema)
    report_start(head, start, options, findings)
    first = start.row + start.headed
    body = Cells(grid[first:], np.arange(first, grid.height) + 1, start.headed)
    return tidy(
        body,
        np.full(len(body.rows), grid.width),
        head[start.row] if start.headed else None,
        schema,
        findings,
    )


def _check_size(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can cost more than all the data."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_unpacked(sum(entry.file_size for entry in archive.infolist()), len(data))
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    corner = re.search(
                        rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})([0-9]{1,9})"', sheet.read(4096)
                    )
                if corner:
                    width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                    if width * int(corner[2]) > limits.MOST_SHEET_CELLS:
                        raise DataError(
                            f"A sheet reaches cell {(corner[1] + corner[2]).decode()}, past the limit of "
                            f"{limits.MOST_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                        )


def _chosen_sheet(book: Any, wanted: str | int | None, findings: Findings) -> pl.DataFrame:
    names = book.sheet_names
    if wanted is not None:
        name = Names(names).find(wanted) if isinstance(wanted, str) else None
        if name is None and str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            name = names[int(wanted) - 1]
        if name is None:
            raise UsageError(f"There is no sheet {quoted(str(wanted))}. The sheets are {listed(names, 20)}.")
        return _grid(book, name)
    name = names[0]
    if len(names) > 1:
        sheets = [book.load_sheet(name, header_row=None, n_rows=0) for name in names]
        sizes = [sheet.total_height * sheet.width * (sheet.visible == "visible") for sheet in sheets]
        # The first sheet is the one that people mean, unless it is a cover or a page of notes.
        name = next(name for name, size in zip(names, sizes, strict=True) if 5 * size >= max(sizes))
        findings.guess("sheet", f"{quoted(name)}, of {listed(names)}", "--sheet")
    return _grid(book, name)


def _grid(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text. The library rounds numbers as it spells them, so they are read as floats too."""
    texts, numbers = (
        pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind))
        for kind in ("string", "float")
    )
    columns = {}
    for position, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        rounded = text.str.contains(r"^-?(0|[0-9]+\.[0-9]+)$") & (
            text.cast(pl.Float64, strict=False) != number
        )
        exact = spelled(number).zip_with(rounded.fill_null(False), text)
        # A cell with a time alone is stored as a moment on the day before Excel's calendar begins.
        columns[str(position)] = exact.str.replace(r"^1899-12-3[01] ([0-9:.]+)$| 00:00:00$", "${1}")
    return pl.DataFrame(columns)
