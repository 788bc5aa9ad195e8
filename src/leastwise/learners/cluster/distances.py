"""Squared distances from rows to centres: quick ones in float32 with a bound on their error, and exact ones.

The quick ones expand ‖x − c‖² as ‖x‖² + (‖c‖² − 2x·c), about an origin among the centres. The bracket
is the centre's *score*. A block holds a row in each lane, so that comparing centres never crosses lanes.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from leastwise.compute.kernel import kernel, summing_kernel
from leastwise.compute.product import TILE_ROWS, TILE_WIDTH, dot_tile
from leastwise.compute.simd import (
    CACHE_LINE,
    LANES32,
    aligned_zeros,
    fma,
    load_tile,
    prefetch,
    spread,
    store,
    zeros,
)
from leastwise.compute.threads import spans
from leastwise.learners.cluster.staging import BLOCK, stage
from leastwise.record import Floats, Integers
from leastwise.rows.access import by_storage
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row

_STRIP = 2 * LANES32  # centres that one sweep over a sparse row serves
_ROUNDING = 2.0**-24
# A score's rounding error is at most γ(‖x‖ + ‖c‖)², and so at most γ(8‖x‖² + 2‖x − c‖²), where γ is
# the unit of rounding times the length of the sums. UNDERFLOW covers what is lost near zero, in units
# in which the farthest centre is at one.
UNDERFLOW = 2.0**-100


class Packed(NamedTuple):
    """Centres, ready for kernels. `factors` and `norms` are −2c and ‖c‖², shifted, scaled and padded."""

    centres: Floats
    origin: Floats
    scale: float
    factors: Floats  # (centres, columns) for dense rows, and the transpose for sparse ones
    norms: Floats
    squares: Floats  # ‖c − origin‖² in float64


@summing_kernel
def _pack(
    centres: Floats, origin: Floats, transposed: bool, factors: Floats, norms: Floats, squares: Floats
) -> float:
    (k, p), largest = centres.shape, 0.0
    for c in range(k):
        square = 0.0
        for j in range(p):
            square += (centres[c, j] - origin[j]) ** 2
        squares[c], largest = square, max(largest, square)
    scale = 1 / math.sqrt(largest) if largest > 0 else 1.0
    for c in range(len(norms)):
        norms[c] = squares[c] * scale * scale if c < k else np.inf
    if transposed:
        for j in range(p):
            for c in range(k):
                factors[j, c] = -2 * scale * centres[c, j]
    else:
        for c in range(k):
            for j in range(p):
                factors[c, j] = -2 * scale * (centres[c, j] - origin[j])
    return scale


def origin_among(centres: Floats, is_sparse: bool) -> Floats:
    """The centres' median, which a wild one cannot drag away. Sparse rows cannot be shifted."""
    if is_sparse:
        return np.zeros(centres.shape[1])
    return np.sort(centres, axis=0)[len(centres) // 2].copy()


def pack(centres: Floats, is_sparse: bool, origin: Floats | None = None) -> Packed:
    centres = np.require(centres, np.float64, ["C", "W"])
    (k, p), multiple = centres.shape, _STRIP if is_sparse else TILE_ROWS
    padded = -(-k // multiple) * multiple
    origin = origin_among(centres, is_sparse) if origin is None else origin
    if is_sparse:
        factors = aligned_zeros(p * padded, np.float32).reshape(p, padded)
    else:
        factors = np.zeros((padded, p), np.float32)
    norms, squares = np.empty(padded, np.float32), np.empty(k)
    scale = _pack(centres, origin, is_sparse, factors, norms, squares)
    return Packed(centres, origin, scale, factors, norms, squares)


def workspace(X: Matrix, packed: Packed) -> tuple[Floats, Floats]:
    """A panel for a block of rows, and room for their scores with three more rows after them."""
    depth = 1 if isinstance(X, Sparse) else X.shape[1]
    memory = aligned_zeros((depth + len(packed.norms) + 3) * BLOCK, np.float32).reshape(-1, BLOCK)
    return memory[None, :depth], memory[depth:]


def work_per_entry(k: int) -> float:
    """The rough cost of scoring k centres, in operations for each entry of X."""
    return 0.5 + k / 32


def row_spans(X: Matrix, k: int, least: int = 1) -> list[slice]:
    return spans(X.shape[0], work_per_entry(k) * (entries_per_row(X) + 4), least=least, multiple=BLOCK)


def _dense_scores(X: Floats, rows: Integers, packed: Packed, panel: Floats, scores: Floats) -> int:
    p, padded = X.shape[1], len(packed.norms)
    stage(X, rows, packed.origin, packed.scale, panel)
    norm = zeros(panel, 1, TILE_WIDTH)
    for j in range(p):
        x = load_tile(panel, j * BLOCK, 0, 1, TILE_WIDTH)
        norm = fma(x, x, norm)
    store(scores, padded * BLOCK, norm)
    # Bounds leave scattered rows, which the processor cannot foresee; fetch the next block meanwhile.
    ahead, share = BLOCK, BLOCK * TILE_ROWS // padded + 1
    stop = min(len(rows), 2 * BLOCK) if X.strides[1] == X.itemsize else 0
    line = CACHE_LINE // X.itemsize
    for first in range(0, padded, TILE_ROWS):
        for i in range(ahead, min(ahead + share, stop)):
            for j in range(0, min(p + line - 1, 16 * line), line):
                prefetch(X, rows[i] * (X.strides[0] // X.itemsize) + j)
        ahead += share
        tile = dot_tile(zeros(panel, TILE_ROWS, TILE_WIDTH), packed.factors, first, panel, 0)
        store(scores, first * BLOCK, tile + spread(packed.norms, first, 1, TILE_ROWS))
    return p


def _sparse_scores(X: Sparse, rows: Integers, packed: Packed, panel: Floats, scores: Floats) -> int:
    padded, longest = len(packed.norms), 0
    for i in range(BLOCK):
        start, stop = X.starts[rows[i]], X.starts[rows[i] + 1]
        longest, norm = max(longest, int64(stop - start)), 0.0
        for at in range(start, stop):
            norm += (X.values[at] * packed.scale) ** 2
        scores[padded, i] = norm
        for first in range(0, padded, _STRIP):
            strip = load_tile(packed.norms, first, 0, 1, 2)
            for at in range(start, stop):
                factors = load_tile(packed.factors, int64(X.columns[at]) * padded + first, 0, 1, 2)
                strip = fma(factors, X.values[at] * packed.scale, strip)
            store(panel, 0, strip)
            for c in range(min(_STRIP, len(packed.centres) - first)):
                scores[first + c, i] = panel[0, 0, c]
    return longest


_scores = by_storage(_dense_scores, _sparse_scores)


@kernel
def block_scores(X: Matrix, rows: Integers, packed: Packed, panel: Floats, scores: Floats) -> float:
    """Score each centre for the first BLOCK rows, put ‖x‖² after the scores, and return γ."""
    return min((_scores(X, rows, packed, panel, scores) + 8) * _ROUNDING, 0.5)


@kernel
def fill_block(rows: Integers, count: int) -> None:
    """Repeat the last of `count` rows to the end of its block."""
    for i in range(count, -(-count // BLOCK) * BLOCK):
        rows[i] = rows[count - 1]


def _dense_distance(X: Floats, row: int, centres: Floats, squares: Floats, c: int) -> float:
    total = 0.0
    for j in range(X.shape[1]):
        total += (X[uint64(row), j] - centres[uint64(c), j]) ** 2
    return total


def _sparse_distance(X: Sparse, row: int, centres: Floats, squares: Floats, c: int) -> float:
    stored, covered = 0.0, 0.0
    for at in range(X.starts[row], X.starts[row + 1]):
        centre = centres[uint64(c), X.columns[at]]
        stored += (X.values[at] - centre) ** 2
        covered += centre * centre
    rest = squares[c] - covered
    if stored + rest < 1e-4 * squares[c]:  # too much has cancelled, so visit the other columns
        rest, first = 0.0, 0
        for at in range(int64(X.starts[row]), int64(X.starts[row + 1]) + 1):
            stop = int64(X.columns[at]) if at < int64(X.starts[row + 1]) else X.shape[1]
            for j in range(first, stop):
                rest += centres[c, j] ** 2
            first = stop + 1
    return stored + rest


squared_distance = by_storage(_dense_distance, _sparse_distance)
"""squared_distance(X, row, centres, squares, c) is ‖X[row] − centres[c]‖², given each centre's ‖c‖²."""


@summing_kernel
def own_distances(X: Matrix, centres: Floats, squares: Floats, labels: Integers, distances: Floats) -> None:
    """The exact squared distance of each row to the centre of its label."""
    for i in range(len(labels)):
        distances[i] = squared_distance(X, i, centres, squares, labels[i])


@summing_kernel
def all_distances(X: Matrix, centres: Floats, squares: Floats, norms: Floats, products: Floats) -> None:
    """Turn float64 products x·c into distances, working out afresh those in which digits have cancelled."""
    for i in range(len(norms)):
        limit, doubtful = 1e-2 * math.sqrt(norms[i]), 0
        for c in range(len(centres)):
            products[i, c] = math.sqrt(abs(norms[i] + squares[c] - 2 * products[i, c]))
            doubtful += not products[i, c] > limit
        for c in range(len(centres) if doubtful else 0):
            if not products[i, c] > limit:
                products[i, c] = math.sqrt(squared_distance(X, i, centres, squares, c))
