"""Reading a table for a command that hands its cells back as they were written."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from leastwise.errors import DataError
from leastwise.tables.findings import Findings
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import read_cells, type_cells
from leastwise.tables.source import source_name
from leastwise.tables.table import Table
from leastwise.tables.write import printable


@contextlib.contextmanager
def blamed_on(source: Any) -> Iterator[None]:
    """Within this, the message of a DataError starts with the name of the file, if there is one."""
    try:
        yield
    except DataError as error:
        if (name := source_name(source)) == "the table":
            raise
        raise DataError(f"{printable(name)}: {error}") from None


def read_keeping_all(source: Any, options: ReadOptions | None) -> Table:
    """`read_table`, with every column of the source in `kept`, dropped ones too."""
    if isinstance(source, Table) and options in (None, ReadOptions()):
        return replace(source, kept=read_cells(source, ReadOptions(), None, Findings()).frame)
    options, findings = options or ReadOptions(), Findings()
    with blamed_on(source):
        cells = read_cells(source, options, None, findings)
        return replace(type_cells(cells, options, findings), kept=cells.frame, source=source_name(source))
