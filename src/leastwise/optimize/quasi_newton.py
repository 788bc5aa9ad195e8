"""Steps from a stand-in for the Hessian, corrected by the gradients seen since it was formed (L-BFGS).

When the Hessian is cheap it is formed at every step, and this is Newton's method. Under an L1
penalty the step stays in one orthant (Andrew and Gao, 2007).
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy

from leastwise.optimize.curvature_plan import plan
from leastwise.optimize.hessians import Solve, by_carried_hessian
from leastwise.optimize.objective import Objective, Point
from leastwise.record import Floats
from leastwise.rows.source import Rows

_MEMORY = 12
_STALE_MARGIN = 30.0  # on the decrement from a Hessian that was formed at an earlier point
_FAST = 0.05  # a step that cuts the decrement to this share shows that the Hessian is good enough


class Step(NamedTuple):
    """`to(t)` is θ after the share t of a step, and `gap` estimates, from above, F(θ) − min F before it.

    `is_newton` says that the step is good enough to take unchecked once the gap is small.
    """

    to: Callable[[float], Floats]
    gap: float
    is_newton: bool


class QuasiNewton:
    def __init__(self, objective: Objective, sample: Rows | None) -> None:
        self.objective, self.models = objective, plan(objective, sample)
        self.pairs: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        self.solve: Solve | None = None
        self.formed_at = math.inf  # the objective's value where `solve` was formed
        self.passes_since = self.passes_with_model = 0
        self.decrement = math.inf
        objective.carries_hessian = self._is_pure_newton() and objective.loss.outputs == 1

    def _is_pure_newton(self) -> bool:
        return self.models[0].cost < 2 and self.models[0].margin == 1

    def _form(self, point: Point) -> None:
        model = self.models[0]
        if point.loss_hessian is None:
            self.solve = model.build(self.objective, model.rows, point.theta)
        else:
            self.solve = by_carried_hessian(self.objective, point.loss_hessian)
        self.formed_at, self.passes_since = point.value, 0
        if model.is_whole and model.margin == 1:
            self.pairs.clear()

    def _direction(self, slope: Floats) -> Floats:
        """The inverse Hessian times the slope, by the two-loop recursion (Nocedal, 1980)."""
        assert self.solve is not None
        objective = self.objective
        if not self.pairs and len(slope) == 1:
            return self.solve(slope)
        pairs = list(self.pairs)
        if objective.has_l1:
            free = slope.reshape(-1) != 0
            pairs = [(moved * free, change * free) for moved, change in pairs]
        usable = [(moved, change, bend) for moved, change in pairs if (bend := moved @ change) > 0]

        def solve(flat: Floats) -> Floats:
            assert self.solve is not None
            solved = self.solve(flat.reshape(slope.shape))
            if len(solved) > 1 and not objective.has_l1:
                solved -= solved.mean(axis=0)  # the optimum has weights that sum to zero over the classes
            return solved.reshape(-1)

        vector, shares = slope.flatten(), []
        for moved, change, bend in reversed(usable):
            shares.append(moved @ vector / bend)
            daxpy(change, vector, a=-shares[-1])
        vector = solve(vector)
        if usable and not self.models[0].is_whole:
            _, change, bend = usable[-1]
            vector *= bend / (change @ solve(change))
        for moved, change, bend in usable:
            daxpy(moved, vector, a=shares.pop() - change @ vector / bend)
        return vector.reshape(slope.shape)

    def _should_form(self, point: Point) -> bool:
        """Form the model again when that is cheap, or when it has been outgrown and has repaid its cost."""
        cost = self.models[0].cost
        if self.solve is None or self._is_pure_newton():
            return True
        moved_far = self.formed_at - point.value > 0.02 * point.value
        return moved_far and self.passes_since >= cost * (0.5 if self.models[0].is_whole else 2)

    def propose(self, point: Point, target: float) -> Step:
        objective, slope = self.objective, self.objective.steepest(point)
        if self._should_form(point):
            self._form(point)
        direction = self._direction(slope)
        decrement = 0.5 * float(np.vdot(slope, direction))

        if self.passes_since:
            slow = decrement > _FAST * self.decrement
            if slow and len(self.models) > 1 and self.passes_with_model >= max(3, self.models[1].cost):
                self.turn_to_better_model()
                return self.propose(point, target)
            model = self.models[0]
            nearly_done = model.cost < 1 and model.margin * decrement <= target
            if model.is_whole and (nearly_done or (slow and self.passes_since >= model.cost)):
                self._form(point)
                return self.propose(point, target)
        self.decrement = decrement

        model = self.models[0]
        gap = decrement * model.margin * (_STALE_MARGIN if model.is_whole and self.passes_since else 1)
        if model.is_whole and self.pairs and not self.passes_since:
            assert self.solve is not None
            gap = max(gap, 0.5 * model.margin * float(np.vdot(slope, self.solve(slope))))
        if objective.penalty.l2 > 0 and gap > target > 10 * decrement:
            # Strong convexity bounds the weights' share of the gap; the decrement covers the intercept's.
            duality_gap = float(np.square(slope[:, :-1]).sum()) / (2 * objective.penalty.l2)
            gap = min(gap, duality_gap + 10 * decrement)
        if not objective.has_l1:
            return Step(lambda t: point.theta - t * direction, gap, model.is_whole)

        side = np.where(point.theta == 0, -np.sign(slope), np.sign(point.theta)) * (objective.l1 > 0)

        def within_orthant(t: float) -> Floats:
            theta = point.theta - t * direction
            theta[theta * side < 0] = 0.0
            return theta

        return Step(within_orthant, gap, False)

    def learn(self, before: Point, after: Point, passes: int) -> None:
        self.passes_since += passes
        self.passes_with_model += passes
        if not self._is_pure_newton():
            self.pairs.append(
                ((after.theta - before.theta).ravel(), (after.gradient - before.gradient).ravel())
            )

    def turn_to_better_model(self) -> bool:
        """After a step that failed or crawled. False if the best model was already fresh."""
        if len(self.models) == 1 and not self.passes_since and not self.pairs:
            return False
        self.models = self.models[1:] or self.models
        self.solve, self.passes_since, self.passes_with_model = None, 0, 0
        self.pairs.clear()
        return True
