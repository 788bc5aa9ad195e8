"""`reduce`: replace a table's columns with a few principal components."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from leastwise.compute.threads import using_threads
from leastwise.errors import UsageError
from leastwise.learners.decomposition.model import Projection
from leastwise.learners.decomposition.pca import principal_components
from leastwise.learners.decomposition.spectrum import count_of
from leastwise.learners.parameters import NONE, integer, number
from leastwise.rows.source import ArrayRows
from leastwise.tables.names import Names
from leastwise.tables.options import ReadOptions, as_tuple
from leastwise.tables.recipe import Recipe
from leastwise.tables.steps import NumberStep
from leastwise.tables.verbatim import read_keeping_all
from leastwise.tables.write import beside
from leastwise.workflow.result import Progress, reading_remarks, unwatched
from leastwise.workflow.unsupervised.components import Reduction
from leastwise.workflow.unsupervised.fitted_rows import drawn_rows

USUAL_SHARE, MOST_CHOSEN = 0.9, 50


def _up_to_share(projection: Projection, share: float) -> Projection:
    count = count_of(share, projection.variances, projection.total_variance, projection.n_rows)
    return replace(
        projection, components=projection.components[:count], variances=projection.variances[:count]
    )


def _unscaled(recipe: Recipe) -> Recipe:
    steps = (replace(step, scale=1.0) if isinstance(step, NumberStep) else step for step in recipe.steps)
    return replace(recipe, steps=tuple(steps))


def reduce(
    data: Any,
    components: int | None = None,
    *,
    variance: float | None = None,
    scale: bool = True,
    keep: Sequence[str] = (),
    reading: ReadOptions | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Reduction:
    """The principal components of a table, with numbers standardised and categories as 0/1 flags.

    components, variance: how many to keep, or the share of the variance that they must explain.
        With neither, enough for 90%, but at most 50.
    scale: False leaves numbers in their own units, for columns that share one.
    keep: columns to copy in front of the scores. By default, the identifiers.

    The result's `frame` holds the scores. `save` and `predict` take it as a model.
    """
    (NONE | integer(1)).enforce("reduce", "components", components)
    (NONE | number(0, 1, "(]")).enforce("reduce", "variance", variance)
    if components is not None and variance is not None:
        raise UsageError("Give --components or --variance, not both.")
    progress("Reading the table", None)
    table = read_keeping_all(data, reading)
    identifiers = [column.name for column in table.columns if column.type.identifier]
    wanted_columns = Names(table.kept.columns).resolve_all(as_tuple(keep)) or identifiers
    kept = pl.DataFrame([table.kept.get_column(name) for name in wanted_columns])
    recipe = Recipe.fit(table, "standard")
    recipe = recipe if scale else _unscaled(recipe)
    rows, notes = ArrayRows(recipe.apply(table)), list(reading_remarks(table))
    most = min(rows.n_rows, rows.n_columns)
    if components is not None and components > most:
        raise UsageError(
            f"--components can be at most {most:,} for {rows.n_rows:,} rows and {rows.n_columns:,} features."
        )
    progress("Finding the components", None)
    with using_threads():
        wanted = float(variance) if variance else int(components or min(most, MOST_CHOSEN))
        projection = principal_components(rows, wanted)[0]
    if components is None and variance is None:
        projection = _up_to_share(projection, USUAL_SHARE)
        count = len(projection.variances)
        notes.append(f"Guessed the number of components: {count} (change with --components or --variance)")
    found = Reduction(recipe, table.source, tuple(notes), projection, scale)
    scores = pl.DataFrame(found.outputs(table))
    plane = scores[drawn_rows(len(table), seed)].select(x="PC1", y="PC2") if scores.width > 1 else None
    return found.with_rows(beside(kept, scores), plane)
