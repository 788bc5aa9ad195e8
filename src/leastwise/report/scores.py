"""A scorecard in words, tiles, tables and pictures, for `train` and `evaluate` alike."""

import math
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from leastwise.report.document import Block, Grid, Notice, Picture, Section, Text, Tile
from leastwise.report.numbers import figure, percent
from leastwise.workflow.supervised.metrics import METRICS, metric_named
from leastwise.workflow.supervised.model import Concern
from leastwise.workflow.supervised.scorecard import Scorecard
from leastwise.workflow.supervised.target import Target

_MEANINGS = {
    "rmse": "error, big misses counting more",
    "mae": "average error",
    "r2": "1 is perfect, 0 a guess",
    "auc": "1 is perfect, 0.5 a guess",
    "accuracy": "of all rows are right",
    "balanced_accuracy": "right, in the average class",
    "precision": "of those picked are right",
    "recall": "of positives are found",
    "log_loss": "0 is perfect",
}
_WIDEST_CONFUSION, _MISTAKES = 12, 10
_UNBALANCED = 0.75  # a baseline accuracy from which accuracy is no headline


def drawing(name: str, record: Any, ax: Any, **options: Any) -> None:
    """Draw with a function of `plot.scores`, which is imported only now."""
    getattr(import_module("leastwise.plot.scores"), name)(record, ax, **options)


def score_text(metric: str, value: float) -> str:
    if metric in ("auc", "r2", "f1") and abs(value) < 100:
        return f"{round(value, 3) + 0.0:.3f}"
    if metric in ("accuracy", "balanced_accuracy", "precision", "recall"):
        return percent(value)
    return figure(value)


def _range(card: Scorecard, metric: str) -> str:
    score = card[metric]
    return (
        "–"
        if math.isnan(score.low)
        else f"{score_text(metric, score.low)} to {score_text(metric, score.high)}"
    )


def verdict(card: Scorecard, target: Target) -> str:
    """How well the model did, in a sentence or two that need no statistics."""
    if not target.labels:
        mae, r2 = card["mae"], card["r2"].value
        said = (
            f"is off by {figure(mae.value)} on average, where always guessing the mean is off by "
            f"{figure(mae.baseline)}."
        )
        if card.beats_baseline and r2 > 0:
            said += f" It accounts for {percent(r2, 0)} of the variation."
        return said
    accuracy, recall, precision = card["accuracy"], card["recall"].value, card["precision"].value
    said = (
        f"is right {percent(accuracy.value)} of the time, where always guessing the commonest class is right "
        f"{percent(accuracy.baseline)} of the time."
    )
    if target.is_binary and not math.isnan(recall + precision):
        said += (
            f" It finds {percent(recall, 0)} of the rows where {target.name} is “{target.labels[1]}”, and "
            f"is right about {percent(precision, 0)} of those that it picks."
        )
    return said


def headline(card: Scorecard, target: Target) -> list[Block]:
    if not target.labels:
        names = ["rmse", "mae", "r2"]
    elif target.is_binary:
        names = ["auc", "accuracy", "precision", "recall"]
    else:
        names = ["accuracy", "balanced_accuracy", "log_loss"]
        if card["accuracy"].baseline > _UNBALANCED:
            names[:2] = names[1::-1]
    return [
        Tile(
            metric_named(name, target).title,
            score_text(name, card[name].value),
            f"{_MEANINGS[name]}\nlikely {_range(card, name)}",
            page_only=True,
        )
        for name in names
    ]


def notices(concerns: Sequence[Concern]) -> list[Block]:
    return [Notice(one.title, one.text, one.fix, one.level) for one in concerns]


def _confusion(card: Scorecard, target: Target) -> list[Block]:
    counts, labels = card.plots["confusion"], target.labels
    if len(labels) <= _WIDEST_CONFUSION:
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        rows = [
            [label, *(f"{count:,.0f}" for count in row)] for label, row in zip(labels, counts, strict=True)
        ]
        grid = Grid(["Actual \\ predicted", *labels], rows, shades=np.pad(shares, ((0, 0), (1, 0))).tolist())
        return [Text("Rows by their actual class (down) and their predicted class (across):"), grid]
    wrong = counts * (1 - np.eye(len(labels)))
    worst = zip(
        *np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:_MISTAKES], wrong.shape), strict=True
    )
    rows = [
        [labels[i], labels[j], f"{wrong[i, j]:,.0f}", percent(wrong[i, j] / counts[i].sum())]
        for i, j in worst
        if wrong[i, j]
    ]
    grid = Grid(["Actual", "Predicted", "Rows", "Share of actual"], rows, words=(0, 1))
    return [Text("The commonest mistakes:"), grid] if rows else []


def _pictures(card: Scorecard, target: Target) -> list[Block]:
    if not target.labels:
        kinds = [
            (
                "actual_against_predicted",
                "Actual against predicted",
                "Perfect predictions would lie on the line.",
            ),
            (
                "errors_against_predicted",
                "Errors",
                "A curve or a fan here is a pattern that the model misses.",
            ),
        ]
    else:
        of = f"“{target.labels[1]}”" if target.is_binary else "the predicted class"
        kinds = [
            ("roc_curve", "ROC curve", "The trade-off at every threshold; the dot is the one in use."),
            ("calibration_curve", "Calibration", f"On the line, probabilities of {of} mean what they say."),
        ][not target.is_binary :]
    pictures = [Picture(partial(drawing, name, card), title, caption) for name, title, caption in kinds]
    if len(target.labels) > 2:
        draw = partial(drawing, "recall_by_class", card, labels=target.labels)
        pictures.append(Picture(draw, "Hardest classes", "The share of each class's rows that are found."))
    return [*pictures]


def score_sections(
    card: Scorecard, target: Target, how: str, before: Scorecard | None = None
) -> list[Section]:
    """The table of scores, with those from training beside them if given; then the errors in detail."""
    rows = [
        [
            metric.title,
            score_text(metric.name, card[metric.name].value),
            _range(card, metric.name),
            score_text(metric.name, card[metric.name].baseline),
            *([] if before is None else [score_text(metric.name, before[metric.name].value)]),
        ]
        for metric in METRICS[target.task]
    ]
    headings = ["Metric", "Score", "95% interval", "Baseline", *["In training"] * (before is not None)]
    if target.is_binary:
        how += f" Precision, recall and F1 are for “{target.labels[1]}”"
        how += f", at a threshold of {target.threshold:.3g}."
    elif target.labels:
        how += " AUC, precision, recall and F1 are means over the classes."
    errors = [*_pictures(card, target), *(_confusion(card, target) if target.labels else [])]
    return [
        Section("Scores", [Grid(headings, rows), Text(how, quiet=True)]),
        Section("Where it goes wrong", errors, detail=True),
    ]


def scores_as_json(card: Scorecard, target: Target) -> dict[str, Any]:
    found = {"target": target.name, "task": target.task, "scored_rows": card.rows, "scores": card.scores}
    found |= {"beats_baseline": card.beats_baseline}
    if target.labels:
        found |= {"classes": target.labels, "confusion": card.plots["confusion"].astype(int)}
    if target.is_binary:
        found |= {"positive": target.labels[1], "threshold": target.threshold}
    return found
