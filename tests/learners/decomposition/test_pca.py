import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats

from leastwise import PCA
from leastwise.errors import UsageError
from leastwise.learners.decomposition import pca
from leastwise.learners.decomposition.spectrum import by_lanczos


def with_spectrum(n, p, singular, seed=0):
    """Centred rows with exactly these singular values, and their components."""
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(np.column_stack([np.ones(n), rng.normal(size=(n, len(singular)))])).Q[:, 1:]
    components = np.linalg.qr(rng.normal(size=(p, len(singular)))).Q.T
    return left * singular @ components, components


def assert_same_lines(found, true, atol):
    assert_allclose(found, true * np.sign((found * true).sum(axis=1, keepdims=True)), atol=atol)


@pytest.fixture(params=[False, True], ids=["direct", "lanczos"])
def either_route(request, monkeypatch):
    monkeypatch.setattr(pca, "_lanczos_is_cheaper", lambda rows, count: request.param and count > 0)


@given(st.integers(2, 25), st.integers(1, 25), st.booleans())
def test_all_components_are_an_orthonormal_basis_that_decorrelates(n, p, as_sparse):
    X = np.random.default_rng(n * p).integers(0, 3, (n, p)) * 1.0
    rows = sparse.csr_array(X) if as_sparse else X
    model = PCA().fit(rows)
    scores, k = model.transform(rows), min(n, p)
    assert_allclose(model.components_ @ model.components_.T, np.eye(k), atol=1e-10)
    assert_allclose(scores.T @ scores, np.diag(model.singular_values_**2), atol=1e-9)
    assert_allclose(model.inverse_transform(scores), X, atol=1e-10)
    assert (np.diff(model.explained_variance_) <= 0).all()
    assert (model.components_.max(axis=1) >= -model.components_.min(axis=1) - 1e-9).all()


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(400, 120), (120, 400)])
def test_a_flat_spectrum_is_resolved(either_route, form, shape):
    singular = np.linspace(1.1, 1, 100)
    X, components = with_spectrum(*shape, singular)
    model = PCA(5).fit(form(X + 2))
    assert_allclose(model.singular_values_, singular[:5], rtol=1e-10)
    assert_allclose(model.explained_variance_ratio_, singular[:5] ** 2 / (singular @ singular), rtol=1e-10)
    assert_same_lines(model.components_, components[:5], atol=1e-7)


@pytest.mark.parametrize("shape", [(300, 40), (40, 300)])
def test_a_large_offset_changes_nothing(either_route, shape):
    X = np.random.default_rng(1).integers(-9, 9, shape) * 1.0
    near, far = PCA(4).fit(X), PCA(4).fit(X + 1.7e9)
    assert_allclose(far.components_, near.components_, atol=1e-9)
    assert_allclose(far.explained_variance_, near.explained_variance_, rtol=1e-11)
    assert_allclose(far.transform(X + 1.7e9), near.transform(X), atol=1e-5)


@pytest.mark.parametrize("n", [50, 3000])
def test_whitening_holds_for_columns_of_very_different_scale(n):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(n, 6)) @ rng.normal(size=(6, 6)) * [1e-5, 1e6, 1, 1e-3, 1e4, 1e2]
    assert_allclose(np.cov(PCA(whiten=True).fit_transform(X).T), np.eye(6), atol=1e-7)


@pytest.mark.parametrize("shape", [(60, 12), (13, 60)])
def test_faint_components_of_few_rows_keep_their_digits(shape):
    singular = np.logspace(0, -10, 12)
    assert_allclose(PCA(12).fit(with_spectrum(*shape, singular)[0]).singular_values_, singular, rtol=1e-4)


@pytest.mark.parametrize("n", [30, 3000])
def test_whitening_does_not_blow_up_a_component_without_variance(n):
    X = np.random.default_rng(3).normal(size=(n, 3))
    X = np.column_stack([X, X[:, 0] - X[:, 1], np.full(n, 0.1)])
    model = PCA(whiten=True).fit(X)
    assert_allclose(np.cov(model.transform(X).T), np.diag([1, 1, 1, 0, 0]), atol=1e-9)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-9)


def test_lanczos_finds_every_copy_of_a_repeated_eigenvalue():
    values = np.concatenate([np.full(6, 2.0), np.linspace(1.5, 0, 500)])
    found = by_lanczos(lambda vector: values * vector, len(values), 8, values.sum())
    assert_allclose(found.values, values[:8])
    assert_allclose(found.vectors @ found.vectors.T, np.eye(8), atol=1e-9)


@pytest.mark.parametrize("rank", [0, 2])
def test_more_components_than_the_rank(either_route, rank):
    X = with_spectrum(200, 90, np.array([3.0, 2.0][:rank]))[0]
    model = PCA(4).fit(X)
    assert_allclose(model.singular_values_, [3, 2, 0, 0] if rank else 0, atol=1e-12)
    assert_allclose(model.components_ @ model.components_.T, np.eye(4), atol=1e-9)


def test_a_share_keeps_the_fewest_components_that_exceed_it():
    X = with_spectrum(50, 8, np.sqrt([5, 3, 1, 0.6, 0.4]))[0]
    assert [PCA(share).fit(X).n_components_ for share in (0.4, 0.79, 0.81, 0.99)] == [1, 2, 3, 5]


def test_minka_finds_the_planted_rank():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 12))
    assert PCA("mle").fit(X + 0.3 * rng.normal(size=X.shape)).n_components_ == 3
    assert PCA("mle").fit(X).n_components_ == 3


def test_partial_fits_equal_one_fit():
    X = np.random.default_rng(5).normal(size=(200, 6)) * np.arange(1, 7) + 1e6
    whole, parts = PCA(3).fit(X), PCA(3)
    for part in np.split(X, [1, 2, 50, 120]):
        parts.partial_fit(part)
    assert_allclose(parts.transform(X), whole.transform(X), atol=1e-8)
    assert_allclose(PCA(3).fit(X[:90]).partial_fit(X[90:]).components_, whole.components_, atol=1e-10)
    with pytest.raises(UsageError, match="cannot continue"):
        PCA(2).fit(X[:3]).partial_fit(X)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("k", [0, 2, 5])
def test_likelihood_is_that_of_the_stated_normal_distribution(k, whiten):
    X = np.random.default_rng(6).normal(size=(80, 5)) * np.arange(1, 6)
    model = PCA(k, whiten=whiten).fit(X)
    covariance = model.get_covariance()
    assert covariance.trace() == pytest.approx(X.var(axis=0, ddof=1).sum())
    assert_allclose(model.get_precision() @ covariance, np.eye(5), atol=1e-12)
    assert_allclose(model.score_samples(X), stats.multivariate_normal(model.mean_, covariance).logpdf(X))
