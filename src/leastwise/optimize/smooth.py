"""The solver for a linear model with a smooth loss and an L2, L1 or elastic-net penalty."""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from leastwise.errors import DataError
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.optimize.curvature_plan import sample_size
from leastwise.optimize.linear_pass import Loss
from leastwise.optimize.losses import LOGISTIC
from leastwise.optimize.objective import Objective, Penalty, Point
from leastwise.optimize.proximal_newton import ProximalNewton
from leastwise.optimize.quasi_newton import QuasiNewton, Step
from leastwise.record import Floats
from leastwise.rows.finite import TOO_LARGE
from leastwise.rows.source import Rows

Model = TypeVar("Model")

_ROUNDING = 1e-13  # of the objective's value, as a share of it
_MOST_TRIALS = 40


def _line_search(objective: Objective, point: Point, step: Step, share: float) -> tuple[Point | None, int]:
    """Backtrack to sufficient decrease (Armijo). Returns the point, if one was found, and the passes made."""
    for trial in range(1, _MOST_TRIALS):
        new = objective.at(step.to(share))
        expected = float(np.vdot(point.gradient, new.theta - point.theta))
        expected = min(0.0, expected + objective.l1_term(new.theta) - objective.l1_term(point.theta))
        rise = new.value - point.value
        if rise <= 1e-4 * expected + _ROUNDING * point.value:
            return (new if expected < 0 or rise < 0 else None), trial
        # The minimum of the parabola through both values and the first slope, within safe limits.
        share *= min(0.5, max(0.1 if rise < 100 * point.value else 1e-3, expected / (2 * (expected - rise))))
    return None, _MOST_TRIALS


def _start(objective: Objective, sample: Rows | None) -> Point:
    """Zero, or the fit to a sample if there is one, carried no further than the sample's own noise."""
    zero = np.zeros((objective.loss.outputs, objective.rows.n_columns + 1))
    if sample is None:
        return objective.at(zero)
    rough = Objective(sample, objective.loss, objective.penalty.times(sample.n_rows / objective.rows.n_rows))
    theta, _ = _descend(rough, None, math.sqrt(0.5 * zero.size / sample.n_rows), 15, lambda theta: False)
    point = objective.at(objective.centred(*rough.uncentred(theta)))
    # A sample can miss a rare class or a heavy row, and so lead further astray than zero.
    misled = point.value * sample.n_rows > 2 * rough.at(theta).value * objective.rows.n_rows
    return min(point, objective.at(zero), key=lambda each: each.value) if misled else point


def _descend(
    objective: Objective, theta: Floats | None, tol: float, max_iter: int, report: Callable[[Floats], bool]
) -> tuple[Floats, Certificate]:
    count = sample_size(objective) if theta is None or not objective.has_l1 else 0
    sample = objective.rows.sample(count) if count else None
    method = ProximalNewton(objective) if objective.has_l1 else QuasiNewton(objective, sample)
    from_zero = theta is None and sample is None
    point = _start(objective, sample) if theta is None else objective.at(theta)
    if not math.isfinite(point.value + np.vdot(point.gradient, point.gradient)):
        raise FloatingPointError
    # With no penalty, separable classes drive the objective to zero, and no relative gap would ever close.
    unbounded = objective.loss.code >= LOGISTIC and not (objective.penalty.l1 or objective.penalty.l2)
    least_scale = max(1e-4 * point.value * unbounded, 1e-300)
    gap = math.inf
    for iteration in range(1, max_iter + 1):
        scale = max(point.value, least_scale)
        target = max(tol * tol, 1e-18) * scale
        step = method.propose(point, target)
        gap = max(step.gap, 0.0) / scale
        if step.gap <= target:
            return step.to(1.0) if step.is_newton else point.theta, Certificate(True, iteration, gap)
        first = from_zero and iteration == 1 and objective.loss.code == LOGISTIC and objective.carries_hessian
        # From zero, Newton's step is the least-squares fit, and 1 / (1 − R²) of it is Fisher's discriminant.
        share = 1 / max(0.4, 1 - 2 * math.log(2) * gap) if first else 1.0
        new, passes = _line_search(objective, point, step, share)
        if new is not None:
            method.learn(point, new, passes)
            point = new
        if (
            (new is None or (passes > 3 and step.is_newton))
            and not method.turn_to_better_model()
            and new is None
        ):
            return point.theta, Certificate(gap <= 100 * _ROUNDING, iteration, gap)
        if report(point.theta):
            return point.theta, Certificate(False, iteration, gap, stopped=True)
    return point.theta, Certificate(False, max_iter, gap)


def minimise(
    rows: Rows,
    loss: Loss,
    penalty: Penalty,
    model: Callable[[Floats, Floats], Model],
    *,
    tol: float = 1e-4,
    max_iter: int = 1000,
    start: tuple[Floats, Floats] | None = None,
    progress: Progress = unwatched,
) -> tuple[Model, Certificate]:
    """Minimise Σᵢ weightᵢ·loss(W·xᵢ + b, yᵢ) + penalty, and return `model(W, b)` with a certificate.

    It stops when the Newton decrement or the duality gap puts the objective within the share tol² of
    its minimum, which puts the scores within about tol. `start` is a W and a b. The rows need
    not have been checked for NaN and infinity. Their targets are class codes, or one column of numbers.
    """

    def build(theta: Floats) -> Model:
        return model(*objective.uncentred(theta))

    try:
        with np.errstate(all="ignore"):
            objective = Objective(rows, loss, penalty)
            theta = None if start is None else objective.centred(*start)
            if theta is not None and loss.outputs > 1 and not objective.has_l1:
                theta -= theta.mean(axis=0)
            theta, certificate = _descend(
                objective, theta, tol, max_iter, lambda at: progress(partial(build, at))
            )
    except FloatingPointError:
        rows.require_finite()
        raise DataError(TOO_LARGE) from None
    return build(theta), certificate
