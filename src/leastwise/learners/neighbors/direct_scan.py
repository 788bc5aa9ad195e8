"""Search under any Minkowski power by measuring every pair, with queries across the lanes of a register."""

from typing import Any

import numpy as np

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.product import pack_panels
from leastwise.compute.simd import LANES64, load, spread, store, zeros
from leastwise.compute.simd_reduce import below, min_down
from leastwise.learners.neighbors.distance import add_term
from leastwise.learners.neighbors.found import Found, offer, take_lane, visiting_order
from leastwise.record import Floats, Integers
from leastwise.rows.access import read_rows
from leastwise.rows.matrix import Matrix

_ROWS = 8
_CHUNK = 8 * _ROWS


@inline
def _distances(panels: Floats, q: int, block: Floats, i: int, power: float) -> Any:
    """From a register of queries, starting at q, to some rows of the block, starting at i."""
    _, p, width = panels.shape
    tile, start = zeros(panels, _ROWS, 1), q // width * p * width + q % width
    for j in range(p):
        tile = add_term(tile, load(panels, start + j * width) - spread(block, i * p + j, p, _ROWS), power)
    return tile


@inline
def _limit(distance: float, index: int, first: int) -> float:
    """What a point from row `first` on must be below. A tie is of interest only if it could be earlier."""
    return distance if first > index else distance * (1 + 1e-15) + 1e-300


@kernel
def _scan(X: Matrix, power: float, order: Integers, panels: Floats, block: Floats, found: Found) -> None:
    distance, index, counts = found
    spilled, limit = np.empty((_ROWS, LANES64)), np.empty(LANES64)
    for first in order:
        count = min(_CHUNK, X.shape[0] - first)
        read_rows(X, first, count, block[_CHUNK], block)
        for group in range(0, len(distance), LANES64):
            for lane in range(LANES64):
                q = group + lane
                limit[lane] = _limit(distance[q, 0], index[q, 0], first) if q < len(distance) else 0.0
            for i in range(0, count, _ROWS):
                # With a constant power, the loop over columns has no branch and its sums stay in registers.
                if power == 1:
                    tile = _distances(panels, group, block, i, 1.0)
                elif power == 2:
                    tile = _distances(panels, group, block, i, 2.0)
                elif power == np.inf:
                    tile = _distances(panels, group, block, i, np.inf)
                else:
                    tile = _distances(panels, group, block, i, power)
                mask = below(min_down(tile), load(limit, 0))
                if mask:
                    store(spilled, 0, tile)
                while mask:
                    lane, mask = take_lane(mask)
                    q = group + lane
                    for r in range(min(_ROWS, count - i)):
                        offer(distance, index, counts, q, spilled[r, lane], first + i + r)
                    limit[lane] = _limit(distance[q, 0], index[q, 0], first)


def direct_scan(X: Matrix, queries: Floats, power: float, found: Found) -> None:
    block = np.zeros((_CHUNK + 1, X.shape[1]))  # the last row stays zero, as the origin
    _scan(X, power, visiting_order(X.shape[0], _CHUNK), pack_panels(queries, np.float64), block, found)
