"""What holds for every estimator. A new one is covered by being exported."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import all_estimators, get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import leastwise
from leastwise.compute import threads
from tests.learners.estimators import EXPECTED_FAILURES, NAMES, make, output, table_for

THEIRS = dict(all_estimators())


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [make(name) for name in NAMES],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator).__name__, {}),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=NAMES)
def name(request):
    if reason := EXPECTED_FAILURES.get(request.param, {}).get(request.node.originalname):
        request.applymarker(pytest.mark.xfail(reason=reason))
    return request.param


@pytest.mark.parametrize("shared", [name for name in NAMES if name in THEIRS])
def test_takes_every_parameter_of_scikit_learn(shared):
    ours, theirs = (
        inspect.signature(kind).parameters for kind in (getattr(leastwise, shared), THEIRS[shared])
    )
    assert set(theirs) <= set(ours)
    positional = [key for key, value in theirs.items() if value.kind is value.POSITIONAL_OR_KEYWORD]
    assert list(ours)[: len(positional)] == positional


def test_saved_model_predicts_identically(name, tmp_path):
    X, y = table_for(make(name))
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = make(name).fit(frame, y)
    leastwise.save(model, tmp_path / "model.lw")
    loaded = leastwise.load(tmp_path / "model.lw")
    assert type(loaded) is type(model)
    assert repr(loaded) == repr(model)
    assert vars(loaded).keys() == vars(model).keys()
    assert_array_equal(output(loaded, frame), output(model, frame))


def test_every_form_of_input_gives_one_answer(name):
    X, y = table_for(make(name))
    expected = output(make(name).fit(X, y), X)
    forms = [np.asfortranarray(X), X.astype(np.float32), X.astype(np.uint8), pl.DataFrame(X)]
    if get_tags(make(name)).input_tags.sparse and not hasattr(make(name), "with_mean"):
        forms.append(sparse.csc_array(X))
    for form in forms:
        fitted = make(name).fit(form, y)
        got = fitted.transform(form).toarray() if _keeps_sparse(fitted, form) else output(fitted, form)
        assert_allclose(got, expected, rtol=1e-3, atol=1e-3, err_msg=repr(type(form)))


def _keeps_sparse(fitted, X):
    return sparse.issparse(X) and hasattr(fitted, "transform") and sparse.issparse(fitted.transform(X))


def test_threads_do_not_change_the_answer(name, monkeypatch):
    monkeypatch.setattr(threads, "_LEAST_TASK_WORK", 200)  # so that small data is cut into many tasks
    X, y = table_for(make(name), n=400)

    def answer(count):
        with threads.using_threads(count):
            return output(make(name).fit(X, y), X)

    alone = answer(1)
    with ThreadPoolExecutor(3) as callers:
        for together in callers.map(answer, [2, 3, 5]):
            assert_array_equal(together, alone)


def test_rows_of_zero_weight_influence_nothing(name):
    if "sample_weight" not in inspect.signature(make(name).fit).parameters:
        pytest.skip("takes no weights")
    X, y = table_for(make(name))
    wild_X, wild_y = np.vstack([X, np.full((3, 5), 9999.0)]), np.append(y, y[:3])
    weighted = make(name).fit(wild_X, wild_y, sample_weight=np.append(np.ones(len(y)), np.zeros(3)))
    plain = make(name).fit(X, y, sample_weight=np.ones(len(y)))
    assert_allclose(output(weighted, X), output(plain, X), rtol=1e-6, atol=1e-8)


def test_infinity_is_refused_by_column_name_and_the_old_fit_is_kept(name):
    X, y = table_for(make(name))
    model = make(name).fit(X, y)
    before = output(model, X)
    bad = pd.DataFrame(X[:, :4].copy(), columns=["a", "b", "price", "d"])
    bad.iloc[7, 2] = np.inf
    with pytest.raises(ValueError, match=r"infinity.*'price'"):
        model.fit(bad, y)
    assert_array_equal(output(model, X), before)


@pytest.mark.parametrize("classifier", [name for name in NAMES if is_classifier(make(name))])
def test_labels_may_be_text(classifier):
    X, y = table_for(make(classifier))
    labels = np.array(["ant", "bee", "cat"])
    expected = labels[make(classifier).fit(X, y).predict(X)]
    assert_array_equal(make(classifier).fit(X, labels[y].tolist()).predict(X), expected)


class Listener:
    def __init__(self):
        self.heard = []

    def setup(self, estimator, context):
        self.heard.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.heard.append("begin")

    def on_fit_task_end(self, estimator, context):
        self.heard.append("end")

    def teardown(self, estimator, context):
        self.heard.append("teardown")


def test_callbacks_hear_of_the_fit(name):
    listener = Listener()
    make(name).set_callbacks(listener).fit(*table_for(make(name)))
    assert listener.heard[:2] == ["setup", "begin"]
    assert listener.heard[-2:] == ["end", "teardown"]
    assert listener.heard.count("begin") == listener.heard.count("end")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_short_path_for_frames_keeps_their_checks(library):
    frame = pytest.importorskip(library).DataFrame
    columns = {"a": [1, 2, 4, 7], "b": [0.5, 0.1, 0.2, 0.9]}
    model = leastwise.LinearRegression().fit(frame(columns), frame({"y": [1, 2, 4, 7]})["y"])
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert model.predict(frame(columns)) == pytest.approx([1, 2, 4, 7])
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame(dict(reversed(columns.items()))))
    with pytest.raises(ValueError, match="NaN in column 'b'"):
        model.predict(frame(columns | {"b": [0.5, None, 0.2, 0.9]}))
    assert not hasattr(model.fit(np.eye(4), np.arange(4)), "feature_names_in_")
