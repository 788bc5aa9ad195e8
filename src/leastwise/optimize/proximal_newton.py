"""Newton steps under an L1 penalty, on the columns that matter (Lee, Sun and Saunders, 2014)."""

import math

import numpy as np

from leastwise.optimize.curvature_plan import hessian_time, pass_time
from leastwise.optimize.hessians import MOST_PARAMETERS, whole_hessian
from leastwise.optimize.objective import Objective, Point
from leastwise.optimize.quadratic import Quadratic, working_set
from leastwise.optimize.quasi_newton import QuasiNewton, Step

_DEAREST_HESSIAN = 40  # in passes; beyond this, orthant-wise steps get there sooner
_MOST_INNER_ROUNDS = 200


class ProximalNewton(QuasiNewton):
    """Minimises the local quadratic plus the L1 term exactly, while the working set allows."""

    def __init__(self, objective: Objective) -> None:
        super().__init__(objective, None)

    def propose(self, point: Point, target: float) -> Step:
        objective, theta = self.objective, point.theta
        violation = np.abs(objective.steepest(point)[:, :-1]).max(axis=0)
        columns = working_set(theta[:, :-1].any(axis=0), violation, 64)
        kept = np.append(columns, -1)
        now, l1 = theta[:, kept].ravel(), np.tile(objective.l1[kept], len(theta))
        cost = hessian_time(objective, objective.rows.n_rows, len(columns), len(theta)) / pass_time(objective)
        # Orthant-wise steps that have not finished in the time of many Hessians are not about to.
        if len(now) > MOST_PARAMETERS or cost > _DEAREST_HESSIAN + self.passes_with_model / 5:
            return super().propose(point, target)

        hessian = whole_hessian(objective, objective.rows, theta, columns)
        # Rows far on the wrong side have slope but no curvature; this keeps the quadratic bounded.
        hessian[np.diag_indices_from(hessian)] *= 1 + 1e-12
        gradient, best = point.gradient[:, kept].ravel(), now.copy()
        scale = np.where(hessian.diagonal() > 0, hessian.diagonal(), np.inf)
        quadratic = Quadratic(hessian, hessian @ now - gradient, best)
        for _ in range(_MOST_INNER_ROUNDS):
            quadratic.improve(l1)
            slope = quadratic.slope
            gain = (best - now) @ (slope - gradient) / 2 + l1 @ (np.abs(now) - np.abs(best))
            left = slope - np.where(best == 0, np.clip(slope, -l1, l1), l1 * np.sign(best))
            if left @ (left / scale) <= 1e-8 * max(gain, target):
                break

        goal = np.zeros(theta.shape)
        goal[:, kept] = best.reshape(len(theta), -1)
        complete = np.count_nonzero(violation) == np.count_nonzero(violation[columns])
        return Step(lambda t: (1 - t) * theta + t * goal, gain if complete else math.inf, True)
