import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, TimeSeriesSplit

from leastwise import ElasticNet, ElasticNetCV, Lasso, LassoCV, lasso_path
from leastwise.learners.linear import working_set
from tests.learners.linear.exact import raw_columns


def assert_optimal(model, X, y, weight=None, tolerance=1e-5):
    """The subgradient conditions, with each slope measured against its column's and the target's spread."""
    share = np.ones(len(y)) / len(y) if weight is None else weight / weight.sum()
    centred = X - share @ X * model.fit_intercept
    residual, coef = y - model.predict(X), model.coef_
    l1 = model.alpha * model.l1_ratio
    slope = centred.T @ (share * residual) - (model.alpha - l1) * coef
    ideal = np.where(coef == 0, np.clip(slope, -np.inf if model.positive else -l1, l1), l1 * np.sign(coef))
    scale = np.sqrt(share @ centred**2 + model.alpha - l1) * y.std()
    assert (np.abs(slope - ideal) <= tolerance * scale).all()
    assert not model.fit_intercept or abs(share @ residual) < tolerance * y.std()
    assert not model.positive or coef.min() >= 0


@given(
    st.integers(0, 10**6),
    st.sampled_from([(60, 8), (20, 50), (40, 400)]),
    st.sampled_from([1e-4, 0.01, 0.5]),
    st.sampled_from([1.0, 0.5, 0.0]),
    st.lists(st.booleans(), min_size=5, max_size=5),
)
def test_meets_the_optimality_conditions(seed, shape, alpha, l1_ratio, flags):
    raw, weighted, positive, intercept, stored_sparse = flags
    rng = np.random.default_rng(seed)
    Z, X = raw_columns(rng, *shape, correlation=rng.choice([0.3, 0.999]))
    X = np.column_stack([X[:, :4], Z[:, 4:], Z[:, -1], np.ones(len(Z))]) if raw else Z
    y, weight = (
        Z[:, :5] @ rng.normal(size=5) + rng.normal(size=len(Z)),
        rng.random(len(Z)) if weighted else None,
    )
    model = ElasticNet(alpha, l1_ratio=l1_ratio, positive=positive, fit_intercept=intercept)
    assert_optimal(model.fit(sparse.csr_array(X) if stored_sparse else X, y, weight), X, y, weight, 1e-4)


def test_a_column_that_the_sample_misses_is_still_selected():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(45_000, 110))
    X[:, 7] = 0
    X[[5, 6], 7] = 1000
    y = X[:, 0] + X[:, 7] + rng.normal(size=len(X))
    model = Lasso(0.1).fit(X, y)
    assert model.coef_[7] > 0.9
    assert_optimal(model, X, y)


def test_a_support_too_large_for_its_products(monkeypatch):
    monkeypatch.setattr(working_set, "_LARGEST_SET", 120)
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(300, 500)), rng.normal(size=300)
    assert_optimal(ElasticNet(0.01).fit(X, y), X, y, tolerance=1e-4)


def test_too_few_iterations_warn():
    rng = np.random.default_rng(2)
    X, y = raw_columns(rng, 50, 30, 0.999)[0], rng.normal(size=50)
    with pytest.warns(ConvergenceWarning, match="optimality gap"):
        Lasso(1e-4, max_iter=1).fit(X, y)


def test_path_starts_empty_and_equals_separate_fits():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(40, 150))
    y = X[:, :3].sum(axis=1) + rng.normal(size=40)
    alphas, coefs, _ = lasso_path(X, y, alphas=12)
    assert np.abs(coefs[:, 0]).max() < 1e-12 < np.abs(coefs[:, 1]).max()
    assert_allclose(
        coefs.T, [Lasso(alpha, fit_intercept=False).fit(X, y).coef_ for alpha in alphas], atol=1e-6
    )


@pytest.mark.parametrize("p", [8, 160])
@pytest.mark.parametrize("cv", [KFold(3), KFold(2, shuffle=True, random_state=0), TimeSeriesSplit(3)])
def test_cross_validated_errors_equal_refitting(p, cv):
    rng = np.random.default_rng(4)
    X = rng.normal(5, 1, size=(60, p))
    y, weight = X[:, 0] - X[:, 1] + rng.normal(size=60), rng.random(60)
    search = ElasticNetCV(l1_ratio=[0.4, 1], alphas=5, eps=0.01, cv=cv).fit(X, y, weight)
    for ratio, step, fold in np.ndindex(search.mse_path_.shape):
        train, test = list(cv.split(X))[fold]
        model = ElasticNet(search.alphas_[ratio, step], l1_ratio=search.l1_ratio[ratio])
        errors = (model.fit(X[train], y[train], weight[train]).predict(X[test]) - y[test]) ** 2
        assert search.mse_path_[ratio, step, fold] == pytest.approx(
            np.average(errors, weights=weight[test]), 1e-4
        )
    best = ElasticNet(search.alpha_, l1_ratio=search.l1_ratio_).fit(X, y, weight)
    assert_allclose(search.coef_, best.coef_, atol=1e-4)


def test_a_constant_target_selects_nothing():
    model = LassoCV().fit(np.random.default_rng(5).normal(size=(30, 3)), np.full(30, 0.1))
    assert not model.coef_.any()
    assert model.intercept_ == 0.1
