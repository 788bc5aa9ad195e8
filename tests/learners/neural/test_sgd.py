import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model

import leastwise as lw
from benchmarks.synthetic import documents
from leastwise.errors import DataError, UsageError
from leastwise.learners.neural import feed, mlp, sgd
from tests.learners.neural.tables import Streamed, raw_table, tame_table

GIVEN_RATES = [
    {"learning_rate": "constant"},
    {"learning_rate": "invscaling", "penalty": "l1", "alpha": 0.2},
    {"learning_rate": "optimal", "normalize": False, "alpha": 2.0},
    {"learning_rate": "constant", "penalty": "elasticnet", "alpha": 0.1, "fit_intercept": False},
    {"learning_rate": "constant", "average": 70, "alpha": 0.0},
]


def assert_same_steps(name, X, y, settings):
    settings = {"eta0": 0.02, "alpha": 0.01, "max_iter": 3, "tol": None, "shuffle": False} | settings
    weight = 0.5 + np.arange(len(y)) % 2
    ours = getattr(lw, name)(**settings).fit(X, y, sample_weight=weight)
    settings.pop("normalize", None)
    theirs = getattr(linear_model, name)(**settings).fit(X, y, sample_weight=weight)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-7, atol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("settings", GIVEN_RATES, ids=str)
@pytest.mark.parametrize("loss", ["hinge", "log_loss", "perceptron", "huber"])
def test_a_given_rate_takes_the_published_steps(loss, settings):
    assert_same_steps("SGDClassifier", *tame_table(classes=3), settings | {"loss": loss})


@pytest.mark.parametrize("loss", sgd._LOSSES)
def test_every_loss_takes_the_published_steps(loss):
    name, classes = ("SGDRegressor", 0) if loss in sgd._REGRESSION_LOSSES else ("SGDClassifier", 2)
    assert_same_steps(name, *tame_table(classes=classes), {"loss": loss, "learning_rate": "invscaling"})


@pytest.mark.parametrize("rate", ["pa1", "pa2"])
def test_passive_aggressive_steps(rate):
    assert_same_steps(
        "SGDClassifier", *tame_table(classes=2), {"learning_rate": rate, "penalty": None, "eta0": 0.5}
    )


@given(
    st.integers(0, 1000),
    st.sampled_from([1e-9, 1.0, 1e9]),
    st.sampled_from(["squared_error", "epsilon_insensitive"]),
)
def test_own_rate_nears_least_squares_in_any_units(seed, unit, loss):
    X, y = raw_table(500, seed=seed)
    model = lw.SGDRegressor(loss, penalty=None, epsilon=0.0, random_state=seed).fit(X, y * unit)
    assert model.score(X, y * unit) > lw.LinearRegression().fit(X, y).score(X, y) - 0.005


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_own_rate_finds_the_lasso_and_its_zeros(l1_ratio):
    X, y = raw_table(3000)
    model = lw.SGDRegressor(penalty="elasticnet", alpha=0.3, l1_ratio=l1_ratio, random_state=0).fit(X, y)
    exact = lw.ElasticNet(0.3, l1_ratio=l1_ratio).fit(X, y)
    assert_array_equal(model.coef_ == 0, exact.coef_ == 0)
    assert_allclose(model.coef_ * X.std(axis=0), exact.coef_ * X.std(axis=0), atol=0.1)


@pytest.mark.parametrize("table", [raw_table(3000, 2), documents(3000, 3000)], ids=["raw", "text"])
def test_own_rate_nears_logistic_regression(table):
    X, y = table

    def cost(model):
        return np.logaddexp(0, (1 - 2 * y) * model.decision_function(X)).mean() + 5e-5 * np.sum(
            model.coef_**2
        )

    best = cost(lw.LogisticRegression(C=1e4 / 3000).fit(X, y))
    assert cost(lw.SGDClassifier("log_loss", random_state=0).fit(X, y)) < 1.005 * best


def test_weights_change_the_objective():
    X, y = raw_table(2000)
    weight = np.where(y > np.median(y), 9.0, 1.0) * (X[:, 1] > 4)
    model = lw.SGDRegressor(penalty=None, random_state=0).fit(X, y, sample_weight=weight)
    assert model.score(X, y, weight) > lw.LinearRegression().fit(X, y, weight).score(X, y, weight) - 0.002


def test_a_rate_that_is_too_high_is_an_error_that_names_one_that_works():
    X, y = tame_table()
    with pytest.raises(lw.DivergenceError) as caught:
        lw.SGDRegressor(eta0=0.01).fit(100 * X, y)
    assert lw.SGDRegressor(eta0=caught.value.history.suggested_rate).fit(100 * X, y).score(100 * X, y) > 0


@pytest.mark.parametrize("size", [1, 100])
def test_partial_fit_learns_from_a_stream(size):
    X, y = tame_table(2000, 5, classes=3)
    labels, model = np.array(["a", "b", "c"])[y], lw.SGDClassifier("log_loss", random_state=0)
    for start in range(0, 2000, size):
        model.partial_fit(X[start : start + size], labels[start : start + size], classes=["a", "b", "c"])
    assert model.t_ == 2001
    assert (
        model.score(X, labels)
        > lw.SGDClassifier("log_loss", random_state=0).fit(X, labels).score(X, labels) - 0.03
    )
    with pytest.raises(DataError, match="'d'"):
        model.partial_fit(X[:1], ["d"])
    with pytest.raises(UsageError, match="classes must be passed"):
        lw.SGDClassifier().partial_fit(X, y)


@pytest.mark.parametrize("name", ["SGDRegressor", "MLPRegressor", "GradientDescentRegressor"])
def test_training_goes_on_alike_after_saving_or_after_a_failed_call(name, tmp_path):
    X, y = raw_table()
    model = getattr(lw, name)(random_state=0).partial_fit(X, y)
    lw.save(model, tmp_path / "model.lw")
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, y)
    assert_array_equal(
        lw.load(tmp_path / "model.lw").partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X)
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("module", [sgd, mlp])
def test_neither_chunks_nor_a_streamed_source_change_the_steps(module, form, monkeypatch):
    X, y = raw_table(1500, 3)
    settings = {"shuffle": False, "max_iter": 3, "tol": None, "random_state": 0}
    model = lw.SGDClassifier(**settings) if module is sgd else lw.MLPClassifier(**settings)
    expected = model.fit(form(X), y).history_.cost[1:]
    monkeypatch.setattr(module, "for_many_passes", Streamed)
    monkeypatch.setattr(feed, "_CHUNK_ENTRIES", 2000)
    assert_allclose(model.fit(form(X), y).history_.cost[1:], expected, rtol=1e-9)


def test_a_shuffle_is_uniform():
    counts = {}
    for seed in range(4800):
        feed._shuffle(order := np.arange(4, dtype=np.uint32), seed)
        counts[tuple(order)] = counts.get(tuple(order), 0) + 1
    assert len(counts) == 24 and min(counts.values()) > 150 and max(counts.values()) < 250


def test_neither_an_outlier_nor_new_settings_break_a_stream():
    X, y = tame_table(3000)
    model = lw.SGDRegressor(random_state=0).partial_fit(X, y)
    model.partial_fit(X, y + 3000 * (np.arange(3000) == 1))
    for settings in ({"penalty": "l1"}, {"average": True}, {"penalty": None, "average": False}):
        model.set_params(**settings).partial_fit(X, y)
    assert model.score(X, y) > lw.LinearRegression().fit(X, y).score(X, y) - 0.02


def test_a_heavy_penalty_does_not_hold_back_the_intercept():
    X, y = tame_table(4000)
    model = lw.SGDClassifier("log_loss", alpha=100.0, random_state=0).fit(X, y > np.quantile(y, 0.95))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.05, abs=0.005)
