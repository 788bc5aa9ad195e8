"""Small problems, many to one compiled call: with dozens of classes, Python would outlast the arithmetic."""

from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import kernel
from leastwise.compute.product import panel_size
from leastwise.compute.simd import aligned_zeros, round_up
from leastwise.learners.svm import smo
from leastwise.learners.svm.dual import Duals
from leastwise.learners.svm.points import DensePoints, Points
from leastwise.learners.svm.tiles import Source, pack
from leastwise.record import Floats, Integers

_PANEL = panel_size(np.float64)
_MOST_ROWS = 2048
_FEW_ROWS = 512  # whose whole kernel matrix costs next to nothing
_TABLE_ROWS = 3000
_PANEL_ENTRIES = 1 << 16  # of one problem's points, which each row of its kernel matrix reads again
_POLISH_WORK = 100_000  # steps × rows; for a few problems, less than the fixed cost of a fit


class Attempts(NamedTuple):
    """β and t − Kβ for each entry of some duals; and for each problem its intercept, violation and steps."""

    beta: Floats
    residual: Floats
    intercept: Floats
    violation: Floats
    steps: Integers


@kernel
def _attempt(
    duals: Duals,
    chosen: Integers,
    shared: Source,
    memory: Floats,
    packing: Floats,
    tolerance: float,
    most_steps: int,
    polish: int,
    found: Attempts,
) -> None:
    dual, beta, residual = duals.dual, found.beta, found.residual
    for k in chosen:
        start, n = duals.starts[k], duals.starts[k + 1] - duals.starts[k]
        rows, width, columns = duals.rows[start : start + n], round_up(n, _PANEL), shared.values.shape[1]
        members, places = np.empty(n, np.intp), np.empty(n + 1, np.intp)
        for i in range(n):
            members[i], places[i] = start + i, -1
        places[n], blocks = 0, width // _PANEL if len(packing) else 0
        panels = packing[: blocks * columns * _PANEL].reshape(blocks, columns, _PANEL)
        if blocks:
            pack(shared.values, rows, panels)
        source = Source(shared.values, shared.diagonal, rows, panels, shared.form, shared.degree, places)
        block = memory[: n * width].reshape(n, width)
        # The smallest problems are first given the few steps that make them all but exact.
        for polishing in range(n * n < polish, -1, -1):
            aim = 1e-8 * tolerance if polishing else tolerance / 2
            steps = min(polish // width if polishing else 10 * n + 2000, most_steps - found.steps[k])
            found.steps[k] += smo.improve(block, members, dual, beta, residual, 0.0, 1.0, aim, steps, source)
            own = residual[start : start + n]
            for i in range(n):
                own[i] = dual.target[start + i]
            for i in range(n):
                if beta[start + i] != 0:
                    factor, line = beta[start + i], block[places[i] // width]
                    for j in range(n):
                        own[j] -= factor * line[j]
        top, bottom = -np.inf, np.inf
        for i in range(start, start + n):
            rise, fall = smo.shifts(dual, i, beta[i])
            top, bottom = max(top, residual[i] + rise), min(bottom, residual[i] + fall)
        if np.isfinite(top - bottom):
            found.intercept[k], found.violation[k] = (top + bottom) / 2, top - bottom


class SmallProblems:
    """Gives each problem that is small enough a limited number of pairwise steps, all in float64."""

    def __init__(self, points: Points, *, problems: int) -> None:
        n, is_dense, several = len(points), type(points) is DensePoints, problems > 1
        self.polish = _POLISH_WORK if problems <= 10 else 0
        none, no_panels = np.empty(0, np.intp), np.empty((0, 0, 0))
        self.most_rows, self.columns = 0, 0
        # k classes make about k²/2 problems of 2n/k rows.
        pairs_fit = is_dense and n * (2 / problems) ** 0.5 * points.terms < _PANEL_ENTRIES
        if n <= _FEW_ROWS or (several and n <= _TABLE_ROWS and not pairs_fit):
            table, self.most_rows = points.matrix(points), _MOST_ROWS
            self.source = Source(table, table.diagonal().copy(), none, no_panels, 0, 0, none)
        elif several and is_dense:
            values, (form, degree) = points.store.values, points.store.function
            self.columns, self.most_rows = values.shape[1], min(_MOST_ROWS, _PANEL_ENTRIES // values.shape[1])
            self.source = Source(values, points.diagonal(), none, no_panels, form, degree, none)

    def attempt(self, duals: Duals, tolerance: float, most_steps: int) -> Attempts:
        """The violation is infinite for a problem that was too large, or that lacks one of its classes."""
        sizes, target = duals.starts[1:] - duals.starts[:-1], duals.dual.target
        count, (chosen,) = len(sizes), ((sizes > 0) & (sizes <= self.most_rows)).nonzero()
        found = Attempts(
            np.zeros(len(target)),
            target.copy(),
            np.zeros(count),
            np.full(count, np.inf),
            np.zeros(count, int),
        )
        if len(chosen):
            width = -(-int(sizes[chosen].max()) // _PANEL) * _PANEL
            memory, packing = np.empty(width * width), aligned_zeros(width * self.columns, np.float64)
            _attempt(duals, chosen, self.source, memory, packing, tolerance, most_steps, self.polish, found)
        return found
