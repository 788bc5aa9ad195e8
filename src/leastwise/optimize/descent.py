"""The training loop that linear models and networks share: passes, history, stopping and the verdict."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from leastwise.optimize.certificate import Certificate, Progress, unwatched
from leastwise.optimize.history import DivergenceError, History, Verdict
from leastwise.record import Floats

MOST_RECORDED_WEIGHTS = 64
_RUNAWAY = 1e6  # a cost this many times that of the start has no way back


class Reading(NamedTuple):
    """The state of a descent after a pass.

    `gap` is the gradient's size in normalised units, where the exact gradient is known, and `noise`
    the part of the cost that is due to the randomness of the steps, where that is known.
    """

    cost: float
    gradient_norm: float
    gap: float = math.inf
    noise: float = 0.0


class Trainer:
    """One way to take a pass over the rows. It holds the weights, and the loop holds everything else.

    `objective` is a record with `n_weights` and `to_raw`. `baseline` is about the cost of knowing
    nothing, and `rate` the first learning rate.
    """

    objective: Any
    baseline: float
    rate: float

    def start(self) -> Reading:
        raise NotImplementedError

    def epoch(self, pace: float) -> Reading:
        """One pass, at `pace` times the scheduled rate."""
        raise NotImplementedError

    def weights(self) -> Floats:
        """A flat copy, in the normalised units in which they are trained."""
        raise NotImplementedError

    def safe_rate(self) -> float:
        raise NotImplementedError

    def symptom(self, costs: list[float]) -> Verdict | None:
        """Overshooting or divergence, if the steps showed either."""
        start = max(costs[0], self.baseline)
        if costs[-1] <= start:
            return None
        # After one pass, a cost above the sampled start may only mean that these rows were harder.
        return "diverged" if costs[-1] > 10 * start and len(costs) > 2 else "overshooting but converging"


class Stopping(NamedTuple):
    """When to stop. With no `tol`, exactly `max_iter` passes are made.

    With no `patience`, stop when the gap is within `tol`. Otherwise a pass stalls if it betters the best
    cost, or validation score, by less than `tol`, and `patience` stalls in a row lead to `on_stall`:

    - "stop".
    - "adapt": go on at a fifth of the rate, and stop once that is below a millionth.
    - "anneal": stop, having at least halved the rate at each stall so that the noise of the steps has
      died away. `tol` is then a share of the cost.
    """

    max_iter: int
    tol: float | None = None
    patience: int | None = None
    on_stall: Literal["stop", "adapt", "anneal"] = "stop"


class Outcome(NamedTuple):
    """`weights` are the last ones or, with validation, those that scored best."""

    weights: Floats
    history: History
    certificate: Certificate
    scores: list[float]


class _Plateau:
    """Counts stalls, and sets the pace from them."""

    def __init__(self, stopping: Stopping, trainer: Trainer) -> None:
        self.stopping, self.trainer = stopping, trainer
        self.best, self.stalls, self.pace, self.gain = math.inf, 0, 1.0, math.inf

    def reached(self, reading: Reading, score: float | None) -> bool:
        _, tol, patience, on_stall = self.stopping
        assert tol is not None and patience is not None
        value = reading.cost if score is None else -score
        anneal = on_stall == "anneal"
        unit = reading.cost + tol * self.trainer.baseline if anneal else 1.0
        if anneal and score is None:
            value -= reading.noise  # a lower rate always sheds noise, which is not progress
        self.gain = (self.best - value) / (unit if score is None and unit else 1.0)
        self.best = min(self.best, value)
        was_stalled = self.stalls > 0
        self.stalls = self.stalls + 1 if self.gain < tol or self.gain == 0 else 0
        if anneal and self.stalls:
            wanted = tol * unit / reading.noise if reading.noise and tol else 1.0
            self.pace *= min(0.5, wanted ** (1 / max(1, patience - self.stalls)))
        elif anneal and not was_stalled:
            self.pace = min(1.0, 2 * self.pace)
        elif on_stall == "adapt" and self.stalls >= patience and self.pace * self.trainer.rate > 1e-6:
            self.pace, self.stalls = self.pace / 5, 0
        return self.stalls >= patience


def descend(
    trainer: Trainer,
    stopping: Stopping,
    model: Callable[[Floats], Any],
    validate: Callable[[Any], float] | None = None,
    progress: Progress = unwatched,
    report: Callable[[str], None] | None = None,
) -> Outcome:
    """Make passes until the stopping rule is met. Raises DivergenceError rather than return runaway weights.

    `model` makes a fitted model from weights, and `validate` gives its score, higher being better.
    """
    is_small = trainer.objective.n_weights <= MOST_RECORDED_WEIGHTS
    readings, path = [trainer.start()], [trainer.weights()] if is_small else []
    ceiling = _RUNAWAY * max(readings[0].cost, trainer.baseline)
    plateau, scores, best, best_score = _Plateau(stopping, trainer), [], None, -math.inf
    converged = stopped = ran_away = False
    while len(readings) <= stopping.max_iter and not (converged or stopped):
        with np.errstate(over="ignore", invalid="ignore"):
            readings.append(reading := trainer.epoch(plateau.pace))
        if is_small:
            path.append(trainer.weights())
        if ran_away := not (math.isfinite(reading.cost) and reading.cost <= (ceiling or math.inf)):
            break
        score = None
        if validate is not None:
            scores.append(score := validate(model(weights := trainer.weights())))
            if score >= best_score:
                best, best_score = weights, score
        if report is not None:
            scored = "" if score is None else f", validation score {score:.6f}"
            report(f"Pass {len(readings) - 1}: cost {reading.cost:.8g}{scored}")
        if stopping.tol is not None:
            by_gap = stopping.patience is None
            converged = reading.gap <= stopping.tol if by_gap else plateau.reached(reading, score)
        stopped = progress(lambda: model(trainer.weights()))

    weights = trainer.weights() if best is None else best
    costs = [reading.cost for reading in readings]
    symptom = "diverged" if ran_away or not np.isfinite(weights).all() else trainer.symptom(costs)
    verdict = symptom or ("converged" if converged else "too slow")
    with np.errstate(over="ignore", invalid="ignore"):
        raw_path = trainer.objective.to_raw(np.array(path)) if is_small else None
    norms = np.array([reading.gradient_norm for reading in readings])
    history = History(
        np.array(costs), norms, raw_path, trainer.objective, verdict, trainer.rate, trainer.safe_rate()
    )
    if verdict == "diverged":
        raise DivergenceError(history)
    gap = readings[-1].gap if stopping.patience is None else plateau.gain
    return Outcome(weights, history, Certificate(converged, len(readings) - 1, gap, stopped), scores)
