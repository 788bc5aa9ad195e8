"""Exact neighbour search: the choice of method, and the sharing of queries among threads."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from leastwise.compute.threads import parallel_map, spans, thread_count
from leastwise.errors import DataError
from leastwise.learners.neighbors.direct_scan import direct_scan
from leastwise.learners.neighbors.distance import COSINE, is_rooted
from leastwise.learners.neighbors.found import Found, sort_nearest
from leastwise.learners.neighbors.product_scan import MOST_COLUMNS, Frame, product_scan
from leastwise.learners.neighbors.sparse_scan import POWERS, sparse_scan
from leastwise.learners.neighbors.tree_build import Tree, build_tree
from leastwise.learners.neighbors.tree_search import home_leaves, tree_search
from leastwise.record import Array, Floats, Integers, Record, require, require_array
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, readonly, take_rows, to_dense

# A tree is tried for few columns, and for some more if there are enough queries to repay building it.
_FEW_COLUMNS, _SOME_COLUMNS, _MANY_QUERIES, _FEW_POINTS = 15, 64, 20_000, 1000
_PANEL = 64  # queries that fill the lanes of any scan
_TASK_QUERIES, _TASK_ENTRIES, _TASK_CYCLES, _THREAD_CYCLES = 2048, 2_000_000, 1.5e9, 3e5
_FIRST_SLOTS = 64  # room for each query's points within a radius, before their number is known

Search = Callable[[Matrix, Matrix, Found], Any]


class Points(Record):
    """Rows to search among, under a Minkowski `power` or COSINE.

    Every method gives the same answer, to the last bit. A tree is built when it is first of use, and
    is never saved.
    """

    X: Floats | Sparse
    power: float

    @classmethod
    def of(cls, X: Matrix, power: float = 2.0) -> "Points":
        """Refers to X, without a copy if it is sparse or holds floats in C order."""
        X = take_rows(X, slice(None))
        return cls(X if isinstance(X, Sparse) else np.ascontiguousarray(X), float(power))

    def __getstate__(self) -> dict[str, Any]:
        return {"X": self.X, "power": self.power}

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    def __len__(self) -> int:
        return self.X.shape[0]

    def check(self) -> None:
        if not isinstance(self.X, Sparse):
            require_array(self.X, np.float32 if self.X.itemsize == 4 else np.float64, None, None)
        require(np.isfinite(self.X.values if isinstance(self.X, Sparse) else self.X).all(), "finite points")
        require(min(self.X.shape) > 0 and self.power >= 0, "some points, and a metric")

    @functools.cached_property
    def _tree(self) -> Tree:
        return build_tree(readonly(to_dense(self.X)))

    @functools.cached_property
    def _frame(self) -> Frame:
        return Frame.of(to_dense(self.X), self.power)

    def _scan(self, X: Matrix, queries: Matrix, found: Found) -> None:
        power = float(self.power)
        if isinstance(X, Sparse) and power in POWERS:
            return sparse_scan(X, _as_sparse(queries), power, found)
        dense = _as_dense(queries)
        if not isinstance(X, Sparse) and power in (2, COSINE) and X.shape[1] <= MOST_COLUMNS:
            if product_scan(X, self._frame, dense, power, found):
                return None
            found.clear()
        if power == COSINE:
            return sparse_scan(_as_sparse(X), _as_sparse(queries), power, found)
        return direct_scan(X, dense, power, found)

    def _descend(self, _: Matrix, queries: Matrix, found: Found) -> int:
        return tree_search(self._tree, _as_dense(queries), float(self.power), found)

    def _method(self, queries: Matrix, slots: int, radius: float | None) -> tuple[Search, float]:
        """The quicker method, by a trial of the tree on a few queries, and its rough cycles for each."""
        (n, p), m, power = self.X.shape, queries.shape[0], self.power
        is_sparse = isinstance(self.X, Sparse)
        each_entry = 1 / 8 if is_sparse else 1 / 32 if power in (2, COSINE) else 1 / 8
        entries = entries_per_row(self.X) if power in POWERS else p
        scan = n * (0.1 + entries * each_entry) + 300 * slots
        widest = _SOME_COLUMNS if m >= _MANY_QUERIES else _FEW_COLUMNS
        if is_sparse or power == COSINE or n < _FEW_POINTS or p > widest:
            return self._scan, scan
        if m < _PANEL:
            return self._descend, 100.0 * slots
        trials = min(m // 32, 32)
        trial = take_rows(queries, np.arange(trials) * m // trials)
        visits = self._descend(self.X, trial, Found.blank(trials, slots, radius)) / trials
        descent = visits * (60 + 6 * p) + 150 * slots
        return (self._descend, descent) if descent < scan else (self._scan, scan)

    def _search(
        self, queries: Matrix, slots: int, radius: float | None, keep: Callable[[Any, Found], Any]
    ) -> list[Any]:
        """`keep(rows, found)` for each task, where `rows` says which queries it had."""
        m = queries.shape[0]
        search, cycles = self._method(queries, slots, radius)
        threads = thread_count() if max(m, _PANEL) * cycles > 2 * _THREAD_CYCLES else 1
        most = min(_TASK_QUERIES, _TASK_CYCLES / cycles, _TASK_ENTRIES / (slots + self._width_of(queries)))
        tasks = -(-m // (max(_PANEL, int(most)) * threads)) * threads
        size = -(-m // (tasks * _PANEL)) * _PANEL
        parts: list[Any] = [slice(start, start + size) for start in range(0, m, size)]
        if search == self._descend and m > _TASK_QUERIES:
            order = self._by_home(queries)
            parts = [order[part] for part in parts]
        shares = threads // len(parts) if search == self._scan and radius is None else 1

        def run(rows: Any) -> Any:
            chosen = take_rows(queries, rows)
            if shares > 1 and len(self) >= 2 * shares * slots:
                return keep(rows, self._scan_in_shares(chosen, slots, shares))
            found = Found.blank(chosen.shape[0], slots, radius)
            search(take_rows(self.X, slice(None)), chosen, found)
            if radius is None:
                sort_nearest(found.distance, found.point)
            return keep(rows, found)

        return parallel_map(run, parts)

    def _width_of(self, queries: Matrix) -> float:
        return (
            entries_per_row(queries)
            if isinstance(self.X, Sparse) and self.power in POWERS
            else self.n_features
        )

    def _by_home(self, queries: Matrix) -> Integers:
        """An order for the queries in which neighbouring ones follow each other, so the tree stays cached."""
        homes = np.empty(queries.shape[0], np.int64)
        parallel_map(
            lambda rows: home_leaves(self._tree, _as_dense(take_rows(queries, rows)), homes[rows]),
            spans(len(homes), 50 * self.n_features),
        )
        places = self._tree.cuts[:, :-1].ravel() * 65535 // len(self)  # sixteen bits get NumPy's radix sort
        return np.argsort(places.astype(np.uint16)[homes], kind="stable")

    def _scan_in_shares(self, queries: Matrix, k: int, shares: int) -> Found:
        """With too few queries for the threads, each takes a share of the points instead."""

        def run(share: int) -> Found:
            start, stop = (len(self) * end // shares for end in (share, share + 1))
            found = Found.blank(queries.shape[0], k)
            self._scan(take_rows(self.X, slice(start, stop)), queries, found)
            sort_nearest(found.distance, found.point)
            return found._replace(point=found.point + start)

        distance, index, counts = (
            np.hstack(part) for part in zip(*parallel_map(run, range(shares)), strict=True)
        )
        best = np.arange(len(distance))[:, None], np.argsort(distance, axis=1, kind="stable")[:, :k]
        return Found(distance[best], index[best], counts)

    def _distances(self, reduced: Floats) -> Floats:
        return reduced ** (1 / self.power) if is_rooted(self.power) else reduced

    def nearest(self, queries: Matrix, k: int) -> tuple[Floats, Integers]:
        """The distances and row numbers of each query's k nearest points: nearest first, then earliest."""
        assert 0 < k <= len(self) and queries.shape[1] == self.n_features
        distance, index = np.empty((queries.shape[0], k)), np.empty((queries.shape[0], k), np.int64)

        def keep(rows: Any, found: Found) -> None:
            if not found.distance[:, -1].max() < np.inf:
                raise DataError("Some distances are too large for float64. Rescale the columns, or lower p.")
            distance[rows], index[rows] = self._distances(found.distance), found.point

        if len(index):
            self._search(queries, k, None, keep)
        return distance, index

    def nearest_others(self, k: int) -> tuple[Floats, Integers]:
        """The same for the points themselves, none of which counts as its own neighbour."""
        distance, index = self.nearest(self.X, k + 1)
        others = index != np.arange(len(index))[:, None]
        others[others.all(axis=1), -1] = False  # a point with over k earlier copies does not find itself
        return distance[others].reshape(-1, k), index[others].reshape(-1, k)

    def within(self, queries: Matrix, radius: float) -> Any:
        """A sparse matrix (queries × points) of the distances up to `radius`, zeros included, in no order."""
        with np.errstate(over="ignore"):
            reach = float(np.float64(radius * (1 + 1e-12)) ** self.power if is_rooted(self.power) else radius)
        everyone = np.arange(queries.shape[0])

        def gather(rows: Array, found: Found) -> list[Any]:
            fitted = found.counts < found.distance.shape[1]
            used = np.arange(1, found.distance.shape[1]) <= (found.counts * fitted)[:, None]
            parts = [
                (rows[fitted], found.counts[fitted], found.distance[:, 1:][used], found.point[:, 1:][used])
            ]
            if not fitted.all():
                again = rows[~fitted]
                parts += attempt(take_rows(queries, again), again, int(found.counts.max()) + 1)
            return parts

        def attempt(chosen: Matrix, rows: Array, slots: int) -> list[Any]:
            tasks = self._search(chosen, slots, reach, lambda part, found: gather(rows[part], found))
            return [part for task in tasks for part in task]

        rows, counts, reduced, index = map(
            np.concatenate, zip(*attempt(queries, everyone, _FIRST_SLOTS), strict=True)
        )
        distance, starts = self._distances(reduced), np.append(0, np.cumsum(counts))
        if (outside := distance > radius).any():
            starts -= np.append(0, np.cumsum(outside))[starts]
            distance, index = distance[~outside], index[~outside]
        return sparse.csr_array((distance, index, starts), (len(rows), len(self)))[np.argsort(rows)]


def _as_dense(queries: Matrix) -> Floats:
    return readonly(np.ascontiguousarray(to_dense(queries), np.float64))


def _as_sparse(queries: Matrix) -> Sparse:
    if isinstance(queries, Sparse) and queries.values.dtype == np.float64:
        return queries
    matrix = queries.to_scipy() if isinstance(queries, Sparse) else queries
    return Sparse.of(sparse.csr_array(matrix, dtype=np.float64))
