"""What a solver reports beside its solution, and how it reports progress."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from leastwise.record import Record


class Certificate(Record):
    """The outcome of a solver's optimality test.

    `gap` is the measure that was compared with the tolerance, such as a relative duality gap or
    Newton decrement. `stopped` means that a callback asked for the end.
    """

    converged: bool
    iterations: int
    gap: float
    stopped: bool = False

    @classmethod
    def worst(cls, certificates: Iterable["Certificate"]) -> "Certificate":
        """One certificate for several problems."""
        each = list(certificates)
        return cls(
            all(one.converged for one in each),
            max(one.iterations for one in each),
            max(one.gap for one in each),
            any(one.stopped for one in each),
        )

    def warn_unless_converged(self, who: str, advice: str = "Raise max_iter, or loosen tol.") -> None:
        if self.converged or self.stopped:
            return
        from sklearn.exceptions import ConvergenceWarning

        warnings.warn(
            f"{who} did not converge: after {self.iterations} iterations "
            f"its optimality gap is {self.gap:.2g}. {advice}",
            ConvergenceWarning,
            stacklevel=4,
        )


class Progress(Protocol):
    def __call__(self, model: Callable[[], Any] | None = None) -> bool:
        """Note the end of a step, from the thread that called `fit`. True asks the solver to stop.

        `model` builds the fitted model as it now stands, and is called only if a callback wants it.
        """


def unwatched(model: Callable[[], Any] | None = None) -> bool:
    """The progress of a solver that nobody follows."""
    return False
