"""k-means."""

import numpy as np
from scipy import sparse

from benchmarks import synthetic
from benchmarks.job import OURS, REFERENCE, Job, imported, predicts, usual


def inertia(model, data):
    X, centres = data[0], np.asarray(model.cluster_centers_, np.float64)
    X = X.astype(np.float64) if sparse.issparse(X) else np.asarray(X, np.float64)
    if not sparse.issparse(X):
        X, centres = X - centres[0], centres - centres[0]
    return (X * X).sum() + ((centres**2).sum(axis=1) - 2 * (X @ centres.T)).min(axis=1).sum()


def from_first_rows(k, steps):
    def contender(path):
        def prepare(data):
            kind, X = imported(path), data[0]
            start = X[:k].toarray() if sparse.issparse(X) else X[:k].copy()
            return lambda: kind(k, init=start, n_init=1, max_iter=steps, tol=0).fit(X)

        return prepare

    paths = {OURS: "leastwise", REFERENCE: "sklearn.cluster", "intelex": "sklearnex.cluster"}
    return {name: contender(f"{path}.KMeans") for name, path in paths.items()}


def defaults(name, about, data, k, estimator="KMeans", **options):
    contenders = usual("cluster", estimator, intelex=estimator == "KMeans", n_clusters=k, random_state=0)
    # Each finds another local optimum, and these differ by up to a hundredth.
    return Job(name, about, data, contenders, inertia, slack=0.01, **options)


def groups(n, p, k=100, change=np.asarray):
    return lambda: (change(synthetic.groups(n, p, k)[0]),)


def with_queries():
    X = synthetic.groups(300_000, 40)[0]
    return X[:5000], None, X


JOBS = [
    Job(
        "kmeans-steps",
        "300k × 40, k = 64, 50 steps from given centres",
        groups(300_000, 40),
        from_first_rows(64, 50),
        inertia,
        target=5,
        memory_share=0.6,
    ),
    defaults("kmeans-defaults", "300k × 40, k = 50", groups(300_000, 40), 50, target=4, memory_share=0.6),
    Job(
        "kmeans-noise",
        "100k × 20 without groups, k = 32, 30 steps",
        lambda: (np.random.default_rng(0).random((100_000, 20)),),
        from_first_rows(32, 30),
        inertia,
    ),
    defaults("kmeans-small", "150 × 4, k = 3", groups(150, 4, 3), 3),
    defaults("kmeans-colours", "200k × 3 float32, k = 16", groups(200_000, 3, 30, np.float32), 16),
    defaults("kmeans-wide", "3k × 2k, k = 10", groups(3000, 2000, 20), 10),
    defaults("kmeans-many", "20k × 16, k = 500", groups(20_000, 16, 700), 500),
    defaults(
        "kmeans-unscaled",
        "50k × 30 unscaled, column-major, k = 8",
        groups(50_000, 30, 10, lambda X: np.asfortranarray(synthetic.unscaled(X))),
        8,
    ),
    defaults(
        "kmeans-sparse", "20k × 20k sparse text, k = 20", lambda: synthetic.documents(20_000, 20_000)[:1], 20
    ),
    defaults("kmeans-minibatch", "300k × 40, k = 50", groups(300_000, 40), 50, "MiniBatchKMeans"),
    Job(
        "kmeans-predict",
        "300k × 40, k = 50",
        with_queries,
        usual(
            "cluster",
            "KMeans",
            action=predicts,
            n_clusters=50,
            init=synthetic.groups(50, 40)[0],
            n_init=1,
            tol=0,
        ),
        lambda labels, data: sum(
            data[2][labels == c].var(axis=0).sum() * (labels == c).sum() for c in np.unique(labels)
        ),
    ),
]
