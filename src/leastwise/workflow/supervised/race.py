"""The search: every candidate runs the first trial, and only those still in contention run the next."""

import time

from leastwise.errors import DataError
from leastwise.optimize.history import DivergenceError
from leastwise.record import Floats
from leastwise.workflow.result import Progress
from leastwise.workflow.supervised.candidates import Candidate
from leastwise.workflow.supervised.choice import Evidence, Standing, leaders, least
from leastwise.workflow.supervised.clock import Clock
from leastwise.workflow.supervised.fitting import Design

# To be dropped, a loss must exceed another by both a share and a number of standard errors.
_BEHIND_FAMILY = 0.002, 2.5  # a setting, against the best of its family
_HOPELESS = 0.03, 3.0  # a family, against the best of all
_FITS_TO_FINISH = 5  # in trial fits of the leader: a scored fold, the final fit, and the explanation


class Race:
    """Fills `evidence`. `dropped` gives the reason for each family that did not finish."""

    def __init__(self, evidence: Evidence, candidates: list[Candidate], clock: Clock, seed: int) -> None:
        self.evidence, self.running, self.clock, self.seed = evidence, candidates, clock, seed
        self.dropped: dict[str, str] = {}
        self.seconds: dict[Candidate, float] = {}
        self._leader: Candidate | None = None

    def run(self, progress: Progress) -> None:
        trials, families = self.evidence.plan.trials, [one.family.name for one in self.running]
        with self.clock.interruptible():
            self._climb(self._design(0), progress)
            for t in range(1, len(trials)):
                self._cull(t)
                if not self.clock.allows(sum(self.seconds[one] for one in self.running) + self._reserve):
                    break
                self._round(t, progress)
        if not self.evidence.raw:
            if self.clock.interrupted:
                raise KeyboardInterrupt
            raise DataError(" ".join(f"The {name} model {why}" for name, why in self.dropped.items()))
        tried = {candidate.family.name for candidate in self.evidence.raw}
        why = "not reached before Ctrl-C" if self.clock.interrupted else "too slow for the time budget"
        self.dropped = {name: why for name in families if name not in tried} | self.dropped

    @property
    def _reserve(self) -> float:
        return 0.0 if self._leader is None else _FITS_TO_FINISH * self.seconds[self._leader]

    def _design(self, t: int) -> Design:
        return Design(self.evidence.problem, *self.evidence.plan.trials[t], self.seed)

    def _attempt(self, design: Design, candidate: Candidate) -> Floats | None:
        """Raw predictions, or None if the candidate is out."""
        start, name = time.monotonic(), candidate.family.name
        try:
            fit, raw = design.held_out(candidate)
        except (DataError, DivergenceError) as error:
            self.dropped[name] = f"failed: {error}"
            return None
        self.seconds[candidate] = time.monotonic() - start
        if fit is not None and fit.separating:
            if any(other.family.name == "ridge" for other in self.running):
                self.dropped[name] = "some terms separate the classes, so it needs a penalty"
                return None
            self.evidence.separated.add(candidate)
        return raw

    def _climb(self, design: Design, progress: Progress) -> None:
        """The first trial. A family stops at the first setting that is clearly worse than an earlier one."""
        evidence, judge = self.evidence, self.evidence.judge([0])
        best: dict[str, Standing] = {}
        stopped = set()
        for position, candidate in enumerate(self.running):
            name = candidate.family.name
            expected = self.seconds[best[name].candidate] if name in best else candidate.seconds
            if name in stopped or (
                best and not self.clock.allows(expected + max(3 * expected, self._reserve))
            ):
                continue
            progress(f"Trying {name} {candidate.description}", 0.5 * position / len(self.running))
            if (raw := self._attempt(design, candidate)) is None:
                continue
            standing = judge.standing(candidate, raw, evidence.freedom(candidate))
            evidence.raw[candidate] = [raw]
            best[name] = least([best.get(name, standing), standing])
            self._leader = least(best.values()).candidate
            if candidate.family.ordered and judge.trails(standing, best[name], *_BEHIND_FAMILY):
                stopped.add(name)

    def _cull(self, rounds: int) -> None:
        judge, standings = self.evidence.standings(list(range(rounds)))
        if not standings:
            self.running = []
            return
        best, of_family = least(standings), {one.candidate.family: one for one in leaders(standings)}
        hopeless = {family for family, one in of_family.items() if judge.trails(one, best, *_HOPELESS)}
        for family in hopeless:
            self.dropped[family.name] = f"dropped after trial {rounds}: clearly behind"
        self._leader = best.candidate
        self.running = [
            one.candidate
            for one in standings
            if one.candidate.family not in hopeless
            and not judge.trails(one, of_family[one.candidate.family], *_BEHIND_FAMILY)
        ]

    def _round(self, t: int, progress: Progress) -> None:
        """A later trial, which counts only once all have run it."""
        design, trials, found = self._design(t), len(self.evidence.plan.trials), {}
        for position, candidate in enumerate(self.running):
            done = (t - 1 + position / len(self.running)) / (trials - 1)
            progress(f"Trial {t + 1} of {trials}: {candidate.family.name}", 0.5 + 0.5 * done)
            found[candidate] = self._attempt(design, candidate)
        for candidate, raw in found.items():
            if raw is not None:
                self.evidence.raw[candidate].append(raw)
