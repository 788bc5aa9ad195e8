import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from leastwise import KMeans, MiniBatchKMeans
from leastwise.errors import DataError, UsageError
from leastwise.learners.cluster.kmeans import kmeans
from leastwise.learners.cluster.lloyd import lloyd
from leastwise.rows.source import ArrayRows


class Elsewhere:
    """Rows that offer the protocol alone, as a stream does."""

    def __init__(self, X):
        rows = ArrayRows(X)
        self.n_rows, self.n_columns, self.is_sparse = rows.n_rows, rows.n_columns, rows.is_sparse
        self.reduce, self.sample, self.require_finite = rows.reduce, rows.sample, rows.require_finite


def squared_distances(X, centres):
    return ((X[:, None].astype(float) - centres) ** 2).sum(axis=2)


def textbook_lloyd(X, centres, steps, weight=None):
    for _ in range(steps):
        labels = squared_distances(X, centres).argmin(axis=1)
        weights = np.ones(len(X)) if weight is None else weight
        centres = np.array([np.average(X, 0, weights * (labels == c)) for c in range(len(centres))])
    return centres


def planted(rng, sizes, p, apart):
    group = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(group), p)) + apart * rng.normal(size=(len(sizes), p))[group]
    return X, sum(((X[group == c] - X[group == c].mean(axis=0)) ** 2).sum() for c in range(len(sizes)))


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 14), st.booleans(), st.booleans())
def test_takes_the_textbook_steps_from_given_centres(seed, p, k, weighted, as_sparse):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(333, p)) * (rng.random((333, p)) < 0.7)
    X[:k] = rng.normal(size=(k, p)) / 2
    weight = rng.uniform(0.1, 3, 333) if weighted else None
    rows = sparse.csr_array(X) if as_sparse else X
    model = KMeans(k, init=X[:k], max_iter=12, tol=0).fit(rows, sample_weight=weight)
    assert_allclose(model.cluster_centers_, textbook_lloyd(X, X[:k], 12, weight), atol=1e-12)
    squares = squared_distances(X, model.cluster_centers_)
    assert_array_equal(model.labels_, squares.argmin(axis=1))
    assert model.inertia_ == pytest.approx(squares.min(axis=1) @ (weight if weighted else np.ones(333)))
    assert model.score(rows, sample_weight=weight) == pytest.approx(-model.inertia_)
    assert_allclose(model.transform(rows), np.sqrt(squares), rtol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 1.7e9)])
def test_near_ties_are_decided_exactly(form, scale, offset):
    rng = np.random.default_rng(1)
    centres = rng.normal(size=(7, 20))
    first, second = rng.integers(7, size=(2, 500))
    lean = rng.choice([-1, 1], (500, 1)) * (1e-6 if offset else 1e-11)
    X = (centres[first] * (0.5 + lean) + centres[second] * (0.5 - lean)) * scale + offset
    centres = centres * scale + offset
    model = KMeans(7, init=centres, max_iter=1).fit(X)
    model.cluster_centers_ = centres
    squares = squared_distances(X, centres)
    assert_array_equal(model.predict(form(X)), squares.argmin(axis=1))
    assert_allclose(model.transform(form(X)), np.sqrt(squares), rtol=1e-10)


def test_an_exact_tie_goes_to_the_first_centre():
    model = KMeans(3, init=[[2.0], [0.0], [4.0]]).fit([[0.0], [2.0], [4.0]])
    assert model.predict([[1.0], [3.0], [1e30]]).tolist() == [0, 0, 0]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("p", "apart"), [(2, 200), (30, 2.5)])
def test_separated_groups_of_unequal_size_are_found_with_any_seed(seed, p, apart):
    rng = np.random.default_rng(2)
    X, inertia = planted(rng, rng.integers(30, 300, 30), p, apart)
    assert KMeans(30, random_state=seed).fit(X).inertia_ <= inertia * 1.001


@pytest.mark.parametrize("source", [ArrayRows, Elsewhere])
def test_a_small_far_group_is_found_among_many_rows(source):
    X, inertia = planted(np.random.default_rng(3), [30_000, 30_000, 3, 2], 3, 500)
    for seed in range(4):
        assert kmeans(source(X), 4, np.random.default_rng(seed), tolerance=1e-6).inertia <= inertia * 1.001


def test_a_wild_row_does_not_blur_the_others():
    X, inertia = planted(np.random.default_rng(4), [200] * 6, 3, 30)
    model = KMeans(7, random_state=0).fit(np.vstack([X, [[1e12, 0, 0]]]))
    assert model.inertia_ == pytest.approx(inertia, rel=1e-6)


def test_passes_over_any_source_take_the_same_steps():
    X = np.random.default_rng(5).normal(size=(900, 6))
    start = np.vstack([X[:5], np.full((1, 6), 50.0)])
    here, there = (lloyd(kind(X), start, max_iter=200, tolerance=0) for kind in (ArrayRows, Elsewhere))
    assert_allclose(there.centres, here.centres, atol=1e-12)
    assert there.inertia == pytest.approx(here.inertia)
    assert there.certificate.iterations == here.certificate.iterations < 200


def test_an_empty_cluster_takes_the_farthest_row():
    X = np.array([[0.0], [1.0], [2.0], [10.0]])
    assert_allclose(KMeans(2, init=[[1.0], [-99.0]], max_iter=1).fit(X).cluster_centers_, [[1], [10]])


def test_a_heavy_row_leaves_no_trace_in_the_cluster_that_it_left():
    X = np.array([[0.1], [0.2], [0.3], [4.0], [4.1], [-4.0], [-4.1]])
    weight = np.array([1e-9] * 3 + [1e9] * 4)
    model = KMeans(3, init=[[0.0], [8.1], [-8.1]], tol=0).fit(X, sample_weight=weight)
    assert model.cluster_centers_[0, 0] == pytest.approx(0.2, abs=1e-12)


def test_integer_weights_equal_repeated_rows_from_given_centres():
    rng = np.random.default_rng(6)
    X, times = rng.normal(size=(200, 3)), rng.integers(0, 4, 200)
    weighted = KMeans(4, init=X[:4]).fit(X, sample_weight=times)
    repeated = KMeans(4, init=X[:4]).fit(X.repeat(times, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert_array_equal(weighted.labels_.repeat(times), repeated.labels_)


def test_too_few_distinct_rows_end_quickly_with_a_warning():
    X = np.random.default_rng(7).normal(size=(3, 2)).repeat(70, axis=0)
    with pytest.warns(ConvergenceWarning, match="distinct clusters"):
        model = KMeans(5, random_state=0).fit(X)
    assert model.inertia_ < 1e-20
    assert model.n_iter_ < 5


def test_restarts_keep_the_best_and_a_function_may_give_the_start():
    X = np.random.default_rng(8).normal(size=(300, 2))
    starts = iter([X[:6], X[6:12], X[12:18]])
    model = KMeans(6, init=lambda X, k, random_state: next(starts), n_init=3).fit(X)
    assert model.inertia_ == min(KMeans(6, init=X[at : at + 6]).fit(X).inertia_ for at in (0, 6, 12))


def test_impossible_requests_are_refused():
    X = np.eye(3)
    with pytest.raises(DataError, match="fewer clusters"):
        KMeans(3).fit(X, sample_weight=[1, 1, 0])
    with pytest.raises(UsageError, match="shape"):
        KMeans(2, init=X).fit(X)
    with pytest.raises(UsageError, match="finite"):
        KMeans(3, init=X + np.nan).fit(X)


def test_mini_batches_come_close_to_the_planted_inertia():
    X, inertia = planted(np.random.default_rng(9), [800] * 12, 5, 10)
    assert MiniBatchKMeans(12, random_state=0).fit(X).inertia_ < 1.01 * inertia


def test_partial_fit_keeps_running_weighted_means():
    rng = np.random.default_rng(10)
    X, weight = rng.normal(size=(300, 2)) + 50 * (np.arange(300) % 2)[:, None], rng.uniform(1, 2, 300)
    model = MiniBatchKMeans(2, init=X[:2])
    for part in np.split(np.arange(300), 5):
        model.partial_fit(X[part], sample_weight=weight[part])
    assert_allclose(model.cluster_centers_, [np.average(X[c::2], 0, weight[c::2]) for c in (0, 1)])
