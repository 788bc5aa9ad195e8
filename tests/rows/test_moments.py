from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from leastwise.errors import DataError
from leastwise.rows.matrix import Sparse
from leastwise.rows.moments import Moments, moments_of
from leastwise.rows.source import ArrayRows

FORMS = [np.asarray, np.asfortranarray, lambda X: Sparse.of(sparse.csr_array(X))]


@given(
    st.integers(2, 300),
    st.integers(1, 60),
    st.sampled_from([0.05, 1.0]),
    st.sampled_from(FORMS),
    st.booleans(),
)
def test_merged_moments_equal_the_definition(n, p, density, form, weighted):
    rng = np.random.default_rng(n * p)
    X, y = rng.normal(3, 1, (n, p)) * (rng.random((n, p)) < density), rng.normal(size=(n, 2))
    X[:, 0] += 50
    weight = rng.random(n) if weighted else None
    parts = [Moments.of(batch) for batch in ArrayRows(form(X), y, weight).batches(n // 2 + 1)]
    moments = parts[0] if len(parts) == 1 else parts[0].merge(parts[1])
    Z = np.hstack([X, y])
    assert_allclose(moments.mean, np.average(Z, axis=0, weights=weight), atol=1e-12)
    assert_allclose(moments.products / moments.weight, np.cov(Z.T, aweights=weight, ddof=0), atol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_a_large_offset_costs_no_digits_and_a_constant_has_no_spread(form):
    times = 1.7e9 + np.sort(np.random.default_rng(0).random(200))
    X = np.column_stack([times, np.full(200, 0.1), np.zeros((200, 20))])
    first, second = map(Moments.of, ArrayRows(form(X)).batches(100))
    products = first.merge(second).products
    exact = [Fraction(time) for time in times]
    assert products[0, 0] == pytest.approx(
        float(sum(t * t for t in exact) - sum(exact) ** 2 / 200), rel=1e-13
    )
    assert not products[1:].any()


@pytest.mark.parametrize("form", FORMS)
def test_nan_is_named(form):
    X = np.ones((50, 3))
    X[31, 2] = np.nan
    with pytest.raises(DataError, match=r"NaN in column 'c' \(first at row 31\)"):
        moments_of(ArrayRows(form(X), names=["a", "b", "c"]))
