"""Sequential minimal optimisation within a working set, and the choice of that set.

With r = t − Kβ, raising βᵢ gains at the rate upᵢ and lowering it loses at the rate downᵢ, each being
rᵢ ± ε, or infinite at a bound. β is optimal when max(up) ≤ min(down); the intercept lies between them.
"""

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import lanes, load, maximum, store, where_less, zeros
from leastwise.compute.simd_reduce import largest, smallest
from leastwise.learners.svm.dual import Dual
from leastwise.learners.svm.tiles import Source, fetch_row
from leastwise.record import Floats, Integers


@inline
def shifts(dual: Dual, row: int, beta: float) -> tuple[float, float]:
    """up − r and down − r."""
    up = dual.epsilon if beta < 0 else -dual.epsilon
    down = -dual.epsilon if beta > 0 else dual.epsilon
    return up if beta < dual.upper[row] else -np.inf, down if beta > dual.lower[row] else np.inf


@kernel
def rates(dual: Dual, beta: Floats, residual: Floats, up: Floats, down: Floats) -> tuple[float, float]:
    """Fill in `up` and `down`, and return the largest of the first and the smallest of the second."""
    top, bottom = -np.inf, np.inf
    for row in range(len(beta)):
        rise, fall = shifts(dual, row, beta[row])
        up[row], down[row] = residual[row] + rise, residual[row] + fall
        top, bottom = max(top, up[row]), min(bottom, down[row])
    return top, bottom


@kernel
def choose(up: Floats, down: Floats, previous: Integers, members: Integers) -> int:
    """Fill `members` with the worst violators, then with free rows of the previous set. Returns how many."""
    taken, size = np.zeros(len(up), np.uint8), len(members)
    kept, count = 0, 0
    for row in previous:
        if kept < size // 2 and up[row] == down[row]:
            taken[row], kept = 1, kept + 1
    half = (size - kept) // 2
    keys, heap = np.empty(half), np.empty(half, np.intp)
    for side in range(2):
        for k in range(half):
            keys[k] = -np.inf
        for row in range(len(up)):
            key = -down[row] if side else up[row]
            if key > keys[0] and taken[row] == 0:
                at, child = 0, 1
                while child < half:
                    child += child + 1 < half and keys[child + 1] < keys[child]
                    if keys[child] >= key:
                        break
                    keys[at], heap[at] = keys[child], heap[child]
                    at, child = child, 2 * child + 1
                keys[at], heap[at] = key, row
        for k in range(half):
            if keys[k] > -np.inf:
                members[count], taken[heap[k]] = heap[k], 2
                count += 1
    for row in previous:
        if taken[row] == 1:
            members[count] = row
            count += 1
    return count


@inline
def _moved(beta: float, step: float, end: float) -> float:
    """β + step, landing exactly on the end that only rounding would keep it from."""
    return end if abs(end - beta) <= abs(step) * (1 + 1e-13) else beta + step


@kernel
def improve(
    block: Floats,
    members: Integers,
    dual: Dual,
    beta: Floats,
    residual: Floats,
    level: float,
    unit: float,
    tolerance: float,
    most_steps: int,
    source: Source | None,
) -> int:
    """Move pairs of members until none violates by more than the tolerance. Returns the number of steps.

    The first of a pair has the largest `up`, and the second gives the largest gain with it (Fan, Chen
    and Lin, 2005). `block` is the members' kernel matrix, or room for the rows that a source will supply.
    `residual` is left as it was: the work is done on (r − level) / unit, which even float32 holds well if
    these are the middle and the width of the violation.
    """
    width, step = block.shape[1], lanes(block)
    work = np.zeros(5 * width, block.dtype)
    rises, falls, diagonal, index = width, 2 * width, 3 * width, 4 * width
    for k in range(width):
        rise, fall = -np.inf, np.inf
        if k < len(members):
            rise, fall = shifts(dual, members[k], beta[members[k]])
            work[k] = (residual[members[k]] - level) / unit
            work[diagonal + k] = block[k, k] if source is None else source.diagonal[source.rows[k]]
        work[rises + k], work[falls + k], work[index + k] = rise / unit, fall / unit, k

    zero, flat = zeros(block, 1, 1), np.finfo(block.dtype).eps
    row_i = row_j = 0 if source is None else fetch_row(source, 0, block)
    amount = 0.0
    for steps in range(most_steps):
        best, where = zero - np.inf, zero
        for k in range(0, width, step):
            value = load(work, k) - amount * (load(block, row_i + k) - load(block, row_j + k))
            store(work, k, value)
            value += load(work, rises + k)
            where, best = where_less(best, value, load(work, index + k), where), maximum(value, best)
        top = largest(best)
        i = int(smallest(where_less(best, top, width - 1, where)))
        row_i = i * width if source is None else fetch_row(source, i, block)

        own = work[diagonal + i]
        least = flat * abs(own) + 1e-30  # stands in for a curvature that is zero or negative
        best, where, worst = zero, zero, zero
        for k in range(0, width, step):
            excess = maximum(top - (load(work, k) + load(work, falls + k)), zero)
            bend = maximum(load(work, diagonal + k) + own - 2.0 * load(block, row_i + k), least)
            value, worst = excess * excess / bend, maximum(excess, worst)
            where, best = where_less(best, value, load(work, index + k), where), maximum(value, best)
        if not (largest(worst) * unit > tolerance and largest(best) > 0):
            return steps
        j = int(smallest(where_less(best, largest(best), width - 1, where)))
        row_j = j * width if source is None else fetch_row(source, j, block)

        # A step ends at zero, where the slope of ε‖β‖₁ changes.
        a, b = members[i], members[j]
        ceiling, floor = 0.0 if beta[a] < 0 else dual.upper[a], 0.0 if beta[b] > 0 else dual.lower[b]
        curvature = max(own + work[diagonal + j] - 2.0 * block[row_i // width, j], least)
        move = unit * (top - (work[j] + work[falls + j])) / curvature
        move = min(move, min(ceiling - beta[a], beta[b] - floor))
        beta[a], beta[b], amount = _moved(beta[a], move, ceiling), _moved(beta[b], -move, floor), move / unit
        for k in (i, j):
            rise, fall = shifts(dual, members[k], beta[members[k]])
            work[rises + k], work[falls + k] = rise / unit, fall / unit
    return most_steps
