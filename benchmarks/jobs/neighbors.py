"""Nearest neighbours. Each time covers the fit and the search, since methods divide the work differently."""

import numpy as np

from benchmarks import synthetic
from benchmarks.job import Job, imported, usual

K = 10


def searches(path, method="kneighbors", **parameters):
    def prepare(data):
        kind = imported(path)
        return lambda: getattr(kind(**parameters).fit(*data[:2]), method)(data[2])

    return prepare


def faiss(data):
    knn = imported("faiss.knn")
    return lambda: knn(data[2].astype(np.float32), data[0].astype(np.float32), K)


def pykdtree(data):
    tree = imported("pykdtree.kdtree.KDTree")
    return lambda: tree(data[0]).query(data[2], K)


def split(table, queries):
    X, y = table
    return X[queries:].copy(), y[queries:], X[:queries].copy()


def distance(power):
    """The mean distance to the rows that were found, measured afresh."""

    def loss(found, data):
        return np.linalg.norm(data[0][found[1][:2000]] - data[2][:2000, None], power, axis=2).mean()

    return loss


def cosine_distance(found, data):
    """For rows of unit length."""
    return (
        1 - data[0][found[1].ravel()].multiply(data[2][np.arange(found[1].size) // K]).sum() / found[1].size
    )


def nearest(**parameters):
    return usual("neighbors", "NearestNeighbors", action=searches, n_neighbors=K, n_jobs=-1, **parameters)


def search(name, n, p, queries, target=1.0, power=2, scale=np.asarray, **peers):
    def data():
        X, y = synthetic.groups(n + queries, p)
        return split((scale(X), y), queries)

    about = f"{n:,} × {p}, {queries:,} queries"
    return Job(f"neighbors-{name}", about, data, nearest(p=power) | peers, distance(power), target)


def classes():
    X, y = synthetic.groups(25_000, 16, 26)
    return *split((X, y), 5000), y[:5000]


def mostly_zero_rows(X):
    return X * (np.arange(len(X)) % 3 == 0)[:, None]


JOBS = [
    search("tiles", 100_000, 50, 8000, 2.5, faiss=faiss),
    search("tree", 500_000, 3, 200_000, 2, pykdtree=pykdtree),
    search("wide", 10_000, 784, 2000, faiss=faiss),
    search("middle", 50_000, 10, 5000, faiss=faiss, pykdtree=pykdtree),
    search("unscaled", 50_000, 30, 4000, scale=synthetic.unscaled, pykdtree=pykdtree),
    search("copies", 50_000, 30, 1000, scale=mostly_zero_rows),
    search("manhattan", 20_000, 50, 1000, power=1),
    Job(
        "neighbors-text",
        "20,000 × 60,000, sparse, cosine, 1,000 queries",
        lambda: split(synthetic.documents(21_000, 60_000), 1000),
        nearest(metric="cosine"),
        cosine_distance,
    ),
    Job(
        "neighbors-vote",
        "20,000 × 16, 26 classes, 5,000 queries",
        classes,
        usual("neighbors", "KNeighborsClassifier", action=searches, method="predict", n_jobs=-1),
        lambda predicted, data: np.mean(predicted != data[3]),
    ),
]
