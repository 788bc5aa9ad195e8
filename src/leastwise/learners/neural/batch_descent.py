"""Gradient descent on a linear model, with the exact cost and gradient after every pass."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import intp

from leastwise.compute.kernel import kernel
from leastwise.learners.neural.backprop import UNITS, Wiring, forward, output_deltas, weight_gradient
from leastwise.learners.neural.curvature import Survey, largest_curvature, mean_products, row_curvature
from leastwise.learners.neural.feed import Feed
from leastwise.learners.neural.layout import BLOCK_ROWS, Layout, Work
from leastwise.learners.neural.minibatch import Memory, mean_weight
from leastwise.learners.neural.normaliser import ROUNDING
from leastwise.learners.neural.objective import Objective
from leastwise.optimize.descent import Reading, Trainer
from leastwise.optimize.history import Verdict
from leastwise.optimize.losses import SQUARED
from leastwise.optimize.updates import (
    ADAM,
    GRADIENT,
    NESTEROV,
    PLAIN,
    RULES,
    VELOCITY,
    WEIGHTS,
    Schedule,
    Update,
    rate_at,
    take_step,
)
from leastwise.record import Floats
from leastwise.rows.source import Rows

_NEGLIGIBLE = 1e-10  # the share of the cost, or of the gradient, within which a change means nothing


class Settings(NamedTuple):
    """`rate` is None to let the trainer choose. `partial` says that these rows are only some of all."""

    rate: float | None
    power: float
    update: str
    momentum: float
    batch_size: int | None
    seed: int | None
    partial: bool


@kernel
def _minibatch_steps(
    X: Any,
    targets: Floats,
    weight: Floats,
    size: int,
    share: float,
    wiring: Wiring,
    work: Work,
    state: Floats,
    anchor: Floats,
    penalty: Floats,
    update: Update,
    schedule: Schedule,
    steps: int,
) -> int:
    """One step for each `size` rows. Returns the new count of steps.

    Given an `anchor` (weights, and the full gradient there), a batch's gradient is corrected by how
    far off it was at the anchor, so that its noise vanishes at the optimum (Johnson and Zhang, 2013).
    """
    gradient, band = state[GRADIENT], (intp(0), intp(0), wiring.table[0, UNITS] + 1)
    for first in range(0, len(weight), size):
        rows = min(size, len(weight) - first)
        for j in range(len(gradient)):
            gradient[j] = anchor[GRADIENT, j] if len(anchor) else 0.0
        for side in range(2 if len(anchor) else 1):
            weights, signed = (anchor[WEIGHTS], -share / rows) if side else (state[WEIGHTS], share / rows)
            forward(X, first, intp(0), rows, wiring, weights, work.values)
            output_deltas(targets, weight, first, rows, signed, wiring, work.values, work.deltas, work.scores)
            weight_gradient(X, first, rows, band, wiring.table, work.values, work.deltas, gradient, intp(1))
        take_step(update, rate_at(schedule, float(steps)), steps + 1, state, intp(0), len(gradient), penalty)
        steps += 1
    return steps


class BatchTrainer(Trainer):
    """Full-batch or mini-batch descent in float64.

    Its own rate is 1/L, where L is the largest curvature. Its own update is Nesterov's, restarted
    whenever the momentum points uphill (O'Donoghue and Candès, 2015).
    """

    def __init__(
        self,
        rows: Rows,
        objective: Objective,
        weights: Floats,
        settings: Settings,
        survey: Survey,
        memory: Memory | None,
    ) -> None:
        self.rows, self.objective, self.settings = rows, objective, settings
        self.is_full = settings.batch_size is None or settings.batch_size >= rows.n_rows
        self.batch_size = rows.n_rows if self.is_full else settings.batch_size or 1
        capacity = min(BLOCK_ROWS, rows.n_rows) if self.is_full else self.batch_size
        self.layout = layout = Layout(objective, np.float64, capacity)
        self.state, self.penalty, self.steps = layout.zeros(4), layout.penalties(), 0
        layout.pack(weights, self.state[WEIGHTS])
        self.matrix, self.slopes = (next(layout.layers(self.state[row])) for row in (WEIGHTS, GRADIENT))
        if memory is not None:
            memory.restore(self.state[VELOCITY:])
            self.steps = memory.steps
        self.products = None if survey.moments is None else mean_products(survey.moments, objective)
        self._set_units(survey)
        self._set_rate(survey)
        self.overshot, self.streak, self.boost = False, 0, 1.0

    def _set_units(self, survey: Survey) -> None:
        """What converts a gradient to that for standard columns and targets, whatever the descent uses."""
        objective, normaliser = self.objective, self.objective.normaliser
        mean = survey.columns.mean if objective.fit_intercept else np.zeros(objective.sizes[0])
        size = np.sqrt(survey.columns.square_about(mean) + objective.l2) * normaliser.scale
        self.means = ((mean - normaliser.origin) * normaliser.scale)[:, None]
        self.sizes = np.where(
            size > ROUNDING * np.abs(mean) * normaliser.scale, size, np.maximum(np.abs(self.means[:, 0]), 1.0)
        )[:, None]
        targets = survey.targets
        spread = targets.square_about(targets.mean if objective.fit_intercept else 0.0)
        self.unit = math.sqrt(spread.sum() or targets.square_about(0.0).sum() or 1.0)
        self.baseline = math.log(max(2, objective.sizes[1])) if objective.classifies else 0.5 * self.unit**2

    def _set_rate(self, survey: Survey) -> None:
        settings, objective = self.settings, self.objective
        self.is_own = settings.rate is None
        self.accelerates = self.is_own and settings.update == "auto" and self.is_full and not settings.partial
        rule = NESTEROV if self.accelerates else RULES.get(settings.update, PLAIN)
        self.update = Update(rule, settings.momentum, epsilon=1e-8 * (self.unit if self.is_own else 1.0))
        self.curvature = largest_curvature(self.rows, objective, self.products) or 1.0
        if rule == ADAM:
            self.stable_rate = 0.1 * self.unit / float(self.sizes.max())
        elif self.is_full:
            self.stable_rate = 1 / self.curvature
        else:
            scatter = row_curvature(objective, survey.columns) / self.batch_size
            self.stable_rate = (
                0.5 / (self.curvature + scatter) * (1 if rule == PLAIN else 1 - settings.momentum)
            )
        self.rate = settings.rate or self.stable_rate
        # A stream's gradients never vanish, so only a falling rate lets it settle.
        settles = self.is_own and settings.partial and not settings.power
        self.schedule = Schedule(self.rate, 0.5, 50.0) if settles else Schedule(self.rate, settings.power)

    def memory(self) -> Memory:
        return Memory(self.state[VELOCITY:], self.steps)

    def weights(self) -> Floats:
        return self.matrix.flatten()

    def safe_rate(self) -> float:
        return self.stable_rate

    def _loss(self) -> float:
        """The mean loss, whose gradient is left in the state. A squared loss needs only the products."""
        if self.products is None or self.objective.loss != SQUARED:
            loss, self.state[GRADIENT] = self.layout.mean_loss(self.rows, self.state[WEIGHTS])
            return loss
        size = len(self.matrix)
        gram, cross = self.products[:size, :size], self.products[:size, size:]
        np.subtract(gram @ self.matrix, cross, out=self.slopes)
        explained = np.vdot(self.matrix, cross - self.slopes)
        return max(0.5 * float(self.products[size:, size:].trace() - explained), 0.0)

    def start(self) -> Reading:
        cost, weights, (l2, l1) = self._loss(), self.state[WEIGHTS], self.penalty
        shrinking = l2 * weights
        self.gradient = steepest = self.state[GRADIENT] + shrinking
        cost += 0.5 * float(shrinking @ weights)
        if self.objective.l1:  # the smallest subgradient
            cost += float(l1 @ np.abs(weights))
            steepest = steepest + np.where(weights == 0, -np.clip(steepest, -l1, l1), l1 * np.sign(weights))
        slopes = next(self.layout.layers(steepest))
        standard = (slopes[:-1] - self.means * slopes[-1]) / self.sizes
        gap = math.sqrt(np.vdot(standard, standard) + slopes[-1] @ slopes[-1]) / self.unit
        self.reading = Reading(cost, math.sqrt(steepest @ steepest), gap)
        return self.reading

    def epoch(self, pace: float) -> Reading:
        before, weights, gradient = self.reading, self.state[WEIGHTS].copy(), self.gradient
        if self.is_full:
            self._full_step()
        else:
            self._minibatch_pass()
        after, moved = self.start(), self.state[WEIGHTS] - weights
        rose = not after.cost <= before.cost + _NEGLIGIBLE * max(before.cost, self.baseline)
        if self.accelerates:
            self._steer(moved, self.gradient - gradient)
        elif self.is_own and (self.update.rule == ADAM or not self.is_full) and not self.settings.partial:
            self.boost = self.boost * 0.7 if rose else min(1.0, 1.05 * self.boost)
        elif self.is_full and not self.is_own and after.gap > _NEGLIGIBLE:
            self.overshot |= rose or (
                not self.objective.l1
                and float(gradient @ self.gradient) < -_NEGLIGIBLE * before.gradient_norm**2
            )
        return after

    def _full_step(self) -> None:
        rate = (
            self.boost * self.schedule.rate / (1 + self.steps / self.schedule.offset) ** self.schedule.power
        )
        self.steps, self.streak = self.steps + 1, self.streak + 1
        update = self.update
        if self.accelerates:
            update = update._replace(momentum=self.streak / (self.streak + 3))
        take_step(update, rate, self.steps, self.state, 0, self.layout.size, self.penalty)

    def _steer(self, moved: Floats, change: Floats) -> None:
        """Restart a momentum that opposed the step, and speed up where the loss is flat."""
        velocity = self.state[VELOCITY]
        if (moved - velocity) @ velocity < 0:
            self.streak = 0
        if self.objective.loss != SQUARED and (bend := float(change @ change)) > 0:
            local_rate = float(moved @ change) / bend
            self.boost = max(1.0, min(1.05 * self.boost, local_rate / self.rate))

    def _minibatch_pass(self) -> None:
        layout, settings = self.layout, self.settings
        corrects = self.is_own and not settings.partial
        anchor = self.state[: 2 * corrects].copy()
        schedule = self.schedule._replace(rate=self.boost * self.rate)
        fixed = self.batch_size, 1 / mean_weight(self.rows), layout.wiring, layout.work(), self.state, anchor
        seed = None if settings.seed is None else settings.seed + self.steps
        for X, targets, weight in Feed(self.objective, np.float64).of_pass(self.rows, self.batch_size, seed):
            self.steps = _minibatch_steps(
                X, targets, weight, *fixed, self.penalty, self.update, schedule, self.steps
            )

    def symptom(self, costs: list[float]) -> Verdict | None:
        """On a quadratic, a plain step multiplies the error along an eigenvector by 1 − rate·λ."""
        is_textbook = self.is_full and self.update.rule == PLAIN and not self.schedule.power
        if is_textbook and self.objective.loss == SQUARED and not self.objective.l1:
            stretch = self.rate * self.curvature
            if stretch > 2 and self.reading.gap > _NEGLIGIBLE:
                return "diverged"
            return "overshooting but converging" if stretch > 1 + _NEGLIGIBLE else None
        if self.is_full and not self.settings.partial and costs[-1] > 1.001 * max(costs[0], self.baseline):
            return "diverged"
        return super().symptom(costs) or ("overshooting but converging" if self.overshot else None)
