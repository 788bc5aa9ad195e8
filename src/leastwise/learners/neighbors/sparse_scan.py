"""Euclidean, Manhattan and cosine search among sparse points, visiting only the columns that a pair shares.

A reduced distance is the sum of the two rows' sizes and a correction for each shared column. The
queries are indexed by column, so a point costs only as much as it has in common with them.
"""

import numpy as np
from numba import uint64

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import LANES64, load_tile, store, zeros
from leastwise.compute.simd_reduce import below
from leastwise.learners.neighbors.distance import COSINE
from leastwise.learners.neighbors.found import Found, take_lane, visiting_order
from leastwise.learners.neighbors.shortlist import Hits, Shortlist, absorb, note, settle
from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Sparse

POWERS = (COSINE, 1.0, 2.0)
_CHUNK = 64
_WIDTH = 4
_LANES = _WIDTH * LANES64
_BACKLOG = 256  # hits that may wait to be absorbed


@inline
def _size_and_factor(X: Sparse, row: int, power: float) -> tuple[float, float]:
    """A row's reduced distance from zero, once it is multiplied by the factor that cosines need."""
    size = 0.0
    for k in range(X.starts[row], X.starts[row + 1]):
        x = np.float64(X.values[k])
        size += abs(x) if power == 1 else x * x
    if power == COSINE:
        return 1.0, 1 / np.sqrt(size) if size > 0 else 0.0
    return size, 1.0


@kernel
def _index_columns(queries: Sparse, power: float, sizes: Floats, by_column: Sparse) -> None:
    """Fill in the queries' sizes and their transpose, whose starts must be zeros with one to spare."""
    values, owners, starts, _ = by_column
    for k in range(queries.starts[0], queries.starts[-1]):
        starts[queries.columns[k] + 2] += uint64(1)
    for j in range(1, len(starts)):
        starts[j] += starts[j - 1]
    for q in range(len(sizes)):
        sizes[q], factor = _size_and_factor(queries, q, power)
        for k in range(queries.starts[q], queries.starts[q + 1]):
            j = queries.columns[k] + 1
            values[starts[j]], owners[starts[j]] = queries.values[k] * factor, q
            starts[j] += uint64(1)


@kernel
def _scan(
    X: Sparse,
    queries: Sparse,
    power: float,
    order: Integers,
    by_column: Sparse,
    hits: Hits,
    short: Shortlist,
    found: Found,
) -> None:
    values, owners, starts, _ = by_column
    limit, noted = short.limit, 0
    shared = np.zeros(len(limit))
    for first in order:
        for i in range(first, min(first + _CHUNK, X.shape[0])):
            size, factor = _size_and_factor(X, i, power)
            for k in range(X.starts[i], X.starts[i + 1]):
                j, x = X.columns[k], X.values[k] * factor
                if power == 1:
                    for at in range(starts[j], starts[j + uint64(1)]):
                        shared[owners[at]] += abs(values[at] - x) - abs(values[at]) - abs(x)
                else:
                    for at in range(starts[j], starts[j + uint64(1)]):
                        shared[owners[at]] -= 2 * x * values[at]
            for q in range(0, len(limit), _LANES):
                mask = below(load_tile(shared, q, 0, 1, _WIDTH) + size, load_tile(limit, q, 0, 1, _WIDTH))
                while mask:
                    lane, mask = take_lane(mask)
                    note(hits, noted, q + lane, i, shared[q + lane] + size)
                    noted += 1
                store(shared, q, zeros(shared, 1, _WIDTH))
            if noted >= _BACKLOG:
                absorb(X, queries, power, hits, noted, short, found)
                noted = 0
    absorb(X, queries, power, hits, noted, short, found)


def sparse_scan(X: Sparse, queries: Sparse, power: float, found: Found) -> None:
    (m, p), entries = queries.shape, queries.stored.stop - queries.stored.start
    by_column = Sparse(np.empty(entries), np.empty(entries, np.uint32), np.zeros(p + 2, np.uint64), (p, m))
    sizes, limit = np.empty(m), np.empty(-(-m // _LANES) * _LANES)
    _index_columns(queries, power, sizes, by_column)
    short = Shortlist.of(found, sizes, limit, (p + 8) * 2.0**-50, 1e-300, 2.0 if power == COSINE else 1.0)
    order = visiting_order(X.shape[0], _CHUNK)
    _scan(X, queries, power, order, by_column, Hits.blank(_BACKLOG + m), short, found)
    settle(X, queries, power, short, found)
