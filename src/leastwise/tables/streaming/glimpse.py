"""The types of a table that is not read whole, from some rows of every piece."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.tables.cells import Cells, NoRows, stripped
from leastwise.tables.findings import Findings, Guess, listed
from leastwise.tables.levels import detached
from leastwise.tables.names import Names
from leastwise.tables.numbers import NEVER_A_LEVEL
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import type_cells
from leastwise.tables.roles import role_of_numbers
from leastwise.tables.schema import Schema
from leastwise.tables.source import blamed_on
from leastwise.tables.streaming.pieces import Piece
from leastwise.tables.write import printable

_FEWEST_CELLS = 200  # from each piece

# Applies a function to every piece, wherever those are read, and gives the results in order.
Each = Callable[[Callable[[Piece], object]], list]


class Glimpse(NamedTuple):
    """`n_rows` counts all the pieces' rows, with any that are not data."""

    schema: Schema
    n_rows: int
    guesses: list[Guess]


def _own_copy(cells: Cells) -> Cells:
    """A few cells would otherwise keep all of their piece in memory."""
    everything = np.arange(len(cells.rows))
    columns = [detached(one) if one.dtype == pl.String else one.gather(everything) for one in cells.frame]
    return replace(cells, frame=pl.DataFrame(columns))


def _first_rows(piece: Piece, options: ReadOptions, most_cells: int) -> tuple[Cells | None, int]:
    with blamed_on(piece.file.name):
        try:
            cells, count = piece.glimpse(options, most_cells)
        except NoRows:
            return None, 0
    return _own_copy(cells), count


def _is_filled(column: pl.Series) -> pl.Series:
    return ~stripped(column.alias("cell")).is_in(["", *NEVER_A_LEVEL])


def _rows_with(columns: Sequence[str], piece: Piece, options: ReadOptions, most_cells: int) -> Cells | None:
    """Some of the rows in which any of these columns has a value."""
    with blamed_on(piece.file.name):
        try:
            cells = piece.cells(replace(options, decimal=","), None, (), Findings())
        except NoRows:
            return None
    names, wanted = Names(cells.frame.columns), np.zeros(len(cells.rows), bool)
    for name in columns:
        filled = _is_filled(cells.frame.get_column(names.resolve(name))).arg_true()
        wanted[filled.head(1 + most_cells // cells.frame.width // len(columns)).to_numpy()] = True
    return _own_copy(cells.without_rows(~wanted))


def _stacked(seen: Sequence[tuple[Piece, Cells]]) -> Cells:
    """The rows under the first file's names. Other files may order and spell them differently."""
    (first_piece, first), frames = seen[0], []
    for piece, cells in seen:
        names = Names(cells.frame.columns)
        found = {name: names.find(name) for name in first.frame.columns}
        lacking = [name for name, match in found.items() if match is None]
        if lacking or cells.frame.width > len(found):
            extra = set(cells.frame.columns).difference(found.values())
            faults = [f"lacks {listed(lacking)}"] * bool(lacking) + [f"has {listed(sorted(extra))}"] * bool(
                extra
            )
            raise DataError(
                f"The files' columns differ: unlike {printable(first_piece.file.name)}, "
                f"{printable(piece.file.name)} {' and '.join(faults)}. Give every file the same columns."
            )
        frames.append(
            pl.DataFrame([cells.frame.get_column(str(match)).alias(name) for name, match in found.items()])
        )
    rows = np.concatenate([cells.rows for _, cells in seen])
    return replace(first, frame=pl.concat(frames, how="vertical_relaxed"), rows=rows)


def glimpse_of(
    pieces: Sequence[Piece], each: Each, options: ReadOptions, target: str | None, most_cells: int, name: str
) -> Glimpse:
    """A column that is empty in those rows costs one more pass, to find what it does hold."""
    share = max(_FEWEST_CELLS, most_cells // len(pieces))
    first_rows, sizes = zip(*each(lambda piece: _first_rows(piece, options, share)), strict=True)
    seen = [(piece, cells) for piece, cells in zip(pieces, first_rows, strict=True) if cells]
    if not seen:
        raise DataError(f"{printable(name)}: The table has no rows.")
    cells = _stacked(seen)
    empty = [column.name for column in cells.frame if not _is_filled(column).any()]
    if empty and len(cells.rows) < sum(sizes):
        more = each(lambda piece: _rows_with(empty, piece, options, share))
        cells = _stacked([*seen, *((piece, one) for piece, one in zip(pieces, more, strict=True) if one)])
    with blamed_on(name):
        table = type_cells(cells, options, findings := Findings(), target=target)

    # With rows missing from between, a column that counts the rows shows only by keeping step with them.
    first, schema = table.columns[0], table.schema
    is_free = first.name == schema.names[0] != schema.target and not options.numeric
    if is_free and first.kind == "number" and not first.type.identifier and len(table) < sum(sizes):
        values = first.values[: sum(len(some.rows) for _, some in seen)]
        counts = np.arange(min(len(values), 100.0)) + values[0]
        if (np.diff(values) > 0).all() and values[-1] <= sum(sizes) and not (values % 1).any():
            in_step = (np.diff(values) == np.diff(cells.rows[: len(values)])).mean() > 0.5
            if in_step and role_of_numbers(first.name, counts, is_first=True) == "identifier":
                schema = schema.including(replace(first.type, identifier=True))
                findings.guess("identifiers", listed([first.name]), "--numeric")
    return Glimpse(schema, sum(sizes), findings.guesses)
