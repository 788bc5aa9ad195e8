"""Exact scores for more rows than can be held, from sums. Only AUC, intervals and plots need the rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.record import Array, Floats
from leastwise.rows.source import Sums
from leastwise.workflow.supervised.metrics import METRICS, Outcomes, metric_named
from leastwise.workflow.supervised.scorecard import Score, Scorecard
from leastwise.workflow.supervised.target import Target


class _Sums(NamedTuple):
    """`losses` are weighted sums of the metrics that are means. `cells` is the confusion table, by weight."""

    rows: int
    weight: float
    losses: Floats
    baseline_losses: Floats
    offset: float  # Σ weight·(truth − the baseline's guess)
    cells: Array
    counts: Array


def _means(target: Target) -> tuple[str, ...]:
    return ("log_loss",) if target.labels else ("mse", "mae")


def totals_of(outcomes: Outcomes, guess: Floats, target: Target) -> Sums:
    truth, predicted, weight, _ = outcomes
    total, classes = float(weight.sum()), len(target.labels)
    losses, baseline_losses = (
        np.array(
            [
                total and total * metric_named(name, target).measure(one, target).value
                for name in _means(target)
            ]
        )
        for one in (outcomes, outcomes._replace(predicted=np.broadcast_to(guess, predicted.shape)))
    )
    cell = truth * classes + target.decide(predicted) if classes else np.zeros(0, np.intp)
    cells, counts = (np.bincount(cell, by, classes**2) for by in (weight[: len(cell)], None))
    offset = 0.0 if classes else float(weight @ (truth - guess))
    return Sums(_Sums(len(truth), total, losses, baseline_losses, offset, cells, counts))


def _values(sums: _Sums, losses: Floats, predicted: Floats, target: Target) -> dict[str, float]:
    """`predicted` has a row of probabilities that leads to each cell of the confusion table."""
    values = dict(zip(_means(target), (losses / sums.weight).tolist(), strict=True))
    if not target.labels:
        variance = sums.baseline_losses[0] / sums.weight - (sums.offset / sums.weight) ** 2
        return values | {"rmse": values["mse"] ** 0.5, "r2": 1 - values["mse"] / (variance or np.nan)}
    filled = np.flatnonzero(sums.cells)
    cells = Outcomes(filled // len(target.labels), predicted[filled], sums.cells[filled], filled)
    by_class = (one for one in METRICS[target.task] if one.name not in ("auc", *values))
    return values | {metric.name: metric.measure(cells, target).value for metric in by_class}


def made_exact(sampled: Scorecard, totals: Sums, guess: Floats, target: Target) -> Scorecard:
    """A sample's scorecard with the scores of all rows. Intervals narrow with the root of their number."""
    sums, classes = _Sums(*totals), len(target.labels)
    called = np.tile(np.eye(classes), (classes, 1))
    exact = _values(sums, sums.losses, called, target)
    baseline = _values(sums, sums.baseline_losses, np.tile(guess, (classes**2, 1)), target)
    narrowing, scores = (sampled.rows / sums.rows) ** 0.5, dict(sampled.scores)
    for name, value in exact.items():
        rough = sampled[name]
        low, high = (value + narrowing * (end - rough.value) for end in (rough.low, rough.high))
        scores[name] = Score(float(value), float(low), float(high), float(baseline[name]))
    confusion = {"confusion": sums.counts.reshape(classes, classes) * 1.0} if classes else {}
    return replace(sampled, rows=sums.rows, scores=scores, plots=sampled.plots | confusion)
