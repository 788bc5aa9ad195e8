import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leastwise.learners.trees.ranks import rank_columns


@pytest.mark.parametrize("n", [50, 9000])
def test_ranks_count_distinct_values_however_many_there_are(n):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=k)[rng.permutation(n) % k] for k in (1, 2, 1023, 1024, 1025, n)])
    X = np.column_stack([X, rng.choice([-0.0, 0.0, -1, np.nan], n), np.full(n, np.nan)])
    ranks, highest, _ = rank_columns(X)
    for x, found, top in zip(X.T, ranks.reshape(-1, n), highest, strict=True):
        values = np.unique(x[~np.isnan(x)])
        assert_array_equal(found, np.where(np.isnan(x), 0, np.searchsorted(values, x) + 1))
        assert top == len(values)
