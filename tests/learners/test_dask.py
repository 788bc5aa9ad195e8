"""Fits on a real local cluster of two worker processes agree with fits in memory."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss
from sklearn.utils.validation import has_fit_parameter

import leastwise as lw
from tests.learners.estimators import output
from tests.learners.linear.nist import NIST, nist_problem

distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.xdist_group("cluster")

UNEVEN = (1, 0, 700, 299, 1000)
ONE_PASS = [
    lw.StandardScaler(),
    lw.MinMaxScaler(),
    lw.LinearRegression(),
    lw.GaussianNB(),
    lw.MultinomialNB(),
    lw.BernoulliNB(binarize=2),
    lw.CategoricalNB(),
    lw.MixedNB(categorical_features=[0], count_features=[1, 2]),
    lw.Ridge(3.0),
    lw.RidgeCV(np.logspace(-2, 4, 7)),
    lw.RidgeCV(np.logspace(-2, 4, 7), cv=3),
    lw.Lasso(0.05),
    lw.ElasticNetCV(alphas=10, cv=3),
    lw.PCA(3),
    lw.KMeans(3, init=np.arange(18.0).reshape(3, 6) * [1, 1, 1, 1, 30, 0]),
    lw.RandomForestRegressor(20, random_state=0),
    lw.RandomForestClassifier(5, random_state=0, class_weight="balanced"),
]
ITERATIVE = [
    lw.GradientDescentRegressor(alpha=0.01),
    lw.GradientDescentClassifier(alpha=1.0, tol=1e-6),
    lw.LogisticRegression(class_weight="balanced"),
    lw.LogisticRegression(C=0.05, l1_ratio=1),
    lw.LinearSVC(class_weight="balanced", tol=1e-7),
    lw.LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.3, tol=1e-7),
]


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, distributed.Client(cluster) as connected:
        yield connected


def table(estimator):
    """Sorted by the target, so that the last class first appears in the last partition."""
    rng = np.random.default_rng(0)
    X = rng.poisson(3, (sum(UNEVEN), 6)) * [1, 1, 1, 10, 100, 0.01]
    y = X[:, 0] - X[:, 1] + X[:, 4] / 200 + rng.normal(size=len(X))
    X, y = X[np.argsort(y)], np.sort(y)
    labels = np.array(["low", "mid", "top"])[np.digitize(y, np.quantile(y, [0.3, 0.8]))]
    return X, labels if is_classifier(estimator) else y


@pytest.mark.parametrize("estimator", ONE_PASS + ITERATIVE, ids=repr)
@pytest.mark.parametrize("form", ["array", "frame"])
def test_agrees_with_the_fit_in_memory(estimator, form):
    X, y = table(estimator)
    weight = np.random.default_rng(1).integers(0, 3, len(y)) * (np.arange(len(y)) > 0)
    extra = (
        {"sample_weight": weight} if form == "frame" and has_fit_parameter(estimator, "sample_weight") else {}
    )
    if form == "array":
        spread = da.from_array(X, (UNEVEN, 4)), da.from_array(y, 450)
        spread_extra = {}
    else:
        X = pd.DataFrame(X).add_prefix("x")
        frame = dd.from_pandas(X.assign(y=y, weight=weight), npartitions=3)
        spread, spread_extra = (frame[list(X)], frame["y"]), dict.fromkeys(extra, frame["weight"])
    expected = output(clone(estimator).fit(X, y, **extra), X)
    fitted = clone(estimator).fit(*spread, **spread_extra)
    assert_allclose(output(fitted, spread[0]), expected, atol=1e-9 if estimator in ONE_PASS else 1e-4)


@pytest.mark.parametrize(
    "estimator",
    [
        lw.SGDClassifier(loss="log_loss", alpha=0.01, random_state=0),
        lw.GradientDescentClassifier(batch_size=32, alpha=0.01, tol=1e-3, random_state=0),
        lw.MLPClassifier((8,), learning_rate_init=0.02, alpha=1.0, early_stopping=True, random_state=0),
    ],
    ids=repr,
)
def test_batches_are_shuffled_across_partitions_that_are_sorted_by_class(estimator):
    X, y = table(estimator)
    expected = log_loss(y, clone(estimator).fit(X, y).predict_proba(X))
    fitted = clone(estimator).fit(da.from_array(X, (250, -1)), y)
    assert log_loss(y, fitted.predict_proba(X)) < 1.05 * expected


def test_a_forest_is_scored_out_of_bag_on_the_cluster():
    X, y = table(lw.Ridge())
    forest = lw.RandomForestRegressor(20, oob_score=True, random_state=0)
    expected, found = clone(forest).fit(X, y), forest.fit(da.from_array(X, (500, -1)), y)
    assert_array_equal(found.oob_prediction_, expected.oob_prediction_)
    assert found.get_params() == expected.get_params()


def test_k_means_finds_its_own_start():
    X = np.repeat(20.0 * np.eye(4), 500, axis=0) + np.random.default_rng(0).normal(size=(2000, 4))
    labels = lw.KMeans(4, random_state=0).fit_predict(da.from_array(X, (300, -1))).compute()
    assert len(set(zip(labels, np.arange(2000) // 500, strict=True))) == len(set(labels)) == 4


def test_the_hinge_says_what_to_use():
    X, y = table(lw.LinearSVC())
    with pytest.raises(ValueError, match="squared loss"):
        lw.LinearSVC(loss="hinge").fit(da.from_array(X), y)


def test_commands_work_on_an_existing_cluster(client, tmp_path):
    X, y = table(lw.Ridge())
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path := tmp_path / "rows.csv", index=False)
    there = {"scheduler": client.scheduler.address, "memory": "4MB"}
    for family in "linear", "forest":
        expected, found = (lw.train(path, "y", model=family, **how) for how in ({}, there))
        assert_allclose(
            found.predict(path, **there)["prediction"], expected.predict(path)["prediction"], atol=1e-9
        )
    path.write_text(path.read_text() + "1,2,3,4,5,6,7,8,9\n")
    with pytest.raises(ValueError, match=r"rows\.csv: Row 2,002 has 9 cells"):
        lw.train(path, "y", **there)


def test_predictions_are_lazy_and_survive_a_later_fit():
    X, y = table(lw.LogisticRegression())
    model = lw.LogisticRegression().fit(X, y)
    expected, lazy = model.predict(X), model.predict(da.from_array(X, (UNEVEN, -1)))
    model.fit(X, y[::-1])
    assert isinstance(lazy, da.Array)
    assert_array_equal(lazy.compute(), expected)


def test_sparse_partitions():
    X, y = table(lw.Ridge())
    blocks = da.from_array(X, (500, -1)).map_blocks(sparse.csr_array)
    assert_allclose(lw.Ridge().fit(blocks, y).coef_, lw.Ridge().fit(X, y).coef_, rtol=1e-9)


@pytest.mark.parametrize("name", NIST)
def test_nist_keeps_its_digits(name, public_data):
    problem = nist_problem(public_data, name)
    model = lw.LinearRegression(fit_intercept=problem.intercept)
    estimate = model.fit(da.from_array(problem.X, (len(problem.y) // 3, -1)), problem.y).summary().estimate
    assert_allclose(estimate, problem.estimate, rtol=1e-7 if name == "Filip" else 1e-12)


def test_a_bad_value_is_named_with_its_partition():
    X, y = table(lw.Ridge())
    X[1203, 2] = np.nan
    with pytest.raises(ValueError, match=r"partition 2: .*NaN in column 2 \(first at row 203\)"):
        lw.Ridge().fit(da.from_array(X, (500, -1)), y)


def test_a_learner_that_needs_its_rows_does_not_gather_them():
    X, y = table(lw.SVR())
    with pytest.raises(ValueError, match=r"X\.compute\(\)"):
        lw.SVR().fit(da.from_array(X), y)


class KillsAWorker:
    """A callback that ends one worker's process after the solver's second step."""

    def __init__(self, pid):
        self.pid, self.steps = pid, 0

    def on_fit_task_end(self, estimator, context):
        self.steps += 1
        if self.steps == 2:
            os.kill(self.pid, signal.SIGTERM)

    def setup(self, estimator, context): ...

    on_fit_task_begin = teardown = setup


def test_losing_a_worker_during_a_fit_changes_nothing(client):
    X, y = table(lw.LogisticRegression())
    spread = da.from_array(X, (250, -1)).map_blocks(np.copy), y
    expected = lw.LogisticRegression().fit(*spread).coef_
    killer = KillsAWorker(min(client.run(os.getpid).values()))
    assert_array_equal(lw.LogisticRegression().set_callbacks(killer).fit(*spread).coef_, expected)
    assert killer.steps > 3
    assert killer.pid not in client.run(os.getpid).values()
