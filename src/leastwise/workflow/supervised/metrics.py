"""Scores, each with the influence of every row on it, from which follow its interval and paired tests."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.errors import UsageError
from leastwise.record import Array, Floats, Integers
from leastwise.workflow.supervised.target import Target

CONFIDENCE = 0.95


class Outcomes(NamedTuple):
    """True values or class codes, beside predicted values or (rows, classes) probabilities."""

    truth: Array
    predicted: Floats
    weight: Floats
    cluster: Integers

    def merge(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(*map(np.concatenate, zip(self, other, strict=True)))

    def take(self, rows: Array) -> "Outcomes":
        return Outcomes(self.truth[rows], self.predicted[rows], self.weight[rows], self.cluster[rows])


class Estimate(NamedTuple):
    """A statistic, and terms that sum to 0: to first order, each row's share of its sampling error."""

    value: float
    influence: Floats

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    def complement(self) -> "Estimate":
        return Estimate(1 - self.value, -self.influence)

    def error(self, cluster: Integers) -> float:
        """The standard error, when clusters are independent of each other but their rows need not be."""
        sums, count = np.bincount(cluster, self.influence), np.count_nonzero(np.bincount(cluster))
        return math.sqrt(sums @ sums * count / (count - 1)) if count > 1 else math.nan


def critical_value(cluster: Integers) -> float:
    """Standard errors from an estimate to the end of its interval, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(np.count_nonzero(np.bincount(cluster)) - 1, (1 + CONFIDENCE) / 2))


def _ratio(above: Array, below: Array | float, weight: Floats) -> Estimate:
    total = float((weight * below).sum())
    value = float((weight * above).sum()) / total if total > 0 else math.nan
    return Estimate(value, weight * (above - value * below) / (total or 1.0))


def _mse(outcomes: Outcomes, target: Target) -> Estimate:
    return _ratio(np.square((outcomes.truth - outcomes.predicted).clip(-1e140, 1e140)), 1.0, outcomes.weight)


def _rmse(outcomes: Outcomes, target: Target) -> Estimate:
    square, influence = _mse(outcomes, target)
    return Estimate(math.sqrt(square), influence / (2 * math.sqrt(square) or 1.0))


def _mae(outcomes: Outcomes, target: Target) -> Estimate:
    return _ratio(np.abs(outcomes.truth - outcomes.predicted), 1.0, outcomes.weight)


def _r2(outcomes: Outcomes, target: Target) -> Estimate:
    truth, predicted, weight, _ = outcomes
    deviation = (truth - np.average(truth, weights=weight)) * (np.ptp(truth) > 0)
    return _ratio(
        np.square((truth - predicted).clip(-1e140, 1e140)), np.square(deviation), weight
    ).complement()


def _log_loss(outcomes: Outcomes, target: Target) -> Estimate:
    of_truth = outcomes.predicted[np.arange(len(outcomes.truth)), outcomes.truth]
    return _ratio(-np.log(np.maximum(of_truth, 1e-15)), 1.0, outcomes.weight)


def _accuracy(outcomes: Outcomes, target: Target) -> Estimate:
    return _ratio(target.decide(outcomes.predicted) == outcomes.truth, 1.0, outcomes.weight)


def _mean(estimates: list[Estimate]) -> Estimate:
    values, influences = zip(*estimates, strict=True)
    return Estimate(float(np.mean(values)), np.mean(influences, axis=0))


def _by_class(of_called: float, of_actual: float, all_classes: bool = False) -> "Measure":
    """Hits as a share of a blend of the rows called a class and the rows that are of it."""

    def measure(outcomes: Outcomes, target: Target) -> Estimate:
        called, truth = target.decide(outcomes.predicted), outcomes.truth

        def of_class(k: int) -> Estimate:
            blend = of_called * (called == k) + of_actual * (truth == k)
            return _ratio((called == k) & (truth == k), blend, outcomes.weight)

        if target.is_binary and not all_classes:
            return of_class(1)
        nothing = Estimate(0.0, np.zeros(len(truth)))  # for a class that is never called
        return _mean([nothing if math.isnan((one := of_class(k)).value) else one for k in np.unique(truth)])

    return measure


def _area(score: Floats, is_positive: Array, weight: Floats) -> Estimate:
    """The chance that a positive row outscores a negative one, with DeLong's placement values."""
    rank = np.unique(score, return_inverse=True)[1]
    positives, negatives = np.bincount(rank, weight * is_positive), np.bincount(rank, weight * ~is_positive)
    below = (np.cumsum(negatives) - negatives / 2) / (negatives.sum() or math.nan)
    above = 1 - (np.cumsum(positives) - positives / 2) / (positives.sum() or math.nan)
    area, influence = _ratio(below[rank] * is_positive, is_positive, weight)
    return Estimate(area, influence + _ratio(above[rank] * ~is_positive, ~is_positive, weight).influence)


def _auc(outcomes: Outcomes, target: Target) -> Estimate:
    truth, predicted, weight, _ = outcomes
    return _mean(
        [_area(predicted[:, k], truth == k, weight) for k in ([1] if target.is_binary else np.unique(truth))]
    )


Measure = Callable[[Outcomes, Target], Estimate]


class Metric(NamedTuple):
    """`kind` is "loss" (0 is best), "share" (between 0 and 1, which is best) or "skill" (at most 1)."""

    name: str
    title: str
    kind: str
    measure: Measure

    def loss(self, outcomes: Outcomes, target: Target) -> Estimate:
        """What choosing by this metric minimises. MSE and R² rank models as RMSE does, and use its scale."""
        if self.name in ("mse", "r2"):
            return _rmse(outcomes, target)
        estimate = self.measure(outcomes, target)
        return estimate if self.kind == "loss" else estimate.complement()

    def interval(self, estimate: Estimate, cluster: Integers, cases: int) -> tuple[float, float]:
        """On the log scale for a loss, whose error is skewed, and Wilson's for a share.

        A share of exactly 0 or 1 shows no spread, so its interval rests on the number of `cases`.
        """
        value, error, z = estimate.value, estimate.error(cluster), critical_value(cluster)
        if self.kind == "share":
            n = value * (1 - value) / error**2 if error > 1e-12 and 0 < value < 1 else max(1, cases)
            reach = z * math.sqrt(max(0.0, value * (1 - value)) / n + z**2 / (4 * n**2))
            low, high = ((value + z**2 / (2 * n) + sign * reach) / (1 + z**2 / n) for sign in (-1, 1))
            return float(np.clip(low, 0, value)), float(np.clip(high, value, 1))
        loss = value if self.kind == "loss" else 1 - value
        factor = float(np.exp(np.minimum(z * error / (loss or 1.0), 50.0)))
        return (
            (loss / factor, loss * factor) if self.kind == "loss" else (1 - loss * factor, 1 - loss / factor)
        )


# The first of each task is its default: a proper score, which no lucky threshold or common class can game.
METRICS = {
    "regression": (
        Metric("rmse", "RMSE", "loss", _rmse),
        Metric("mae", "MAE", "loss", _mae),
        Metric("mse", "MSE", "loss", _mse),
        Metric("r2", "R²", "skill", _r2),
    ),
    "classification": (
        Metric("log_loss", "Log loss", "loss", _log_loss),
        Metric("auc", "AUC", "share", _auc),
        Metric("accuracy", "Accuracy", "share", _accuracy),
        Metric("balanced_accuracy", "Balanced accuracy", "share", _by_class(0, 1, all_classes=True)),
        Metric("precision", "Precision", "share", _by_class(1, 0)),
        Metric("recall", "Recall", "share", _by_class(0, 1)),
        Metric("f1", "F1", "share", _by_class(0.5, 0.5)),
    ),
}


def metric_named(name: str | None, target: Target) -> Metric:
    """The metric of this name, or the task's default."""
    metrics = {metric.name: metric for metric in METRICS[target.task]}
    key = next(iter(metrics)) if name is None else name.lower().replace("-", "_")
    key = {"logloss": "log_loss", "roc_auc": "auc"}.get(key, key)
    if key not in metrics:
        raise UsageError(f"--metric for {target.task} must be one of {', '.join(metrics)}; not {name!r}.")
    return metrics[key]
