"""A table whose rows and names are settled, and whose columns are not yet typed."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leastwise.errors import DataError
from leastwise.record import Array, Integers


class NoRows(DataError):
    """A source has columns and no data, which among several files is no fault."""


def stripped(column: pl.Series) -> pl.Series:
    """A column's cells as text, without spaces round them, and "" where they are empty."""
    return column.cast(pl.String).str.strip_chars().fill_null("")


@dataclass(frozen=True, eq=False)
class Cells:
    """Text as it was written, or a typed source's own values, with each row's number in the source.

    `separator` is None unless the source is delimited text.
    """

    frame: pl.DataFrame
    rows: Integers
    headed: bool = True
    separator: str | None = None

    def without_rows(self, mask: Array) -> "Cells":
        if not mask.any():
            return self
        keep = slice(0, int(mask.argmax())) if mask[mask.argmax() :].all() else ~mask
        frame = self.frame[keep] if isinstance(keep, slice) else self.frame.filter(np.asarray(keep))
        return replace(self, frame=frame, rows=self.rows[keep])
