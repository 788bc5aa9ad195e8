"""Splits against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from leastwise import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

TASKS = [
    ("gini", 2),
    ("gini", 5),
    ("entropy", 3),
    ("squared_error", 0),
    ("poisson", 0),
    ("absolute_error", 0),
]


def loss(criterion, y, w):
    """Weight × impurity, averaged over outputs."""
    if y.ndim == 2:
        return np.mean([loss(criterion, column, w) for column in y.T])
    if criterion in ("gini", "entropy"):
        p = np.bincount(y, w) / w.sum()
        return w.sum() * (1 - p @ p if criterion == "gini" else special.entr(p).sum() / np.log(2))
    mean = w @ y / w.sum()
    if criterion == "poisson":
        return w @ special.xlogy(y, y / mean) if mean > 0 else np.inf
    return w @ (y - mean) ** 2 if criterion == "squared_error" else (np.abs(y[:, None] - y) @ w).min()


def sides(X):
    for x in X.T:
        for cut in np.unique(x[~np.isnan(x)]):
            yield x <= cut
            if np.isnan(x).any():
                yield ~(x > cut)


def least_loss(criterion, candidates, y, w, min_leaf=1):
    allowed = (left for left in candidates if min(left.sum(), (~left).sum()) >= min_leaf)
    losses = [loss(criterion, y[left], w[left]) + loss(criterion, y[~left], w[~left]) for left in allowed]
    return min([*losses, loss(criterion, y, w)])


def reached_loss(criterion, model, X, y, w):
    leaves = model.apply(X).ravel()
    return sum(loss(criterion, y[leaves == leaf], w[leaves == leaf]) for leaf in np.unique(leaves))


def problem(seed, n, classes, outputs=1):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n), rng.integers(-2, 4, n), rng.random(n) * (rng.random(n) < 0.3)])
    shape = n if outputs == 1 else (n, outputs)
    y = rng.integers(classes, size=shape) if classes else rng.poisson(2, shape) * rng.random(shape)
    y[0] = 1
    return rng, X, y, rng.lognormal(size=n) if seed % 2 else np.ones(n)


def tree(criterion, classes, **options):
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    return kind(criterion=criterion, random_state=0, **options)


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
@given(
    seed=st.integers(0, 999),
    n=st.integers(2, 70),
    min_leaf=st.sampled_from([1, 1, 4]),
    outputs=st.sampled_from([1, 1, 2]),
    missing=st.booleans(),
)
def test_first_split_is_the_best(criterion, classes, seed, n, min_leaf, outputs, missing):
    rng, X, y, w = problem(seed, n, classes, outputs)
    X[rng.random(X.shape) < 0.2 * missing] = np.nan
    best = least_loss(criterion, sides(X), y, w, min_leaf)
    for form in [X] if criterion == "absolute_error" else [X, sparse.csr_array(X)]:
        model = tree(criterion, classes, max_depth=1, min_samples_leaf=min_leaf).fit(form, y, w)
        assert reached_loss(criterion, model, X, y, w) == pytest.approx(best, rel=1e-9, abs=1e-12)
        assert model.tree_.impurity[0] * w.sum() == pytest.approx(loss(criterion, y, w), abs=1e-9)


@pytest.mark.parametrize(("criterion", "classes"), TASKS[:4])
def test_every_split_of_a_large_tree_is_the_best(criterion, classes):
    rng, X, y, w = problem(3, 700, classes)
    X[rng.random(len(X)) < 0.05, 0] = np.nan
    model = tree(criterion, classes).fit(X, y, w)
    paths, view = model.decision_path(X).toarray() > 0, model.tree_
    assert_array_equal(paths.sum(axis=0), view.n_node_samples)
    splits = np.flatnonzero(view.feature >= 0)
    for node in [*splits[:6], *splits[6::12]]:
        rows, left = paths[:, node], paths[:, view.children_left[node]]
        reached = least_loss(criterion, [left[rows]], y[rows], w[rows])
        assert reached == pytest.approx(least_loss(criterion, sides(X[rows]), y[rows], w[rows]), abs=1e-9)


@pytest.mark.parametrize(("criterion", "classes"), [("gini", 2), ("squared_error", 0)])
@given(seed=st.integers(0, 999), n=st.integers(2, 90))
def test_categorical_split_is_the_best_subset(criterion, classes, seed, n):
    rng, _, y, w = problem(seed, n, classes)
    levels = np.array([0, 3, 31, 32, 700, 10**6, np.nan])
    level = rng.integers(len(levels), size=n)
    subsets = (np.array(chosen)[level] for chosen in itertools.product([False, True], repeat=len(levels)))
    X = levels[level, None]
    model = tree(criterion, classes, max_depth=1, categorical_features=[0]).fit(X, y, w)
    assert reached_loss(criterion, model, X, y, w) == pytest.approx(
        least_loss(criterion, subsets, y, w), abs=1e-9
    )


@pytest.mark.parametrize("classes", [2, 7])
def test_full_tree_separates_any_distinct_rows(classes):
    rng = np.random.default_rng(0)
    close = 1 + np.arange(2000) * np.finfo(float).eps
    x = np.concatenate([close, [-1.7e308, -1e308, 0, 5e-324, 1e-323, 1e308, 1.7e308, np.nan]])
    y = rng.integers(classes, size=len(x))
    forest = RandomForestClassifier(2, bootstrap=False, max_features=1)
    for model, X in (DecisionTreeClassifier(), x[:, None]), (forest, np.column_stack([x, np.ones(len(x))])):
        assert_array_equal(model.fit(X, y).predict(X), y)


def test_splits_of_no_gain_are_made():
    X, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    for criterion in ("gini", "entropy"):
        assert_array_equal(tree(criterion, 2).fit(X, y).predict(X), y)


def test_bins_narrow_with_the_node():
    x = np.random.default_rng(0).random((60_000, 1))
    y = np.sin(900 * x[:, 0])
    forest = RandomForestRegressor(3, random_state=0).fit(x[:50_000], y[:50_000])
    assert forest.score(x[50_000:], y[50_000:]) > 0.99


def test_depth_is_unlimited():
    x, y = np.arange(4000.0)[:, None], np.arange(4000) % 2
    model = DecisionTreeClassifier().fit(x, y)
    assert model.get_depth() == 3999
    assert_array_equal(model.predict(x), y)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 2.0**40)])
def test_units_of_target_and_weight_change_no_split(scale, shift):
    _, X, y, w = problem(1, 200, 0)
    y = np.round(y * 64) / 64
    plain = tree("squared_error", 0, max_depth=4).fit(X, y, w)
    moved = tree("squared_error", 0, max_depth=4).fit(X, y * scale + shift, w * scale)
    assert_array_equal(moved.apply(X), plain.apply(X))
    assert_allclose(moved.predict(X), plain.predict(X) * scale + shift)
    assert_allclose(moved.feature_importances_, plain.feature_importances_)


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_weights_of_any_range_still_separate_rows(criterion, classes):
    rng, X, y, _ = problem(0, 300, classes)
    y = y if classes else y + 1
    model = tree(criterion, classes).fit(X, y, 10 ** rng.uniform(-25, 5, len(y)))
    assert_allclose(model.predict(X), y)


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
def test_integer_weights_are_repeats(criterion, classes):
    rng, X, y, _ = problem(0, 150, classes)
    w, queries = rng.integers(0, 4, len(y)), problem(1, 300, classes)[1]
    weighted = tree(criterion, classes, max_depth=5).fit(X, y, w)
    repeated = tree(criterion, classes, max_depth=5).fit(X.repeat(w, axis=0), y.repeat(w))
    assert_allclose(weighted.predict(queries), repeated.predict(queries))


@pytest.mark.parametrize(("criterion", "classes"), TASKS[:5])
def test_sparse_and_dense_trees_are_equal(criterion, classes):
    rng, _, y, w = problem(1, 900, classes)
    X = rng.normal(size=(900, 12)) * (rng.random((900, 12)) < np.geomspace(0.003, 1, 12))
    dense, stored = (tree(criterion, classes).fit(form, y, w) for form in (X, sparse.csc_array(X)))
    assert_array_equal(stored.tree_.threshold, dense.tree_.threshold)
    assert_array_equal(stored.apply(sparse.csr_array(X)), dense.apply(X))


@pytest.mark.parametrize(("criterion", "classes"), [*TASKS[:4], ("gini", 20)])
def test_forests_try_every_cut_of_a_short_column(criterion, classes):
    rng, _, y, w = problem(1, 3000, classes)
    for distinct in (2, 30, 250):
        X = rng.normal(size=distinct)[rng.integers(distinct, size=(3000, 1))]
        kind = RandomForestClassifier if classes else RandomForestRegressor
        forest = kind(1, criterion=criterion, max_depth=1, random_state=0).fit(X, y, w)
        drawn = forest.estimators_samples_[0]
        sample = X[drawn], y[drawn], np.ones(3000)
        best = least_loss(criterion, sides(sample[0]), *sample[1:])
        assert reached_loss(criterion, forest, *sample) == pytest.approx(best, rel=1e-10)
