"""Turning a model's raw output into predictions that can be taken at face value."""

from dataclasses import replace
from typing import Literal

import numpy as np

from leastwise.learners.linear.model import probabilities_from
from leastwise.record import Array, Floats, Record, require, require_array
from leastwise.workflow.supervised.target import Target

# How far probabilities may be changed: not at all, by a line in the log-odds, or by a bent one.
Freedom = Literal["none", "straight", "bent"]

_LEAST_SLOPE = 1e-3  # a model that ranks backwards by chance is flattened, never reversed
_MOST_KNOTS, _RARER_ROWS_A_KNOT = 8, 25


class Calibration(Record):
    """slope·raw + offsets: for classes the input of a softmax, and for a number its fitted scale.

    With two classes, log-odds at `knots` may then be moved by `bends`, and those between in proportion.
    """

    slope: float
    offsets: Floats
    knots: Floats
    bends: Floats

    @classmethod
    def straight(cls, slope: float, offsets: Floats) -> "Calibration":
        return cls(float(slope), offsets, np.empty(0), np.empty(0))

    @classmethod
    def none(cls, target: Target) -> "Calibration":
        return cls.straight(1.0, np.zeros(max(1, len(target.labels))))

    def apply(self, raw: Floats, target: Target) -> Floats:
        adjusted = self.slope * raw + self.offsets
        if target.is_binary:
            adjusted = adjusted[:, 1:] - adjusted[:, :1]
            adjusted += np.interp(adjusted, self.knots, self.bends) if len(self.knots) else 0.0
        return probabilities_from(adjusted) if target.labels else target.from_fitted_scale(adjusted)

    def check(self) -> None:
        require_array(self.offsets, np.float64, None)
        require_array(self.knots, np.float64, None)
        require_array(self.bends, np.float64, len(self.knots))
        require(
            np.isfinite([self.slope, *self.offsets, *self.knots, *self.bends]).all(), "a finite calibration"
        )


def calibration_of(
    raw: Floats, truth: Array, weight: Floats, target: Target, rows: int, freedom: Freedom = "straight"
) -> Calibration:
    """Fit to held-out predictions of `rows` distinct rows, each of which may be there more than once."""
    if target.labels:
        if freedom == "none":
            return Calibration.none(target)
        weight = weight * (rows / weight.sum())
        line = _platt(raw, truth, weight)
        return _bent(line, raw, truth, weight) if target.is_binary and freedom == "bent" else line
    if target.log_shift is None:
        return Calibration.none(target)
    # exp(mean of logs) is too low for the mean. Duan's smearing corrects it, less the wildest residuals.
    residuals = target.to_fitted_scale(truth) - raw
    residuals = residuals.clip(max=min(50.0, float(np.quantile(residuals, 0.995))))
    return Calibration.straight(1.0, np.log([max(np.average(np.exp(residuals), weights=weight), 1e-300)]))


def _platt(raw: Floats, truth: Array, weight: Floats) -> Calibration:
    """Minimise the log loss of softmax(log π + a·(raw − log π) + b) by Newton's method; π is the prior.

    As in Platt's method the labels are softened, by about one row in all, so that a model with no mistakes
    gets a finite slope. A ridge pulls b towards 0 and, weakly, a towards 1.
    """
    n, classes = raw.shape
    prior = np.bincount(truth, weight, classes) + 0.5
    prior /= prior.sum()
    log_prior, softening = np.log(prior)[:, None], 1 / (weight.sum() + 2)
    evidence = np.ascontiguousarray(raw.T) - log_prior  # classes × rows, so that sums run along memory
    evidence -= evidence.max(axis=0)
    wanted = np.repeat(softening * prior[:, None], n, axis=1)
    wanted[truth, np.arange(n)] += 1 - softening
    observed = np.append((wanted * evidence).sum(axis=0) @ weight, wanted @ weight)
    ridge, centre = np.append(0.05, np.ones(classes)), np.append(1.0, np.zeros(classes))

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        scores = theta[0] * evidence + (log_prior + theta[1:, None])
        top = scores.max(axis=0)
        odds = np.exp(scores - top)
        total = odds.sum(axis=0)
        return (np.log(total) + top) @ weight - observed @ theta + ridge @ (
            theta - centre
        ) ** 2 / 2, odds / total

    theta = np.append(min(1.0, 5 / (1e-9 - evidence.mean())), np.zeros(classes))
    loss, p = evaluate(theta)
    for _ in range(50):
        mean, weighted = (p * evidence).sum(axis=0), p * weight
        centred, totals = evidence - mean, weighted.sum(axis=1)
        gradient = np.append(mean @ weight, totals) - observed + ridge * (theta - centre)
        hessian = np.diag(ridge + np.append(np.einsum("ki,ki,ki", weighted, centred, centred), totals))
        hessian[1:, 1:] -= weighted @ p.T
        hessian[0, 1:] = hessian[1:, 0] = np.einsum("ki,ki->k", weighted, centred)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-3:  # twice what is left to gain, in the log-likelihood of all rows
            break
        for length in 0.5 ** np.arange(30):
            lower, p = evaluate(theta - length * step)
            if lower <= loss:
                break
        theta, loss = theta - length * step, lower
    if theta[0] < _LEAST_SLOPE:
        theta = np.append(_LEAST_SLOPE, np.zeros(classes))
    return Calibration.straight(theta[0], (1 - theta[0]) * log_prior[:, 0] + theta[1:])


def _bent(line: Calibration, raw: Floats, truth: Array, weight: Floats) -> Calibration:
    """The line with bends, if they raise the log-likelihood by over one for each new parameter.

    An SVM needs them: its margins crowd at ±1, so no line turns them into log-odds. The bends are a
    logistic regression on hat functions, with a weak ridge, kept from changing the order of any rows.
    """
    count = int(min(_MOST_KNOTS, np.bincount(truth, weight, 2).min() // _RARER_ROWS_A_KNOT))
    if count < 4 or line.slope <= _LEAST_SLOPE:
        return line
    odds = line.slope * (raw[:, 1] - raw[:, 0]) + line.offsets[1] - line.offsets[0]
    # Both classes get knots, however rare one is.
    sides = [np.quantile(odds[truth == k], np.linspace(0.01, 0.99, 99)) for k in (0, 1)]
    knots = np.unique(np.quantile(np.concatenate(sides), np.linspace(0.01, 0.99, count)).round(3))
    hats = np.array([np.interp(odds, knots, peak) for peak in np.eye(len(knots))])
    bends, ridge, sign = np.zeros(len(knots)), 0.5, 1 - 2 * truth
    for _ in range(8):
        p = probabilities_from((odds + bends @ hats)[:, None])[:, 1]
        hessian = (hats * (weight * p * (1 - p))) @ hats.T + ridge * np.eye(len(knots))
        bends -= np.linalg.solve(hessian, hats @ (weight * (p - truth)) + ridge * bends).clip(-1, 1)
    rest = 0.95 * knots + bends  # if this never falls, the log-odds rise at a slope of 0.05 or more
    bends += (np.maximum.accumulate(rest) + np.minimum.accumulate(rest[::-1])[::-1]) / 2 - rest
    gain = weight @ (np.logaddexp(0, sign * odds) - np.logaddexp(0, sign * (odds + bends @ hats)))
    return replace(line, knots=knots, bends=bends) if gain > len(knots) - 2 else line
