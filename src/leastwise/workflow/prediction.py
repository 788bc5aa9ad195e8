"""`predict`: apply a saved model to new rows."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from leastwise.tables.options import ReadOptions
from leastwise.tables.read import read_table
from leastwise.tables.table import Table
from leastwise.tables.write import beside, check_destination, write_table
from leastwise.workflow.result import Result, SavedModel, reading_remarks, saved_model


class Predictions(Result):
    """One row of `frame` for each row of the input, in order. `predictions[name]` is a column as an array."""

    view = "predictions"

    frame: pl.DataFrame
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, name: str) -> Any:
        return self.frame[name].to_numpy()

    def remarks(self) -> tuple[str, ...]:
        return self.notes


def predict_chunk(model: SavedModel, table: Table) -> Predictions:
    """The predictions for rows that were read with the model's schema."""
    return Predictions(beside(table.kept, model.outputs(table)), tuple(model.surprises(table)))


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
) -> Predictions:
    """Apply a model, or the one in a file, to a table. Columns are matched by name.

    output: a file to write the predictions to, in the format that its name implies.
    keep: columns of `data` to copy, exactly as written, in front of the predictions.
    interval: for a regression, adds `low` and `high`, which hold the true value in this share of rows.
    threshold, cost: for two classes, replace the saved rule for choosing between them.
    """
    check_destination(output, [model, data])
    options = {"interval": interval, "threshold": threshold, "cost": cost}
    applied = saved_model(model).adjusted(**{name: one for name, one in options.items() if one is not None})
    table = read_table(data, reading, schema=applied.recipe.schema, keep=keep)
    found = predict_chunk(applied, table)
    if output is not None:
        write_table(found.frame, output)
    return Predictions(found.frame, (*reading_remarks(table), *found.notes))
