import numpy as np

from leastwise.rows.source import ArrayRows


def raw_table(n=200, classes=0, seed=0):
    """Correlated columns in very different units, one of them Unix seconds."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, 4)) + 0.7 * rng.normal(size=(n, 1))
    X = Z * [1e-2, 1, 30, 1e7] + [0, 5, 120, 1.7e9]
    if classes:
        return X, (Z @ rng.normal(size=(4, classes)) + rng.gumbel(size=(n, classes))).argmax(axis=1)
    return X, 1000 + Z @ [3.0, -2.0, 0.0, 1.0] + rng.normal(size=n)


def tame_table(n=60, p=3, classes=0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5
    y = X @ rng.normal(size=p) + rng.normal(size=n)
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


class Streamed:
    """Rows that can only be read in passes."""

    def __init__(self, rows: ArrayRows):
        self.n_rows, self.n_columns, self.is_sparse = rows.n_rows, rows.n_columns, rows.is_sparse
        self.reduce, self.sample, self.probe = rows.reduce, rows.sample, rows.probe
        self.batches = lambda size, seed: rows.batches(size)
