import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors

import leastwise
from leastwise import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from leastwise.errors import DataError, UsageError

RNG = np.random.default_rng(0)
X, QUERIES = RNG.normal(size=(80, 4)), RNG.normal(size=(30, 4))


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distance: np.exp(-distance)])
@pytest.mark.parametrize("metric", [{}, {"p": 1}, {"p": 3}, {"metric": "cosine"}, {"metric": "chebyshev"}])
@pytest.mark.parametrize("columns", [0, slice(2)])
def test_predictions_agree_with_scikit_learn(weights, metric, columns):
    for name, y, methods in (
        ("KNeighborsRegressor", X[:, columns], ["predict"]),
        ("KNeighborsClassifier", np.digitize(X[:, columns], [-1, 0.5]), ["predict", "predict_proba"]),
    ):
        ours, theirs = (
            getattr(home, name)(weights=weights, **metric).fit(X, y) for home in (leastwise, neighbors)
        )
        assert ours.effective_metric_ == theirs.effective_metric_
        assert ours.effective_metric_params_ == theirs.effective_metric_params_
        for method in methods:
            for queries in (QUERIES, None):
                assert_allclose(getattr(ours, method)(queries), getattr(theirs, method)(queries), atol=1e-12)


@pytest.mark.parametrize("queries", [QUERIES, None])
def test_graphs_and_radius_queries_agree_with_scikit_learn(queries):
    ours, theirs = (home.NearestNeighbors(radius=1.3).fit(X) for home in (leastwise, neighbors))
    for method in ("kneighbors_graph", "radius_neighbors_graph"):
        for mode in ("connectivity", "distance"):
            mine, expected = (getattr(model, method)(queries, mode=mode) for model in (ours, theirs))
            assert type(mine) is type(expected)
            assert_allclose(mine.toarray(), expected.toarray())
    mine, expected = (model.radius_neighbors(queries, sort_results=True) for model in (ours, theirs))
    assert [row.tolist() for row in mine[1]] == [row.tolist() for row in expected[1]]
    assert_allclose(np.concatenate(mine[0]), np.concatenate(expected[0]))


def test_exact_matches_take_all_the_weight():
    model = KNeighborsRegressor(3, weights="distance").fit([[0.0], [0.0], [1.0]], [1, 3, 50])
    assert_allclose(model.predict([[0.0], [2.0]]), [2, (0.5 + 1.5 + 50) / 2])


def test_the_number_of_neighbours_may_change_without_a_new_fit():
    model = KNeighborsRegressor().fit(X, X[:, 0]).set_params(n_neighbors=1)
    assert_array_equal(model.predict(X), X[:, 0])


def test_a_pickle_holds_the_points_but_not_the_tree():
    points = RNG.normal(size=(5000, 2))
    model = NearestNeighbors().fit(points)
    index = model.kneighbors(points[:9])[1]
    assert len(pickle.dumps(model)) < 1.1 * points.nbytes
    assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(points[:9])[1], index)


def test_mistakes_are_explained():
    with pytest.raises(DataError, match="Lower n_neighbors"):
        NearestNeighbors(n_neighbors=80).fit(X).kneighbors()
    with pytest.raises(UsageError, match="'cosine'"):
        NearestNeighbors(metric="hamming").fit(X)
    with pytest.raises(UsageError, match="rescale"):
        NearestNeighbors(metric_params={"w": np.ones(4)}).fit(X)
    with pytest.raises(DataError, match="zero weights"):
        KNeighborsRegressor(weights=np.zeros_like).fit(X, X[:, 0]).predict(X)


def test_a_file_with_an_unknown_class_code_is_refused(tmp_path):
    model = KNeighborsClassifier().fit(X, X[:, 0] > 0).model_
    leastwise.save(dataclasses.replace(model, codes=model.codes + 1), tmp_path / "model.lw")
    with pytest.raises(DataError, match="valid model"):
        leastwise.load(tmp_path / "model.lw")
