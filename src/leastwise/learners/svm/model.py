"""The fitted kernel machine: a regression, or one decision for each pair of classes."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwise.compute.threads import parallel_map, spans, using_threads
from leastwise.learners.svm.kernels import Kernel
from leastwise.learners.svm.platt import couple
from leastwise.record import Array, Floats, Integers, Record, require, require_array, require_indices
from leastwise.rows.matrix import Matrix, Sparse, operand, take_rows

if TYPE_CHECKING:
    from leastwise.learners.svm.points import Points

_ENTRIES = 1 << 19  # of any array that is formed for a batch of rows
_ROUGH_CYCLES = 1e6  # from which a pass in float32 repays its overhead


@cache
def pair_layout(classes: int) -> tuple[Integers, Integers, Integers, Array]:
    """Each pair's two classes; and for each class and opponent, their pair and whether the class is first."""
    first, second = np.triu_indices(classes, 1)
    pair = np.empty((classes, classes - 1), np.intp)
    pair[first, second - 1] = pair[second, first] = np.arange(len(first))
    return first, second, pair, np.triu(np.ones((*pair.shape,), bool))[:, :, None]


class KernelMachine(Record):
    """Decisions Σ βᵢ·K(vectorᵢ, x) + b, laid out as libsvm and scikit-learn do.

    Vectors are grouped by class, with `counts` in each, and a regression has one group. Row r of `dual_coef`
    holds each vector's β against the r-th of the other classes. A decision is positive for a pair's first
    class, unless there are only two. `support` says which training rows the vectors were; a precomputed
    kernel keeps no more of them. The linear kernel decides by `coef`. `sigmoids` are Platt's A and B for each
    pair, if they were fitted.
    """

    kernel: Kernel
    support: Integers
    vectors: Matrix
    counts: Integers
    dual_coef: Floats
    intercept: Floats
    coef: Matrix | None
    sigmoids: Floats

    @property
    def n_features(self) -> int:
        return len(self.kernel.origin)

    def predict(self, X: Matrix) -> Floats:
        """The regression, of shape (rows,)."""
        return self.pair_scores(X)[:, 0]

    def pair_scores(self, X: Matrix) -> Floats:
        """Shape (rows, pairs)."""
        return self._in_batches(X, lambda rows: self._decide(rows).T)

    def scores(self, X: Matrix) -> Floats:
        """Shape (rows, 1) for two classes. For more, each one's votes, and under ⅓ for its confidence."""
        if len(self.counts) <= 2:
            return self.pair_scores(X)

        def tally(rows: Matrix) -> Floats:
            decisions, (_, _, pair, is_first) = self._decide(rows), pair_layout(len(self.counts))
            confidence = (decisions[pair] * (2.0 * is_first - 1)).sum(axis=1)
            return (self._votes(decisions) + confidence / (3 * (np.abs(confidence) + 1))).T

        return self._in_batches(X, tally)

    def winners(self, X: Matrix) -> Integers:
        """For each row, the first class with the most votes."""
        if len(self.counts) > 2:
            return self._in_batches(X, lambda rows: self._votes(self._decide(rows)).argmax(axis=0))
        return self._in_batches(X, self._is_second).astype(np.intp)

    def probabilities(self, X: Matrix) -> Floats:
        require(len(self.sigmoids), "a model that was fitted with probability=True")
        classes, sign = len(self.counts), -1 if len(self.counts) == 2 else 1
        return self._in_batches(X, lambda rows: couple(sign * self._decide(rows), self.sigmoids, classes))

    @property
    def _expands(self) -> bool:
        return self.coef is None and self.kernel.name != "precomputed"

    @cached_property
    def _points(self) -> "Points":
        from leastwise.learners.svm.points import points_of

        return points_of(self.kernel, self.vectors)

    @cached_property
    def _slopes(self) -> Any:
        """Shape (columns, pairs), in the order that a product reads them."""
        assert self.coef is not None
        return self.coef.to_scipy().T.tocsr() if isinstance(self.coef, Sparse) else self.coef.T.copy()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _in_batches(self, X: Matrix, answer: Callable[[Matrix], Array]) -> Array:
        n, classes, vectors = X.shape[0], len(self.counts), len(self.support)
        is_dense = not (isinstance(X, Sparse) and isinstance(self.vectors, Sparse)) or X.shape[1] < 2000
        held = max(classes**2, X.shape[1] * is_dense, vectors * (classes > 2 and self.coef is None))
        size = max(48, _ENTRIES // held)
        work = vectors * self._points.cost if self._expands else X.shape[1] * is_dense + 100
        parts = [
            slice(start, min(start + size, span.stop))
            for span in spans(n, (work + 8 * classes**2) / 4, least=48, multiple=6)
            for start in range(span.start, span.stop, size)
        ]
        if n < 48 and classes <= 2:
            return answer(X)
        with using_threads():
            return np.concatenate(parallel_map(lambda part: answer(take_rows(X, part)), parts))

    def _decide(self, X: Matrix) -> Floats:
        """Shape (pairs, rows)."""
        if self.coef is not None:
            products = operand(X) @ self._slopes
            sums = (products if isinstance(products, np.ndarray) else products.toarray()).T
        elif not self._expands:
            sums = self._sum_by_pair(operand(X)[:, self.support])
        elif len(self.counts) > 2:
            sums = self._sum_by_pair(self._points.of(self.kernel, X).matrix(self._points))
        else:
            sums = self._points.of(self.kernel, X).expand(self._points, self.dual_coef[0])[None]
        return sums + self.intercept[:, None]

    def _sum_by_pair(self, matrix: Floats) -> Floats:
        classes = len(self.counts)
        if classes <= 2:
            return self.dual_coef @ matrix.T
        shares, start = np.empty((classes, classes - 1, len(matrix))), 0
        for share, count in zip(shares, self.counts.tolist(), strict=True):
            own = slice(start, start := start + count)
            np.matmul(self.dual_coef[:, own], matrix[:, own].T, out=share)
        first, second, _, _ = pair_layout(classes)
        return shares[first, second - 1] + shares[second, first]

    def _votes(self, decisions: Floats) -> Integers:
        _, _, pair, is_first = pair_layout(len(self.counts))
        return ((decisions > 0)[pair] == is_first).sum(axis=1, dtype=np.int32)

    def _is_second(self, X: Matrix) -> Array:
        """The sign of the decision. Float32 settles it for all rows but those within its rounding of zero."""
        worthwhile = self._expands and X.shape[0] * len(self.support) * self._points.cost > _ROUGH_CYCLES
        if not worthwhile or (vectors := self._points.rough()) is None:
            return self._decide(X)[0] > 0
        queries, coef = self._points.of(self.kernel, X), self.dual_coef[0]
        rough = queries.rough()
        assert rough is not None
        with np.errstate(all="ignore"):
            decisions = rough.expand(vectors, coef) + self.intercept[0]
            unsure = np.flatnonzero(
                ~(np.isfinite(decisions) & (np.abs(decisions) > rough.rounding(vectors, coef)))
            )
        decisions[unsure] = queries.take(unsure).expand(self._points, coef) + self.intercept[0]
        return decisions > 0

    def check(self) -> None:
        require_array(self.support, np.int32, None)
        require_array(self.counts, np.int32, None)
        classes, vectors, p = len(self.counts), len(self.support), self.n_features
        require(
            classes and self.counts.min() >= 0 and self.counts.sum() == vectors, "a class for each vector"
        )
        pairs = max(1, classes * (classes - 1) // 2)
        require_array(self.dual_coef, np.float64, max(1, classes - 1), vectors)
        require_array(self.intercept, np.float64, pairs)
        require_array(self.sigmoids, np.float64, pairs if self.sigmoids.size else 0, 2)
        require(
            (self.coef is not None) == (self.kernel.name == "linear"), "slopes for the linear kernel alone"
        )
        shapes = [(self.vectors, (vectors, p)), (self.coef, (pairs, p))]
        if self.kernel.name == "precomputed":
            require_indices(self.support, p)
            shapes = [(self.vectors, (0, 0))]
        for matrix, shape in shapes:
            if isinstance(matrix, Sparse):
                require(matrix.shape == shape, f"a matrix of shape {shape}")
            elif matrix is not None:
                require_array(matrix, np.float64, *shape)
