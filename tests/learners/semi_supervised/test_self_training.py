import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import semi_supervised
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import leastwise
from leastwise import GaussianNB, MultinomialNB, SelfTrainingClassifier, SelfTrainingRegressor
from leastwise.errors import UsageError

RNG = np.random.default_rng(0)
Y = np.arange(200) % 3
X = RNG.normal(size=(200, 2)) + 2 * Y[:, None]
KNOWN = np.arange(200) < 24


@pytest.mark.parametrize(
    "parameters", [{}, {"threshold": 0.99}, {"max_iter": 0}, {"threshold": 0.0, "max_iter": None}]
)
def test_rounds_agree_with_scikit_learn(parameters):
    ours, theirs = (
        home.SelfTrainingClassifier(GaussianNB(), **parameters).fit(X, np.where(KNOWN, Y, -1))
        for home in (leastwise, semi_supervised)
    )
    for name in ("transduction_", "labeled_iter_", "n_iter_", "termination_condition_", "classes_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_k_best_adopts_the_surest():
    model = SelfTrainingClassifier(GaussianNB(), criterion="k_best", k_best=7, max_iter=3)
    model.fit(X, np.where(KNOWN, np.array(["a", "b", "c"], object)[Y], None))
    assert np.bincount(model.labeled_iter_ + 1).tolist() == [155, 24, 7, 7, 7]
    assert set(model.transduction_[model.labeled_iter_ < 0]) == {None}
    sureness = GaussianNB().fit(X[KNOWN], Y[KNOWN]).predict_proba(X).max(axis=1)
    assert sureness[model.labeled_iter_ == 1].min() == np.sort(sureness[~KNOWN])[-7]


def test_a_pipeline_gets_the_frame_as_it_is_and_learns_new_words():
    frame = pd.DataFrame({"text": ["win win", "lunch lunch", "win win win cash", "lunch lunch lunch soup"]})
    pipeline = make_pipeline(make_column_transformer((CountVectorizer(), "text")), MultinomialNB())
    model = SelfTrainingClassifier(pipeline).fit(frame, ["spam", "ham", None, None])
    assert model.predict(pd.DataFrame({"text": ["cash", "soup"]})).tolist() == ["spam", "ham"]


def test_the_regressor_adopts_only_where_its_committee_agrees():
    x = np.r_[np.linspace(-1, 1, 30), np.linspace(-0.5, 0.5, 20), 1e3, -1e3][:, None]
    y = np.r_[2 * x[:30, 0] + RNG.normal(0, 0.1, 30), np.full(22, np.nan)]
    model = SelfTrainingRegressor(leastwise.LinearRegression(), random_state=0).fit(x, y)
    assert model.labeled_iter_.tolist() == [0] * 30 + [1] * 20 + [-1] * 2
    assert_array_equal(model.transduction_[:30], y[:30])
    assert_allclose(model.transduction_[30:50], 2 * x[30:50, 0], atol=0.1)
    assert np.isnan(model.transduction_[50:]).all()


def test_minus_one_is_an_ordinary_target_for_the_regressor():
    model = SelfTrainingRegressor(leastwise.KNeighborsRegressor(1)).fit([[0], [1]], [-1, 3])
    assert model.predict([[0]]) == -1


@pytest.mark.parametrize("kind", [SelfTrainingClassifier, SelfTrainingRegressor])
def test_the_default_is_a_forest_and_rows_of_no_weight_are_never_adopted(kind):
    weight = np.arange(200) % 7 > 0
    model = kind(max_iter=1).fit(X, np.where(KNOWN, Y, np.nan), weight)
    assert type(model.estimator_).__name__.startswith("RandomForest")
    assert (model.labeled_iter_ > 0).any()
    assert (model.labeled_iter_[~weight] <= 0).all()


def test_an_unsuitable_estimator_is_refused():
    with pytest.raises(UsageError, match="predict_proba"):
        SelfTrainingClassifier(leastwise.LinearRegression()).fit(X, Y)
    with pytest.raises(UsageError, match="needs a regressor"):
        SelfTrainingRegressor(GaussianNB()).fit(X, Y)
