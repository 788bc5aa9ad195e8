"""From a choice to a finished model: the fit to all rows, its explanation, and the checks."""

from dataclasses import replace

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.learners.linear.summary import Summary
from leastwise.rows.matrix import operand
from leastwise.tables.steps import CategoryStep
from leastwise.workflow.supervised import checks
from leastwise.workflow.supervised.assessment import Assessment
from leastwise.workflow.supervised.copies import Copies
from leastwise.workflow.supervised.explanation import effects_of
from leastwise.workflow.supervised.fitting import Design, Fit
from leastwise.workflow.supervised.intervals import intervals_of
from leastwise.workflow.supervised.leaks import column_concerns
from leastwise.workflow.supervised.model import Concern, TrainedModel
from leastwise.workflow.supervised.problem import Problem

_MOST_INTERVAL_ROWS = 100_000


def inference_of(fit: Fit, design: Design) -> Summary | None:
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


def explained(model: TrainedModel, problem: Problem, held_out: Assessment, seed: int) -> TrainedModel:
    """The model with its effect curves, and with intervals if it predicts a number."""
    random, features, recipe = np.random.default_rng(seed), problem.cases.features, model.recipe
    used = [one for one in model.importances if one.column in recipe.spans]
    effects = effects_of(
        lambda table: model.expected(recipe.apply(table)), features, used, model.target, random
    )
    if model.target.labels:
        return replace(model, effects=effects)
    some = np.sort(random.permutation(len(held_out.rows))[:_MOST_INTERVAL_ROWS])
    own, X = held_out.own.take(some), recipe.apply(features.take(held_out.rows[some]))
    intervals = intervals_of(own.truth, own.predicted, X, held_out.fold[some], model.target, seed)
    return replace(model, effects=effects, intervals=intervals)


def concerns_of(
    model: TrainedModel, problem: Problem, held_out: Assessment, copies: Copies, fit: Fit
) -> list[Concern]:
    target, features = model.target, problem.cases.features.select(*model.recipe.spans)
    dates = [column.name for column in features.columns if column.kind == "date"]
    found = [
        *checks.score_concerns(model.scorecard, target),
        *column_concerns(
            features, problem.y, bool(target.labels), np.random.default_rng(model.training.seed)
        ),
        *checks.fit_concerns(fit.separating, fit.cautions),
        *checks.data_concerns(problem, copies, dates),
        *checks.error_concerns(held_out.outcomes, features.rows[held_out.rows], target),
        *(() if model.inference is None else checks.inference_concerns(model.inference, features.rows)),
    ]
    return sorted(found, key=lambda concern: concern.level != "serious")
