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
from leastwise.tables.names import Names
from leastwise.tables.options import ReadOptions, as_tuple
from leastwise.tables.recipe import Recipe
from leastwise.tables.steps import NumberStep
from leastwise.tables.streaming.source import opened
from leastwise.tables.write import Destination, check_destination
from leastwise.workflow.result import Progress, unwatched
from leastwise.workflow.unsupervised.components import Reduction
from leastwise.workflow.unsupervised.fitted_rows import drawn_rows
from leastwise.workflow.unsupervised.unlabelled import Unlabelled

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
    output: Destination = None,
    reading: ReadOptions | None = None,
    memory: str | float | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Reduction:
    """The principal components of a table, with numbers standardised and categories as 0/1 flags.

    components, variance: how many to keep, or the share of the variance that they must explain.
        With neither, enough for 90%, but at most 50.
    scale: False leaves numbers in their own units, for columns that share one.
    keep: columns to copy in front of the scores. By default, the identifiers.
    output: a file to write the scores to.
    memory, scheduler, workers: a limit such as "2GB" within which to stream; the address of a Dask cluster
        to use; or a number of local workers to start.

    The result's `frame` holds the scores, unless they were streamed. `save` and `predict` take it as a model.
    """
    (NONE | integer(1)).enforce("reduce", "components", components)
    (NONE | number(0, 1, "(]")).enforce("reduce", "variance", variance)
    if components is not None and variance is not None:
        raise UsageError("Give --components or --variance, not both.")
    check_destination(output, [data])
    with opened(
        data, reading, memory=memory, scheduler=scheduler, workers=workers, progress=progress
    ) as source:
        unlabelled = Unlabelled.of(source, seed)
        table = unlabelled.table
        identifiers = [column.name for column in table.columns if column.type.identifier]
        kept = Names(unlabelled.column_names).resolve_all(as_tuple(keep)) or identifiers
        progress("Finding the components", None)
        found = _reduction(unlabelled, components, variance, scale)
        scores = pl.DataFrame(found.outputs(table.take(drawn_rows(len(table), seed))))
        plane = scores.select(x="PC1", y="PC2") if scores.width > 1 else None
        return found.with_rows(unlabelled.results(found, kept, output), plane)


def _reduction(
    unlabelled: Unlabelled, components: int | None, variance: float | None, scale: bool
) -> Reduction:
    recipe = Recipe.of(unlabelled.profile, "standard")
    recipe = recipe if scale else _unscaled(recipe)
    rows, notes = unlabelled.rows(recipe, "Finding the components"), list(unlabelled.remarks)
    most = min(rows.n_rows, rows.n_columns)
    if components is not None and components > most:
        raise UsageError(
            f"--components can be at most {most:,} for {rows.n_rows:,} rows and {rows.n_columns:,} features."
        )
    with using_threads():
        wanted = float(variance) if variance else int(components or min(most, MOST_CHOSEN))
        projection = principal_components(rows, wanted)[0]
    if components is None and variance is None:
        projection = _up_to_share(projection, USUAL_SHARE)
        count = len(projection.variances)
        notes.append(f"Guessed the number of components: {count} (change with --components or --variance)")
    return Reduction(recipe, unlabelled.table.source, tuple(notes), projection, scale)
