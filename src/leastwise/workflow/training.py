"""`train`: from a table to a model that has been chosen, scored, calibrated, explained and checked."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np

from leastwise.compute.threads import using_threads
from leastwise.errors import UsageError
from leastwise.rows.source import Sums
from leastwise.tables.findings import counted, listed
from leastwise.tables.options import ReadOptions
from leastwise.tables.recipe import Recipe
from leastwise.tables.streaming.source import Source, opened
from leastwise.workflow import evaluation
from leastwise.workflow.result import Progress, reading_remarks, unwatched
from leastwise.workflow.supervised.candidates import candidates_for, parsed_settings, shape_of
from leastwise.workflow.supervised.census import Census, take_census
from leastwise.workflow.supervised.clock import Clock
from leastwise.workflow.supervised.finishing import Final, assembled, checked, fit_to_held, fit_to_stream
from leastwise.workflow.supervised.metrics import metric_named
from leastwise.workflow.supervised.model import TrainedModel, Training
from leastwise.workflow.supervised.problem import Problem, problem_of, weighted_rows
from leastwise.workflow.supervised.selection import select
from leastwise.workflow.supervised.target import target_of


def train(
    data: Any,
    target: str,
    *,
    model: str | Sequence[str] | None = None,
    settings: Mapping[str, Any] | Sequence[str] = (),
    task: str | None = None,
    metric: str | None = None,
    positive: Any = None,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    valid: Any = None,
    label_map: evaluation.LabelMap | None = None,
    log_target: bool = False,
    threshold: float | None = None,
    cost: str | Mapping[str, float] | None = None,
    use_unlabelled: bool = False,
    budget: str | float | None = None,
    reading: ReadOptions | None = None,
    memory: str | float | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> TrainedModel:
    """Learn to predict the column `target` of a data frame, a file, a list of files or a folder.

    Nothing is written: see `leastwise.save`.

    model: the families to compare, such as "ridge,forest". By default, all that suit the table.
    settings: estimator parameters to fix, as in {"max_depth": 5} or {"svm.C": 10}.
    task, positive: "regression" or "classification", and the class of interest; otherwise they are guessed.
    metric: what to choose by. The default is RMSE or log loss.
    weight, group, time: columns of row weights, of groups to keep within a fold, and of times, so that
        rows are predicted only from earlier ones.
    valid, label_map: a table on which to score the finished model, and its spellings of the labels.
    log_target: fit the target's logarithm. Predictions and scores stay in its own units.
    threshold, cost: the probability from which to predict the positive class, or {"fn": 5, "fp": 1}.
    use_unlabelled: learn also from rows whose target is blank, by self-training.
    budget: a time to aim for, in seconds or as "5m". It, and Ctrl-C, end the search with the best so far.
    memory, scheduler, workers: a limit such as "2GB" within which to stream; the address of a Dask cluster
        to use; or a number of local workers to start.
    """
    clock = Clock(budget)
    given = dict(settings) if isinstance(settings, Mapping) else parsed_settings(settings)
    with contextlib.ExitStack() as stack:
        open_table = partial(opened, reading=reading, memory=memory, progress=progress)
        source = stack.enter_context(open_table(data, scheduler=scheduler, workers=workers))
        source.meter.begin("Reading the table")
        remarks: list[str] = []
        if source.fits:
            table = source.table(target)
            remarks += reading_remarks(table)
            census, table = None, weighted_rows(table, weight, remarks)
            complete = table
        else:
            census, table, complete = take_census(
                source, target, weight, group, use_unlabelled, seed, remarks
            )
        aim = target_of(complete[target], task, positive, log_target, remarks).deciding(threshold, cost)
        table = complete if aim.labels else table
        problem = problem_of(table, aim, weight=weight, group=group, time=time, use_unlabelled=use_unlabelled)
        judged_by, weight_type = metric_named(metric, aim), None if weight is None else table[weight].type
        recipe = Recipe.fit(problem.cases.features)
        candidates, skipped = candidates_for(shape_of(problem, recipe), weight is not None, model, given)

        labels = evaluation.parsed_label_map(label_map, aim)
        if valid is not None:  # read now, so that a fault in it costs no training
            valid = stack.enter_context(open_table(valid))
            stream = valid.stream(evaluation.labelled_schema(recipe, aim, weight_type))
            stream.survey(lambda _, rows: Sums([len(aim.values_in(rows[aim.name], labels))]))
        elif labels:
            raise UsageError("--label-map respells the labels of the --valid file, and none was given.")

        def finish() -> TrainedModel:
            progress(f"Fitting {selection.kept.family.name} to all rows", 0.9)
            final = (census and fit_to_stream(census, problem, selection, seed)) or fit_to_held(
                problem, selection, seed, source.on_cluster
            )
            progress("Explaining and checking", 0.95)
            is_sampled = census is not None and len(problem) < census.n_rows
            training = Training(
                source=PurePath(table.source).name,
                rows=final.n_rows,
                seed=seed,
                metric=judged_by.name,
                validation=selection.validation
                + f", in a random sample of {len(problem):,} rows" * is_sampled,
                comparison=selection.comparison,
                trial_rows=selection.trial_rows,
                baseline=np.atleast_1d(problem.baseline()),
                weight=weight_type,
                remarks=(*remarks, *_closing_remarks(problem, census, use_unlabelled, final)),
            )
            trained = assembled(problem, selection, final, training)
            trained = trained if valid is None else _validated(trained, valid, labels)
            return checked(trained, problem, selection, final)

        stack.enter_context(using_threads())
        columns = list(recipe.spans)
        selection = select(
            problem,
            candidates,
            skipped,
            judged_by,
            columns=columns,
            clock=clock,
            seed=seed,
            progress=progress,
        )
        if clock.interrupted or clock.ran_out:
            cause = "Ctrl-C" if clock.interrupted else "The time budget"
            remarks.append(f"{cause} cut the search short. This is the best model found until then.")
        return clock.insist(finish)


def _closing_remarks(
    problem: Problem, census: Census | None, use_unlabelled: bool, final: Final
) -> Iterator[str]:
    """What was left out."""
    blank = census.n_unlabelled if census else len(problem.unlabelled)
    if blank and not use_unlabelled:
        yield f"Left out {counted(blank, 'row')} with no target (learn from them with --use-unlabelled)."
    elif use_unlabelled and not blank:
        yield "Every row has a target, so --use-unlabelled changes nothing."
    left_out = final.fit.recipe.left_out
    for reason in dict.fromkeys(left_out.values()):
        yield f"Left out as {reason}: {listed(name for name, why in left_out.items() if why == reason)}."
    if census and len(problem) < census.n_rows:
        sample = f"a random sample of {len(problem):,} of the {census.n_rows:,} rows"
        if final.n_rows == census.n_rows:
            yield f"Streamed the table. The model was chosen and scored on {sample}, and then fitted to all."
        else:
            yield f"This model must hold its rows, so it was fitted to {sample}. Raise --memory to use more."


def _validated(model: TrainedModel, valid: Source, labels: Mapping[str, str]) -> TrainedModel:
    """The model with its scores from the validation table, which had no part in making it."""
    card, _, account = evaluation.scored(model, valid, labels, model.training.weight)
    name = PurePath(valid.name).name
    notes = [f"{name}: {note}" for note in account.notes.texts()]
    training = replace(
        model.training, validation=f"the separate table {name}", remarks=(*model.training.remarks, *notes)
    )
    return replace(model, scorecard=card, training=training)
