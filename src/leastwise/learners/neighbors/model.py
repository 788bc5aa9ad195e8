"""The fitted models: training points with what is known of each, averaged over a query's neighbours."""

from collections.abc import Callable

import numpy as np

from leastwise.errors import DataError
from leastwise.learners.neighbors.search import Points
from leastwise.record import Floats, Integers, Record, require, require_array, require_indices
from leastwise.rows.matrix import Matrix

Weighing = Callable[[Floats], Floats]


def inverse_distance(distance: Floats) -> Floats:
    """Weights in proportion to 1 / distance, nearest first. Neighbours at no distance share all of it."""
    return np.divide(distance[:, :1], distance, out=np.ones_like(distance), where=distance > 0)


def require_enough(k: int, available: int) -> None:
    if k > available:
        raise DataError(
            f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and there are "
            f"n_samples = {available} to choose from. Lower n_neighbors, or fit to more rows."
        )


def nearest(points: Points, X: Matrix | None, k: int) -> tuple[Floats, Integers]:
    """The neighbours of X's rows or, with None, of each point among the others."""
    require_enough(k, len(points) - (X is None))
    return points.nearest_others(k) if X is None else points.nearest(X, k)


class _Neighbourhood(Record):
    points: Points
    k: int
    by_distance: bool

    @property
    def n_features(self) -> int:
        return self.points.n_features

    def _neighbours(self, X: Matrix | None, weigh: Weighing | None) -> tuple[Integers, Floats | None]:
        distance, index = nearest(self.points, X, self.k)
        if weigh is None:
            return index, inverse_distance(distance) if self.by_distance else None
        weight = np.asarray(weigh(distance), np.float64)
        if weight.shape != index.shape or not (np.isfinite(weight).all() and weight.sum(axis=1).all()):
            raise DataError(
                "The weights function must give a finite weight for each distance, not all zero weights."
            )
        return index, weight

    def check(self) -> None:
        require(self.k > 0, "at least one neighbour")


class NeighborVote(_Neighbourhood):
    """Class codes of shape (points, outputs), and the number of classes in each output."""

    codes: Integers
    classes: tuple[int, ...]

    def shares(self, X: Matrix | None, weigh: Weighing | None = None) -> list[Floats]:
        """For each output, every class's share of the neighbours' weight."""
        index, weight = self._neighbours(X, weigh)
        rows, shares = np.arange(len(index))[:, None], []
        for codes, classes in zip(self.codes.T, self.classes, strict=True):
            cells = (rows * classes + codes[index]).ravel()
            votes = np.bincount(cells, None if weight is None else weight.ravel(), len(rows) * classes)
            total = self.k if weight is None else weight.sum(axis=1, keepdims=True)
            shares.append(votes.reshape(-1, classes) / total)
        return shares

    def probabilities(self, X: Matrix) -> Floats:
        """The shares of the first, and usually only, output."""
        return self.shares(X)[0]

    def check(self) -> None:
        super().check()
        require_array(self.codes, np.int32, len(self.points), len(self.classes))
        require(self.classes and max(self.classes) <= len(self.points), "no more classes than points")
        for codes, classes in zip(self.codes.T, self.classes, strict=True):
            require_indices(codes, classes)


class NeighborMean(_Neighbourhood):
    """Targets of shape (points,) or (points, targets). Predictions are shaped alike."""

    targets: Floats

    def predict(self, X: Matrix | None, weigh: Weighing | None = None) -> Floats:
        index, weight = self._neighbours(X, weigh)
        if weight is None:
            return self.targets[index].mean(axis=1)
        return np.einsum("qk,qk...->q...", weight / weight.sum(axis=1, keepdims=True), self.targets[index])

    def check(self) -> None:
        super().check()
        require_array(self.targets, np.float64, len(self.points), *[None] * (self.targets.ndim > 1))
