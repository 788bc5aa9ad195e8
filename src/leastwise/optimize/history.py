"""The record of a descent, and the verdict on it."""

from dataclasses import replace
from typing import Literal

import numpy as np

from leastwise.errors import UsageError
from leastwise.record import Floats, Record, require, require_array

Verdict = Literal["converged", "too slow", "overshooting but converging", "diverged"]

_KEPT_PASSES = 1000


class History(Record):
    """Entry 0 is the start, and entry t belongs to the t-th pass over the rows.

    `weights` has a row for each entry, in the units of the data: layer by layer, a matrix of
    (inputs + 1) × outputs whose last row holds the intercepts. It is None for a large model.
    `objective` describes the cost, so that its surface can be drawn. `rate` is the first learning
    rate that was used, and `suggested_rate` one that would work.
    """

    cost: Floats
    gradient_norm: Floats
    weights: Floats | None
    objective: Record
    verdict: Verdict
    rate: float
    suggested_rate: float

    def __str__(self) -> str:
        passes, first, last = len(self.cost) - 1, self.cost[0], self.cost[-1]
        outcome = (
            f"{self.verdict}: at a rate of {self.rate:.3g} the cost went from {first:.4g} to {last:.4g} "
            f"in {passes} {'pass' if passes == 1 else 'passes'}."
        )
        if self.verdict == "converged":
            return outcome
        if self.verdict == "too slow" and self.rate >= 0.9 * self.suggested_rate:
            return f"{outcome} It needs more passes, or better scaled columns, rather than a higher rate."
        return f"{outcome} A rate of {self.suggested_rate:.3g} would suit it."

    def then(self, later: "History") -> "History":
        """This history followed by one that began where it ended. An endless stream keeps its last part."""

        def joined(name: str) -> Floats | None:
            mine, theirs = getattr(self, name), getattr(later, name)
            return None if theirs is None else np.concatenate([mine[-_KEPT_PASSES:], theirs[1:]])

        return replace(later, **{name: joined(name) for name in ("cost", "gradient_norm", "weights")})  # type: ignore[arg-type]

    def check(self) -> None:
        require_array(self.cost, np.float64, None)
        require(len(self.cost) > 0, "a starting cost")
        require_array(self.gradient_norm, np.float64, len(self.cost))
        if self.weights is not None:
            require_array(self.weights, np.float64, len(self.cost), None)


class DivergenceError(UsageError):
    """The cost grew instead of falling. `history` holds the steps that were taken, and can be drawn."""

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self.history = history

    def __str__(self) -> str:
        return f"Gradient descent {self.history}"
