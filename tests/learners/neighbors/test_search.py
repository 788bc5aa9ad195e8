"""Every search method against brute force in float64."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from leastwise.compute.threads import using_threads
from leastwise.errors import DataError
from leastwise.learners.neighbors.direct_scan import direct_scan
from leastwise.learners.neighbors.distance import COSINE
from leastwise.learners.neighbors.found import Found, sort_nearest
from leastwise.learners.neighbors.product_scan import Frame, product_scan
from leastwise.learners.neighbors.search import Points
from leastwise.learners.neighbors.tree_build import build_tree
from leastwise.learners.neighbors.tree_search import tree_search
from leastwise.rows.matrix import Sparse, readonly


def in_order(terms):
    return terms.cumsum(axis=-1)[..., -1]


def reduced_distances(queries, X, power):
    if power == COSINE:
        norms = np.sqrt(in_order(queries**2)[:, None] * in_order(X**2))
        return np.clip(1 - in_order(queries[:, None] * X) / np.where(norms > 0, norms, 1), 0, 2)
    sizes = np.abs(queries[:, None] - X)
    if power == np.inf:
        return sizes.max(axis=2)
    return in_order(sizes * sizes * sizes if power == 3 else sizes**power)


def brute_force(queries, X, power, k):
    table = reduced_distances(queries, X, power)
    index = np.argsort(table, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(table, index, axis=1), index


def rooted(reduced, power):
    return reduced if power in (COSINE, np.inf) else reduced ** (1 / power)


SHAPES = {
    "normal": lambda rng, X: X,
    "grid": lambda rng, X: np.round(X),
    "copies": lambda rng, X: X[rng.integers(5, size=len(X))],
    "mostly zero": lambda rng, X: X * (rng.random(X.shape) < 0.15),
    "offset": lambda rng, X: X + 1.7e9,
    "sorted times": lambda rng, X: np.column_stack([1.7e9 + 1e3 * np.sort(X[:, 0]), X[:, 1:]]),
    "far groups": lambda rng, X: X + 1e7 * (rng.random((len(X), 1)) < 0.5),
    "outliers": lambda rng, X: X * np.where(rng.random((len(X), 1)) < 0.02, 1e30, 1),
    "tiny": lambda rng, X: X * 1e-40,
    "near ties": lambda rng, X: np.round(X) + 1e-7 * rng.normal(size=X.shape),
}


@st.composite
def problems(draw):
    n, p = draw(st.sampled_from([1, 7, 33, 100, 400])), draw(st.sampled_from([1, 2, 3, 9, 40, 170]))
    m, k = draw(st.sampled_from([1, 2, 70])), min(n, draw(st.sampled_from([1, 2, 10, 50])))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    rows = SHAPES[draw(st.sampled_from(list(SHAPES)))](rng, rng.normal(size=(n + m + 5, p)))
    return readonly(rows[:n]), readonly(rows[rng.integers(len(rows), size=m)]), k


def as_sparse(X):
    return Sparse.of(sparse.csr_array(X))


@settings(max_examples=150)
@given(problems(), st.sampled_from([2.0, 2.0, 1.0, 3.0, np.inf, COSINE]))
def test_every_method_equals_brute_force_to_the_last_bit(problem, power):
    X, queries, k = problem
    reduced, index = brute_force(queries, X, power, k)
    for points in (X, as_sparse(X)):
        for asked in (queries, as_sparse(queries)):
            found = Points.of(points, power).nearest(asked, k)
            assert_array_equal(found[1], index)
            assert_array_equal(found[0], rooted(reduced, power))
    for method, points in () if power == COSINE else ((direct_scan, X), (tree_search, build_tree(X))):
        found = Found.blank(len(queries), k)
        method(points, queries, power, found)
        sort_nearest(found.distance, found.point)
        assert_array_equal(found.point, index)
        assert_array_equal(found.distance, reduced)


@given(problems(), st.sampled_from([0.5, 1.5, 2.7]))
def test_fractional_powers_are_accurate_and_the_methods_agree(problem, power):
    X, queries, k = problem
    distance, index = Points.of(X, power).nearest(queries, k)
    assert_allclose(distance, rooted(brute_force(queries, X, power, k)[0], power), rtol=1e-13)
    found = Found.blank(len(queries), k)
    tree_search(build_tree(X), queries, power, found)
    sort_nearest(found.distance, found.point)
    assert_array_equal(found.point, index)


@settings(max_examples=60)
@given(problems(), st.sampled_from([2.0, 1.0, 3.0, COSINE]), st.sampled_from([np.asarray, as_sparse]))
def test_a_radius_takes_in_exactly_the_points_on_and_inside_it(problem, power, form):
    X, queries, k = problem
    table = rooted(reduced_distances(queries, X, power), power)
    radius = np.sort(table[0])[min(3 * k, len(X)) - 1]
    graph = Points.of(form(X), power).within(queries, radius)
    assert_array_equal(graph.toarray(), table * (table <= radius))
    assert_array_equal(np.diff(graph.indptr), (table <= radius).sum(axis=1))


@pytest.mark.parametrize(("n", "p", "m"), [(4000, 2, 2500), (4000, 14, 200), (60_000, 20, 1), (9000, 20, 20)])
def test_large_searches_are_shared_out_without_changing_the_answer(n, p, m):
    rng = np.random.default_rng(0)
    X, queries = np.round(rng.normal(0, 3, (n, p))), np.round(rng.normal(0, 3, (m, p)))
    with using_threads(3):
        points = Points.of(X.astype(np.float32))
        index, graph = points.nearest(queries, 4)[1], points.within(queries, 1.0)
    some = np.unique(rng.integers(m, size=30))
    assert_array_equal(index[some], brute_force(queries[some], X, 2.0, 4)[1])
    assert_array_equal(
        np.diff(graph.indptr)[some], (reduced_distances(queries[some], X, 2.0) <= 1).sum(axis=1)
    )


def test_the_float32_scan_copes_with_offsets_and_gives_up_on_what_it_cannot_resolve():
    rng = np.random.default_rng(0)
    for shape, copes in (("offset", True), ("sorted times", True), ("tiny", True), ("far groups", False)):
        X = readonly(SHAPES[shape](rng, rng.normal(size=(3000, 20))))
        assert product_scan(X, Frame.of(X, 2.0), X[::40].copy(), 2.0, Found.blank(75, 5)) == copes


def test_a_tree_visits_little_even_among_many_copies():
    X = readonly(np.random.default_rng(0).integers(2, size=(50_000, 2)) * 1.0)
    assert tree_search(build_tree(X), readonly(X[:100] + 0.25), 2.0, Found.blank(100, 5)) < 100 * 20


def test_no_point_is_its_own_neighbour_even_among_copies():
    distance, index = Points.of(np.zeros((5, 2))).nearest_others(2)
    assert index.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert not distance.any()


@pytest.mark.parametrize("n", [10, 2000])
@pytest.mark.parametrize("form", [np.asarray, as_sparse])
def test_overflow_is_reported(n, form):
    X = np.random.default_rng(0).normal(size=(n, 2)) * 1e200
    with pytest.raises(DataError, match="too large"):
        Points.of(form(X)).nearest(X[:3], 2)
