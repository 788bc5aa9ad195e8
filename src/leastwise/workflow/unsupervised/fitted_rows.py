"""A model that comes with its results for the rows that it was fitted to, and is saved without them."""

from typing import Self

import numpy as np
import polars as pl

from leastwise.record import Integers
from leastwise.workflow.result import SavedModel

_DRAWN_ROWS = 1500


def drawn_rows(n: int, seed: int) -> Integers:
    """The rows that a scatter plot shows."""
    return np.random.default_rng(seed).choice(n, min(n, _DRAWN_ROWS), replace=False)


class FittedToRows(SavedModel):
    """`frame` and `plane` are not fields, so a model file holds nothing about any one row."""

    source: str
    notes: tuple[str, ...]

    def with_rows(self, frame: pl.DataFrame | None, plane: pl.DataFrame | None) -> Self:
        vars(self).update(_frame=frame, _plane=plane)
        return self

    @property
    def frame(self) -> pl.DataFrame:
        """One row for each row of the input, in order."""
        if vars(self).get("_frame") is None:
            raise AttributeError(
                "A model from a file, or from a table too large to hold, has no rows. Apply it to some with "
                "leastwise.predict."
            )
        return vars(self)["_frame"]

    @property
    def plane(self) -> pl.DataFrame | None:
        """Some rows' `x` and `y` on the first two principal components, if there are two."""
        return vars(self).get("_plane")

    def remarks(self) -> tuple[str, ...]:
        return self.notes
