"""The nearest neighbour estimators."""

import dataclasses
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import MultiOutputMixin

from leastwise.compute.threads import using_threads
from leastwise.errors import UsageError
from leastwise.learners import inputs
from leastwise.learners.estimator import Classifier, Estimator, Regressor, fitting
from leastwise.learners.neighbors.distance import COSINE
from leastwise.learners.neighbors.model import NeighborMean, NeighborVote, nearest
from leastwise.learners.neighbors.search import Points
from leastwise.learners.parameters import NONE, Rule, instance, integer, number, one_of
from leastwise.record import Array, Floats, require
from leastwise.rows.matrix import Matrix

_POWERS = {
    "euclidean": 2,
    "l2": 2,
    "manhattan": 1,
    "l1": 1,
    "cityblock": 1,
    "chebyshev": np.inf,
    "infinity": np.inf,
    "cosine": COSINE,
}
_POWER, _RADIUS = number(0, ends="(]"), number(0, ends="[]")
_MODE = one_of("connectivity", "distance")


class _Neighbors(MultiOutputMixin, Estimator):
    """`algorithm` and `leaf_size` are accepted and change nothing: the method is chosen for each search."""

    _rules: ClassVar[dict[str, Rule]] = {
        "n_neighbors": NONE | integer(1),
        "algorithm": one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": integer(1),
        "p": NONE | _POWER,
        "metric": one_of("minkowski", *_POWERS),
        "metric_params": NONE | instance(dict, "a dict"),
    }

    n_neighbors: int
    metric: str
    p: float
    metric_params: dict[str, Any] | None
    n_jobs: int | None

    def _as_points(self, X: Matrix) -> Points:
        """Also sets the attributes that describe them."""
        given = {name: value for name, value in (self.metric_params or {}).items() if value is not None}
        power = _POWERS.get(self.metric)
        if power is None:
            power = given.pop("p", self.p)
            _POWER.enforce(type(self).__name__, "p", power)
        if given:
            raise UsageError(
                f"metric_params may only hold 'p', for the Minkowski metric, but has {list(given)}. "
                "To weight the columns, rescale them."
            )
        names = (name for name, value in _POWERS.items() if value == power)
        self.effective_metric_ = next(names, "minkowski") if self.metric == "minkowski" else self.metric
        self.effective_metric_params_ = (
            {"p": power, "w": None} if self.effective_metric_ == "minkowski" else {}
        )
        self.n_samples_fit_ = X.shape[0]
        return Points.of(X, power)

    @property
    def _points(self) -> Points:
        return self._fitted().points

    def _k(self, n_neighbors: int | None = None) -> int:
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        integer(1).enforce(type(self).__name__, "n_neighbors", k)
        return int(k)

    def _query_or_none(self, X: Any) -> Matrix | None:
        return None if X is None else self._query(X)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Distances and row numbers of shape (queries, neighbours): nearest first, and then earliest.

        Without X, each training row is a query, and is not its own neighbour.
        """
        with using_threads(self.n_jobs):
            distance, index = nearest(self._points, self._query_or_none(X), self._k(n_neighbors))
        return (distance, index) if return_distance else index

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """A sparse matrix (queries × training rows) with a 1, or the distance, for each neighbour."""
        distance, index = self.kneighbors(X, n_neighbors)
        return self._graph(distance.ravel(), index.ravel(), np.arange(len(index) + 1) * index.shape[1], mode)

    def _graph(self, distance: Floats, index: Array, starts: Array, mode: str) -> Any:
        _MODE.enforce(type(self).__name__, "mode", mode)
        values = distance if mode == "distance" else np.ones(len(index))
        kind = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        return kind((values, index, starts), (len(starts) - 1, len(self._points)))


class NearestNeighbors(_Neighbors):
    """Exact search for the nearest training rows, or for all within a radius."""

    _rules: ClassVar[dict[str, Rule]] = {"radius": NONE | _RADIUS}

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        self.model_ = self._as_points(self._matrix(X, reset=True))
        return self

    @property
    def _points(self) -> Points:
        return self._fitted()

    def _within(self, X: Any, radius: float | None, sort: bool) -> tuple[Floats, Array, Array]:
        """Distances and row numbers, one query after another, and where each query's begin."""
        radius = self.radius if radius is None else radius
        _RADIUS.enforce(type(self).__name__, "radius", radius)
        with using_threads(self.n_jobs):
            graph = self._points.within(self._points.X if X is None else self._query(X), radius)
        distance, index, starts = graph.data, graph.indices.astype(np.int64, copy=False), graph.indptr
        if X is None or sort:
            rows = np.repeat(np.arange(graph.shape[0]), np.diff(starts))
            kept = np.lexsort((index, distance, rows)) if sort else np.arange(len(rows))
            if X is None:
                others = index[kept] != rows
                kept, starts = kept[others], np.append(0, np.cumsum(others))[starts]
            distance, index = distance[kept], index[kept]
        return distance, index, starts

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """For each query, arrays of the distances and row numbers of the training rows within the radius."""
        distance, index, starts = self._within(X, radius, sort_results)

        def ragged(flat: Array) -> Array:
            return np.fromiter((flat[a:b] for a, b in pairwise(starts.tolist())), object, len(starts) - 1)

        return (ragged(distance), ragged(index)) if return_distance else ragged(index)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """A sparse matrix (queries × training rows) with a 1 or the distance for each row in the radius."""
        return self._graph(*self._within(X, radius, sort_results), mode)


class _Averaging(_Neighbors):
    _rules: ClassVar[dict[str, Rule]] = {
        "n_neighbors": integer(1),
        "weights": one_of("uniform", "distance", None) | Rule(callable, "a function of the distances"),
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _settings(self) -> dict[str, Any]:
        self._all_rules["weights"].enforce(type(self).__name__, "weights", self.weights)
        return {"k": self._k(), "by_distance": self.weights == "distance"}

    def _average(self, method: Any, X: Any) -> Any:
        """As in scikit-learn, `n_neighbors` and `weights` may be changed without fitting again."""
        model = dataclasses.replace(self._fitted(), **self._settings())
        with using_threads(self.n_jobs):
            return method(model, self._query_or_none(X), self.weights if callable(self.weights) else None)


class KNeighborsClassifier(_Averaging, Classifier):
    """A vote among the nearest training rows, each weighted alike or by the inverse of its distance.

    A tied vote goes to the first class. y may have a column for each of several outputs.
    """

    classes_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        points = self._as_points(self._matrix(X, reset=True))
        table = np.asarray(y)
        self.outputs_2d_ = table.ndim == 2 and table.shape[1] > 1
        outputs = table.T if self.outputs_2d_ else [y]
        classes, codes = zip(
            *(inputs.class_codes(self, labels, len(points)) for labels in outputs), strict=True
        )
        self.classes_ = list(classes) if self.outputs_2d_ else classes[0]
        self.model_ = NeighborVote(
            points, **self._settings(), codes=np.column_stack(codes), classes=tuple(map(len, classes))
        )
        return self

    def predict_proba(self, X: Any) -> Any:
        """With None for X, each training row is predicted from the others."""
        shares = self._average(NeighborVote.shares, X)
        return shares if self.outputs_2d_ else shares[0]

    def predict(self, X: Any) -> Array:
        shares = self.predict_proba(X)
        if not self.outputs_2d_:
            return self.classes_.take(shares.argmax(axis=1))
        pairs = zip(self.classes_, shares, strict=True)
        return np.column_stack([labels.take(share.argmax(axis=1)) for labels, share in pairs])

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            classes = self.classes_ if self.outputs_2d_ else [self.classes_]
            require(tuple(map(len, classes)) == self.model_.classes, "a label for each class")


class KNeighborsRegressor(_Averaging, Regressor):
    """The mean target of the nearest training rows, each weighted alike or by the inverse of its distance."""

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        points = self._as_points(self._matrix(X, reset=True))
        targets = inputs.numeric_targets(self, y, len(points)).copy()
        self.model_ = NeighborMean(points, **self._settings(), targets=targets)
        return self

    def predict(self, X: Any) -> Floats:
        """With None for X, each training row is predicted from the others."""
        return self._average(NeighborMean.predict, X)
