"""Conjugate gradients for (D − αW)·x = b, with a column of x for each class.

W is a sparse symmetric graph and D a diagonal no smaller than its row sums. The preconditioner is D.
Where that proves slow, as on a long thin graph, the diagonals of ever coarser graphs are added to it.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import int64
from scipy import sparse

from leastwise.compute.kernel import kernel
from leastwise.compute.simd import LANES64, absolute, aligned_zeros, fma, load, store, zeros
from leastwise.compute.simd_reduce import total
from leastwise.compute.threads import parallel_map, spans
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Sparse

_PATIENCE = 120  # steps before coarse graphs are built


@kernel
def _multiply(
    W: Sparse, alpha: float, diagonal: Floats, x: Floats, out: Floats, first: int, last: int
) -> float:
    """Some rows of out = (D − αW)·x. Returns their part of x·out."""
    width, product = x.shape[1], zeros(x, 1, 1)
    for i in range(first, last):
        for c in range(0, width, LANES64):
            around = zeros(x, 1, 1)
            for k in range(W.starts[i], W.starts[i + 1]):
                around = fma(load(x, W.columns[k] * width + c), W.values[k], around)
            own = load(x, i * width + c)
            result = fma(own, diagonal[i], around * -alpha)
            store(out, i * width + c, result)
            product = fma(own, result, product)
    return total(product)


@kernel
def _advance(
    step: float,
    diagonal: Floats,
    direction: Floats,
    image: Floats,
    x: Floats,
    r: Floats,
    first: int,
    last: int,
) -> tuple[float, float, float]:
    """Step some rows of x and its residual. Returns Σ r²/d, the largest ‖rᵢ‖₁/dᵢ and the least sum of xᵢ."""
    width, squares, worst, least = x.shape[1], zeros(x, 1, 1), 0.0, np.inf
    for i in range(first, last):
        inverse, sizes, sums = 1 / diagonal[i], zeros(x, 1, 1), zeros(x, 1, 1)
        for at in range(i * width, (i + 1) * width, LANES64):
            value, residual = (
                fma(load(direction, at), step, load(x, at)),
                fma(load(image, at), -step, load(r, at)),
            )
            store(x, at, value)
            store(r, at, residual)
            squares = fma(residual * inverse, residual, squares)
            sizes, sums = sizes + absolute(residual), sums + value
        worst, least = max(worst, total(sizes) * inverse), min(least, total(sums))
    return total(squares), worst, least


@kernel
def _turn(memory: float, diagonal: Floats, r: Floats, direction: Floats, first: int, last: int) -> None:
    for i in range(first, last):
        inverse = 1 / diagonal[i]
        for at in range(i * r.shape[1], (i + 1) * r.shape[1], LANES64):
            store(direction, at, fma(load(direction, at), memory, load(r, at) * inverse))


@kernel
def _gather(A: Sparse, group: Integers) -> int:
    """Put each row, whose group must start as −1, with its strongest neighbour. Returns the groups made."""
    groups = 0
    for i in range(len(group)):
        partner, strongest = i, 0.0
        for k in range(A.starts[i], A.starts[i + 1]):
            if A.values[k] < strongest:
                partner, strongest = int64(A.columns[k]), A.values[k]
        if group[i] < 0:
            if group[partner] < 0:
                group[partner], groups = groups, groups + 1
            group[i] = group[partner]
    return groups


def _coarse_correction(A: Any) -> Callable[[Floats], Any]:
    """r ↦ Σ P·diag(PᵀAP)⁻¹·Pᵀr over the levels, where P spreads a group's value to its rows."""
    n, group = A.shape[0], np.full(A.shape[0], -1)
    groups = _gather(Sparse.of(A), group)
    if groups == n:
        return np.zeros_like
    collect = sparse.csr_array((np.ones(n), (group, np.arange(n))), (groups, n))
    coarse = collect @ A @ collect.T
    # A diagonal that cancellation has left as mere rounding must not turn negative.
    diagonal = np.maximum(coarse.diagonal(), 1e-14 * (collect @ A.diagonal()))[:, None]
    coarser = _coarse_correction(coarse)

    def correct(r: Floats) -> Floats:
        collected = collect @ r
        return (collected / diagonal + coarser(collected))[group]

    return correct


class System:
    def __init__(self, graph: Any, alpha: float, diagonal: Floats) -> None:
        self.graph, self.alpha, self.diagonal = graph, float(alpha), diagonal
        self._edges = Sparse.of(graph)
        self._correct: Callable[[Floats], Floats] | None = None

    def _each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        parts = spans(len(self.diagonal), 8 * arguments[-1].shape[1])
        return parallel_map(lambda rows: function(*arguments, rows.start, rows.stop), parts)

    def _padded(self, columns: Floats) -> Floats:
        width = -(-columns.shape[1] // LANES64) * LANES64
        padded = aligned_zeros(len(columns) * width, np.float64).reshape(-1, width)
        padded[:, : columns.shape[1]] = columns
        return padded

    def residual(self, x: Floats, b: Floats) -> float:
        """The largest ‖(b − Ax)ᵢ‖₁ / dᵢ, computed afresh."""
        r = b - self.diagonal[:, None] * x + self.alpha * (self.graph @ x)
        return float((np.abs(r) @ np.ones(b.shape[1]) / self.diagonal).max())

    def steps(self, b: Floats) -> Iterator[tuple[Floats, float, float]]:
        """After each step from zero: x, the running value of its `residual`, and its least row sum."""
        r = self._padded(b)
        x, direction, image = (aligned_zeros(r.size, np.float64).reshape(r.shape) for _ in range(3))
        step, previous, count = 0.0, np.inf, 0
        while True:
            squares, worst, least = zip(
                *self._each(_advance, step, self.diagonal, direction, image, x, r), strict=True
            )
            yield x[:, : b.shape[1]], max(worst), min(least)
            if count == _PATIENCE and self._correct is None:
                self._correct = _coarse_correction(
                    sparse.diags_array(self.diagonal) - self.alpha * self.graph
                )
                previous = np.inf
            size = sum(squares)
            if self._correct is not None:
                used = np.ascontiguousarray(r[:, : b.shape[1]])
                correction = self._correct(used)
                size += np.vdot(used, correction)
            self._each(_turn, size / previous, self.diagonal, r, direction)
            if self._correct is not None:
                direction[:, : b.shape[1]] += correction
            curvature = sum(self._each(_multiply, self._edges, self.alpha, self.diagonal, direction, image))
            if not (size > 0 and curvature > 0):
                return
            step, previous, count = size / curvature, size, count + 1
