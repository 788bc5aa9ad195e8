"""The fitted principal components."""

import numpy as np

from leastwise.compute.threads import parallel_map, spans, using_threads
from leastwise.record import Floats, Record, require, require_array
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, take_rows

_BLOCK = 1 << 16  # entries of X at a time, so that their centred copy stays in the cache


class Projection(Record):
    """scores = (X − mean)·componentsᵀ, each divided by its standard deviation if `whiten`.

    The components are orthonormal rows, and `variances` are those of their scores, in falling order.
    `total_variance` is the sum of all columns' variances, over the `n_rows` rows of the fit.
    """

    mean: Floats
    components: Floats
    variances: Floats
    total_variance: float
    n_rows: int
    whiten: bool = False

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def shares(self) -> Floats:
        """The share of the total variance that each component explains."""
        return self.variances / (self.total_variance or 1.0)

    @property
    def noise_variance(self) -> float:
        """The mean variance of the components that were left out."""
        left_out = min(self.n_rows, self.n_features) - len(self.variances)
        return max(0.0, self.total_variance - float(self.variances.sum())) / left_out if left_out > 0 else 0.0

    def transform(self, X: Matrix) -> Floats:
        """The scores, in X's precision. A whitened component without variance scores zero."""
        weights, (n, p) = self.components.T, X.shape
        if self.whiten:
            weights = weights / np.sqrt(np.where(self.variances > 0, self.variances, np.inf))
        dtype = (X.values if isinstance(X, Sparse) else X).dtype
        scores = np.empty((n, weights.shape[1]), np.float32 if dtype == np.float32 else np.float64)
        # Dense rows are centred before the product, so that a large offset cancels exactly.
        origin = np.zeros(p) if isinstance(X, Sparse) else self.mean.astype(scores.dtype)
        correction = (self.mean - origin) @ weights
        weights = np.ascontiguousarray(weights, origin.dtype)
        size = n if isinstance(X, Sparse) else max(64, _BLOCK // p, min(len(self.variances), 512))

        def fill(span: slice) -> None:
            for start in range(span.start, span.stop, size):
                rows = slice(start, min(start + size, span.stop))
                block = take_rows(X, rows)
                if isinstance(block, Sparse):
                    np.subtract(block.to_scipy() @ weights, correction, out=scores[rows])
                else:
                    np.matmul(block - origin, weights, out=scores[rows])
                    if dtype == np.float32:
                        scores[rows] -= correction.astype(dtype)

        with using_threads():
            parallel_map(fill, spans(n, entries_per_row(X) * (1 + len(self.variances) / 16), least=64))
        return scores

    def inverse_transform(self, scores: Floats) -> Floats:
        """The rows, in the space of the components, that have these scores."""
        basis = self.components * np.sqrt(self.variances)[:, None] if self.whiten else self.components
        rows = scores @ basis
        rows += self.mean
        return rows

    def covariance_power(self, power: int) -> Floats:
        """A power of probabilistic PCA's covariance: the components' variances, and noise across them."""
        noise = self.noise_variance
        along = np.maximum(self.variances, noise)
        across = noise if len(along) < self.n_features else 1.0
        if power < 0 and not (along.all() and across):
            raise np.linalg.LinAlgError(
                "The covariance is singular. Keep fewer components than the rank of X."
            )
        matrix = (self.components.T * along**power) @ self.components
        if len(along) < self.n_features:
            matrix += across**power * (np.eye(self.n_features) - self.components.T @ self.components)
        return matrix

    def log_likelihoods(self, X: Floats) -> Floats:
        """Each row's log density under probabilistic PCA (Tipping and Bishop 1999); −∞ if singular."""
        noise, across = self.noise_variance, self.n_features - len(self.variances)
        along = np.maximum(self.variances, noise)
        if not along.all() or (across and not noise):
            return np.full(len(X), -np.inf)
        centred = X - self.mean
        scores = centred @ self.components.T
        terms = scores**2 @ (1 / along) + np.log(along).sum() + self.n_features * np.log(2 * np.pi)
        if across:
            centred -= scores @ self.components
            terms += np.einsum("ij,ij->i", centred, centred) / noise + across * np.log(noise)
        return -terms / 2

    def check(self) -> None:
        require_array(self.mean, np.float64, None)
        require_array(self.variances, np.float64, None)
        require_array(self.components, np.float64, len(self.variances), len(self.mean))
        require(len(self.mean) > 0 and (self.variances >= 0).all(), "a column, and no negative variance")
