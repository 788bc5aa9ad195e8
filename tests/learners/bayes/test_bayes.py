import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn import naive_bayes

import leastwise
from leastwise import BernoulliNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB
from leastwise.errors import DataError, UsageError

ALL = [GaussianNB, MultinomialNB, BernoulliNB, CategoricalNB, MixedNB]


def counts(n=120, p=6, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % classes
    return rng.poisson(rng.uniform(0.2, 3, (classes, p))[y]) * 1.0, y, rng.uniform(0.1, 2, n)


@given(st.integers(12, 100), st.integers(1, 150), st.integers(1, 5))
def test_gaussian_scores_are_the_weighted_normal_densities(n, p, classes):
    X, y, weight = counts(n, p, classes)
    X += np.random.default_rng(n).normal(size=X.shape)
    smoothing = 0.01 * np.cov(X.T, aweights=weight, ddof=0).reshape(p, p).diagonal()
    expected = np.empty((n, classes))
    for c in range(classes):
        own, w = X[y == c], weight[y == c]
        mean = np.average(own, axis=0, weights=w)
        spread = np.sqrt(np.average((own - mean) ** 2, axis=0, weights=w) + smoothing)
        expected[:, c] = np.log(w.sum() / weight.sum()) + stats.norm.logpdf(X, mean, spread).sum(axis=1)
    model = GaussianNB(var_smoothing=0.01).fit(X, y, weight)
    assert_allclose(model.predict_joint_log_proba(X), expected, rtol=1e-10)
    assert_allclose(model.predict_proba(X), special.softmax(expected, axis=1), atol=1e-10)


def test_gaussian_ignores_units_offsets_and_constants():
    X, y, _ = counts()
    changed = np.column_stack([X * [1e-8, 1, 1e9, 1, 1, 1] + [0, 1.7e9, 0, 0, 0, 0], np.full(len(X), 0.1)])
    model = GaussianNB().fit(changed, y)
    changed[:, -1] = 1e12
    assert_allclose(model.predict_proba(changed), GaussianNB().fit(X, y).predict_proba(X), atol=1e-6)


def test_a_timestamp_does_not_drown_the_other_columns():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = np.column_stack([y + rng.normal(0, 0.1, 400), rng.uniform(1.6e9, 1.7e9, 400)])
    assert GaussianNB().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("MultinomialNB", {}),
        ("MultinomialNB", {"alpha": np.arange(1.0, 7.0), "fit_prior": False}),
        ("BernoulliNB", {"binarize": 1.5, "alpha": 0.3, "class_prior": [0.2, 0.5, 0.3]}),
        ("CategoricalNB", {"alpha": 0.5, "min_categories": 9}),
        ("GaussianNB", {"var_smoothing": 0.0, "priors": [0.2, 0.5, 0.3]}),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_fitted_attributes_agree_with_scikit_learn(name, parameters, order):
    X, y, weight = counts()
    X = np.asarray(X, order=order)
    ours, theirs = (getattr(home, name)(**parameters).fit(X, y, weight) for home in (leastwise, naive_bayes))
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X))
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-12)
    for attribute, value in vars(theirs).items():
        if attribute.endswith("_"):
            stack = np.hstack if isinstance(value, list) else np.asarray
            assert_allclose(stack(getattr(ours, attribute)), stack(value), err_msg=attribute)


@pytest.mark.parametrize("kind", ALL)
def test_partial_fit_equals_one_fit_even_across_a_save(kind, tmp_path):
    X, y, weight = counts()
    order = np.lexsort((X.max(axis=1), y))  # so that classes and categories turn up late
    X, labels, weight = X[order], np.array(["a", "b", "c"])[y[order]], weight[order]
    model = kind().partial_fit(X[:7], labels[:7], ["c", "a", "b"], weight[:7])
    assert_array_equal(model.predict_proba(X)[:, 0], 1)
    leastwise.save(model, tmp_path / "model.lw")
    model = leastwise.load(tmp_path / "model.lw")
    for rows in (slice(7, 60), slice(60, None)):
        model.partial_fit(X[rows], labels[rows], sample_weight=weight[rows])
    with pytest.raises(DataError, match="'d'"):
        model.partial_fit(X[:1], ["d"])
    assert_allclose(
        model.predict_log_proba(X), kind().fit(X, labels, weight).predict_log_proba(X), atol=1e-10
    )


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
def test_sparse_entries_may_be_repeated_and_out_of_order(kind):
    X = sparse.csr_array(([200, 1, 200, 3, 2], [2, 0, 2, 1, 0], [0, 3, 5]), dtype=np.uint8)
    dense = np.array([[1.0, 0, 400], [2, 3, 0]])
    assert_allclose(
        kind().fit(X, [0, 1]).predict_joint_log_proba(X),
        kind().fit(dense, [0, 1]).predict_joint_log_proba(dense),
    )
    assert X.indices.tolist() == [2, 0, 2, 1, 0]


def test_without_smoothing_an_impossible_event_rules_its_class_out():
    X, y = np.array([[1.0, 0], [1, 0], [0, 1]]), [0, 0, 1]
    queries = np.array([[1.0, 0], [0, 1], [1, 1]])
    for model in (MultinomialNB(alpha=0), BernoulliNB(alpha=0), CategoricalNB(alpha=0)):
        assert_allclose(model.fit(X, y).predict_proba(queries), [[1, 0], [0, 1], [2 / 3, 1 / 3]])
    assert_array_equal(GaussianNB(var_smoothing=0).fit(X, y).predict_proba(X), [[1, 0], [1, 0], [0, 1]])


def test_an_unseen_category_is_no_evidence():
    X, y, _ = counts()
    queries = np.column_stack([X[:, :5], np.full(len(X), 1e6)])
    expected = CategoricalNB().fit(X[:, :5], y).predict_proba(X[:, :5])
    assert_allclose(CategoricalNB().fit(X, y).predict_proba(queries), expected)


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X, columns=list("abcdef"))]
)
def test_a_mixed_model_is_the_product_of_its_parts_and_skips_what_is_missing(form):
    X, y, weight = counts()
    X[::5, 0] = X[1::7, 4] = X[2, 3] = np.nan
    named = isinstance(form(X), pd.DataFrame)
    model = MixedNB(categorical_features=["e"] if named else [4], count_features=np.arange(6) % 2 == 1)
    model.fit(form(X), y, weight)
    expected = np.tile(np.log(np.bincount(y, weight) / weight.sum()), (len(X), 1))
    parts = [
        ([0], GaussianNB(var_smoothing=1e-3)),
        ([2], GaussianNB(var_smoothing=1e-3)),
        ([4], CategoricalNB()),
    ]
    for columns, part in [*parts, ([1, 3, 5], MultinomialNB())]:
        values = np.nan_to_num(X[:, columns])
        seen = ~np.isnan(X[:, columns]).all(axis=1)
        part.fit(values[seen], y[seen], weight[seen])
        expected[seen] += part.predict_joint_log_proba(values[seen]) - part.class_log_prior_
    assert_allclose(model.predict_joint_log_proba(form(X)), expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("parameters", "plain"),
    [
        ({"var_smoothing": 1e-9}, GaussianNB),
        ({"categorical_features": range(6)}, CategoricalNB),
        ({"count_features": range(6)}, MultinomialNB),
    ],
)
def test_a_mixed_model_of_one_kind_is_the_plain_one(form, parameters, plain, tmp_path):
    X, y, _ = counts()
    leastwise.save(MixedNB(**parameters).fit(form(X), y), tmp_path / "model.lw")
    assert_allclose(
        leastwise.load(tmp_path / "model.lw").predict_proba(form(X)), plain().fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize(
    ("model", "value", "error", "words"),
    [
        (MultinomialNB(), -1, DataError, "Negative"),
        (CategoricalNB(), -1, DataError, "Negative"),
        (CategoricalNB(), 1e12, DataError, "OrdinalEncoder"),
        (BernoulliNB(), np.nan, DataError, "NaN in column 2"),
        (BernoulliNB(binarize=None), 500, DataError, "between 0 and 1"),
        (MixedNB(count_features=[2]), -1, DataError, "not negative"),
        (MixedNB(count_features=[9]), 1, UsageError, "count_features"),
        (MixedNB(count_features=[1], categorical_features=[1]), 1, UsageError, "both"),
        (MultinomialNB(alpha=[1, 2]), 1, UsageError, "each of 6 columns"),
        (GaussianNB(priors=[0.5, 0.5]), 1, UsageError, "Number of priors"),
    ],
)
def test_mistakes_are_explained(model, value, error, words):
    X, y, _ = counts()
    X[3, 2] = value
    with pytest.raises(error, match=words):
        model.fit(X, y)


def test_a_file_whose_table_is_too_short_is_refused(tmp_path):
    model = CategoricalNB().fit(*counts()).model_
    table = model.parts[0][0]
    broken = dataclasses.replace(model, parts=((dataclasses.replace(table, sizes=table.sizes + 1), None),))
    leastwise.save(broken, tmp_path / "model.lw")
    with pytest.raises(DataError, match="valid model"):
        leastwise.load(tmp_path / "model.lw")
