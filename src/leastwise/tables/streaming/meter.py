"""Telling how far a pass over the rows has come, and how long it has left."""

import time
from collections.abc import Callable


class Meter:
    """`report` is given a line of text and the share of the pass that is done."""

    def __init__(self, report: Callable[[str, float | None], None]) -> None:
        self.report = report
        self.begin("Reading")

    def begin(self, doing: str) -> None:
        self.doing, self.passes = doing, 0
        self.next_pass()
        self.report(doing, None)

    def next_pass(self) -> None:
        self.rows, self.share, self.started = 0, 0.0, time.monotonic()

    def advance(self, rows: int, share: float) -> None:
        """Count some more rows, which were this share of the input."""
        self.rows, self.share = self.rows + rows, min(1.0, self.share + share)
        seconds = (time.monotonic() - self.started) * (1 / self.share - 1)
        left = f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
        which = f", pass {self.passes + 1}" * (self.passes > 0)
        self.report(f"{self.doing}{which}: {self.rows:,} rows, about {left} left", self.share)
        if self.share > 1 - 1e-9:
            self.passes += 1
            self.next_pass()
