"""Escaping from Lloyd's local optima by splitting one cluster and merging two.

Lloyd's steps cannot move a centre from a group that has two to a group that has none. Here each
cluster is cut in two where that gains most. Merging two pieces costs exactly Ward's
w₁w₂/(w₁ + w₂)·‖c₁ − c₂‖², so a cut that gains more than the cheapest merge is sure to lower the inertia.
"""

import numpy as np
from numba import uint64

from leastwise.compute.kernel import kernel, summing_kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.learners.cluster.distances import squared_distance
from leastwise.learners.cluster.lloyd import Partition, lloyd
from leastwise.record import Floats, Integers
from leastwise.rows.access import add_row, row_dot
from leastwise.rows.matrix import Matrix, entries_per_row
from leastwise.rows.source import ArrayRows

_BINS = 32
_TURNS = 4  # of a cut's direction, towards the line between the means of its two sides
_LEAST_GAIN = 1e-4  # as a share of the inertia


@summing_kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@summing_kernel
def _apart(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(len(first)):
        total += (first[j] - second[j]) ** 2
    return total


@kernel
def _best_threshold(places: Floats, rows: Integers, weight: Floats) -> float:
    """The cut along a line, at the edge of a bin, that leaves most variance between its sides.

    Infinity if all rows are at one place.
    """
    low, high = np.inf, -np.inf
    for place in places:
        low, high = min(low, place), max(high, place)
    if not 0 < high - low < np.inf:
        return np.inf
    bins, width, whole, moment = np.zeros((_BINS, 2)), (high - low) / _BINS, 0.0, 0.0
    for i in range(len(rows)):
        w, place = weight[uint64(rows[i])], (places[i] - low) / (high - low)
        at = uint64(min(place * _BINS, _BINS - 1))
        bins[at, 0] += w
        bins[at, 1] += w * place
        whole, moment = whole + w, moment + w * place
    left, left_moment, best, threshold = 0.0, 0.0, 0.0, np.inf
    for edge in range(1, _BINS):
        left, left_moment = left + bins[edge - 1, 0], left_moment + bins[edge - 1, 1]
        between = (left_moment - moment * (left / whole)) ** 2 / (left * (whole - left))
        if best < between < np.inf:
            best, threshold = between, low + edge * width
    return threshold


@summing_kernel
def _cut(X: Matrix, weight: Floats, rows: Integers, centre: Floats, sides: Floats, held: Floats) -> None:
    """Cut one cluster in two. `sides` gets their means and `held` their weights; the second may be empty.

    The cut starts across the line to the costliest row, so that it finds a small, distant group too.
    """
    p, squares = X.shape[1], np.full(1, _dot(centre[0], centre[0]))
    direction, places = np.empty(p), np.empty(len(rows))
    costliest, most = rows[0], 0.0
    for row in rows:
        cost = weight[row] * squared_distance(X, row, centre, squares, 0)
        if cost > most:
            costliest, most = row, cost
    for j in range(p):
        direction[j] = -centre[0, j]
    add_row(X, costliest, 1.0, direction)
    for _ in range(_TURNS):
        for i in range(len(rows)):
            places[i] = row_dot(X, rows[i], direction)
        threshold = _best_threshold(places, rows, weight)
        held[0] = held[1] = 0.0
        for j in range(p):
            sides[0, j] = sides[1, j] = 0.0
        for i in range(len(rows)):
            side = uint64(places[i] >= threshold)
            held[side] += weight[rows[i]]
            add_row(X, rows[i], weight[rows[i]], sides[side])
        for side in range(2):
            for j in range(p):
                sides[side, j] = sides[side, j] / held[side] if held[side] > 0 else centre[0, j]
        for j in range(p):
            direction[j] = sides[1, j] - sides[0, j]


@kernel
def _ward(first: Floats, first_weight: float, second: Floats, second_weight: float) -> float:
    if first_weight == 0 or second_weight == 0:
        return 0.0
    return first_weight / (first_weight + second_weight) * second_weight * _apart(first, second)


@kernel
def _find_partners(
    means: Floats, weights: Floats, which: Integers, partner: Integers, price: Floats, alive: Integers
) -> None:
    """For each of `which`, the piece that it is cheapest to merge with, and the price."""
    for c in which:
        price[c] = np.inf
        for other in alive:
            cost = _ward(means[c], weights[c], means[other], weights[other])
            if other != c and cost < price[c]:
                partner[c], price[c] = other, cost


class _Pieces:
    """k clusters with a spare slot, and each one's cheapest merge."""

    def __init__(self, sides: Floats, held: Floats) -> None:
        k = len(held)
        self.means, self.weights = np.zeros((k + 1, sides.shape[2])), np.append(held.sum(axis=1), 0.0)
        share = np.divide(held[:, 1], self.weights[:k], out=np.zeros(k), where=held[:, 1] > 0)
        self.means[:k] = sides[:, 0] + share[:, None] * (sides[:, 1] - sides[:, 0])
        self.partner, self.price = np.zeros(k + 1, np.int64), np.full(k + 1, np.inf)
        self.slots = np.arange(k + 1)
        self._refresh(self.slots[:k], k)

    def _refresh(self, which: Integers, count: int) -> None:
        state = self.partner, self.price, self.slots[:count]
        parts = spans(len(which), count * self.means.shape[1] / 4)
        parallel_map(lambda part: _find_partners(self.means, self.weights, which[part], *state), parts)

    def _changed(self, changed: list[int], count: int) -> None:
        """A pair that involves a changed piece is found from that piece's side, so others need no look."""
        stale = np.zeros(len(self.slots), np.bool_)
        stale[changed] = True
        self._refresh(np.flatnonzero((stale | stale[self.partner])[:count]), count)

    def exchange(self, c: int, sides: Floats, held: Floats, most: float) -> list[int]:
        """Cut cluster c, and make the cheapest merge if it costs less than `most`. Name the merged slots."""
        spare = len(self.slots) - 1
        before = self.means[c].copy(), self.weights[c], self.partner.copy(), self.price.copy()
        self.means[[c, spare]], self.weights[[c, spare]] = sides, held
        self._changed([c, spare], spare + 1)
        cheapest = int(self.price.argmin())
        if not self.price[cheapest] < most:
            self.means[c], self.weights[c], self.partner, self.price = before
            return []
        kept, freed = sorted([cheapest, int(self.partner[cheapest])])
        self.weights[kept] += self.weights[freed]
        if self.weights[freed]:
            self.means[kept] += (
                self.weights[freed] / self.weights[kept] * (self.means[freed] - self.means[kept])
            )
        self.means[freed], self.weights[freed] = self.means[spare], self.weights[spare]
        self._changed([kept, freed, spare], spare)
        return [kept, freed]


def _exchanged(rows: ArrayRows, partition: Partition) -> Floats | None:
    """Centres with a lower inertia, from as many cuts and merges as pay. None if there is no such move."""
    assert partition.labels is not None
    batch, (k, p) = rows.whole(), partition.centres.shape
    X, weight = batch.X, batch.weights()
    order = np.argsort(partition.labels.astype(np.min_scalar_type(k)), kind="stable")
    ends = np.bincount(partition.labels, minlength=k).cumsum()
    sides, held = np.repeat(partition.centres[:, None], 2, axis=1), np.zeros((k, 2))

    def cut(clusters: slice) -> None:
        for c in range(k)[clusters]:
            if len(members := order[ends[c - 1] if c else 0 : ends[c]]):
                _cut(X, weight, members, partition.centres[c : c + 1], sides[c], held[c])

    parallel_map(cut, spans(k, _TURNS * (len(order) / k * (entries_per_row(X) + 4) + 4 * p)))
    gains = np.array([_ward(sides[c, 0], held[c, 0], sides[c, 1], held[c, 1]) for c in range(k)])
    pieces, changed, failures = _Pieces(sides, held), set[int](), 0
    least = _LEAST_GAIN * partition.inertia / k
    for c in np.argsort(-gains, kind="stable").tolist():
        if gains[c] <= least or failures == 2:
            break
        if c not in changed:
            merged = pieces.exchange(c, sides[c], held[c], gains[c] * (1 - 1e-9) - least)
            changed.update(merged)
            failures += not merged
    return pieces.means[:k] if changed else None


def searched(rows: ArrayRows, centres: Floats, *, max_iter: int, tolerance: float) -> Partition:
    """Alternate Lloyd's steps with cuts and merges, for as long as the inertia falls."""
    best = lloyd(rows, centres, max_iter=max_iter, tolerance=tolerance)
    while (moved := _exchanged(rows, best)) is not None:
        found = lloyd(rows, moved, max_iter=max_iter, tolerance=tolerance)
        if not found.inertia < best.inertia * (1 - _LEAST_GAIN / len(centres)):
            break
        best = found
    return best
