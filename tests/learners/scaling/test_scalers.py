from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing

import leastwise as lw
from leastwise.compute import threads
from leastwise.errors import DataError

NAMES = ["StandardScaler", "MinMaxScaler", "LogisticScaler"]


def by_formula(name, X):
    if name == "MinMaxScaler":
        return (X - np.nanmin(X, axis=0)) / (np.nanmax(X, axis=0) - np.nanmin(X, axis=0))
    z = (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0)
    return z if name == "StandardScaler" else 1 / (1 + np.exp(-z))


def table(n=50, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + 3) * 10 ** rng.uniform(-6, 6, p)
    X[2:][rng.random((n - 2, p)) < 0.1] = np.nan
    return X


@given(st.sampled_from(NAMES), st.integers(2, 400), st.integers(1, 300), st.sampled_from("CF"), st.booleans())
def test_formula_and_inverse_for_any_shape_with_missing_values(name, n, p, order, strided):
    X = np.asarray(table(2 * n, p, n), order=order)[:: 1 + strided]
    X[:2] = np.abs(np.nan_to_num(X[:1])) * [[0.5], [1.5]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "_LEAST_TASK_WORK", 3000)
        scaled = (scaler := getattr(lw, name)()).fit_transform(X)
    assert_allclose(scaled, by_formula(name, X), atol=1e-10)
    assert_allclose(scaler.inverse_transform(scaled), X, rtol=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_partial_fit_equals_fit(name):
    X, parts = table(), getattr(lw, name)()
    X[:9, 0] = np.nan
    for rows in np.split(X, [1, 9, 30]):
        parts.partial_fit(rows)
    assert_allclose(parts.transform(X), by_formula(name, X), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "settings", "attributes"),
    [
        ("StandardScaler", {}, "mean_ var_ scale_ n_samples_seen_"),
        ("StandardScaler", {"with_std": False}, "mean_"),
        (
            "MinMaxScaler",
            {"feature_range": (-2, 5), "clip": True},
            "min_ scale_ data_min_ data_range_ n_samples_seen_",
        ),
    ],
)
def test_attributes_and_options(name, settings, attributes):
    X = table()
    ours, theirs = (getattr(library, name)(**settings).fit(X[:20]) for library in (lw, preprocessing))
    for attribute in attributes.split():
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute))
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)


def test_a_narrow_column_on_a_large_offset_is_exact():
    column = 1e15 + np.array([0.0, 1, 2, 5, 12])
    exact = sum((Fraction(x) - sum(map(Fraction, column)) / 5) ** 2 for x in column) / 5
    assert lw.StandardScaler().fit(column[:, None]).var_[0] == pytest.approx(float(exact), rel=1e-14)


@pytest.mark.parametrize(
    ("name", "middle"), [("StandardScaler", 0), ("MinMaxScaler", 0), ("LogisticScaler", 0.5)]
)
def test_rounding_is_not_blown_up(name, middle):
    X = np.array([[613.7, 0.3], [613.7, 0.1 + 0.2]] * 389)
    assert_allclose(getattr(lw, name)().fit_transform(X), middle, atol=1e-15)


def test_the_ends_of_the_range_are_hit_exactly_in_single_precision():
    X = np.random.default_rng(0).uniform(4e-7, 7e-7, (50, 9)).astype(np.float32)
    scaled = lw.MinMaxScaler().fit_transform(X)
    assert scaled.dtype == np.float32
    assert (scaled.min(axis=0) == 0).all() and (scaled.max(axis=0) == 1).all()


@pytest.mark.parametrize("name", NAMES)
def test_frames_keep_their_names(name):
    frame = pd.DataFrame(table(), columns=list("abcd"), index=range(100, 150))
    scaler = getattr(lw, name)().set_output(transform="pandas")
    scaled = scaler.fit_transform(frame)
    assert list(scaled.columns) == list(scaler.get_feature_names_out()) == list("abcd")
    assert scaled.index.equals(frame.index)
    assert_allclose(scaler.inverse_transform(scaled.to_numpy()), frame)


@pytest.mark.parametrize("name", NAMES)
def test_in_place_only_when_asked_and_never_half_done(name):
    X = table()
    original, scaler = X.copy(), getattr(lw, name)().fit(X)
    expected = scaler.transform(X)
    assert_array_equal(X, original)
    assert scaler.set_params(copy=False).transform(X) is X
    assert_array_equal(X, expected)
    original[-1, -1] = np.inf
    for copy in (True, False):
        with pytest.raises(DataError, match="infinity in column 3"):
            scaler.set_params(copy=copy).transform(X := original.copy())
        assert_array_equal(X, original)


def test_sparse_input_stays_sparse():
    X = sparse.random(40, 6, 0.4, "csr", rng=0)
    scaler = lw.StandardScaler(with_mean=False)
    scaled = scaler.fit_transform(X)
    assert type(scaled) is type(X)
    assert_allclose(scaled.toarray(), X.toarray() / X.toarray().std(axis=0))
    assert_allclose(scaler.inverse_transform(scaled).toarray(), X.toarray())
    with pytest.raises(DataError, match="with_mean=False"):
        lw.StandardScaler().fit(X)


def test_logistic_inverse_refuses_what_it_could_not_have_made():
    with pytest.raises(DataError, match="from 0 to 1"):
        lw.LogisticScaler().fit([[1.0], [2.0]]).inverse_transform([[1.5]])
