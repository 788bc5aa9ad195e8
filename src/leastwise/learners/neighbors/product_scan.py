"""Euclidean and cosine search among dense points, by ‖q − x‖² = ‖q‖² + ‖x‖² − 2·q·x in float32 tiles.

Queries lie across the lanes, and points are converted a chunk at a time, so there is no index to build
or hold. For cosines, rows are first scaled to unit length, which makes ‖q − x‖² twice their distance.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel, summing_kernel
from leastwise.compute.product import TILE_ROWS, TILE_WIDTH, dot_tile, pack_panels
from leastwise.compute.simd import aligned_zeros, load_tile, spread, store, zeros
from leastwise.compute.simd_reduce import below, min_down
from leastwise.learners.neighbors.distance import COSINE
from leastwise.learners.neighbors.found import Found, take_lane, visiting_order
from leastwise.learners.neighbors.shortlist import Hits, Shortlist, absorb, note, settle
from leastwise.record import Floats, Integers

MOST_COLUMNS = 100_000  # beyond which float32 sums are too rough to be of use
_CHUNK = 16 * TILE_ROWS
_LARGEST_SIZE = 1e36  # so that no sum overflows float32
_SAMPLE = 31


class Frame(NamedTuple):
    """Coordinates (x − origin)·scale in which typical points are near 1, so float32 keeps their digits."""

    origin: Floats
    scale: float
    cosine: bool

    @classmethod
    def of(cls, X: Floats, power: float) -> "Frame":
        sample = X[np.arange(_SAMPLE) * len(X) // _SAMPLE].astype(np.float64)
        with np.errstate(all="ignore"):
            if power == COSINE:
                sample /= np.maximum(np.linalg.norm(sample, axis=1, keepdims=True), 1e-300)
            origin = np.sort(sample, axis=0)[_SAMPLE // 2].copy()
            exponent = 0 if power == COSINE else np.frexp(np.abs(sample - origin).max())[1]
        return cls(origin, 2.0 ** -min(max(int(exponent), -500), 500), power == COSINE)


@summing_kernel
def _stage(X: Floats, first: int, count: int, frame: Frame, block: Floats, sizes: Floats) -> bool:
    """Write rows in the frame's coordinates, and their squared lengths. False if they are too long."""
    origin, scale, cosine = frame
    fits = True
    for i in range(count):
        row, factor, size = uint64(first + i), 1.0, 0.0
        if cosine:
            for j in range(X.shape[1]):
                size += np.float64(X[row, j]) * X[row, j]
            # A row of zeros is at right angles to all: it gets a unit length along an axis of its own.
            factor, size = (1 / np.sqrt(size), 0.0) if size > 0 else (0.0, 1.0)
        for j in range(X.shape[1]):
            z = (X[row, j] * factor - origin[j]) * scale
            block[i, j] = z
            size += z * z
        sizes[i] = size
        fits &= size < _LARGEST_SIZE
    return fits


@kernel
def _scan(
    X: Floats,
    queries: Floats,
    power: float,
    frame: Frame,
    order: Integers,
    panels: Floats,
    block: Floats,
    hits: Hits,
    short: Shortlist,
    found: Found,
) -> bool:
    width, limit = panels.shape[2], short.limit
    sizes, rough_sizes = np.empty(_CHUNK), np.empty(_CHUNK, np.float32)
    spilled = np.empty((TILE_ROWS, width), np.float32)
    # In pairs of the direct scan, of which a measurement costs about 16, and a hit 4.
    allowance = len(queries) * 16 * (8 * found.distance.shape[1] + _CHUNK)
    for first in order:
        count = min(_CHUNK, len(X) - first)
        if not _stage(X, first, count, frame, block, sizes):
            return False
        for i in range(_CHUNK):
            rough_sizes[i] = sizes[i] if i < count else np.inf
        for panel in range(len(panels)):
            noted = 0
            for i in range(0, count, TILE_ROWS):
                start = zeros(panels, 1, TILE_WIDTH) + spread(rough_sizes, i, 1, TILE_ROWS)
                tile = dot_tile(start, block, i, panels, panel)
                mask = below(min_down(tile), load_tile(limit, panel * width, 0, 1, TILE_WIDTH))
                if mask:
                    store(spilled, 0, tile)
                    while mask:
                        lane, mask = take_lane(mask)
                        q = panel * width + lane
                        for r in range(TILE_ROWS):
                            note(hits, noted, q, first + i + r, spilled[r, uint64(lane)])
                            noted += spilled[r, uint64(lane)] < limit[uint64(q)]
            if noted:
                allowance -= 4 * noted + 16 * absorb(X, queries, power, hits, noted, short, found)
        allowance += len(queries) * count
        if allowance < 0 and not frame.cosine:
            return False
    return True


def product_scan(X: Floats, frame: Frame, queries: Floats, power: float, found: Found) -> bool:
    """False, with `found` part done, if float32 cannot hold these points or tell them apart."""
    (m, p), sizes = queries.shape, np.empty(len(queries))
    staged = np.empty((m, p), np.float32)
    if m == 1 and not frame.cosine:
        # Seen from the query, a point's length is its distance, and no product is needed.
        frame, staged, sizes[0] = frame._replace(origin=queries[0].copy()), staged[:, :0], 0.0
    elif not _stage(queries, 0, m, frame, staged, sizes):
        return False
    staged *= -2
    panels = pack_panels(staged, np.float32)
    limit = aligned_zeros(len(panels) * panels.shape[2], np.float32)
    # Each of p products rounds, as do the coordinates, the lengths and the limit. The floor allows for
    # underflow, and for the rounding of a cosine.
    floor, unit = ((p + 8) * 2.0**-49, 2.0) if frame.cosine else (1e-30, frame.scale**2)
    short = Shortlist.of(found, sizes, limit, (p + 8) * 2.0**-24 * 1.01, floor, unit)
    block, hits = np.zeros((_CHUNK, p), np.float32), Hits.blank(_CHUNK * min(m, panels.shape[2]) + 1)
    order = visiting_order(len(X), _CHUNK)
    if not _scan(X, queries, power, frame, order, panels, block, hits, short, found):
        return False
    settle(X, queries, power, short, found)
    return True
