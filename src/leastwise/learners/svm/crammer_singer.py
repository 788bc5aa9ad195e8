"""One linear machine for all classes: ½‖W‖² + Σ cost·max over k of ([k ≠ y] + scoreₖ − score of y).

Its dual is solved a row at a time (Keerthi and others, 2008). Row i has a coefficient for each class; they
sum to zero, that of its own class is at most its cost, and the others are at most zero.
"""

import math

import numpy as np

from leastwise.compute.kernel import kernel
from leastwise.learners.linear.model import Linear
from leastwise.learners.svm.coordinate import CALL_ENTRIES, row_major, shuffle
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.record import Floats, Integers
from leastwise.rows.access import add_row, row_dot
from leastwise.rows.matrix import Matrix, entries_per_row
from leastwise.rows.source import Batch


@kernel
def _sweep(
    X: Matrix,
    codes: Integers,
    cost: Floats,
    curvature: Floats,
    bias_square: float,
    beta: Floats,
    theta: Floats,
    order: Integers,
    sweeps: int,
    seed: int,
) -> None:
    """A row's best coefficients are a projection onto a simplex, whose level Michelot's iteration finds."""
    classes = len(theta)
    height = np.empty(classes)
    for _ in range(sweeps):
        seed = shuffle(order, len(order), seed)
        for visit in range(len(order)):
            row = order[visit]
            own, mass = codes[row], curvature[row] * cost[row]
            for k in range(classes):
                score = row_dot(X, row, theta[k]) + theta[k, -1]
                height[k] = score - curvature[row] * beta[row, k] + (mass if k == own else 1.0)
            level = -math.inf
            for _ in range(classes):
                total, count = 0.0, 0
                for k in range(classes):
                    if height[k] >= level:
                        total, count = total + height[k], count + 1
                if count == 0 or (total - mass) / count <= level:
                    break
                level = (total - mass) / count
            others = 0.0
            for k in range(classes):
                height[k] = 0.0 if k == own else min(level - height[k], 0.0) / curvature[row]
                others += height[k]
            height[own] = -others
            for k in range(classes):
                change = height[k] - beta[row, k]
                if change != 0:
                    add_row(X, row, change, theta[k])
                    theta[k, -1] += bias_square * change
                    beta[row, k] = height[k]


def solve_crammer_singer(
    batch: Batch, classes: int, scaling: float, tol: float, max_iter: int, seed: int, progress: Progress
) -> tuple[Linear, Certificate]:
    """The batch's weights are the costs. Aims for a relative duality gap of tol / 100; tol has converged."""
    X, curvature = row_major(batch.X, scaling)
    (n, p), codes, cost = X.shape, batch.targets(), batch.weights()
    beta, theta, own = np.zeros((n, classes)), np.zeros((classes, p + 1)), (np.arange(n), codes)
    call_visits = min(10 * n, CALL_ENTRIES / (classes * (entries_per_row(X) + 10)))
    iterations, stopped = 0, False
    while True:
        model = Linear(theta[:, :-1].copy(), theta[:, -1].copy())
        lack = model.scores(X)
        lack -= lack[own][:, None] - 1
        lack[own] = 0.0
        loss = lack.max(axis=1)
        penalty = np.vdot(model.coef, model.coef) + model.intercept @ model.intercept / (scaling**2 or 1.0)
        gap = float((penalty + cost @ loss - beta[own].sum()) / (penalty / 2 + cost @ loss))
        if gap <= tol / 100 or iterations == max_iter or stopped:
            return model, Certificate(gap <= tol, iterations, gap, stopped)
        # A row rests if it has no loss and no weight, or is at its bound against its one nearest rival.
        at_bound = beta[own[0], lack.argmax(axis=1)] <= -cost * (1 - 1e-12)
        order = np.flatnonzero(np.where(loss > 0, ~at_bound, beta[own] > 0))
        sweeps = math.ceil(min(call_visits / max(len(order), 1), 2 + iterations))
        _sweep(X, codes, cost, curvature, scaling**2, beta, theta, order, sweeps, seed + iterations)
        iterations, stopped = iterations + 1, progress()
