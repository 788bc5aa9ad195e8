"""`predict`: apply a saved model to new rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from leastwise.tables.options import ReadOptions
from leastwise.tables.streaming.source import opened
from leastwise.tables.write import check_destination, write_frames
from leastwise.workflow.result import Progress, Result, SavedModel, saved_model, unwatched


class Predictions(Result):
    """One row of `frame` for each row of the input, in order. `predictions[name]` is a column as an array.

    Those for a table too large to hold are not `held` once they have been written.
    """

    view = "predictions"

    held: pl.DataFrame | None
    n_rows: int
    notes: tuple[str, ...]

    @property
    def frame(self) -> pl.DataFrame:
        if self.held is None:
            raise AttributeError("These predictions were too many to hold. Read them from the output file.")
        return self.held

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, name: str) -> Any:
        return self.frame[name].to_numpy()

    def remarks(self) -> tuple[str, ...]:
        return self.notes


def predict(
    model: SavedModel | str | os.PathLike[str],
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    keep: Sequence[str] = (),
    interval: float | None = None,
    threshold: float | None = None,
    cost: str | Mapping[str, float] | None = None,
    reading: ReadOptions | None = None,
    memory: str | float | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = unwatched,
) -> Predictions:
    """Apply a model, or the one in a file, to a table. Columns are matched by name.

    output: a file to write the predictions to, in the format that its name implies.
    keep: columns of `data` to copy, exactly as written, in front of the predictions.
    interval: for a regression, adds `low` and `high`, which hold the true value in this share of rows.
    threshold, cost: for two classes, replace the saved rule for choosing between them.
    memory, scheduler, workers: a limit such as "2GB" within which to stream; the address of a Dask cluster
        to use; or a number of local workers to start.
    """
    check_destination(output, [model, data])
    options = {"interval": interval, "threshold": threshold, "cost": cost}
    applied = saved_model(model).adjusted(**{name: one for name, one in options.items() if one is not None})
    with opened(
        data, reading, memory=memory, scheduler=scheduler, workers=workers, progress=progress
    ) as source:
        source.meter.begin("Predicting")
        stream, holds = source.stream(applied.recipe.schema, keep), output is None or source.fits
        account, held = stream.opening, []

        def frames() -> Iterator[pl.DataFrame]:
            nonlocal account
            for frame, so_far in stream.in_order(applied.results, applied.surprises):
                account = so_far
                held.extend([frame] * holds)
                yield frame

        if output is None:
            list(frames())
        else:
            write_frames(frames(), output)
    whole = pl.concat(held, how="vertical_relaxed") if holds else None
    return Predictions(whole, account.n_rows, account.remarks())
