import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.outliers_influence import variance_inflation_factor

import leastwise
from leastwise import Lasso, LinearRegression, LogisticRegression


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)) @ np.triu(np.ones((4, 4))) + [0, 3, -2, 10]
    return X, (X - X.mean(axis=0)) @ [0.5, -0.4, 0, 0.2], rng


def assert_same_table(ours, theirs):
    assert_allclose(ours.estimate, theirs.params.T.ravel(), rtol=1e-8)
    assert_allclose(ours.standard_error, theirs.bse.T.ravel(), rtol=1e-8)
    assert_allclose(ours.p_value, theirs.pvalues.T.ravel(), rtol=1e-7)
    assert_allclose(np.column_stack([ours.low, ours.high]), theirs.conf_int().reshape(-1, 2), rtol=1e-8)
    assert ours.statistics["aic"] == pytest.approx(theirs.aic, rel=1e-10)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_least_squares_agrees_with_statsmodels(data, intercept, weighted):
    X, signal, rng = data
    y, weight = (
        signal + rng.normal(size=300) * (1 + abs(X[:, 0])),
        rng.uniform(0.5, 2, 300) if weighted else None,
    )
    ours = (
        LinearRegression(fit_intercept=intercept)
        .fit(X, y, weight)
        .summary(X, y, weight, groups={"g": [1, "x2"]})
    )
    design = sm.add_constant(X) if intercept else X
    model = sm.WLS(y, design, weight if weighted else 1.0)
    theirs = model.fit()
    assert_same_table(ours, theirs)
    assert_allclose(ours.robust_standard_error, model.fit(cov_type="HC1").bse, rtol=1e-8)
    names = ["r_squared", "adjusted_r_squared", "f_statistic", "f_p_value", "bic"]
    expected = [theirs.rsquared, theirs.rsquared_adj, theirs.fvalue, theirs.f_pvalue, theirs.bic]
    assert_allclose([ours.statistics[name] for name in names], expected, rtol=1e-8)
    assert ours.groups[0].p_value == pytest.approx(
        theirs.f_test(np.eye(design.shape[1])[-3:-1]).pvalue, rel=1e-8
    )
    if intercept and not weighted:
        assert_allclose(
            ours.variance_inflation[1:], [variance_inflation_factor(design, j) for j in range(1, 5)]
        )
        cooks = sm.OLS(y, design).fit().get_influence().cooks_distance[0]
        assert_allclose(ours.cooks_distance, np.sort(cooks)[:-11:-1])
        assert_allclose(ours.cooks_distance, cooks[ours.influential_rows])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_agrees_with_statsmodels(data, intercept, classes):
    X, signal, rng = data
    y = np.digitize(signal + rng.logistic(size=300), [0, 1][: classes - 1])
    ours = LogisticRegression(C=np.inf, fit_intercept=intercept).fit(X, y).summary(X, y)
    model = (sm.Logit if classes == 2 else sm.MNLogit)(y, sm.add_constant(X) if intercept else X)
    theirs = model.fit(disp=0, tol=1e-13)
    assert_same_table(ours, theirs)
    assert_allclose(
        ours.robust_standard_error, model.fit(disp=0, tol=1e-13, cov_type="HC0").bse.T.ravel(), rtol=1e-8
    )
    assert_allclose(ours.odds_ratio, np.exp(theirs.params.T.ravel()), rtol=1e-8)


@pytest.mark.parametrize("estimator", [LinearRegression(), LogisticRegression(C=np.inf)])
def test_a_full_set_of_dummies_is_aliased_but_testable_as_a_whole(data, estimator):
    X, signal, rng = data
    frame = pd.DataFrame(np.eye(3)[rng.integers(0, 3, 300)], columns=["a", "b", "c"]).assign(x=X[:, 0])
    y = (signal + frame["a"] + rng.logistic(size=300) > 0) * 1
    full = estimator.fit(frame, y).summary(groups={"level": ["a", "b", "c"]})
    reduced = estimator.fit(frame.iloc[:, 1:], y).summary(groups={"level": ["b", "c"]})
    assert (full.aliased, reduced.aliased) == (("a", "b", "c"), ())
    assert np.isnan(full.standard_error[:4]).all()
    assert full.standard_error[4] == pytest.approx(reduced.standard_error[3])
    assert (full.groups[0].df, full.groups[0].p_value) == (2, pytest.approx(reduced.groups[0].p_value))
    assert "Aliased" in repr(full)


def test_frequency_weights_equal_repeated_rows(data):
    X, signal, rng = data
    y, counts = signal + rng.normal(size=300), rng.integers(0, 4, 300)
    weighted = LinearRegression().fit(X, y, counts).summary(X, y, counts, frequency_weights=True)
    rows = X.repeat(counts, axis=0), y.repeat(counts)
    repeated = LinearRegression().fit(*rows).summary(*rows)
    for name, values in weighted.columns().items():
        assert_allclose(values, repeated.columns()[name], rtol=1e-8)


def test_a_saved_model_still_gives_its_summary(data, tmp_path):
    X, signal, rng = data
    model = LinearRegression().fit(X, signal + rng.normal(size=300))
    for value in (model, model.summary()):
        leastwise.save(value, tmp_path / "saved.lw")
        loaded = leastwise.load(tmp_path / "saved.lw")
        assert repr(loaded.summary() if value is model else loaded) == repr(model.summary())


@pytest.mark.parametrize("estimator", [Lasso(), LogisticRegression()])
def test_a_penalised_model_says_why_it_has_no_p_values(data, estimator):
    X, signal, _ = data
    with pytest.raises(ValueError, match="a penalty pulls coefficients"):
        estimator.fit(X, signal > 0).summary()
