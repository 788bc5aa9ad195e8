import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

import leastwise as lw
from tests.learners.neural.tables import raw_table, tame_table


def textbook(rate, passes, kind=lw.GradientDescentRegressor, **settings):
    return kind(rate, **{"normalize": False, "max_iter": passes, "tol": None, **settings})


def largest_eigenvalue(X):
    design = np.column_stack([X, np.ones(len(X))])
    return np.linalg.eigvalsh(design.T @ design / len(X))[-1]


def test_two_steps_worked_by_hand():
    """For (1, 2), (2, 4), (3, 6): ∇J(0, 0) = (−28/3, −4), and ∇J(14/15, 2/5) = (−188/45, −26/15)."""
    history = textbook(0.1, 2).fit([[1], [2], [3]], [2, 4, 6]).history_
    assert_allclose(history.weights, [[0, 0], [14 / 15, 2 / 5], [14 / 15 + 188 / 450, 2 / 5 + 26 / 150]])
    assert history.cost[0] == pytest.approx(56 / 6)
    assert history.gradient_norm[0] == pytest.approx(np.hypot(28 / 3, 4))


@pytest.mark.parametrize("batch_size", [None, 16])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_textbook_steps_with_a_penalty_and_a_decaying_rate(classes, batch_size):
    X, y = tame_table(classes=classes)
    wanted = np.eye(3)[y] if classes == 3 else y[:, None]
    link = {0: lambda s: s, 2: special.expit, 3: lambda s: special.softmax(s, axis=1)}[classes]
    coef, intercept, t = np.full((3, wanted.shape[1]), 0.3), np.full(wanted.shape[1], -0.2), 0
    kind = lw.GradientDescentClassifier if classes else lw.GradientDescentRegressor
    model = textbook(0.1, 5, kind, alpha=0.5, power_t=0.5, batch_size=batch_size, shuffle=False)
    model.fit(X, y, coef_init=coef.T, intercept_init=intercept)
    for start in list(range(0, 60, batch_size or 60)) * 5:
        rows, t = slice(start, start + (batch_size or 60)), t + 1
        errors = link(X[rows] @ coef + intercept) - wanted[rows]
        coef = coef - 0.1 / t**0.5 * (X[rows].T @ errors / len(errors) + 0.5 * coef)
        intercept = intercept - 0.1 / t**0.5 * errors.mean(axis=0)
    assert_allclose(model.history_.weights[-1], np.vstack([coef, intercept]).ravel(), rtol=1e-11)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"init": "random"},
        {"batch_size": 8},
        *({"update": rule} for rule in ("plain", "momentum", "nesterov", "adam")),
    ],
    ids=str,
)
def test_raw_columns_reach_least_squares(settings):
    X, y = raw_table()
    model = lw.GradientDescentRegressor(random_state=0, **settings).fit(X, y)
    assert model.verdict_ == "converged"
    assert_allclose(model.coef_, lw.LinearRegression().fit(X, y).coef_, rtol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_normalising_leaves_the_penalised_optimum_alone(l1_ratio, form):
    (X, y), weight = raw_table(), np.arange(200) % 4
    model = lw.GradientDescentRegressor(penalty="elasticnet", alpha=0.3, l1_ratio=l1_ratio).fit(
        form(X), y, weight
    )
    exact = lw.ElasticNet(0.3, l1_ratio=l1_ratio, tol=1e-12) if l1_ratio else lw.Ridge(0.3 * weight.sum())
    assert_allclose(model.coef_, exact.fit(X, y, weight).coef_, rtol=1e-5)
    assert (model.coef_ == 0).any() == (l1_ratio > 0)


@pytest.mark.parametrize("batch_size", [None, 16])
@pytest.mark.parametrize("classes", [2, 4])
def test_raw_columns_reach_logistic_regression(classes, batch_size):
    X, y = raw_table(classes=classes)
    model = lw.GradientDescentClassifier(alpha=1 / 200, batch_size=batch_size, random_state=0).fit(X, y)
    assert_allclose(
        model.predict_proba(X), lw.LogisticRegression(tol=1e-10).fit(X, y).predict_proba(X), atol=1e-5
    )


def test_wide_rows_need_no_gram_matrix():
    X, y = tame_table(40, 600)
    assert_allclose(
        lw.GradientDescentRegressor(alpha=1.0).fit(X, y).coef_, lw.Ridge(40).fit(X, y).coef_, atol=1e-7
    )
    assert textbook(1e-4, 1).fit(X, y).history_.suggested_rate == pytest.approx(
        1 / largest_eigenvalue(X), rel=1e-3
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("stretch", "verdict"),
    [
        (1e-3, "too slow"),
        (0.99, "converged"),
        (1.01, "overshooting but converging"),
        (1.95, "overshooting but converging"),
    ],
)
def test_verdicts_follow_the_eigenvalues(stretch, verdict):
    X, y = tame_table()
    model = textbook(stretch / largest_eigenvalue(X), 1000, tol=1e-8).fit(X, y)
    assert model.verdict_ == verdict
    assert model.converged_ == (verdict != "too slow")
    assert (np.diff(model.history_.cost) < 1e-12).all()


@pytest.mark.parametrize("stretch", [2.01, 3, 1e200])
def test_divergence_is_an_error_with_a_history_and_a_rate_that_works(stretch):
    X, y = tame_table()
    model = textbook(stretch / largest_eigenvalue(X), 1000, tol=1e-8)
    with pytest.raises(lw.DivergenceError, match=r"diverged.*would suit") as caught:
        model.fit(X, y)
    history = pickle.loads(pickle.dumps(caught.value)).history
    assert history.verdict == "diverged" and not history.cost[-1] <= history.cost[0]
    assert not hasattr(model, "coef_")
    assert model.set_params(learning_rate=history.suggested_rate).fit(X, y).verdict_ == "converged"


def test_too_slow_warns_with_a_better_rate():
    with pytest.warns(ConvergenceWarning, match="too slow.*would suit"):
        textbook(1e-5, 10, tol=1e-6).fit(*tame_table())


def test_logistic_overshoot_and_divergence_are_seen():
    X, y = tame_table(classes=2)
    assert (
        textbook(0.5, 5000, lw.GradientDescentClassifier, alpha=0.1, tol=1e-7).fit(X, y).verdict_
        == "converged"
    )
    assert "overshooting" in textbook(3.0, 100, lw.GradientDescentClassifier, alpha=0.1).fit(X, y).verdict_
    with pytest.raises(lw.DivergenceError):
        textbook(50.0, 100, lw.GradientDescentClassifier, alpha=0.1).fit(X, y)


def test_partial_fit_continues_the_same_descent():
    X, y = raw_table()
    whole, parts = (lw.GradientDescentRegressor(0.1, update="adam", max_iter=7, tol=None) for _ in range(2))
    for _ in range(7):
        parts.partial_fit(X, y)
    assert_allclose(parts.history_.weights, whole.fit(X, y).history_.weights, rtol=1e-7)


def test_partial_fit_keeps_the_first_scaling_and_learns_from_a_stream():
    X, y = raw_table(6000)
    model = lw.GradientDescentRegressor()
    for start in range(0, 6000, 50):
        model.partial_fit(X[start : start + 50], y[start : start + 50])
    assert_allclose(model.history_.objective.normaliser.origin, X[:50].mean(axis=0))
    assert model.score(X, y) > lw.LinearRegression().fit(X, y).score(X, y) - 0.01


def test_constant_columns_and_targets():
    X, y = raw_table()
    X[:, 1], X[::2, 1] = 0.3, 0.1 + 0.2
    assert lw.GradientDescentRegressor().fit(X, y).coef_[1] == pytest.approx(0, abs=1e-9)
    assert_allclose(lw.GradientDescentRegressor().fit(X, np.full(200, 7.1)).predict(X), 7.1)
