"""Limits on growth, pruning and constraints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import tree as reference

from leastwise import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from leastwise.compute.threads import using_threads
from leastwise.errors import DataError, UsageError
from leastwise.learners.trees import growing

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4)).astype(np.float32).astype(float)
y = np.exp(np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + 0.3 * rng.normal(size=400))
w = rng.lognormal(size=400)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 3},
        {"max_leaf_nodes": 17},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 60},
        {"min_weight_fraction_leaf": 0.05},
        {"min_impurity_decrease": 0.004},
        {"ccp_alpha": 0.004},
    ],
)
def test_limits_mean_what_they_do_in_scikit_learn(criterion, limit):
    ours, theirs = (
        kind(criterion=criterion, random_state=0, **limit).fit(X, y, w)
        for kind in (DecisionTreeRegressor, reference.DecisionTreeRegressor)
    )
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(np.sort(ours.tree_.impurity), np.sort(theirs.tree_.impurity), atol=1e-9)


def test_pruning_path_lists_each_best_subtree():
    model = DecisionTreeRegressor(min_samples_leaf=8, random_state=0)
    path = model.cost_complexity_pruning_path(X, y, w)
    known = reference.DecisionTreeRegressor(min_samples_leaf=8).cost_complexity_pruning_path(X, y, w)
    assert_allclose(path.ccp_alphas, known.ccp_alphas)
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        errors = model.set_params(ccp_alpha=alpha).fit(X, y, w).predict(X) - y
        assert np.average(errors**2, weights=w) == pytest.approx(impurity)
    assert model.get_n_leaves() == 1


def test_every_tree_of_a_forest_keeps_its_limits():
    forest = RandomForestClassifier(9, max_leaf_nodes=11, min_samples_leaf=5, random_state=0).fit(X, y > 1)
    for tree in forest.estimators_:
        assert tree.get_n_leaves() == 11
        assert tree.tree_.n_node_samples.min() >= 5


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(),
        DecisionTreeRegressor(criterion="poisson"),
        RandomForestRegressor(5),
        RandomForestClassifier(5),
        DecisionTreeClassifier(criterion="entropy"),
    ],
)
def test_monotonic_constraints_hold_everywhere(model):
    classes = hasattr(model, "predict_proba")
    model.set_params(monotonic_cst=[-1, 1, 0, 0], random_state=0).fit(X, y > 1 if classes else y)
    predict = (lambda X: model.predict_proba(X)[:, 1]) if classes else model.predict
    for step in ([-0.3, 0, 0, 0], [0, 0.3, 0, 0], [0, 2, 0, 0]):
        assert (predict(X + step) >= predict(X) - 1e-12).all()
    assert (predict(X + np.array([0, 2, 0, 0])) - predict(X)).mean() > 0.1


def test_random_splitter_fits_with_other_cuts_for_each_seed():
    models = [DecisionTreeRegressor(splitter="random", random_state=seed).fit(X, y) for seed in range(4)]
    assert len({model.tree_.threshold[0] for model in models}) == 4
    assert_array_equal(models[0].predict(X), y)


@pytest.mark.parametrize("options", [{}, {"max_features": 2}, {"max_leaf_nodes": 50}])
def test_a_tree_grown_in_pieces_by_threads_is_the_same(monkeypatch, options):
    whole = DecisionTreeRegressor(random_state=0, **options).fit(X, y).tree_
    monkeypatch.setattr(growing, "_SHORTEST_SHARED_CALL", 10.0)
    monkeypatch.setattr(growing, "_LONGEST_CALL", 700.0)
    for threads in (1, 3):
        with using_threads(threads):
            pieces = DecisionTreeRegressor(random_state=0, **options).fit(X, y).tree_
        assert_array_equal(pieces.threshold, whole.threshold)
        assert_array_equal(pieces.value, whole.value)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (DecisionTreeRegressor(min_samples_split=1), "min_samples_split"),
        (DecisionTreeRegressor(monotonic_cst=[1]), "each of 4 columns"),
        (DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0], criterion="absolute_error"), "absolute_error"),
        (DecisionTreeRegressor(categorical_features=[4]), "from 0 to 3"),
        (DecisionTreeRegressor(categorical_features=["town"]), "town"),
        (RandomForestRegressor(bootstrap=False, oob_score=True), "bootstrap=True"),
        (RandomForestRegressor(max_samples=1e9), "draws"),
    ],
)
def test_bad_parameters_are_refused(model, words):
    with pytest.raises(UsageError, match=words):
        model.fit(X, y)


def test_poisson_refuses_negative_targets():
    with pytest.raises(DataError, match="negative"):
        DecisionTreeRegressor(criterion="poisson").fit(X, y - 1)
