"""The estimators that carry labels along a neighbour graph."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from leastwise.compute.threads import using_threads
from leastwise.learners import inputs
from leastwise.learners.estimator import Classifier, fitting, from_model
from leastwise.learners.neighbors.search import Points
from leastwise.learners.parameters import NON_NEGATIVE, NONE, Rule, integer, number, one_of
from leastwise.learners.semi_supervised.diffusion import diffuse_labels
from leastwise.learners.semi_supervised.graph import LabelGraph, neighbour_graph
from leastwise.learners.semi_supervised.labels import MARKER, split_labels
from leastwise.record import Array, Floats, require
from leastwise.rows.matrix import operand


class _OnGraph(Classifier):
    _rules: ClassVar[dict[str, Rule]] = {
        "kernel": one_of("rbf", "knn"),
        "gamma": NONE | NON_NEGATIVE,
        "n_neighbors": integer(1),
        "max_iter": NONE | integer(1),
        "unlabelled": MARKER,
    }

    model_: LabelGraph
    alpha: float

    label_distributions_ = from_model("distributions")

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | None = None,
        n_neighbors: int = 7,
        max_iter: int | None = None,
        tol: float = 1e-3,
        n_jobs: int | None = None,
        unlabelled: Any = -1,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.unlabelled = unlabelled

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        points = Points.of(self._matrix(X, reset=True))
        n, gamma = len(points), 0.0 if self.kernel == "knn" else self.gamma
        labelled, labels = split_labels(self, y, n, self.unlabelled)
        self.classes_, codes = inputs.class_codes(self, labels, len(labels))
        known = np.zeros((n, len(self.classes_)))
        known[labelled, codes] = 1.0
        k = min(int(self.n_neighbors), n - 1)
        graph = neighbour_graph(*points.nearest_others(k), gamma) if k else sparse.csr_array((1, 1))
        distributions, self.certificate_ = diffuse_labels(
            points, graph, known, self.alpha, tol=self.tol, max_iter=self.max_iter, progress=self._progress
        )
        self.certificate_.warn_unless_converged(type(self).__name__)
        self.n_iter_ = max(1, self.certificate_.iterations)
        self.model_ = LabelGraph(points, max(k, 1), gamma, distributions)
        self.transduction_ = self.classes_.take(distributions.argmax(axis=1))
        return self

    @property
    def X_(self) -> Any:
        return operand(self._fitted().points.X)

    def predict_proba(self, X: Any) -> Floats:
        with using_threads(self.n_jobs):
            return self._fitted().probabilities(self._query(X))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(best)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            require(len(self.classes_) == self.model_.distributions.shape[1], "a label for each class")


class LabelPropagation(_OnGraph):
    """Each unlabelled row's probabilities are the weighted mean of its neighbours'. Given labels stay.

    Each row is joined to its `n_neighbors` nearest. With the "rbf" kernel an edge weighs exp(−γ·d²),
    where γ comes from each row's own neighbourhood unless `gamma` is given; with "knn" all weigh the
    same. None, NaN or `unlabelled` in y marks a row without a label, though labels of exactly −1 and 1
    are two classes. `tol` bounds the error of every probability.
    """

    alpha = 1.0


class LabelSpreading(_OnGraph):
    """Solves F = α·S·F + (1 − α)·Y with S = D^(−½)·W·D^(−½), so that a wrong label can be outvoted.

    The larger `alpha`, the farther a label carries. The other parameters are LabelPropagation's.
    """

    _rules: ClassVar[dict[str, Rule]] = {"alpha": number(0, 1, "()")}

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | None = None,
        n_neighbors: int = 7,
        alpha: float = 0.9,
        max_iter: int | None = None,
        tol: float = 1e-3,
        n_jobs: int | None = None,
        unlabelled: Any = -1,
    ) -> None:
        super().__init__(
            kernel,
            gamma=gamma,
            n_neighbors=n_neighbors,
            max_iter=max_iter,
            tol=tol,
            n_jobs=n_jobs,
            unlabelled=unlabelled,
        )
        self.alpha = alpha
