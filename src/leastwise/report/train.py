"""The view of a trained model: first what a manager needs, then the evidence."""

import math
from functools import partial
from typing import Any

from leastwise.report.document import Bars, Block, Document, Grid, Notice, Picture, Section, Text, Tile
from leastwise.report.inside import inside_sections
from leastwise.report.numbers import figure, percent
from leastwise.report.reading import reading_section
from leastwise.report.scores import (
    drawing,
    headline,
    notices,
    score_sections,
    score_text,
    scores_as_json,
    verdict,
)
from leastwise.tables.findings import counted
from leastwise.workflow.supervised.intervals import USUAL_LEVEL
from leastwise.workflow.supervised.metrics import metric_named
from leastwise.workflow.supervised.model import TrainedModel

_BARS = 10


def _summary(model: TrainedModel) -> Section:
    card, target = model.scorecard, model.target
    blocks: list[Block] = [Text(f"On rows that it had not seen, this {model.title} {verdict(card, target)}")]
    blocks += headline(card, target)
    if model.intervals is not None and not math.isnan(model.intervals.coverage):
        held = f"held {percent(model.intervals.coverage, 0)} of true values"
        label = f"Typical {percent(USUAL_LEVEL, 0)} interval"
        blocks.append(Tile(label, f"±{figure(model.intervals.width / 2)}", held))
    blocks += notices([concern for concern in model.concerns if concern.level == "serious"])
    return Section("", blocks)


def _drivers(model: TrainedModel) -> Section:
    found = [one for one in model.importances if one.rise > 0][:_BARS]
    if not (found and model.scorecard.beats_baseline):
        return Section("What drives it", [])
    found = [one for one in found if one.rise > found[0].rise / 1000]
    metric = "log loss" if model.target.labels else "RMSE"
    texts = [f"+{figure(one.rise, 2)}" for one in found]
    said = (
        f"The rise in held-out {metric} when a column is shuffled. Columns that overlap share the credit, "
        "and none of this shows cause."
    )
    bars = Bars([one.column for one in found], [one.rise for one in found], texts)
    return Section("What drives it", [bars, Text(said, quiet=True)])


def _worries(model: TrainedModel) -> Section:
    blocks = notices([concern for concern in model.concerns if concern.level != "serious"])
    if not model.concerns:
        checked = (
            "The checks for leaks, duplicates, overlapping columns, stray rows and rare classes all passed."
        )
        blocks = [Notice("Nothing stands out", checked, level="good")]
    return Section("What to watch", blocks)


def _comparison(model: TrainedModel) -> Section:
    training, metric = model.training, metric_named(model.training.metric, model.target)
    rows = [
        [one.family, score_text(metric.name, one.score), one.setting, one.outcome]
        for one in training.comparison
    ]
    kept = next((i for i, one in enumerate(training.comparison) if one.family == model.family), None)
    said = (
        f"Each family at its best setting. To keep the choice apart from the scoring, these were fitted to "
        f"about {training.trial_rows:,} rows, so they tend to do a little worse than the scores above."
    )
    grid = Grid(["Model", metric.title, "Setting", "Outcome"], rows, words=(0, 2, 3), marked=kept)
    return Section("Models compared", [grid, Text(said, quiet=True)])


def _effects(model: TrainedModel) -> Section:
    target, effects = model.target, model.effects
    if not (effects and model.scorecard.beats_baseline):
        return Section("", [])
    span = min(effect.means.min() for effect in effects), max(effect.means.max() for effect in effects)
    of = (
        f"probability of “{target.labels[1]}”"
        if target.is_binary
        else "probabilities"
        if target.labels
        else target.name
    )
    blocks: list[Block] = [
        Picture(
            partial(drawing, "effect_curve", effect, span=span, shares=bool(target.labels)),
            effect.column,
            size="third",
        )
        for effect in effects
    ]
    said = (
        f"The average predicted {of} as one column changes and the rest stay as they are, all on one scale."
    )
    return Section("How each column acts", [Text(said, page_only=True), *blocks], detail=True)


def _model_file(model: TrainedModel) -> Section:
    kept = (
        f"{counted(model.stored_rows, 'training row')}, of which this model is made. Guard it like the data."
        if model.stored_rows
        else "No training row. It does hold the columns' names, levels and ranges."
    )
    rows = [
        ["Model", f"{model.title} ({model.setting})" if model.setting else model.title],
        ["Trained on", f"{counted(model.training.rows, 'row')}, with seed {model.training.seed}"],
        ["The file holds", kept],
    ]
    return Section("The model file", [Grid(["", ""], rows, words=(0, 1))], detail=True)


def document(model: TrainedModel) -> Document:
    training, card = model.training, model.scorecard
    how = f"From {counted(card.rows, 'row')}, each unseen in fitting and choosing: {training.validation}."
    scores, errors = score_sections(card, model.target, how)
    sections = [
        _summary(model),
        _drivers(model),
        _worries(model),
        scores,
        _comparison(model),
        errors,
        _effects(model),
        *inside_sections(model),
        _model_file(model),
        reading_section(model.recipe, training.remarks),
    ]
    size = f"{counted(training.rows, 'row')} and {counted(len(model.recipe.spans), 'column')}"
    return Document(f"Predicting {model.target.name}", f"From {size} of {training.source}", sections)


def as_json(model: TrainedModel) -> dict[str, Any]:
    training, coefficients, intervals = model.training, model.coefficients, model.intervals
    found = scores_as_json(model.scorecard, model.target) | {
        "model": model.family,
        "setting": model.setting,
        "metric": training.metric,
        "validation": training.validation,
        "source": training.source,
        "rows": training.rows,
        "seed": training.seed,
        "stored_rows": model.stored_rows,
        "columns": {column.name: column.kind for column in model.recipe.schema.types},
        "left_out": model.recipe.left_out,
        "comparison": training.comparison,
        "concerns": model.concerns,
        "importances": model.importances,
        "effects": model.effects,
        "notes": training.remarks,
    }
    if intervals is not None:
        found["intervals"] = {
            "level": USUAL_LEVEL,
            "coverage": intervals.coverage,
            "median_width": intervals.width,
        }
    if coefficients is not None:
        found["coefficients"] = [
            {
                "output": output,
                "intercept": intercept,
                "terms": dict(zip(coefficients.terms, slopes, strict=True)),
            }
            for output, intercept, slopes in zip(
                coefficients.outputs, coefficients.intercepts, coefficients.slopes, strict=True
            )
        ]
    if (summary := model.inference) is not None:
        tests = {"terms": summary.to_frame(), "groups": summary.groups, "aliased": summary.aliased}
        found["inference"] = tests | {"statistics": summary.statistics}
    return found
