"""Minimising Σᵢ weightᵢ·(log loss of row i) + (ρ‖W‖₁ + ½(1 − ρ)‖W‖²) / C, if it has a minimum."""

import math
from functools import partial
from typing import NamedTuple, TypeGuard

import numpy as np
from scipy.special import xlogy

from leastwise.learners.linear.information import MOST_KEPT, Information
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.row_space import RowSpace
from leastwise.learners.linear.whitening import split_by_pivots, without_dust
from leastwise.optimize import hessians
from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.optimize.curvature_plan import hessian_time, pass_time
from leastwise.optimize.linear_pass import Loss
from leastwise.optimize.losses import LOGISTIC, SOFTMAX
from leastwise.optimize.objective import Objective, Penalty
from leastwise.optimize.smooth import minimise
from leastwise.record import Floats, Integers
from leastwise.rows.column_moments import column_moments_of
from leastwise.rows.source import ArrayRows, Batch, Rows, class_totals


class Logistic(NamedTuple):
    """`separating` lists the columns that separate the classes, if there is no penalty and some do."""

    model: Linear
    certificate: Certificate
    information: Information | None = None
    separating: Integers | None = None


def log_loss(classes: int) -> Loss:
    return Loss(LOGISTIC) if classes == 2 else Loss(SOFTMAX, classes)


def _information_at(objective: Objective, theta: Floats, hessian: Floats) -> Information:
    """The first class is the reference, so its block of a softmax Hessian is left out."""
    rows, (outputs, size), intercept = objective.rows, theta.shape, objective.penalty.intercept
    hessian = hessian[size:, size:] if outputs > 1 else hessian
    scale = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
    root, null, _ = split_by_pivots(hessian, scale, 1e-13)
    spread = hessian.diagonal().reshape(-1, size).copy()
    if intercept:
        with_intercept = np.array([hessian[k + size - 1, k : k + size] for k in range(0, len(hessian), size)])
        spread -= with_intercept**2 / with_intercept[:, -1:]
    else:
        null = null[:, ~null[size - 1 :: size].any(axis=0)]
    totals = class_totals(rows, max(outputs, 2))
    chance = xlogy(totals, totals / totals.sum() if intercept else 1 / len(totals)).sum()
    return Information(
        root=root,
        null=without_dust(null, scale),
        origin=objective.origin,
        spread=spread[:, :-1].ravel(),
        deviance=np.array([2 * objective.loss_at(theta)[0]]),
        null_deviance=np.array([-2 * chance]),
        n_rows=rows.n_rows,
        weight=float(totals.sum()),
        intercept=bool(intercept),
        weighted=rows.probe().weight is not None,
    )


def information_of(rows: Rows, model: Linear, intercept: bool) -> Information:
    objective = Objective(rows, log_loss(max(2, len(model.coef))), Penalty(intercept=intercept))
    theta = objective.centred(model.coef, model.intercept)
    return _information_at(objective, theta, hessians.whole_hessian(objective, rows, theta))


class _Largest(NamedTuple):
    change: float

    def merge(self, other: "_Largest") -> "_Largest":
        return max(self, other)


def _largest_change(step: Linear, batch: Batch) -> _Largest:
    """The most that a step moves any row's log-odds."""
    scores = step.scores(batch.X)
    return _Largest(float(np.abs(scores).max() if len(step.coef) == 1 else np.ptp(scores, axis=1).max()))


def _examined(objective: Objective, model: Linear, certificate: Certificate) -> Logistic:
    """Take Newton steps from a converged, unpenalised fit, and see whether they vanish.

    At a true minimum they do, quadratically. Where columns separate the classes the loss only
    levels off, like e⁻ᵐ in the margin m, so every further step adds about 1 to those rows' log-odds.
    """
    rows, theta = objective.rows, objective.centred(model.coef, model.intercept)
    cost = hessian_time(objective, rows.n_rows, rows.n_columns, len(theta))
    is_exact = theta.size <= MOST_KEPT and cost < 25 * pass_time(objective) + 1e8
    for _ in range(3):
        if is_exact:
            hessian = hessians.whole_hessian(objective, rows, theta)
            solve = hessians.by_matrix(hessian.copy(), len(theta))
        else:
            solve = hessians.by_diagonal(objective, rows, theta)
        step = solve(objective.at(theta).gradient)
        change = rows.reduce(partial(_largest_change, Linear(*objective.uncentred(step)))).change
        if change > 0.2:
            effect = np.abs(step[:, :-1]).max(axis=0) * np.sqrt(column_moments_of(rows).variance[0])
            named = np.argsort(-effect)[: np.count_nonzero(effect >= 0.2 * effect.max())]
            return Logistic(model, Certificate(False, certificate.iterations, certificate.gap), None, named)
        if not is_exact:
            return Logistic(model, certificate)
        theta = theta - (step - step.mean(axis=0) if len(step) > 1 else step)
        if change < 1e-9 or cost > 1e7:
            break
    return Logistic(
        Linear(*objective.uncentred(theta)), certificate, _information_at(objective, theta, hessian)
    )


def is_flat(rows: Rows) -> TypeGuard[ArrayRows]:
    """Whether a ridge penalty's problem is far smaller in the span of the rows."""
    is_held = isinstance(rows, ArrayRows) and not rows.is_sparse
    return is_held and rows.n_columns > max(3 * rows.n_rows, 100) and rows.n_rows <= 1500


def solve_logistic(
    rows: Rows,
    classes: int,
    C: float,
    l1_ratio: float = 0.0,
    intercept: bool = True,
    *,
    tol: float = 1e-4,
    max_iter: int = 1000,
    start: Linear | None = None,
    progress: Progress = unwatched,
) -> Logistic:
    """The rows' targets are class codes. An infinite C means no penalty."""
    loss, penalty = log_loss(classes), Penalty(l1_ratio / C, (1 - l1_ratio) / C, intercept)
    solve = partial(minimise, loss=loss, penalty=penalty, tol=tol, max_iter=max_iter, progress=progress)
    if is_flat(rows) and penalty.l2 and not penalty.l1 and start is None:
        reduced, expand = RowSpace(rows, intercept).reduced()
        return Logistic(*solve(reduced, model=lambda coef, offset: expand(Linear(coef, offset))))
    model, certificate = solve(rows, model=Linear, start=(start.coef, start.intercept) if start else None)
    if math.isinf(C) and certificate.converged:
        return _examined(Objective(rows, loss, penalty), model, certificate)
    return Logistic(model, certificate)
