"""The kernel solver: working sets with shrinking, in float32 where that is safe, and a check in float64."""

import itertools
import math

import numpy as np

from leastwise.learners.svm import smo
from leastwise.learners.svm.dual import Dual, Solution
from leastwise.learners.svm.points import Points, TabledPoints
from leastwise.optimize.certificate import Certificate, Progress
from leastwise.record import Array, Floats

_MEMBERS = 512  # their kernel matrix stays in the second-level cache
_WHOLE = 2048  # so many rows make one working set, once a good share of them is free
_REDUCTION = 0.2  # of the violation, asked of one working set
_SHRUNK = 0.7  # the share of rows still in play at which the others are set aside
_SHRUNK_REDUCTION = 0.02  # of the violation, before the rows set aside are looked at again
_TABLE_BYTES = 200e6
_TABLE_COST = 4.0  # cycles for an entry, above which it is better remembered than recomputed
_CALL_WORK = 2e8  # steps × members, between returns to Python
_ROUGH_ERROR = 1.0  # the most that float32 may err by for one coefficient at its bound, in tolerances


class _State:
    """β on some rows, with its residual t − Kβ and its violation of the optimality conditions."""

    def __init__(self, dual: Dual, beta: Floats, residual: Floats) -> None:
        self.dual, self.beta, self.residual = dual, beta, residual
        self.up, self.down = np.empty((2, len(beta)))
        self.measure()

    def measure(self) -> None:
        self.top, self.bottom = smo.rates(self.dual, self.beta, self.residual, self.up, self.down)
        self.violation, self.level = self.top - self.bottom, (self.top + self.bottom) / 2

    def in_play(self, margin: Floats | float = 0.0) -> Array:
        """Which rows could be part of a violating pair, were their residuals off by the margin."""
        return (self.up + margin >= min(self.bottom, self.top)) | (
            self.down - margin <= max(self.bottom, self.top)
        )


class Decomposition:
    """Solves the dual with a free intercept. It can be run for a while, and then resumed or restarted."""

    def __init__(self, points: Points, dual: Dual, tolerance: float, progress: Progress) -> None:
        self.points, self.tolerance, self.progress = points, tolerance, progress
        self.state = _State(dual, np.zeros(len(points)), dual.target.copy())
        self.steps, self.limit, self.stopped = 0, 0, False
        self.rough = self._rough_points() if len(points) > _MEMBERS else None

    @property
    def converged(self) -> bool:
        return self.state.violation <= self.tolerance

    def solution(self) -> Solution:
        state = self.state
        certificate = Certificate(self.converged, self.steps, max(state.violation, 0.0), self.stopped)
        return Solution(state.beta, state.level, certificate)

    def run(self, limit: int) -> None:
        """Go on until `limit` steps have been taken in all, or rounding allows no more progress."""
        self.limit, state = limit, self.state
        # Aiming within the tolerance leaves room for rounding.
        aim = self.tolerance / 2
        if self.rough is not None:
            self._descend(self.rough, state, aim)
            if self.steps >= limit and not self.converged:
                return
            self._verify(self.rough)
            self.rough = None
        if not self.converged:
            self._descend(self.points, state, aim)

    def offer(self, beta: Floats) -> None:
        """Go on from this feasible point instead, if it is better."""
        dual, support = self.state.dual, np.flatnonzero(beta)
        other = _State(dual, beta, dual.target - self.points.expand(self.points.take(support), beta[support]))
        ours, theirs = (
            dual.gain(one.beta) - one.beta @ (dual.target - one.residual) / 2 for one in (self.state, other)
        )
        if theirs > ours:
            self.state, self.rough = other, None

    def _rough_points(self) -> Points | None:
        dual, sizes = self.state.dual, self.points.sizes
        bounds = dual.upper - dual.lower
        error = float(np.finfo(np.float32).eps) * (sizes @ bounds) / len(sizes)
        in_range = all(1e-12 < values.max() < 1e12 for values in (sizes, bounds))
        return self.points.rough() if in_range and error < _ROUGH_ERROR * self.tolerance else None

    def _verify(self, rough: Points) -> None:
        """Recompute in float64 each residual that could matter."""
        state, support = self.state, np.flatnonzero(self.state.beta)
        vectors, coef = self.points.take(support), state.beta[support]
        error = rough.rounding(vectors, coef)
        stale = np.ones(len(error), bool)
        while len(rows := np.flatnonzero(stale & (state.in_play(error) | (not self.converged)))):
            state.residual[rows] = state.dual.target[rows] - self.points.take(rows).expand(vectors, coef)
            stale[rows] = False
            state.measure()

    def _descend(self, points: Points, state: _State, tolerance: float) -> None:
        n, members = len(points), np.empty(0, np.intp)
        if n > _MEMBERS and points.cost > _TABLE_COST and n * n * points.dtype.itemsize < _TABLE_BYTES:
            points = TabledPoints.remembering(points)
        for rounds in itertools.count(1):
            if not state.violation > tolerance or self.steps >= self.limit or self.stopped:
                return
            if rounds % 4 == 0:
                if state.violation < self._noise(points, state):
                    return
                if n > _MEMBERS and np.count_nonzero(playing := state.in_play()) < _SHRUNK * n:
                    self._descend_on(points, state, playing, tolerance)
                    continue
            if n <= _MEMBERS or (n <= _WHOLE and 4 * np.count_nonzero(state.up == state.down) > n):
                members, aim, steps = np.arange(n), tolerance, int(_CALL_WORK / max(n, 128))
            else:
                chosen = np.empty(_MEMBERS if n > 4 * _WHOLE else _MEMBERS // 2, np.intp)
                members = chosen[: smo.choose(state.up, state.down, members, chosen)]
                aim, steps = max(tolerance / 2, _REDUCTION * state.violation), 8 * len(members)
            if not self._improve(points, state, members, aim, min(steps, self.limit - self.steps)):
                return
            self.stopped = self.progress()

    def _noise(self, points: Points, state: _State) -> float:
        """The violation below which even float64 cannot tell one β from another."""
        scale = np.abs(state.beta) @ points.sizes / math.sqrt(len(points)) + abs(state.level)
        return float(4 * np.finfo(np.float64).eps * (scale + state.dual.epsilon))

    def _descend_on(self, points: Points, state: _State, playing: Array, tolerance: float) -> None:
        """Descend on the rows in play alone, and then bring the residuals of the rest up to date."""
        rows, rest = np.flatnonzero(playing), np.flatnonzero(~playing)
        part = _State(state.dual.take(rows), state.beta[rows], state.residual[rows])
        self._descend(points.take(rows), part, max(tolerance, _SHRUNK_REDUCTION * state.violation))
        change = part.beta - state.beta[rows]
        moved = np.flatnonzero(change)
        state.beta[rows], state.residual[rows] = part.beta, part.residual
        state.residual[rest] -= points.take(rest).expand(points.take(rows[moved]), change[moved])
        state.measure()

    def _improve(self, points: Points, state: _State, members: Array, aim: float, steps: int) -> bool:
        """Optimise one working set and update every residual. False if nothing moved."""
        working, before = points.take(members), state.beta[members]
        block, level, unit = working.matrix(working), state.level, state.violation
        self.steps += smo.improve(
            block, members, state.dual, state.beta, state.residual, level, unit, aim, steps, None
        )
        change = state.beta[members] - before
        (moved,) = change.nonzero()
        state.residual -= points.expand(working.take(moved), change[moved])
        state.measure()
        return len(moved) > 0
