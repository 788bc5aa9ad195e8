import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.model_selection import KFold, cross_val_score

import leastwise as lw
from leastwise.errors import DataError
from leastwise.learners.neural import minibatch
from tests.learners.neural.tables import raw_table, tame_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation": "tanh", "solver": "sgd"},
        {
            "activation": "logistic",
            "solver": "sgd",
            "nesterovs_momentum": False,
            "learning_rate": "invscaling",
        },
    ],
    ids=str,
)
@pytest.mark.parametrize("task", ["two", "three", "labels", "numbers", "counts"])
def test_without_normalising_it_takes_the_published_steps(task, settings):
    X, y = tame_table(classes=3)
    y = {
        "two": y > 0,
        "three": y,
        "labels": np.eye(3, dtype=int)[y] | (X > 1),
        "numbers": X[:, :2] ** 2,
        "counts": y,
    }[task]
    name = "MLPRegressor" if task in ("numbers", "counts") else "MLPClassifier"
    settings = settings | {"hidden_layer_sizes": (9, 5), "alpha": 0.3, "batch_size": 25, "shuffle": False}
    settings |= {"max_iter": 6, "learning_rate_init": 0.01, "random_state": 0} | (
        {"loss": "poisson"} if task == "counts" else {}
    )
    ours, theirs = (
        getattr(lw, name)(normalize=False, **settings).fit(X, y),
        getattr(neural_network, name)(**settings).fit(X, y),
    )
    if task != "numbers":  # for several targets scikit-learn reports their mean loss, but descends on the sum
        assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-4)
    for mine, other in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        assert_allclose(mine, other, atol=1e-4)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)


def test_default_network_reads_digits():
    folds = KFold(5, shuffle=True, random_state=0)
    assert (
        cross_val_score(lw.MLPClassifier(random_state=0), *load_digits(return_X_y=True), cv=folds).mean()
        >= 0.97
    )


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_units_of_columns_and_target_do_not_matter(solver):
    X, y = raw_table(400)
    model = lw.MLPRegressor(solver=solver, max_iter=300 if solver == "adam" else 20, random_state=0)
    plain = model.fit((X - X.mean(axis=0)) / X.std(axis=0), y).predict((X - X.mean(axis=0)) / X.std(axis=0))
    assert_allclose(model.fit(X, 5e4 * y).predict(X) / 5e4, plain, atol=0.05)
    assert model.score(X, 5e4 * y) > 0.9


def test_lbfgs_solves_exclusive_or():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = lw.MLPClassifier((8,), "tanh", solver="lbfgs", random_state=0).fit(X, y)
    assert model.converged_ and model.predict_proba(X)[range(4), y].min() > 0.99


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_coefs_are_in_the_units_of_the_data_and_can_be_set(loss):
    X, y = raw_table()
    model, other = (lw.MLPRegressor(loss, max_iter=5, random_state=seed).fit(X, y) for seed in (0, 1))
    (first, second), (shift, last) = model.coefs_, model.intercepts_
    by_hand = (np.maximum(X @ first + shift, 0) @ second + last)[:, 0]
    assert_allclose(model.predict(X), np.exp(by_hand) if loss == "poisson" else by_hand, rtol=1e-5)
    other.coefs_, other.intercepts_ = model.coefs_, model.intercepts_
    assert_allclose(other.predict(X), model.predict(X), rtol=1e-4)


def test_whole_weights_equal_repeated_rows():
    (X, y), weight = raw_table(40, 3), np.arange(40) % 4
    model = lw.MLPClassifier(alpha=1.0, max_iter=30, random_state=0)
    repeated = model.fit(X.repeat(weight, axis=0), y.repeat(weight)).predict_proba(X)
    assert_allclose(model.fit(X, y, weight).predict_proba(X), repeated, atol=1e-4)


def test_early_stopping_restores_the_best_weights():
    X, y = tame_table(130, 20)
    model = lw.MLPRegressor(learning_rate_init=0.02, random_state=0).fit(
        X[:30], y[:30], X_val=X[30:], y_val=y[30:]
    )
    assert model.n_iter_ < 200 and model.validation_scores_[-1] < model.best_validation_score_
    assert model.score(X[30:], y[30:]) == pytest.approx(max(model.validation_scores_))
    split = lw.MLPClassifier(early_stopping=True, random_state=0).fit(X, y > 0)
    assert split.t_ == 117 * split.n_iter_ and len(split.validation_scores_) == split.n_iter_ < 200


def test_partial_fit_continues_the_same_descent():
    X, y = raw_table(500, 3)
    whole, parts = lw.MLPClassifier(max_iter=4, random_state=0).fit(X, y), lw.MLPClassifier(random_state=0)
    for _ in range(4):
        parts.partial_fit(X, y, classes=[0, 1, 2])
    assert parts.loss_curve_ == whole.loss_curve_
    assert_array_equal(parts.predict_proba(X), whole.predict_proba(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_steps_shared_between_threads_are_the_same_steps(form, monkeypatch):
    X, y = tame_table(450, 210, classes=3)
    model = lw.MLPClassifier((110, 20), max_iter=2, random_state=0)
    alone = model.fit(form(X), y).model_.weights
    monkeypatch.setattr(minibatch, "_THREADED_STEP", 1e6)
    assert_array_equal(model.fit(form(X), y).model_.weights, alone)


def test_a_column_that_was_constant_has_no_effect():
    X, y = tame_table()
    X[:, 0] = 0.0
    model = lw.MLPRegressor(max_iter=20, random_state=0).fit(X, y)
    assert_array_equal(model.predict(X + np.array([50, 0, 0])), model.predict(X))


def test_divergence_and_overflow_are_errors():
    X, y = tame_table()
    with pytest.raises(lw.DivergenceError):
        lw.MLPRegressor(solver="sgd", learning_rate_init=50.0, random_state=0).fit(X, y)
    with pytest.raises(DataError, match="Row 1"):
        lw.MLPRegressor(max_iter=2, random_state=0).fit(X, y).predict([[0, 0, 0], [1e300, 0, 0]])
