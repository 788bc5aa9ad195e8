"""When to stop searching: at the end of a time budget, or after Ctrl-C."""

import contextlib
import math
import re
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from leastwise.errors import UsageError

Done = TypeVar("Done")
_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


def _seconds(budget: str | float | None) -> float:
    if budget is None:
        return math.inf
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)", str(budget).strip().lower())
    if not found or found[2] not in _UNITS or float(found[1]) == 0:
        raise UsageError(f"--budget takes a time such as 60s, 5m or 1h; not {budget!r}.")
    return float(found[1]) * _UNITS[found[2]]


class Clock:
    """With no budget and no Ctrl-C it allows everything, so the result never depends on a machine's speed."""

    def __init__(self, budget: str | float | None = None) -> None:
        self.end = time.monotonic() + _seconds(budget)
        self.interrupted = False
        self.ran_out = False

    def allows(self, seconds: float) -> bool:
        """Whether to start on work that should take this long."""
        if self.interrupted:
            return False
        allowed = time.monotonic() + seconds < self.end
        self.ran_out |= not allowed
        return allowed

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """The first Ctrl-C ends only this block. Another ends the run."""
        try:
            yield
        except KeyboardInterrupt:
            if self.interrupted:
                raise
            self.interrupted = True

    def insist(self, work: Callable[[], Done]) -> Done:
        """Do work without which there is no model. The first Ctrl-C only starts it again."""
        with self.interruptible():
            return work()
        return work()
