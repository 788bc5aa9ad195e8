"""From a choice to a finished model: the fit to all rows, its explanation, and the checks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.learners.linear.summary import Summary
from leastwise.record import Integers
from leastwise.rows.matrix import operand
from leastwise.tables.recipe import Recipe
from leastwise.tables.steps import CategoryStep
from leastwise.workflow.supervised import checks
from leastwise.workflow.supervised.calibration import Calibration
from leastwise.workflow.supervised.census import Census
from leastwise.workflow.supervised.descent import Descent, descent_of
from leastwise.workflow.supervised.explanation import effects_of
from leastwise.workflow.supervised.fitting import Design, Fit, fit_of
from leastwise.workflow.supervised.intervals import intervals_of
from leastwise.workflow.supervised.leaks import column_concerns
from leastwise.workflow.supervised.model import TrainedModel, Training
from leastwise.workflow.supervised.problem import Problem
from leastwise.workflow.supervised.scorecard import scorecard_of
from leastwise.workflow.supervised.selection import Selection
from leastwise.workflow.supervised.target import Target

_MOST_INTERVAL_ROWS = 100_000
_AMPLE_ROWS = 20  # for each feature; with so many, a fit predicts its own rows hardly better than others


def _inference(fit: Fit, target: Target, *rows: Any) -> Summary | None:
    """Tests for an unpenalised linear fit, with each category also tested as a whole."""
    recipe = fit.recipe
    groups: dict[str, list[int]] = {}
    categories = {(step.column, step.part) for step in recipe.steps if isinstance(step, CategoryStep)}
    for j, feature in enumerate(recipe.features):
        if (feature.column, feature.part) in categories:
            groups.setdefault(feature._replace(role="value", level=None).name, []).append(j)
    names = [feature.name for feature in recipe.features]
    try:
        summary = fit.estimator.summary(*rows, groups=groups, names=names)
    except (DataError, UsageError):  # separated classes, too many terms, or a penalty given with --set
        return None
    labels = target.labels
    if len(labels) <= 2:
        return summary

    def named(term: str) -> str:  # the estimator knew the classes by their codes
        code, _, rest = term.partition(": ")
        return f"{labels[int(code)]}: {rest}"

    return replace(
        summary, terms=tuple(map(named, summary.terms)), aliased=tuple(map(named, summary.aliased))
    )


class Final(NamedTuple):
    """The fit that is saved, with what can be learned of it only from its `n_rows` training rows.

    `row_numbers` turns places among those into the numbers by which the user knows them.
    """

    fit: Fit
    n_rows: int
    calibration: Calibration
    row_numbers: Callable[[Integers], Integers]
    inference: Summary | None = None
    descent: Descent | None = None


def _descent(fit: Fit, problem: Problem, selection: Selection) -> Descent | None:
    if selection.kept.family.name != "descent":
        return None
    X, y = fit.recipe.apply(problem.cases.features), problem.target.to_fitted_scale(problem.y)
    return descent_of(fit.estimator.history_, fit.recipe, X, y)


def fit_to_held(problem: Problem, selection: Selection, seed: int, on_cluster: bool) -> Final:
    design = Design(problem, np.arange(len(problem)), np.arange(0), seed)
    fit = design.fit(selection.kept, problem.self_trains, on_cluster)
    rows = operand(design.encoded(fit.recipe.encoding)[1]), design.y, design.cases.weight
    return Final(
        fit,
        len(problem),
        selection.held_out.calibration,
        problem.cases.features.rows.take,
        _inference(fit, problem.target, *rows) if selection.testable else None,
        _descent(fit, problem, selection),
    )


def fit_to_stream(census: Census, sample: Problem, selection: Selection, seed: int) -> Final | None:
    """The fit to all the rows that `sample` was drawn from, or None if the model needs to hold its rows."""
    target, held_out = sample.target, selection.held_out
    candidate = selection.kept.streamed(census.n_rows, bool(target.labels))
    if candidate is None or sample.self_trains:
        return None
    recipe = Recipe.of(census.profile, candidate.encoding)
    census.stream.meter.begin(f"Fitting {candidate.family.name}")
    rows = census.rows(recipe, target)
    fit = fit_of(candidate, recipe, len(target.labels), seed, lambda estimator: estimator.fit(rows, None))
    calibration = held_out.calibration
    if census.n_rows > max(2 * len(sample), _AMPLE_ROWS * recipe.n_features):
        # The sample's calibration makes up for a shrinkage that so many more rows have outweighed.
        X = recipe.apply(sample.cases.features.take(held_out.rows))
        calibration = held_out.calibrate(fit.predictor.raw(X))
    inference = None
    if selection.testable:
        census.stream.meter.begin("Testing the coefficients")
        inference = _inference(fit, target, rows)
    return Final(
        fit, census.n_rows, calibration, census.row_numbers, inference, _descent(fit, sample, selection)
    )


def assembled(problem: Problem, selection: Selection, final: Final, training: Training) -> TrainedModel:
    """The model with its scores, its effect curves, and intervals if it predicts a number."""
    fit, _, calibration, _, inference, descent = final
    target, features, recipe, held_out = (
        problem.target,
        problem.cases.features,
        fit.recipe,
        selection.held_out,
    )
    model = TrainedModel(
        recipe=recipe,
        target=target,
        family=selection.kept.family.name,
        title=selection.kept.family.titles[bool(target.labels)],
        setting=selection.kept.description,
        predictor=fit.predictor,
        calibration=calibration,
        training=training,
        scorecard=scorecard_of(held_out.outcomes, held_out.baseline, target),
        importances=selection.importances,
        inference=inference,
        descent=descent,
    )
    random, used = (
        np.random.default_rng(training.seed),
        [one for one in model.importances if one.column in recipe.spans],
    )
    effects = effects_of(lambda table: model.expected(recipe.apply(table)), features, used, target, random)
    if target.labels:
        return replace(model, effects=effects)
    some = np.sort(random.permutation(len(held_out.rows))[:_MOST_INTERVAL_ROWS])
    own, X = held_out.own.take(some), recipe.apply(features.take(held_out.rows[some]))
    intervals = intervals_of(own.truth, own.predicted, X, held_out.fold[some], target, training.seed)
    return replace(model, effects=effects, intervals=intervals)


def checked(model: TrainedModel, problem: Problem, selection: Selection, final: Final) -> TrainedModel:
    """The model with its concerns, the serious ones first."""
    target, features, held_out = (
        model.target,
        problem.cases.features.select(*model.recipe.spans),
        selection.held_out,
    )
    dates = [column.name for column in features.columns if column.kind == "date"]
    found = [
        *checks.score_concerns(model.scorecard, target),
        *column_concerns(
            features, problem.y, bool(target.labels), np.random.default_rng(model.training.seed)
        ),
        *checks.fit_concerns(final.fit.separating, final.fit.cautions),
        *checks.data_concerns(problem, selection.copies, dates),
        *checks.error_concerns(held_out.outcomes, features.rows[held_out.rows], target),
    ]
    if model.inference is not None:
        found += checks.inference_concerns(model.inference, final.row_numbers)
    if problem.self_trains:
        found.append(checks.unlabelled_concern(held_out.outcomes, held_out.labelled_only, problem))
    return replace(model, concerns=tuple(sorted(found, key=lambda concern: concern.level != "serious")))
