"""How well predictions matched the truth: scores with intervals, and the counts that the plots need.

Points are gathered on a grid, so a model file that holds a scorecard holds no row of the data.
"""

import numpy as np

from leastwise.record import Floats, Record, require, require_array
from leastwise.workflow.supervised.metrics import METRICS, Metric, Outcomes, critical_value
from leastwise.workflow.supervised.target import Target

_GRID, _ROC_POINTS = 70, 200
_LEAST_GAIN = 0.005  # as a share of the baseline's loss; less is of no use, however certain


class Score(Record):
    """A metric, its 95% interval, and what a guess that ignores the columns scores on the same rows."""

    value: float
    low: float
    high: float
    baseline: float


class Scorecard(Record):
    """`plots` holds tables of numbers.

    For a number: "fit" (predicted, actual, rows) and "residuals" (predicted, error, rows). For classes:
    "confusion" (actual by predicted), "calibration" (stated probability, share that came true, rows)
    and, for two, "roc" (false and true positive rates).
    """

    rows: int
    scores: dict[str, Score]
    beats_baseline: bool
    plots: dict[str, Floats]

    def __getitem__(self, metric: str) -> Score:
        return self.scores[metric]

    def suits(self, target: Target) -> bool:
        classes = len(target.labels)
        widths = {"confusion": classes, "calibration": 3} if classes else {"fit": 3, "residuals": 3}
        widths |= {"roc": 2} if classes == 2 else {}
        return (
            list(self.scores) == [metric.name for metric in METRICS[target.task]]
            and {name: table.shape[1] for name, table in self.plots.items()} == widths
            and len(self.plots.get("confusion", ())) == classes
        )

    def check(self) -> None:
        for table in self.plots.values():
            require_array(table, np.float64, None, None)
            require(len(table), "something to plot")


def _cloud(x: Floats, y: Floats) -> Floats:
    counts, across, up = np.histogram2d(x, y, _GRID, [_span(x), _span(y)])
    i, j = np.nonzero(counts)
    return np.column_stack([(across[i] + across[i + 1]) / 2, (up[j] + up[j + 1]) / 2, counts[i, j]])


def _span(values: Floats) -> tuple[float, float]:
    margin = 1e-9 * np.abs(values).max() or 1.0  # so that equal values still have bins
    return values.min() - margin, values.max() + margin


def _roc(outcomes: Outcomes) -> Floats:
    rank = np.unique(-outcomes.predicted[:, 1], return_inverse=True)[1]
    totals = [np.cumsum(np.bincount(rank, outcomes.weight * (outcomes.truth == k))) for k in (0, 1)]
    curve = np.column_stack([np.append(0, total / (total[-1] or 1.0)) for total in totals])
    along = curve.sum(axis=1)
    return curve[np.unique(np.searchsorted(along, np.linspace(0, along[-1], _ROC_POINTS)))]


def _reliability(outcomes: Outcomes, target: Target) -> Floats:
    """For the positive class, or for whichever class is predicted."""
    truth, predicted, weight, _ = outcomes
    called = np.ones(len(truth), np.intp) if target.is_binary else predicted.argmax(axis=1)
    stated = predicted[np.arange(len(truth)), called]
    edges = np.linspace(0, 1, int(np.clip(len(truth) // 40, 3, 10)) + 1)[1:-1]
    cell = np.searchsorted(edges, stated)
    rows, total = np.bincount(cell), np.bincount(cell, weight)
    means = [np.bincount(cell, weight * one)[rows > 0] / total[rows > 0] for one in (stated, truth == called)]
    return np.column_stack([*means, rows[rows > 0]])


def _plots(outcomes: Outcomes, target: Target) -> dict[str, Floats]:
    truth, predicted, _, _ = outcomes
    if not target.labels:
        return {"fit": _cloud(predicted, truth), "residuals": _cloud(predicted, truth - predicted)}
    classes = len(target.labels)
    confusion = np.bincount(truth * classes + target.decide(predicted), minlength=classes**2)
    plots = {"confusion": confusion.reshape(classes, -1) * 1.0, "calibration": _reliability(outcomes, target)}
    return plots | ({"roc": _roc(outcomes)} if target.is_binary else {})


def _cases(metric: Metric, outcomes: Outcomes, target: Target) -> int:
    """The independent observations behind a share."""
    cluster = outcomes.cluster
    if metric.name != "accuracy" and target.is_binary:
        classes = target.decide(outcomes.predicted) if metric.name == "precision" else outcomes.truth
        rarer = int(classes.mean() <= 0.5)
        cluster = cluster[classes == (rarer if metric.name in ("auc", "balanced_accuracy") else 1)]
    return len(np.unique(cluster))


def improvement(better: Outcomes, worse: Outcomes, target: Target) -> tuple[float, float, float]:
    """The fall in RMSE or log loss on the same rows, and the ends of its interval."""
    metric = METRICS[target.task][0]
    gain = metric.loss(worse, target).minus(metric.loss(better, target))
    reach = critical_value(better.cluster) * gain.error(better.cluster)
    return gain.value, gain.value - reach, gain.value + reach


def scorecard_of(outcomes: Outcomes, baseline: Outcomes, target: Target) -> Scorecard:
    scores = {}
    for metric in METRICS[target.task]:
        estimate = metric.measure(outcomes, target)
        low, high = metric.interval(estimate, outcomes.cluster, _cases(metric, outcomes, target))
        chance = 0.5 if metric.name == "auc" else metric.measure(baseline, target).value
        scores[metric.name] = Score(estimate.value, low, high, chance)
    gain, least_gain, _ = improvement(outcomes, baseline, target)
    beats_baseline = bool(least_gain > 0 and gain > _LEAST_GAIN * next(iter(scores.values())).baseline)
    return Scorecard(len(outcomes.truth), scores, beats_baseline, _plots(outcomes, target))
