"""Search under any Minkowski power by measuring every pair, with queries across the lanes of a tile."""

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel
from leastwise.compute.product import TILE_WIDTH, pack_panels
from leastwise.compute.simd import load_tile, spread, store, zeros
from leastwise.compute.simd_reduce import below, min_down
from leastwise.learners.neighbors.distance import add_term
from leastwise.learners.neighbors.found import Found, offer, take_lane, visiting_order
from leastwise.record import Floats, Integers
from leastwise.rows.access import read_rows
from leastwise.rows.matrix import Matrix

_ROWS = 4
_CHUNK = 16 * _ROWS


@kernel
def _scan(
    X: Matrix, power: float, order: Integers, panels: Floats, limit: Floats, block: Floats, found: Found
) -> None:
    distance, index, counts = found
    _, p, width = panels.shape
    spilled = np.empty((_ROWS, width))
    for first in order:
        count = min(_CHUNK, X.shape[0] - first)
        read_rows(X, first, count, block[_CHUNK], block)
        for panel in range(len(panels)):
            for i in range(0, count, _ROWS):
                tile = zeros(panels, _ROWS, TILE_WIDTH)
                for j in range(p):
                    column = load_tile(panels, (panel * p + j) * width, 0, 1, TILE_WIDTH)
                    tile = add_term(tile, column - spread(block, i * p + j, p, _ROWS), power)
                beyond = below(load_tile(limit, panel * width, 0, 1, TILE_WIDTH), min_down(tile))
                mask = beyond ^ uint64((1 << width) - 1)
                if mask:
                    store(spilled, 0, tile)
                    while mask:
                        lane, mask = take_lane(mask)
                        q = panel * width + lane
                        for r in range(min(_ROWS, count - i)):
                            offer(distance, index, counts, q, spilled[r, lane], first + i + r)
                        limit[q] = distance[q, 0]


def direct_scan(X: Matrix, queries: Floats, power: float, found: Found) -> None:
    panels = pack_panels(queries, np.float64)
    limit = np.full(len(panels) * panels.shape[2], -np.inf)
    limit[: len(queries)] = found.distance[:, 0]
    block = np.zeros((_CHUNK + 1, X.shape[1]))  # the last row stays zero, as the origin
    _scan(X, power, visiting_order(X.shape[0], _CHUNK), panels, limit, block, found)
