"""Least squares and ridge for sparse input with too many columns to factor."""

import numpy as np

from leastwise.learners.linear.model import Linear
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.optimize.linear_pass import Loss
from leastwise.optimize.losses import SQUARED
from leastwise.optimize.objective import Objective, Penalty
from leastwise.record import Floats
from leastwise.rows.column_moments import column_moments_of
from leastwise.rows.derived import DerivedRows, one_target
from leastwise.rows.matrix import readonly
from leastwise.rows.source import Rows


def _scaling(squares: Floats, alpha: float) -> Floats:
    """The inverse of the diagonal preconditioner.

    Without a penalty, steps must stay in the span of the rows to end at the shortest solution, so
    only columns that are out of all proportion to the rest are rescaled.
    """
    if alpha:
        return 1 / (squares + alpha)
    usual = np.median(squares[squares > 0]) if squares.any() else 1.0
    return np.where(
        (squares > 1e6 * usual) | ((squares > 0) & (squares < 1e-6 * usual)),
        1 / (squares + 1e-300),
        1 / usual,
    )


def solve_by_conjugate_gradients(
    rows: Rows, alpha: float, intercept: bool, tol: float, max_iter: int | None, progress: Progress
) -> tuple[Linear, Certificate]:
    """Stops when the duality gap ‖g‖²/2α is within the share tol² of the objective.

    With no penalty, it stops when the gradient, in scaled units, is the share tol² of the residual.
    """
    moments = column_moments_of(rows)
    weight, mean = float(moments.total[0]), moments.mean[0]
    squares = moments.squares[0] + (0 if intercept else weight * mean**2)
    # About the means, the intercept is a direction of its own.
    scaling = np.append(_scaling(squares, alpha), 1 / weight)
    unit = np.append(np.divide(1, squares, out=np.zeros(len(mean)), where=squares > 0), 1 / weight)

    def objective_of(some: Rows) -> Objective:
        objective = Objective(some, Loss(SQUARED), Penalty(l2=alpha, intercept=intercept))
        objective.origin = mean * intercept
        return objective

    # With a target of zero, the gradient at a direction is the Hessian times that direction.
    hessian = objective_of(
        DerivedRows(rows, lambda batch: batch._replace(y=readonly(np.zeros(batch.X.shape[0]))))
    )

    def solve(objective: Objective) -> tuple[Floats, Certificate]:
        theta, value, gradient, _ = objective.at(np.zeros((1, len(scaling))))
        floor, direction, previous = 1e-12 * value + 1e-300, np.zeros(theta.shape), np.inf
        for iteration in range(1, (max_iter or 10 * len(scaling)) + 1):
            squared = np.square(gradient[0])
            bound = squared[:-1].sum() / alpha + squared[-1] / weight if alpha else np.inf
            gap = min(bound, squared @ unit / max(tol * tol, 1e-12)) / (2 * max(value, floor))
            if (converged := gap <= max(tol * tol, 1e-16)) or (stopped := progress()):
                return theta, Certificate(bool(converged), iteration, float(gap), not converged and stopped)
            length = squared @ scaling
            direction = direction * (length / previous) - scaling * gradient
            curved = hessian.at(direction).gradient
            share = length / np.vdot(direction, curved)
            theta, gradient = theta + share * direction, gradient + share * curved
            value, previous = value - share * length / 2, length
        return theta, Certificate(False, iteration, float(gap))

    solved = [solve(objective_of(one_target(rows, t))) for t in range(rows.probe().targets().shape[1])]
    theta = np.vstack([theta for theta, _ in solved])
    return Linear(*hessian.uncentred(theta)), Certificate.worst(certificate for _, certificate in solved)
