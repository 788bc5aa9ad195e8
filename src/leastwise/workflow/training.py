"""`train`: from a table to a model that has been chosen, scored, calibrated, explained and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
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
from leastwise.workflow.supervised.assessment import assess
from leastwise.workflow.supervised.candidates import candidates_for, parsed_settings, shape_of
from leastwise.workflow.supervised.checks import unlabelled_concern
from leastwise.workflow.supervised.choice import Evidence
from leastwise.workflow.supervised.clock import Clock
from leastwise.workflow.supervised.comparison import comparison_of
from leastwise.workflow.supervised.copies import copies_in
from leastwise.workflow.supervised.finishing import concerns_of, explained, inference_of
from leastwise.workflow.supervised.fitting import Design
from leastwise.workflow.supervised.folds import plan_of
from leastwise.workflow.supervised.importance import Shuffles
from leastwise.workflow.supervised.metrics import metric_named
from leastwise.workflow.supervised.model import TrainedModel, Training
from leastwise.workflow.supervised.problem import Problem, problem_of, weighted_rows
from leastwise.workflow.supervised.race import Race
from leastwise.workflow.supervised.scorecard import scorecard_of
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
    problem = problem_of(table, aim, weight=weight, group=group, time=time)
    use_unlabelled = _uses_unlabelled(problem, use_unlabelled, remarks)
    judged_by, weight_type = metric_named(metric, aim), None if weight is None else table[weight].type

    recipe = Recipe.fit(problem.cases.features)
    candidates, skipped = candidates_for(shape_of(problem, recipe), weight is not None, model, given)
    labels = evaluation.parsed_label_map(label_map, aim)
    if valid is not None:  # read now, so that a fault in it costs no training
        columns = problem.cases.features.schema.only(set(recipe.spans))
        valid = read_table(
            valid, reading, schema=columns.including(aim.type_to_read, *filter(None, [weight_type]))
        )
        aim.values_in(valid[aim.name], labels)
    elif labels:
        raise UsageError("--label-map respells the labels of the --valid file, and none was given.")

    with using_threads():
        random = np.random.default_rng(seed)
        copies = copies_in(problem.cases.features.select(*recipe.spans), random)
        evidence = Evidence(problem, plan := plan_of(problem, copies, random), judged_by)
        race = Race(evidence, candidates, clock, seed)
        race.run(_stage(progress, 0.0, 0.65))
        judge, standings = evidence.standings(list(range(evidence.rounds)))
        chosen = judge.choose(standings)
        kept, shuffles = chosen.candidate, Shuffles(problem, plan, random)
        held_out = assess(
            evidence,
            kept,
            shuffles,
            clock,
            seconds=race.seconds[kept],
            seed=seed,
            use_unlabelled=use_unlabelled,
            progress=_stage(progress, 0.65, 0.9),
        )

        progress(f"Fitting {kept.family.name} to all rows", 0.9)
        design = Design(problem, np.arange(len(problem)), np.arange(0), seed)
        fit = design.fit(kept, use_unlabelled)
        folds = int(held_out.fold.max()) + 1
        training = Training(
            source=table.source,
            rows=len(problem),
            seed=seed,
            metric=judged_by.name,
            validation=plan.description
            + f" (stopped after {counted(folds, 'fold')})" * (folds < len(plan.scored)),
            comparison=comparison_of(evidence, chosen, race.dropped | skipped),
            trial_rows=int(np.mean([len(trial.train) for trial in plan.trials[: evidence.rounds]])),
            baseline=np.atleast_1d(problem.baseline()),
            weight=weight_type,
            remarks=(*remarks, *_closing_remarks(fit.recipe, clock)),
        )
        trained = TrainedModel(
            recipe=fit.recipe,
            target=aim,
            family=kept.family.name,
            title=kept.family.titles[bool(aim.labels)],
            setting=kept.description,
            predictor=fit.predictor,
            calibration=held_out.calibration,
            training=training,
            scorecard=scorecard_of(held_out.outcomes, held_out.baseline, aim),
            importances=shuffles.importances(held_out.calibration),
            inference=inference_of(fit, design) if evidence.as_fitted(kept) and not use_unlabelled else None,
            descent=fit.estimator.history_ if kept.family.name == "descent" else None,
        )
        progress("Explaining and checking", 0.95)
        trained = explained(trained, problem, held_out, seed)
        if valid is not None:
            trained = _validated(trained, valid, labels)
        concerns = concerns_of(trained, problem, held_out, copies, fit)
        if use_unlabelled:
            concerns.append(unlabelled_concern(held_out.outcomes, held_out.labelled_only, problem))
        return replace(trained, concerns=tuple(concerns))


def _stage(progress: Progress, start: float, end: float) -> Progress:
    return lambda doing, done: progress(doing, start + (end - start) * (done or 0.0))


def _uses_unlabelled(problem: Problem, wanted: bool, remarks: list[str]) -> bool:
    blank = len(problem.unlabelled)
    if blank and not wanted:
        remarks.append(
            f"Left out {counted(blank, 'row')} with no target (learn from them with --use-unlabelled)."
        )
    elif wanted and not blank:
        remarks.append("Every row has a target, so --use-unlabelled changes nothing.")
    return wanted and blank > 0


def _closing_remarks(recipe: Recipe, clock: Clock) -> list[str]:
    remarks = []
    for reason in dict.fromkeys(recipe.left_out.values()):
        names = [name for name, why in recipe.left_out.items() if why == reason]
        remarks.append(f"Left out as {reason}: {listed(names)}.")
    if clock.interrupted or clock.ran_out:
        cause = "Ctrl-C" if clock.interrupted else "The time budget"
        remarks.append(f"{cause} cut the search short. This is the best model found until then.")
    return remarks


def _validated(model: TrainedModel, valid: Table, labels: Mapping[str, str]) -> TrainedModel:
    """The model with its scores from the validation table, which had no part in making it."""
    weight = model.training.weight
    outcomes, _ = evaluation.outcomes_in(model, valid, labels, None if weight is None else weight.name)
    notes = [f"{valid.source}: {note}" for note in (*valid.notes, *model.surprises(valid))]
    training = replace(model.training, validation=valid.source, remarks=(*model.training.remarks, *notes))
    return replace(model, scorecard=evaluation.scored(model, outcomes, valid.source), training=training)
