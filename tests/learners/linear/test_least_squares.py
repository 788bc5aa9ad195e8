import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit

from leastwise import LinearRegression, Ridge, RidgeCV
from tests.learners.linear.exact import exact_ridge, exact_wide_ridge, raw_columns
from tests.learners.linear.nist import NIST, nist_problem

SEEDS = st.integers(0, 10**6)
STORAGE = st.sampled_from([np.asarray, sparse.csr_array])


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values(name, public_data):
    problem = nist_problem(public_data, name)
    summary = LinearRegression(fit_intercept=problem.intercept).fit(problem.X, problem.y).summary()
    assert_allclose(summary.estimate, problem.estimate, rtol=1e-7 if name == "Filip" else 1e-12)
    digits, floor = 1e-6 if name == "Filip" else 1e-7, 0 if problem.error.any() else 1e-8
    assert_allclose(summary.standard_error, problem.error, rtol=digits, atol=floor)
    assert summary.statistics["r_squared"] == pytest.approx(problem.r_squared, rel=1e-7)


@given(SEEDS, st.sampled_from([0, 1e-3, 1, 1e4]), st.booleans(), st.booleans(), STORAGE)
def test_raw_columns_get_the_exact_solution(seed, alpha, intercept, weighted, storage):
    rng = np.random.default_rng(seed)
    Z, X = raw_columns(rng, 25, 5, correlation=1 - 10 ** rng.uniform(-12, 0))
    y, weight = Z @ rng.normal(size=5) + rng.normal(size=25), rng.lognormal(0, 2, 25) if weighted else None
    model = Ridge(alpha, fit_intercept=intercept).fit(storage(X), y, weight)
    coef, offset = exact_ridge(X, y, alpha, weight, intercept)
    assert_allclose([*model.coef_, model.intercept_], [*coef, offset], rtol=1e-10)


def test_many_ill_conditioned_rows_are_refined():
    year = np.tile(np.arange(1990.0, 2030), 2000)
    X = year[:, None] ** np.arange(1, 5)
    y = np.tile(np.random.default_rng(0).normal(size=40), 2000)
    assert_allclose(LinearRegression().fit(X, y).coef_, exact_ridge(X[:40], y[:40])[0], rtol=1e-9)


@given(SEEDS, STORAGE)
def test_collinear_columns_get_the_shortest_solution(seed, storage):
    rng = np.random.default_rng(seed)
    a, b, level = rng.normal(size=60), rng.normal(size=60), np.arange(60) % 3
    tiny, time = 1e-9 * rng.normal(size=60), 1.7e9 + 1e6 * rng.random(60)
    y = rng.normal(size=60)
    X = np.column_stack([a, b, 0.1 * a + b, np.eye(3)[level], np.full(60, 0.7), tiny, time])
    (wa, wb, w0, w1, w_tiny, w_time), _ = exact_ridge(X[:, [0, 1, 3, 4, 7, 8]], y)
    null = np.array([0.1, 1, -1])
    first = np.array([wa, wb, 0]) - null * (0.1 * wa + wb) / (null @ null)
    model = LinearRegression().fit(storage(X), y)
    assert_allclose(
        model.coef_, [*first, *(np.array([w0, w1, 0]) - (w0 + w1) / 3), 0, w_tiny, w_time], rtol=1e-8
    )
    assert model.rank_ == 6


def test_shares_that_sum_to_one_in_float32_are_collinear():
    rng = np.random.default_rng(0)
    X = rng.dirichlet(np.ones(4), 500)
    y = X @ [1.0, 2, 3, 4] + rng.normal(size=500)
    assert_allclose(
        LinearRegression().fit(X.astype(np.float32), y).coef_, LinearRegression().fit(X, y).coef_, atol=1e-5
    )


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0, 2.0])
@pytest.mark.parametrize("quirk", ["none", "repeated row", "timestamp"])
def test_more_columns_than_rows(storage, intercept, alpha, quirk):
    rng = np.random.default_rng(1)
    X, y, weight = (
        rng.integers(0, 9, (8, 120)) * (rng.random((8, 120)) < 0.4) * 1.0,
        rng.normal(size=8),
        rng.random(8),
    )
    if quirk == "repeated row":
        X[1] = X[0]
    if quirk == "timestamp":
        X[:, 5] = 1.7e9 + rng.integers(0, 3e8, 8)
    model = Ridge(alpha, fit_intercept=intercept).fit(storage(X), y, weight)
    coef, offset = exact_wide_ridge(X, y, alpha or 1e-30, weight, intercept)
    assert_allclose(model.coef_, coef, rtol=1e-6, atol=1e-12)
    assert model.intercept_ == pytest.approx(offset, rel=1e-6)


@pytest.mark.parametrize("estimator", [Ridge(0.5), Ridge(0.5, fit_intercept=False), LinearRegression()])
@pytest.mark.parametrize("shape", [(1000, 4000), (4000, 1000)])
def test_large_sparse_input_meets_the_normal_equations(estimator, shape):
    rng = np.random.default_rng(2)
    X = sparse.random_array(shape, density=0.01, rng=rng, format="csr")
    X = sparse.hstack([X, rng.lognormal(11, 1, (shape[0], 1))], format="csr")
    y = rng.normal(size=(shape[0], 2))
    estimator.fit(X, y)
    residual = y - estimator.predict(X)
    slope = X.T @ residual - getattr(estimator, "alpha", 0) * estimator.coef_.T
    assert np.abs(slope / sparse.linalg.norm(X, axis=0)[:, None]).max() < 1e-3


def test_each_target_has_its_own_penalty():
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(30, 4)), rng.normal(size=(30, 2))
    assert_allclose(
        Ridge([1, 50]).fit(X, y).coef_, [exact_ridge(X, y[:, 0], 1)[0], exact_ridge(X, y[:, 1], 50)[0]]
    )


@given(SEEDS)
def test_positive_equals_non_negative_least_squares(seed):
    rng = np.random.default_rng(seed)
    X, y = raw_columns(rng, 40, 8)[0] * 10 ** rng.uniform(-2, 2, 8), rng.normal(size=40)
    expected = optimize.nnls(X - X.mean(axis=0), y - y.mean())[0]
    assert_allclose(LinearRegression(positive=True).fit(X, y).coef_, expected, rtol=1e-6, atol=1e-12)


def test_singular_values():
    X = np.random.default_rng(4).normal(size=(30, 4)) @ np.eye(4)[:, [0, 1, 2, 3, 3]]
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_allclose(LinearRegression().fit(X, X[:, 0]).singular_, expected, atol=1e-12)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("p", "scaled"), [(6, True), (6, False), (130, True), (130, False)])
@pytest.mark.parametrize("count", [2, 7])
def test_leave_one_out_equals_refitting(storage, intercept, p, scaled, count):
    rng = np.random.default_rng(5)
    Z, X = raw_columns(rng, 14, p)
    X = Z if scaled else np.column_stack([X[:, :3], Z[:, 3:]])
    y, weight, alphas = rng.normal(size=(14, 2)), rng.uniform(0.5, 2, 14), np.geomspace(0.1, 30, count)
    search = RidgeCV(alphas, fit_intercept=intercept, store_cv_results=True).fit(storage(X), y, weight)
    for row, rest in enumerate(~np.eye(14, dtype=bool)):
        fits = [Ridge(alpha, fit_intercept=intercept).fit(X[rest], y[rest], weight[rest]) for alpha in alphas]
        errors = [weight[row] * (fit.predict(X[[row]])[0] - y[row]) ** 2 for fit in fits]
        assert_allclose(search.cv_results_[row].T, errors, rtol=1e-5, atol=1e-9)
    assert search.alpha_ == alphas[search.cv_results_.mean(axis=(0, 1)).argmin()]


@pytest.mark.parametrize("cv", [3, KFold(4, shuffle=True, random_state=0), ShuffleSplit(3, random_state=0)])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_folds_equal_a_grid_search(cv, scoring):
    rng = np.random.default_rng(6)
    X = rng.normal(size=(50, 12))
    y, alphas = X[:, 0] + rng.normal(size=50), [0.0, 1, 10, 100]
    ours = RidgeCV(alphas, cv=cv, scoring=scoring).fit(X, y)
    grid = GridSearchCV(Ridge(), {"alpha": alphas}, cv=cv, scoring=scoring).fit(X, y)
    assert ours.best_score_ == pytest.approx(grid.best_score_)
    assert_allclose(ours.coef_, grid.best_estimator_.coef_)
