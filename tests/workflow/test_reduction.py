import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import leastwise
from leastwise.errors import UsageError

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(200, 2)) @ RNG.normal(size=(2, 5)) + 0.2 * RNG.normal(size=(200, 5))) * [
    1,
    1e4,
    3,
    0.1,
    9,
]
TABLE = pl.DataFrame({"id": [f"r{i}" for i in range(200)]} | dict(zip("abcde", X.T, strict=True)))


@pytest.mark.parametrize(("scale", "matrix"), [(True, np.corrcoef(X.T)), (False, np.cov(X.T))])
def test_components_are_those_of_the_correlations_or_covariances(scale, matrix):
    found = leastwise.reduce(TABLE, 3, scale=scale)
    values, vectors = np.linalg.eigh(matrix)
    assert_allclose(found.shares, values[:1:-1] / values.sum(), rtol=1e-6)
    assert_allclose(np.abs(found.loadings.drop("feature")), np.abs(vectors[:, :1:-1]), atol=1e-6)
    assert found.frame.columns == ["id", "PC1", "PC2", "PC3"]


def test_a_share_of_the_variance_sets_the_count():
    assert [len(leastwise.reduce(TABLE, variance=share).shares) for share in (None, 0.3, 1)] == [2, 1, 5]


def test_a_table_without_identifiers_gives_the_scores_alone():
    assert leastwise.reduce(TABLE.drop("id"), 1).frame.shape == (200, 1)


def test_a_saved_reduction_scores_new_rows(tmp_path):
    found = leastwise.reduce(TABLE, keep=["b"])
    leastwise.save(found, tmp_path / "scores.lw")
    assert_allclose(leastwise.predict(tmp_path / "scores.lw", TABLE[:9], keep=["b"]).frame, found.frame[:9])
    assert "Loadings" in leastwise.show(tmp_path / "scores.lw").to_html()


@pytest.mark.parametrize(
    "options", [{"components": 6}, {"components": 0}, {"variance": 90}, {"components": 2, "variance": 0.5}]
)
def test_impossible_requests_are_refused(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        leastwise.reduce(TABLE, **options)
