"""What a model has learned, in terms of the table's own columns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from leastwise.learners.linear.model import Linear
from leastwise.record import Floats, Record, require, require_array
from leastwise.tables.recipe import Recipe
from leastwise.tables.steps import MISSING_LABEL
from leastwise.tables.table import Column, Table
from leastwise.workflow.supervised.calibration import Calibration
from leastwise.workflow.supervised.predictor import Predictor
from leastwise.workflow.supervised.target import Target

_CURVES, _ROWS, _POINTS, _LEVELS, _CLASSES = 6, 200, 21, 8, 4


class Importance(Record):
    """The rise in held-out RMSE or log loss when a column is shuffled, with its standard error."""

    column: str
    rise: float
    error: float


class Effect(Record):
    """Partial dependence: the mean prediction when a column is set to each of `values`, or of `levels`.

    `means` has a column for each of `series`: the target, or the classes that this column moves most.
    """

    column: str
    values: Floats
    levels: tuple[str, ...]
    series: tuple[str, ...]
    means: Floats

    def check(self) -> None:
        require_array(self.values, np.float64, None)
        require_array(self.means, np.float64, len(self.values), len(self.series))
        require(len(self.levels) in (0, len(self.values)) and self.means.size, "a mean for each level")


def _effect(predict: Callable[[Table], Floats], sample: Table, column: Column, target: Target) -> Effect:
    if column.coded:
        codes, counts = np.unique(column.values, return_counts=True)
        grid = codes[np.argsort(-counts, kind="stable")[:_LEVELS]]
    else:
        grid = np.unique(np.nanquantile(column.values, np.linspace(0.02, 0.98, _POINTS), method="nearest"))
        grid = grid if len(grid) > 1 else np.unique([np.nanmin(column.values), np.nanmax(column.values)])
    repeated = sample.take(np.tile(np.arange(len(sample)), len(grid)))
    varied = repeated.with_column(Column(column.type, np.repeat(grid, len(sample)), column.levels))
    means = predict(varied).reshape(len(grid), len(sample), -1).mean(axis=1)
    shown = [1] if target.is_binary else sorted(np.argsort(-np.ptp(means, axis=0))[:_CLASSES].tolist())
    levels = (
        tuple(Column(column.type, grid, column.levels).to_polars().fill_null(MISSING_LABEL))
        if column.coded
        else ()
    )
    series = tuple((target.labels or (target.name,))[k] for k in shown)
    return Effect(column.name, grid.astype(np.float64), levels, series, means[:, shown])


def effects_of(
    predict: Callable[[Table], Floats],
    features: Table,
    importances: Sequence[Importance],
    target: Target,
    random: np.random.Generator,
) -> tuple[Effect, ...]:
    """The effects of the numbers and categories that matter most."""
    sample = features.take(random.permutation(len(features))[:_ROWS])
    columns = [features[one.column] for one in importances if one.rise > 0]
    drawn = [column for column in columns if column.kind in ("number", "category")][:_CURVES]
    return tuple(_effect(predict, sample, column, target) for column in drawn)


class Coefficients(NamedTuple):
    """A linear model in the user's units: a row of `slopes` and an intercept for each of `outputs`.

    They give the target, its logarithm, the positive class's log-odds, or each class's softmax score,
    with calibration included. `order` lists the terms from the strongest, on the scale they were fitted on.
    """

    outputs: tuple[str, ...]
    terms: tuple[str, ...]
    slopes: Floats
    intercepts: Floats
    order: list[int]


def coefficients_of(
    recipe: Recipe, predictor: Predictor, calibration: Calibration, target: Target
) -> Coefficients | None:
    model = predictor.model
    if not isinstance(model, Linear):
        return None
    slopes = calibration.slope * model.coef / recipe.scales
    offsets = np.diff(calibration.offsets) if target.is_binary else calibration.offsets
    intercepts = calibration.slope * model.intercept - slopes @ recipe.centres + offsets
    outputs = target.labels[1:] if target.is_binary else target.labels or (target.name,)
    order = np.argsort(-np.abs(model.coef).max(axis=0), kind="stable").tolist()
    return Coefficients(
        outputs, tuple(feature.name for feature in recipe.features), slopes, intercepts, order
    )
