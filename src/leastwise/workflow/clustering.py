"""`cluster`: find groups of similar rows, and say whether they are really there."""

from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from leastwise.compute.threads import using_threads
from leastwise.errors import DataError, UsageError
from leastwise.learners.cluster.lloyd import lloyd
from leastwise.learners.cluster.model import Centres
from leastwise.learners.decomposition.pca import principal_components
from leastwise.record import Integers
from leastwise.rows.column_moments import column_moments_of
from leastwise.rows.source import ArrayRows
from leastwise.tables.findings import counted
from leastwise.tables.options import ReadOptions
from leastwise.tables.recipe import Recipe
from leastwise.tables.streaming.source import opened
from leastwise.tables.write import Destination, check_destination
from leastwise.workflow.result import Progress, unwatched
from leastwise.workflow.unsupervised.evidence import best_partition, candidates, stabilities
from leastwise.workflow.unsupervised.fitted_rows import drawn_rows
from leastwise.workflow.unsupervised.groups import Candidate, Clustering, Group
from leastwise.workflow.unsupervised.traits import traits_of
from leastwise.workflow.unsupervised.unlabelled import Unlabelled

MOST_CHOSEN, MOST_CLUSTERS = 20, 1000
_MOST_PASSES = 10  # over streamed rows, from centres that already fit a large sample
_ROWS_EACH = 5  # the fewest rows for each cluster, on average, at which k is judged


def _given_count(k: int | str) -> int | None:
    if k == "auto":
        return None
    count = int(k) if isinstance(k, Integral) or (isinstance(k, str) and k.isdecimal() and len(k) < 10) else 0
    if not 1 <= count <= MOST_CLUSTERS:
        raise UsageError(f"--k must be auto or a whole number from 1 to {MOST_CLUSTERS:,}, not {k!r}.")
    return count


def _best_count(evidence: list[Candidate]) -> int:
    """The fewest clear clusters whose gap is as large as any, but for chance."""
    clear = [one for one in evidence if one.is_clear]
    best = max(clear, key=lambda one: one.gap, default=None)
    return 1 if best is None else next(one.k for one in clear if one.gap >= best.gap - 3 * best.error)


def _plane(rows: ArrayRows, labels: Integers, seed: int) -> pl.DataFrame | None:
    if min(rows.n_rows, rows.n_columns) < 2:
        return None
    drawn = drawn_rows(rows.n_rows, seed)
    shown = rows.take(drawn)
    x, y = principal_components(shown, 2)[0].transform(shown.whole().X).T
    return pl.DataFrame({"x": x, "y": y, "cluster": labels[drawn] + 1})


def cluster(
    data: Any,
    k: int | str = "auto",
    *,
    output: Destination = None,
    reading: ReadOptions | None = None,
    memory: str | float | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Clustering:
    """Cluster the rows of a table by k-means, with numbers standardised and categories as 0/1 flags.

    k: the number of clusters, or "auto" for the clearest number up to 20, which is 1 if none is clear.
    output: a file to write the rows to, with their cluster.
    memory, scheduler, workers: a limit such as "2GB" within which to stream; the address of a Dask cluster
        to use; or a number of local workers to start.

    The result's `frame` holds those rows, unless they were streamed. `save` and `predict` take it as a model.
    """
    given = _given_count(k)
    check_destination(output, [data])
    with opened(
        data, reading, memory=memory, scheduler=scheduler, workers=workers, progress=progress
    ) as source:
        unlabelled = Unlabelled.of(source, seed)
        found, plane = _clustering(unlabelled, given, seed, progress)
        return found.with_rows(unlabelled.results(found, unlabelled.column_names, output), plane)


def _clustering(
    unlabelled: Unlabelled, given: int | None, seed: int, progress: Progress
) -> tuple[Clustering, pl.DataFrame | None]:
    """Of streamed rows, a sample gives k, a start and the descriptions. All of them place the centres."""
    table = unlabelled.table
    n, needed = len(table), given or 2 * _ROWS_EACH
    if n < needed:
        advice = "Ask for fewer clusters" if given else "Give their number with --k"
        task = counted(given, "cluster") if given else "choosing the number of clusters"
        raise DataError(f"There are only {counted(n, 'row')}, too few for {task}. {advice}.")
    recipe = Recipe.of(unlabelled.profile, "standard")
    rows, notes = ArrayRows(recipe.apply(table)), list(unlabelled.remarks)
    X = rows.whole().X
    with using_threads():
        counts = [given] if given else range(2, min(MOST_CHOSEN, n // _ROWS_EACH) + 1)
        evidence = [] if given == 1 else candidates(rows, recipe.features, counts, seed, progress)
        count = given or _best_count(evidence)
        progress("Clustering all rows", 0.8)
        partition = best_partition(rows, count, [seed], starts=10 if n * count < 500_000 else 2)
        every = rows if unlabelled.stream is None else unlabelled.rows(recipe, "Clustering all rows")
        spread = column_moments_of(every)
        if every is not rows:
            partition = lloyd(
                every, partition.centres, max_iter=_MOST_PASSES, tolerance=1e-4 * spread.variance.mean()
            )
            if n < every.n_rows:
                notes.append(
                    f"Streamed the table. The clusters are of all {every.n_rows:,} rows, and their number, "
                    f"stability and descriptions come from a random sample of {n:,}."
                )
        by_size = np.argsort(-partition.weights, kind="stable")[: np.count_nonzero(partition.weights)]
        centres = Centres(partition.centres[by_size])
        labels = centres.predict(X)
        progress("Checking that the clusters are stable", 0.9)
        each, overall = stabilities(
            rows.sample(max(8000, 10 * count), seed), centres.centres, seed, repeats=12
        )
        total, plane = float(spread.squares.sum()), _plane(rows, labels, seed)
    if len(by_size) < count:
        notes.append(f"The table has only {counted(len(by_size), 'distinct row')}, and so as many clusters.")
    if given is None:
        notes.append(f"Guessed the number of clusters: {count} (change with --k)")
    sizes = partition.weights[by_size].round().astype(np.int64)
    parts = sizes.tolist(), each.tolist(), traits_of(X, labels, len(by_size), recipe)
    found = Clustering(
        recipe,
        table.source,
        tuple(notes),
        centres,
        groups=tuple(map(Group, *parts)),
        clear=any(one.is_clear for one in evidence),
        chosen=given is None,
        explained=max(0.0, 1 - partition.inertia / total) if count > 1 else 0.0,
        stability=overall,
        candidates=tuple(evidence),
    )
    return found, plane
