import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import semi_supervised
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

import leastwise
from leastwise import LabelPropagation, LabelSpreading
from leastwise.errors import DataError


def dense_graph(X, k):
    distance = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    reach = np.sort(distance, axis=1)[:, [k - 1]]
    directed = np.exp(-4 * (distance / reach) ** 2) * (distance <= reach)
    return directed + directed.T


def by_elimination(W, y, alpha):
    known, degree = (y[:, None] == np.unique(y[y >= 0])) * 1.0, W.sum(axis=1)
    if alpha < 1:
        scores = np.linalg.solve(np.eye(len(W)) - alpha * W / np.sqrt(np.outer(degree, degree)), known)
    else:
        scores = np.linalg.solve(np.eye(len(W)) - (y < 0)[:, None] * W / degree[:, None], known)
    return scores / scores.sum(axis=1, keepdims=True)


def model_for(alpha, **parameters):
    return LabelPropagation(**parameters) if alpha == 1 else LabelSpreading(alpha=alpha, **parameters)


@given(
    st.integers(30, 200),
    st.integers(2, 11),
    st.sampled_from([0.2, 0.9, 0.999, 1]),
    st.sampled_from([1e-2, 1e-7]),
)
def test_the_certified_error_bounds_the_true_one(n, classes, alpha, tol):
    X = np.random.default_rng(n).normal(size=(n, 3))
    y = np.where(np.arange(n) < 15, np.arange(n) % classes, -1)
    model = model_for(alpha, tol=tol).fit(X, y)
    error = np.abs(model.label_distributions_ - by_elimination(dense_graph(X, 7), y, alpha)).max()
    assert error <= model.certificate_.gap + 1e-13 <= tol


@pytest.mark.parametrize("alpha", [0.2, 0.9, 1])
def test_labels_reach_the_middle_of_a_long_chain(alpha):
    X = (np.arange(400) + np.random.default_rng(0).uniform(0, 0.3, 400))[:, None]
    y = np.r_[0, np.full(398, -1), 1]
    model = model_for(alpha, n_neighbors=4).fit(X, y)
    assert_allclose(model.label_distributions_, by_elimination(dense_graph(X, 4), y, alpha), atol=1e-3)


def test_labels_carry_on_past_the_range_of_floats():
    X, y = np.arange(1500.0)[:, None], np.r_[0, np.full(1498, -1), 1]
    model = LabelSpreading(alpha=0.2, n_neighbors=2).fit(X, y)
    assert_array_equal(model.transduction_, np.arange(1500) >= 750)


@pytest.mark.parametrize("kind", [LabelPropagation, LabelSpreading])
@pytest.mark.parametrize("parameters", [{}, {"gamma": 20}, {"kernel": "knn"}])
def test_far_groups_in_large_units_and_distant_queries(kind, parameters):
    group = np.arange(300) % 3
    X = 1e6 * (np.random.default_rng(0).normal(size=(300, 2)) + np.array([0, 100, 130])[group, None])
    model = kind(**parameters).fit(X, np.r_[0, 1, np.full(298, -1)])
    assert_array_equal(model.transduction_, group > 0)  # the third group has no label, and joins the nearer
    assert_allclose(model.predict_proba([[-1e12, 0], [1e12, 0]]), np.eye(2))


def test_fifty_digits_beat_supervised_models_and_scikit_learn_in_any_units():
    X, y = load_digits(return_X_y=True)
    known = np.random.default_rng(0).permutation(len(y)) < 50
    partial = np.where(known, y, -1)
    model = LabelSpreading().fit(X, partial)
    rivals = [
        semi_supervised.LabelSpreading(kernel="knn").fit(X, partial).transduction_,
        leastwise.KNeighborsClassifier(1).fit(X[known], y[known]).predict(X),
        leastwise.LogisticRegression().fit(X[known], y[known]).predict(X),
    ]
    assert all(
        np.mean((model.transduction_ == y)[~known]) > np.mean((rival == y)[~known]) for rival in rivals
    )
    assert_allclose(
        LabelSpreading().fit(X * 1e6, partial).label_distributions_, model.label_distributions_, atol=1e-9
    )


@pytest.mark.parametrize(
    ("y", "parameters", "expected"),
    [
        ([0, -1, -1, 2], {}, [0, 2]),
        ([0, None, np.nan, 2], {}, [0, 2]),
        (["a", np.nan, -1, "b"], {}, ["a", "b"]),
        (np.array(["a", -1, -1, "b"]), {}, ["a", "b"]),
        (pd.Series(["a", pd.NA, None, "b"], dtype="string"), {}, ["a", "b"]),
        (pd.Series([False, pd.NA, None, True], dtype="boolean"), {}, [False, True]),
        (pd.Series(["a", None, None, "b"], dtype="category"), {}, ["a", "b"]),
        (pl.Series(["a", None, None, "b"]), {}, ["a", "b"]),
        ([-1, -1, 1, 1], {}, [-1, 1]),
        ([-1, None, None, 1], {}, [-1, 1]),
        ([-1, None, None, 2], {"unlabelled": None}, [-1, 2]),
        (["a", "?", "?", "b"], {"unlabelled": "?"}, ["a", "b"]),
    ],
)
def test_the_ways_to_mark_a_row_as_unlabelled(y, parameters, expected):
    model = LabelPropagation(n_neighbors=1, **parameters).fit([[0], [1], [8], [9]], y)
    assert model.classes_.tolist() == expected
    assert_array_equal(model.transduction_, np.repeat(expected, 2))


def test_too_few_steps_warn_and_no_labels_are_refused():
    X, y = np.arange(200.0)[:, None], np.r_[0, np.full(198, -1), 1]
    for kind in (LabelPropagation, LabelSpreading):
        with pytest.warns(ConvergenceWarning):
            assert_allclose(kind(max_iter=3).fit(X, y).predict_proba(X).sum(axis=1), 1)
    with pytest.raises(DataError, match="No row has a label"):
        LabelSpreading().fit(X, np.full(200, -1))
