"""Principal components."""

import numpy as np
from scipy import sparse

from benchmarks import synthetic
from benchmarks.job import Job, predicts, usual


def lost_variance(model, data):
    """Minus the variance that the components capture, once they are made exactly orthonormal."""
    basis = np.linalg.qr(np.asarray(model.components_, np.float64).T).Q
    X = data[0]
    return -((X if sparse.issparse(X) else X - X.mean(axis=0)) @ basis).var(axis=0).sum()


def job(name, about, data, components, **options):
    contenders = usual("decomposition", "PCA", n_components=components, random_state=0)
    return Job(name, about, data, contenders, lost_variance, **options)


def columns(n, p, change=np.asarray):
    return lambda: (change(synthetic.correlated_columns(np.random.default_rng(15), n, p) + 3),)


def factors(n, p):
    """Forty factors of falling strength, in noise."""
    rng = np.random.default_rng(16)
    signal = (rng.standard_normal((n, 40)) / np.arange(1, 41)) @ rng.standard_normal((40, p))
    return (signal + rng.standard_normal((n, p)),)


def with_queries():
    (X,) = columns(250_000, 200)()
    return X[:5000], None, X


JOBS = [
    job("pca", "250k × 200, 20 components", columns(250_000, 200), 20, target=2, memory_share=0.6),
    job("pca-small", "150 × 4, 2 components", columns(150, 4), 2),
    job("pca-float32", "100k × 200 float32, 20 components", columns(100_000, 200, np.float32), 20),
    job(
        "pca-unscaled",
        "100k × 50 unscaled, column-major, all components",
        columns(100_000, 50, lambda X: np.asfortranarray(synthetic.unscaled(X))),
        None,
    ),
    job("pca-wide", "500 × 20k, 10 components", lambda: factors(500, 20_000), 10),
    job("pca-square", "5k × 4k, 10 components", lambda: factors(5000, 4000), 10),
    job("pca-share", "3k × 800, 90% of the variance", lambda: factors(3000, 800), 0.9),
    job(
        "pca-sparse",
        "30k × 20k sparse text, 20 components",
        lambda: synthetic.documents(30_000, 20_000)[:1],
        20,
    ),
    Job(
        "pca-transform",
        "250k × 200, 20 components",
        with_queries,
        usual(
            "decomposition",
            "PCA",
            action=lambda path, **given: predicts(path, "transform", **given),
            n_components=20,
        ),
        lambda scores, data: -scores.var(axis=0).sum(),
    ),
]
