from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from leastwise.errors import DataError
from leastwise.rows.column_moments import ColumnMoments, column_moments_of
from leastwise.rows.matrix import Sparse
from leastwise.rows.source import ArrayRows

FORMS = [np.asarray, lambda X: Sparse.of(sparse.csr_array(X))]


def merged(rows, size, classes=None):
    first, *rest = (ColumnMoments.of(batch, classes) for batch in rows.batches(size))
    for part in rest:
        first = first.merge(part)
    return first


@given(st.integers(1, 120), st.integers(1, 20), st.sampled_from(FORMS), st.sampled_from([0, 0.4]))
def test_merged_moments_equal_the_definition(n, p, form, missing):
    rng = np.random.default_rng(n * p)
    X = rng.normal(3, 1, (n, p)) * (rng.random((n, p)) < 0.6)
    X[rng.random((n, p)) < missing] = np.nan
    codes, weight = rng.integers(3, size=n, dtype=np.int32), rng.random(n) * (rng.random(n) < 0.8)
    moments = merged(ArrayRows(form(X), codes, weight), n // 3 + 1, classes=3)
    assert moments.has_nan == np.isnan(X[weight > 0]).any()
    for found, members in ((moments, codes == np.arange(3)[:, None]), (moments.pooled(), np.ones((1, n)))):
        each = (members * weight)[:, :, None] * ~np.isnan(X)
        totals, values = each.sum(axis=1), np.nan_to_num(X)
        means = (each * values).sum(axis=1) / np.where(totals > 0, totals, 1)
        assert_allclose(found.total, members @ weight)
        assert_allclose(found.weight, totals, atol=1e-12)
        assert_allclose(found.mean, means, atol=1e-12)
        assert_allclose(found.squares, (each * (values - means[:, None]) ** 2).sum(axis=1), atol=1e-11)


@pytest.mark.parametrize("form", FORMS)
def test_offsets_and_outliers_cost_no_digits_and_a_constant_has_no_spread(form):
    rng = np.random.default_rng(0)
    X = np.column_stack([1.7e9 + rng.random(200), rng.random(200), np.full((200, 2), 0.1)])
    weight = rng.random(200)
    X[0, 1], weight[0], X[:3, 3] = 1e9, 1e-25, np.nan
    moments = merged(ArrayRows(form(X), None, weight), 70)
    for j in range(2):
        pairs = [(Fraction(w), Fraction(x)) for w, x in zip(weight, X[:, j], strict=True)]
        mean = sum(w * x for w, x in pairs) / sum(w for w, _ in pairs)
        assert_allclose(moments.squares[0, j], float(sum(w * (x - mean) ** 2 for w, x in pairs)), rtol=1e-13)
    assert moments.mean[0, 2:].tolist() == [0.1, 0.1]
    assert moments.variance[0, 2:].tolist() == [0, 0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("row", [0, 5])
@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (np.inf, "infinity"), (1e200, "too large")])
def test_the_pass_notices_unusable_values(form, row, value, words):
    X = np.ones((9, 3))
    X[row, 1] = value
    with pytest.raises(DataError, match=words):
        column_moments_of(ArrayRows(form(X)))
