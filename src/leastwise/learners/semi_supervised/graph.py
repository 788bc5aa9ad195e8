"""The weighted neighbour graph, and the fitted model that joins a new row to it."""

from typing import Any

import numpy as np

from leastwise.learners.neighbors.search import Points
from leastwise.record import Floats, Integers, Record, require, require_array
from leastwise.rows.matrix import Matrix

_FALL = 4.0  # with a bandwidth from the data, weights fall by e⁻⁴ out to the last neighbour
_MOST_FALL = 14.0  # with a given one, by at most e⁻¹⁴, so that no edge vanishes


def edge_weights(distance: Floats, gamma: float | None) -> Floats:
    """exp(−γ·d²) for each row's neighbours, nearest first.

    With None, each row has its own γ = 4 / (distance to its last neighbour)², which has no units. A
    given γ could underflow, so then weights are taken relative to that of the nearest neighbour.
    """
    if gamma is None:
        reach = distance[:, -1:]
        return np.exp(-_FALL * (distance / np.where(reach > 0, reach, 1.0)) ** 2)
    with np.errstate(over="ignore"):
        return np.exp(-np.minimum(gamma * (distance**2 - distance[:, :1] ** 2), _MOST_FALL))


def neighbour_graph(distance: Floats, index: Integers, gamma: float | None) -> Any:
    """The symmetric sparse matrix A + Aᵀ, where A has the weights of each row's edges to its neighbours."""
    from scipy.sparse import csr_array

    n, k = index.shape
    directed = csr_array((edge_weights(distance, gamma).ravel(), index.ravel(), np.arange(n + 1) * k), (n, n))
    directed.sort_indices()
    return directed + directed.T


class LabelGraph(Record):
    """Training rows with their class probabilities. A query takes a weighted mean over its neighbours."""

    points: Points
    k: int
    gamma: float | None
    distributions: Floats

    @property
    def n_features(self) -> int:
        return self.points.n_features

    def probabilities(self, X: Matrix) -> Floats:
        distance, index = self.points.nearest(X, self.k)
        weight = edge_weights(distance, self.gamma)
        sums = sum(weight[:, [j]] * self.distributions[index[:, j]] for j in range(self.k))
        return sums / weight.sum(axis=1, keepdims=True)

    def check(self) -> None:
        require_array(self.distributions, np.float64, len(self.points), None)
        require(0 < self.k <= len(self.points), "no more neighbours than points")
