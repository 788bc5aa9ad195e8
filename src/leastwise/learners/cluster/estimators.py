"""KMeans and MiniBatchKMeans."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from leastwise.errors import DataError, UsageError
from leastwise.learners import inputs
from leastwise.learners.cluster.kmeans import good_start, sample_of, shift_tolerance
from leastwise.learners.cluster.lloyd import lloyd
from leastwise.learners.cluster.minibatch import Step, minibatch_kmeans, step
from leastwise.learners.cluster.model import Centres
from leastwise.learners.cluster.seeding import random_rows
from leastwise.learners.estimator import Estimator, Source, fitting
from leastwise.learners.parameters import ARRAY, BOOLEAN, NON_NEGATIVE, NONE, Rule, integer, one_of, seed_from
from leastwise.record import Floats, Integers, require_array
from leastwise.rows.matrix import Sparse, operand
from leastwise.rows.source import ArrayRows, Batch, Rows


class _Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": integer(1),
        "init": one_of("k-means++", "random") | Rule(callable, "a function") | ARRAY,
        "n_init": one_of("auto") | integer(1),
        "max_iter": integer(1),
    }

    n_clusters: int
    init: Any
    n_init: Any
    model_: Centres

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def cluster_centers_(self) -> Floats:
        return self._fitted().centres

    @cluster_centers_.setter
    def cluster_centers_(self, value: Any) -> None:
        self.model_ = replace(self._fitted(), centres=self._given_centres(value, len(value)))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _given_centres(self, given: Any, k: int) -> Floats:
        centres = np.array(given.toarray() if sparse.issparse(given) else given, np.float64, order="C")
        if centres.shape != (k, self.n_features_in_):
            raise UsageError(
                f"The shape of the initial centers {centres.shape} does not match the number of clusters "
                f"and the number of features of the data, {(k, self.n_features_in_)}."
            )
        if not np.abs(centres).max() < 1e150:
            raise UsageError("The given centres must be finite, and smaller than about 1e150.")
        return centres

    def _weighty_rows(self, rows: Source) -> Source:
        """The rows that count, of which there must be one for each cluster."""
        kept: Any = rows.without_zero_weights()
        if kept is not rows:
            rows.require_finite()
        if kept.n_rows < self.n_clusters:
            raise DataError(
                f"n_samples={kept.n_rows} should be >= n_clusters={self.n_clusters}"
                f"{'' if kept is rows else ', not counting rows of zero weight'}. Ask for fewer clusters."
            )
        return kept

    def _starts(self, random_starts: int) -> int:
        if not (isinstance(self.init, str) or callable(self.init)):
            if self.n_init not in ("auto", 1):
                message = "Explicit initial center position passed: performing only one init."
                warnings.warn(message, RuntimeWarning, stacklevel=4)
            return 1
        if self.n_init != "auto":
            return self.n_init
        return 1 if self.init == "k-means++" else random_starts

    def _start(self, rows: Rows, rng: np.random.Generator, tolerance: float) -> Floats:
        k = self.n_clusters
        if not (isinstance(self.init, str) or callable(self.init)):
            return self._given_centres(self.init, k)
        if self.init == "k-means++":
            return good_start(rows, k, rng, tolerance)
        held = (rows if isinstance(rows, ArrayRows) else sample_of(rows, max(4096, 128 * k), rng)).whole()
        if self.init == "random":
            return random_rows(held, k, rng)
        random_state = np.random.RandomState(rng.integers(2**31))
        return self._given_centres(self.init(operand(held.X), k, random_state=random_state), k)

    def predict(self, X: Any) -> Integers:
        """The nearest centre to each row."""
        return self._fitted().predict(self._query(X))

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre."""
        matrix = self._query(X)
        dtype = (matrix.values if isinstance(matrix, Sparse) else matrix).dtype
        return self.model_.transform(matrix).astype(dtype, copy=False)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        matrix = self._query(X)
        weight = inputs.checked_weights(sample_weight, matrix.shape[0])
        return -self.model_.labels_and_inertia(Batch(matrix, None, weight))[1]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Integers:
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)


class KMeans(_Clusterer):
    """k centres that minimise the inertia Σ w·‖x − nearest centre‖², to a local optimum.

    By default, greedy k-means++ seeds are improved by splitting and merging clusters, which finds
    well-separated groups whatever the seed. From centres given in `init`, it takes Lloyd's steps and
    no others. It stops when the centres' squared steps sum to `tol` times the mean variance of a column.
    `algorithm`, `copy_x` and `verbose` change nothing. A fit to a Dask collection has no `labels_`.
    """

    _rules: ClassVar[dict[str, Rule]] = {"copy_x": BOOLEAN, "algorithm": one_of("lloyd", "elkan")}

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        given = self._source(X, sample_weight, check_finite=False)
        rows = self._weighty_rows(given)
        rows = rows.take(slice(None)) if isinstance(rows, ArrayRows) else rows
        tolerance = shift_tolerance(rows, self.tol)
        rng, best = np.random.default_rng(seed_from(self.random_state)), None
        for _ in range(self._starts(random_starts=10)):
            start = self._start(rows, rng, tolerance)
            found = lloyd(rows, start, max_iter=self.max_iter, tolerance=tolerance, progress=self._progress)
            best = found if best is None or found.inertia < best.inertia else best
            if found.certificate.stopped:
                break
        assert best is not None
        self.model_ = Centres(best.centres)
        self.__dict__.pop("labels_", None)
        if isinstance(given, ArrayRows):
            self.labels_ = (
                best.labels if rows.n_rows == given.n_rows else self.model_.predict(given.whole().X)
            )
        self.inertia_, self.n_iter_ = best.inertia, best.certificate.iterations
        if (used := np.count_nonzero(best.weights)) < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({used}) found smaller than n_clusters ({self.n_clusters}). "
                "X may have too few distinct rows.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self


class MiniBatchKMeans(_Clusterer):
    """k-means from random batches of rows, or from the batches given to `partial_fit`.

    It starts as KMeans does, from `init_size` rows. `fit` stops when the smoothed inertia of its
    batches has not fallen for `max_no_improvement` steps, or after `max_iter` times as many rows as X has.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "batch_size": integer(1),
        "compute_labels": BOOLEAN,
        "max_no_improvement": NONE | integer(0),
        "init_size": NONE | integer(1),
        "reassignment_ratio": NON_NEGATIVE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio

    def _best_start(self, rows: ArrayRows, rng: np.random.Generator) -> Floats:
        size = self.init_size or 3 * self.batch_size
        size = size if size >= self.n_clusters else 3 * self.n_clusters
        sample = rows.sample(size, int(rng.integers(2**31)))
        tolerance = shift_tolerance(sample, 1e-3)
        starts = [self._start(sample, rng, tolerance) for _ in range(self._starts(random_starts=3))]
        if len(starts) == 1:
            return starts[0]
        return min(starts, key=lambda start: Centres(start).labels_and_inertia(sample.whole())[1])

    def _keep(self, last: Step, rows: ArrayRows) -> None:
        self.model_, self._counts, self._waited = Centres(last.centres), last.counts, last.waited
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_, self.inertia_ = self.model_.labels_and_inertia(rows.whole())

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        given = self._rows(X, sample_weight, check_finite=False)
        rows = self._weighty_rows(given)
        tolerance = shift_tolerance(rows, self.tol)
        self._seed, size = seed_from(self.random_state), min(self.batch_size, rows.n_rows)
        rng = np.random.default_rng(self._seed)
        last, self.n_steps_, smoothed = minibatch_kmeans(
            rows,
            self._best_start(rows, rng),
            rng,
            size=size,
            max_steps=self.max_iter * rows.n_rows // size,
            tolerance=tolerance,
            patience=self.max_no_improvement,
            starved=self.reassignment_ratio,
            progress=self._progress,
        )
        self.n_iter_ = -(-self.n_steps_ * size // rows.n_rows)
        self.inertia_ = smoothed * float(rows.n_rows if rows.weight is None else rows.weight.sum())
        self._keep(last, given)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step on all of these rows. The first call also finds a start among them."""
        first = not self.__sklearn_is_fitted__()
        rows = self._rows(X, sample_weight, reset=first)
        if first:
            self._seed, self.n_steps_ = seed_from(self.random_state), 0
        rng = np.random.default_rng([self._seed, self.n_steps_])
        if first:
            last = Step(self._best_start(self._weighty_rows(rows), rng), np.zeros(self.n_clusters))
        else:
            self._check_loaded()
            last = Step(self.model_.centres, self._counts, self._waited)
        self._keep(step(rows.without_zero_weights().whole(), last, self.reassignment_ratio, rng), rows)
        self.n_steps_ += 1
        return self

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if "model_" in self.__dict__:
            require_array(self._counts, np.float64, len(self.model_.centres))
