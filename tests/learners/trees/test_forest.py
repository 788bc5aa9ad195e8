import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import leastwise
from leastwise import RandomForestClassifier, RandomForestRegressor
from leastwise.errors import DataError, UsageError
from leastwise.learners.trees.growing import grow_trees
from leastwise.learners.trees.model import join
from leastwise.learners.trees.problem import Plan, pose

rng = np.random.default_rng(0)
X = np.column_stack([rng.normal(size=(500, 3)), rng.integers(50, size=500)])
y = 2 * X[:, 0] + X[:, 3] % 2 + 0.3 * rng.normal(size=500)
labels = np.digitize(y, [0, 2.5])
X[rng.random(X.shape) < 0.05] = np.nan


def descend(tree, row):
    node = 0
    while tree.feature[node] >= 0:
        x = row[tree.feature[node]]
        if np.isnan(x):
            left = tree.missing_go_to_left[node]
        elif node in tree.levels:
            left = (x in tree.levels[node]) != tree.unseen_go_to_left[node]
        else:
            left = x <= tree.threshold[node]
        node = (tree.children_left if left else tree.children_right)[node]
    return node


def test_predictions_follow_the_node_arrays():
    forest = RandomForestRegressor(7, min_samples_leaf=2, categorical_features=[3], random_state=0).fit(X, y)
    queries = np.vstack([X[:60], X[:20] + np.array([0, 0, 0, 30]), X[:20] + 0.5])
    leaves = np.array([[descend(tree.tree_, row) for tree in forest] for row in queries])
    assert_array_equal(forest.apply(queries), leaves)
    means = np.mean([tree.tree_.value[at, 0, 0] for tree, at in zip(forest, leaves.T, strict=True)], axis=0)
    assert_allclose(forest.predict(queries), means)
    assert_array_equal(forest.predict(queries[:1]), forest.predict(queries)[:1])
    assert_array_equal(forest.predict(np.tile(queries, (50, 1))), np.tile(forest.predict(queries), 50))
    paths, starts = forest.decision_path(queries)
    assert paths.toarray()[np.arange(len(queries))[:, None], leaves + starts[:-1]].all()


def test_soft_and_hard_votes():
    soft, hard = (
        RandomForestClassifier(9, max_depth=3, voting=voting, random_state=0).fit(X, labels)
        for voting in ("soft", "hard")
    )
    shares = np.array([tree.predict_proba(X) for tree in hard.estimators_])
    assert_allclose(soft.predict_proba(X), shares.mean(axis=0))
    assert_allclose(hard.predict_proba(X), np.eye(3)[shares.argmax(axis=2)].mean(axis=0))


def test_out_of_bag_uses_only_trees_that_never_saw_the_row():
    weight = np.arange(500) % 5
    forest = RandomForestRegressor(4, oob_score=True, random_state=0).fit(X, y, weight)
    each = np.ma.array([tree.predict(X) for tree in forest], mask=False)
    for number, drawn in enumerate(forest.estimators_samples_):
        assert forest[number].tree_.value[0, 0, 0] == pytest.approx(y[drawn].mean())
        each[number, drawn] = np.ma.masked
    expected = each.mean(axis=0).filled(np.nan)
    assert_allclose(forest.oob_prediction_, expected)
    scored = ~np.isnan(expected) & (weight > 0)
    assert np.isnan(expected).any()
    assert forest.oob_score_ == pytest.approx(r2_score(y[scored], expected[scored]))


def test_rows_are_drawn_in_proportion_to_weight():
    weight = np.arange(500) % 4
    forest = RandomForestRegressor(5, max_depth=1, max_samples=10.0, random_state=0).fit(X, y, weight)
    drawn = weight[np.concatenate(forest.estimators_samples_)]
    assert len(drawn) == 5 * 10 * weight.sum()
    assert_allclose(np.bincount(drawn) / len(drawn), np.arange(4) / 6, atol=0.01)


def test_balanced_subsample_evens_each_root():
    forest = RandomForestClassifier(3, class_weight="balanced_subsample", random_state=0).fit(X, labels)
    assert_allclose([tree.tree_.value[0, 0] for tree in forest], 1 / 3)


def test_warm_start_equals_one_fit():
    forest = RandomForestClassifier(3, warm_start=True, oob_score=True, random_state=0).fit(X, labels)
    whole = RandomForestClassifier(8, oob_score=True, random_state=0).fit(X, labels)
    assert forest.set_params(n_estimators=8).fit(X, labels).oob_score_ == whole.oob_score_
    assert_array_equal(forest.predict_proba(X), whole.predict_proba(X))
    with pytest.raises(UsageError, match="classes"):
        forest.set_params(n_estimators=9).fit(X, labels + 1)


def test_assigning_estimators_changes_the_forest():
    one, other = (RandomForestRegressor(3, random_state=seed).fit(X, y) for seed in (0, 1))
    expected = (one.predict(X) + other.predict(X)) / 2
    one.estimators_ += other.estimators_
    assert_allclose(one.predict(X), expected)


def test_shares_of_the_seeds_join_to_the_same_forest():
    plan = Plan("gini", 2, draws=500, exact=False, categorical=np.arange(4) == 3)
    problem = pose(X, labels[:, None], None, (3,), plan)
    whole = grow_trees(problem, np.arange(7))
    for joined in (
        join([grow_trees(problem, np.arange(*ends)) for ends in [(2,), (2, 7)]]),
        join(whole.split(3)),
    ):
        joined.check()
        for name, value in whole.__getstate__().items():
            assert_array_equal(getattr(joined, name), value)


def test_importances_are_the_mean_of_the_trees():
    forest = RandomForestRegressor(6, max_features=2, random_state=0).fit(X, y)
    each = []
    for view in (tree.tree_ for tree in forest):
        loss, split = view.impurity * view.weighted_n_node_samples, view.feature >= 0
        falls = (loss - loss[view.children_left] - loss[view.children_right])[split]
        each.append(np.bincount(view.feature[split], falls) / falls.sum())
    assert_allclose(forest.feature_importances_, np.mean(each, axis=0), rtol=1e-5)
    assert forest.feature_importances_.argmax() == 0


def test_several_outputs_keep_their_own_labels():
    targets = np.column_stack([labels * 10, y > 1])
    forest = RandomForestClassifier(15, oob_score=True, random_state=0).fit(X, targets)
    assert [part.shape for part in forest.predict_proba(X)] == [(500, 3), (500, 2)]
    assert (forest.predict(X) == targets).mean() > 0.97
    assert 0.5 < forest.oob_score_ < 0.9


def test_bare_model_is_small_and_round_trips(tmp_path):
    model = RandomForestRegressor(20, categorical_features=[3], random_state=0).fit(X, y).model_
    expected = model.predict(X)
    leastwise.save(model, tmp_path / "forest.lw")
    assert_array_equal(leastwise.load(tmp_path / "forest.lw").predict(X), expected)
    assert (tmp_path / "forest.lw").stat().st_size < 18 * len(model.tests)
    assert len(pickle.dumps(model)) < 18 * len(model.tests)


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: {"tests": model.tests[::-1].copy()},
        lambda model: {"tests": np.where(model.tests == 1, 4, model.tests)},
        lambda model: {"tests": np.where(model.tests == -2, -5, model.tests)},
        lambda model: {"ends": model.ends + np.array([2, 0])},
        lambda model: {"thresholds": model.thresholds[1:]},
        lambda model: {"routes": model.routes + 4},
        lambda model: {"levels": model.levels[1:]},
        lambda model: {"levels": -model.levels},
        lambda model: {"values": model.values[1:]},
        lambda model: {"n_classes": (2,)},
    ],
)
def test_damaged_model_is_refused(tmp_path, damage):
    forest = RandomForestClassifier(2, max_depth=5, categorical_features=[3], random_state=0).fit(X, labels)
    leastwise.save(replace(forest.model_, **damage(forest.model_)), tmp_path / "forest.lw")
    with pytest.raises(DataError, match="valid model"):
        leastwise.load(tmp_path / "forest.lw")
