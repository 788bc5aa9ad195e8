"""The fitted k-means model."""

import numpy as np

from leastwise.compute.threads import parallel_map, spans, using_threads
from leastwise.learners.cluster.assignment import assigned
from leastwise.learners.cluster.distances import all_distances, origin_among, pack
from leastwise.record import Floats, Integers, Record, require, require_array
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, take_rows
from leastwise.rows.source import Batch

_BLOCK = 1 << 16  # numbers in a block of rows and their distances, which stay in the cache


class Centres(Record):
    """A centre for each cluster. A row belongs to the nearest, and of several as near, to the first."""

    centres: Floats

    @property
    def n_features(self) -> int:
        return self.centres.shape[1]

    def predict(self, X: Matrix) -> Integers:
        return assigned(Batch(take_rows(X, slice(None))), pack(self.centres, isinstance(X, Sparse))).labels

    def nearest(self, batch: Batch) -> tuple[Integers, Floats]:
        """Each row's cluster, and its squared distance from that centre."""
        packed = pack(self.centres, isinstance(batch.X, Sparse))
        assignment = assigned(batch.take(slice(None)), packed)
        return assignment.labels, assignment.distances(packed)

    def labels_and_inertia(self, batch: Batch) -> tuple[Integers, float]:
        """Each row's cluster, and Σ w·‖x − c‖²."""
        labels, squares = self.nearest(batch)
        return labels, float((squares if batch.weight is None else squares * batch.weight).sum())

    def transform(self, X: Matrix) -> Floats:
        """The distance from each row to each centre."""
        (n, p), k, is_sparse = X.shape, len(self.centres), isinstance(X, Sparse)
        centres = np.require(self.centres, np.float64, ["C", "W"])
        origin = origin_among(centres, is_sparse)
        factors = np.ascontiguousarray((centres - origin).T)
        squares = np.einsum("jc,jc->c", factors, factors)
        distances, size = np.empty((n, k)), n if is_sparse else max(64, _BLOCK // (p + k))

        def fill(span: slice) -> None:
            for start in range(span.start, span.stop, size):
                rows = slice(start, min(start + size, span.stop))
                block = take_rows(X, rows)
                if isinstance(block, Sparse):
                    shifted = block.to_scipy().astype(np.float64, copy=False)
                    distances[rows], norms = shifted @ factors, shifted.power(2).sum(axis=1)
                else:
                    shifted = block - origin
                    np.matmul(shifted, factors, out=distances[rows])
                    norms = np.einsum("ij,ij->i", shifted, shifted)
                all_distances(block, centres, squares, norms, distances[rows])

        with using_threads():
            parallel_map(fill, spans(n, k + entries_per_row(X) * (1 + k / 16)))
        return distances

    def check(self) -> None:
        require_array(self.centres, np.float64, None, None)
        require(self.centres.size > 0 and np.isfinite(self.centres).all(), "at least one centre, all finite")
