"""`train`: from a table to a model that has been chosen, scored, calibrated, explained and checked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from leastwise.compute.threads import using_threads
from leastwise.errors import UsageError
from leastwise.tables.findings import counted, listed
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import read_table
from leastwise.tables.recipe import Recipe
from leastwise.tables.table import Table
from leastwise.workflow import evaluation
from leastwise.workflow.result import Progress, reading_remarks, unwatched
from leastwise.workflow.supervised.candidates import candidates_for, parsed_settings, shape_of
from leastwise.workflow.supervised.clock import Clock
from leastwise.workflow.supervised.finishing import assembled, checked, fit_to_all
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
    seed: int = 0,
    progress: Progress = unwatched,
) -> TrainedModel:
    """Learn to predict the column `target` of a file or data frame. Nothing is written: see `leastwise.save`.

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
    """
    clock = Clock(budget)
    given = dict(settings) if isinstance(settings, Mapping) else parsed_settings(settings)
    progress("Reading the table", None)
    table = read_table(data, reading, target=target)
    remarks = list(reading_remarks(table))
    table = weighted_rows(table, weight, remarks)
    aim = target_of(table[target], task, positive, log_target, remarks).deciding(threshold, cost)
    problem = problem_of(table, aim, weight=weight, group=group, time=time, use_unlabelled=use_unlabelled)
    judged_by, weight_type = metric_named(metric, aim), None if weight is None else table[weight].type
    recipe = Recipe.fit(problem.cases.features)
    candidates, skipped = candidates_for(shape_of(problem, recipe), weight is not None, model, given)

    labels = evaluation.parsed_label_map(label_map, aim)
    if valid is not None:  # read now, so that a fault in it costs no training
        valid = read_table(valid, reading, schema=evaluation.labelled_schema(recipe, aim, weight_type))
        aim.values_in(valid[aim.name], labels)
    elif labels:
        raise UsageError("--label-map respells the labels of the --valid file, and none was given.")

    def finish() -> TrainedModel:
        progress(f"Fitting {selection.kept.family.name} to all rows", 0.9)
        final = fit_to_all(problem, selection, seed)
        progress("Explaining and checking", 0.95)
        training = Training(
            source=PurePath(table.source).name,
            rows=len(problem),
            seed=seed,
            metric=judged_by.name,
            validation=selection.validation,
            comparison=selection.comparison,
            trial_rows=selection.trial_rows,
            baseline=np.atleast_1d(problem.baseline()),
            weight=weight_type,
            remarks=(*remarks, *_closing_remarks(problem, use_unlabelled, final.fit.recipe)),
        )
        trained = assembled(problem, selection, final, training)
        return checked(
            trained if valid is None else _validated(trained, valid, labels), problem, selection, final.fit
        )

    with using_threads():
        selection = select(
            problem,
            candidates,
            skipped,
            judged_by,
            columns=list(recipe.spans),
            clock=clock,
            seed=seed,
            progress=progress,
        )
        if clock.interrupted or clock.ran_out:
            cause = "Ctrl-C" if clock.interrupted else "The time budget"
            remarks.append(f"{cause} cut the search short. This is the best model found until then.")
        return clock.insist(finish)


def _closing_remarks(problem: Problem, use_unlabelled: bool, recipe: Recipe) -> Iterator[str]:
    """What was left out."""
    if (blank := len(problem.unlabelled)) and not use_unlabelled:
        yield f"Left out {counted(blank, 'row')} with no target (learn from them with --use-unlabelled)."
    elif use_unlabelled and not blank:
        yield "Every row has a target, so --use-unlabelled changes nothing."
    for reason in dict.fromkeys(recipe.left_out.values()):
        names = [name for name, why in recipe.left_out.items() if why == reason]
        yield f"Left out as {reason}: {listed(names)}."


def _validated(model: TrainedModel, valid: Table, labels: Mapping[str, str]) -> TrainedModel:
    """The model with its scores from the validation table, which had no part in making it."""
    weight = model.training.weight
    outcomes, _ = evaluation.outcomes_in(model, valid, labels, None if weight is None else weight.name)
    name = PurePath(valid.source).name
    notes = [f"{name}: {note}" for note in (*valid.notes, *model.surprises(valid))]
    training = replace(
        model.training, validation=f"the separate table {name}", remarks=(*model.training.remarks, *notes)
    )
    return replace(model, scorecard=evaluation.scored(model, outcomes, valid.source), training=training)
