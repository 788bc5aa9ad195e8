import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import leastwise
from leastwise import LogisticRegression, LogisticRegressionCV, SeparationWarning
from tests.learners.linear.exact import raw_columns


def draw_classes(rng, Z, classes, strength=1.0):
    scores = strength * Z @ rng.normal(size=(Z.shape[1], classes)) / np.sqrt(Z.shape[1])
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[:classes] = range(classes)
    return y


def assert_optimal(model, X, y, weight=None, tolerance=2e-3):
    """Each coefficient's least subgradient, in units of its own standard error."""
    weight, coef = np.ones(len(y)) if weight is None else weight, model.coef_
    fitted = model.predict_proba(X)
    error = ((fitted - np.eye(fitted.shape[1])[y]) * weight[:, None])[:, -len(coef) :]
    bend = (fitted * (1 - fitted) * weight[:, None])[:, -len(coef) :]
    l1, l2 = model.l1_ratio / model.C, (1 - model.l1_ratio) / model.C
    if not sparse.issparse(X) and model.fit_intercept:
        X = X - np.average(X, axis=0, weights=weight)
    slope = error.T @ X + l2 * coef
    left = slope + np.where(coef == 0, np.clip(-slope, -l1, l1), l1 * np.sign(coef))
    assert (np.abs(left) <= tolerance * np.sqrt(bend.T @ X**2 + l2)).all()
    assert (
        not model.fit_intercept or (np.abs(error.sum(axis=0)) <= tolerance * np.sqrt(bend.sum(axis=0))).all()
    )


@given(
    st.integers(0, 10**6),
    st.sampled_from([(80, 6), (30, 50), (25, 200)]),
    st.sampled_from([2, 4]),
    st.sampled_from([0.01, 1.0, 1000.0]),
    st.sampled_from([0.0, 0.5, 1.0]),
    st.lists(st.booleans(), min_size=4, max_size=4),
)
def test_meets_the_optimality_conditions(seed, shape, classes, C, l1_ratio, flags):
    raw, weighted, intercept, stored_sparse = flags
    rng = np.random.default_rng(seed)
    Z, X = raw_columns(rng, *shape)
    X = np.column_stack([X[:, :4], Z[:, 4:], Z[:, -1], np.ones(len(Z))]) if raw else Z
    y, weight = draw_classes(rng, Z, classes, 2), rng.random(len(Z)) if weighted else None
    model = LogisticRegression(C=C, l1_ratio=l1_ratio, fit_intercept=intercept)
    assert_optimal(model.fit(sparse.csr_array(X) if stored_sparse else X, y, weight), X, y, weight)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("C", [1.0, 1e6])
def test_rare_columns_and_heavy_rows_that_a_sample_misses(classes, C):
    rng = np.random.default_rng(0)
    Z, X = raw_columns(rng, 60_000, 30)
    y, weight = draw_classes(rng, Z, classes), np.ones(len(Z))
    X[:, :3] = 0
    X[:10, 0], X[10:20, 1], X[20:30, 2], y[:30], weight[40] = 1, 1e4, 1e-2, np.arange(30) % classes, 1e4
    assert_optimal(LogisticRegression(C=C).fit(X, y, weight), X, y, weight, 2e-2)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_thousands_of_sparse_columns(classes, l1_ratio):
    rng = np.random.default_rng(1)
    X = sparse.random_array((4000, 6000), density=0.004, rng=rng, format="csr")
    y = draw_classes(rng, X, classes, 100)
    X = sparse.hstack([X, rng.lognormal(11, 1, (4000, 1))], format="csr")
    assert_optimal(LogisticRegression(C=10, l1_ratio=l1_ratio).fit(X, y), X, y)


def test_the_search_on_wide_rows_follows_the_path_of_single_fits():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(40, 300)) + 5, np.arange(40) % 3
    split = np.arange(30), np.arange(30, 40)
    search = leastwise.LogisticRegressionCV(Cs=[0.01, 10], cv=[split], tol=1e-7, use_legacy_attributes=False)
    for C, found in zip(search.Cs, search.fit(X, y).coefs_paths_[0, 0], strict=True):
        single = leastwise.LogisticRegression(C=C, tol=1e-7).fit(X[:30], y[:30])
        np.testing.assert_allclose(found[:, :-1], single.coef_, atol=1e-5)


def test_penalty_overrides_the_other_parameters():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(100, 5))
    y = draw_classes(rng, X, 2)
    for named, plain in [("l1", {"l1_ratio": 1, "C": 0.1}), ("l2", {"C": 0.1}), (None, {"C": np.inf})]:
        got = LogisticRegression(named, C=0.1, l1_ratio=0.5).fit(X, y)
        assert_allclose(got.coef_, LogisticRegression(**plain).fit(X, y).coef_)


def test_balanced_classes_have_equal_total_weight():
    y = np.repeat([0, 1], [90, 10])
    assert_allclose(
        LogisticRegression(class_weight="balanced").fit(np.ones((100, 1)), y).predict_proba([[1]]), 0.5
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("n", [200, 60_000])
@pytest.mark.parametrize("kind", ["complete", "one level"])
def test_separation_is_named(classes, n, kind):
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(n, 8))).add_prefix("noise")
    y = draw_classes(rng, X.to_numpy(), classes)
    X["leak"] = 1000 * y + rng.random(n) if kind == "complete" else (y == 1) & (np.cumsum(y == 1) <= 4)
    with pytest.warns(SeparationWarning, match="'leak'"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert model.separating_columns_ == ["leak"]
    assert (model.predict(X) == y)[X["leak"] != 0].all()
    with pytest.raises(ValueError, match="separate the classes"):
        model.summary()


def test_classes_that_barely_overlap_are_not_called_separated():
    x = np.arange(1000.0)
    y = x > 500
    y[[499, 502]] = True, False
    model = LogisticRegression(C=np.inf).fit(x[:, None], y)
    assert model.separating_columns_ == []
    assert_optimal(model, x[:, None], y.astype(int), tolerance=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "f1_macro"])
def test_cross_validation_equals_a_grid_search(classes, scoring):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(90, 6))
    y, grid = draw_classes(rng, X, classes, 2), {"C": [0.05, 0.5, 50], "l1_ratio": [0, 1]}
    ours = LogisticRegressionCV(Cs=grid["C"], l1_ratios=grid["l1_ratio"], cv=3, scoring=scoring).fit(X, y)
    theirs = GridSearchCV(LogisticRegression(), grid, cv=3, scoring=scoring).fit(X, y)
    assert_allclose(ours.scores_[1].mean(axis=0).ravel(), theirs.cv_results_["mean_test_score"], rtol=1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)
