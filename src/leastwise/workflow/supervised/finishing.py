"""From a choice to a finished model: the fit to all rows, its explanation, and the checks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.learners.linear.summary import Summary
from leastwise.rows.matrix import operand
from leastwise.tables.steps import CategoryStep
from leastwise.workflow.supervised import checks
from leastwise.workflow.supervised.descent import Descent, descent_of
from leastwise.workflow.supervised.explanation import effects_of
from leastwise.workflow.supervised.fitting import Design, Fit
from leastwise.workflow.supervised.intervals import intervals_of
from leastwise.workflow.supervised.leaks import column_concerns
from leastwise.workflow.supervised.model import TrainedModel, Training
from leastwise.workflow.supervised.problem import Problem
from leastwise.workflow.supervised.scorecard import scorecard_of
from leastwise.workflow.supervised.selection import Selection

_MOST_INTERVAL_ROWS = 100_000


def _inference(fit: Fit, design: Design) -> Summary | None:
    """Tests for an unpenalised linear fit, with each category also tested as a whole."""
    recipe, X, _ = design.encoded(fit.recipe.encoding)
    groups: dict[str, list[int]] = {}
    categories = {(step.column, step.part) for step in recipe.steps if isinstance(step, CategoryStep)}
    for j, feature in enumerate(recipe.features):
        if (feature.column, feature.part) in categories:
            groups.setdefault(feature._replace(role="value", level=None).name, []).append(j)
    names = [feature.name for feature in recipe.features]
    try:
        summary = fit.estimator.summary(operand(X), design.y, design.cases.weight, groups=groups, names=names)
    except (DataError, UsageError):  # separated classes, too many terms, or a penalty given with --set
        return None
    labels = design.problem.target.labels
    if len(labels) <= 2:
        return summary

    def named(term: str) -> str:  # the estimator knew the classes by their codes
        code, _, rest = term.partition(": ")
        return f"{labels[int(code)]}: {rest}"

    return replace(
        summary, terms=tuple(map(named, summary.terms)), aliased=tuple(map(named, summary.aliased))
    )


class Final(NamedTuple):
    """The fit that is saved, with what can be learned of it only from its training rows."""

    fit: Fit
    inference: Summary | None = None
    descent: Descent | None = None


def fit_to_all(problem: Problem, selection: Selection, seed: int) -> Final:
    design = Design(problem, np.arange(len(problem)), np.arange(0), seed)
    fit = design.fit(selection.kept, problem.self_trains)
    if selection.kept.family.name == "descent":
        recipe, X, _ = design.encoded(fit.recipe.encoding)
        return Final(fit, descent=descent_of(fit.estimator.history_, recipe, X, design.y))
    return Final(fit, _inference(fit, design) if selection.testable else None)


def assembled(problem: Problem, selection: Selection, final: Final, training: Training) -> TrainedModel:
    """The model with its scores, its effect curves, and intervals if it predicts a number."""
    fit, inference, descent = final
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
        calibration=held_out.calibration,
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


def checked(model: TrainedModel, problem: Problem, selection: Selection, fit: Fit) -> TrainedModel:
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
        *checks.fit_concerns(fit.separating, fit.cautions),
        *checks.data_concerns(problem, selection.copies, dates),
        *checks.error_concerns(held_out.outcomes, features.rows[held_out.rows], target),
    ]
    if model.inference is not None:
        found += checks.inference_concerns(model.inference, features.rows)
    if problem.self_trains:
        found.append(checks.unlabelled_concern(held_out.outcomes, held_out.labelled_only, problem))
    return replace(model, concerns=tuple(sorted(found, key=lambda concern: concern.level != "serious")))
