"""Making one table of the rows of several pieces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from leastwise.record import Array
from leastwise.tables.categories import merged_levels
from leastwise.tables.findings import Findings
from leastwise.tables.levels import MISSING, Levels, detached, look_up
from leastwise.tables.table import Column, Table


def _with_used_levels(column: Column) -> Column:
    if not column.coded:
        return column
    used = column.counts() > 0
    codes = look_up(np.cumsum(used, dtype=np.int32) - 1, column.values, MISSING)
    return Column(column.type, codes, Levels(detached(column.levels.spellings.filter(used))))


def extracted(table: Table, rows: Array) -> Table:
    """Some rows, which keep nothing else of the table in memory."""
    some = replace(table, kept=pl.DataFrame(), guesses=(), notes=()).take(rows)
    return replace(some, columns=tuple(map(_with_used_levels, some.columns)))


def _joined_column(parts: Sequence[Column]) -> Column:
    first = parts[0]
    if not first.coded:
        return Column(first.type, np.concatenate([part.values for part in parts]))
    spellings = pl.concat([part.levels.spellings for part in parts])
    if first.kind == "category" and not first.type.identifier:
        counts = np.concatenate([part.counts() for part in parts])
        codes, levels = merged_levels(first.name, spellings, counts, Findings())
    else:
        codes, levels = np.arange(len(spellings), dtype=np.int32), Levels(spellings.rechunk())
    shares = np.split(codes, np.cumsum([len(part.levels) for part in parts])[:-1])
    values = [look_up(share, part.values, MISSING) for share, part in zip(shares, parts, strict=True)]
    return Column(first.type, np.concatenate(values), levels)


def joined_tables(tables: Sequence[Table]) -> Table:
    """The rows of tables that were read with one schema."""
    if len(tables) == 1:
        return tables[0]
    return replace(
        tables[0],
        columns=tuple(map(_joined_column, zip(*(table.columns for table in tables), strict=True))),
        rows=np.concatenate([table.rows for table in tables]),
        kept=pl.concat([table.kept for table in tables], how="vertical_relaxed"),
    )
