"""Seeded, generated inputs for the benchmark."""

import numpy as np
from scipy import signal, sparse

from leastwise.record import Array


def correlated_columns(rng: np.random.Generator, n: int, p: int, rho: float = 0.6) -> Array:
    """Standard normal columns, of which those k apart have correlation rho to the power k."""
    noise = rng.standard_normal((n, p))
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1.0], [1.0, -rho], noise, axis=1)


def unscaled(X: Array, seed: int = 0) -> Array:
    """The columns in units between 0.01 and 1,000, each off centre by a few of its standard deviations."""
    rng = np.random.default_rng(seed)
    return (X + rng.uniform(-5, 5, X.shape[1])) * 10 ** rng.uniform(-2, 3, X.shape[1])


def _outcome(rng: np.random.Generator, scores: Array, classes: int) -> Array:
    if classes:
        return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return scores[:, 0] + rng.standard_normal(len(scores))


def linear(
    n: int, p: int, *, active: int | None = None, classes: int = 0, rho: float = 0.6
) -> tuple[Array, Array]:
    """A noisy linear target, or classes drawn from a softmax, that depends on `active` of the columns."""
    rng = np.random.default_rng(11)
    X = correlated_columns(rng, n, p, rho)
    used = rng.choice(p, active or p, replace=False)
    coef = np.zeros((p, classes or 1))
    coef[used] = rng.normal(0, 2 / np.sqrt(len(used)), (len(used), classes or 1))
    return X, _outcome(rng, X @ coef, classes)


def nonlinear(n: int, p: int, *, classes: int = 0) -> tuple[Array, Array]:
    """A target with a wave, an interaction, a kink and a trend; classes are equal slices of it."""
    rng = np.random.default_rng(12)
    X = correlated_columns(rng, n, p, 0.3)
    wave, interaction, kink = np.sin(2 * X[:, 0]), X[:, 1] * X[:, 2], np.abs(X[:, 3])
    y = wave + interaction + kink + X[:, 4:10].sum(axis=1) / 2 + rng.normal(0, 0.4, n)
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def groups(n: int, p: int, k: int = 100) -> tuple[Array, Array]:
    """Overlapping Gaussian groups with a decaying spectrum in a random basis, and each row's group."""
    rng = np.random.default_rng(13)
    group = rng.integers(k, size=n)
    points = rng.standard_normal((n, p)) + rng.standard_normal((k, p))[group]
    basis = np.linalg.qr(rng.standard_normal((p, p))).Q
    return points @ (basis / np.sqrt(1 + np.arange(p) / 4)[:, None]), group


def documents(
    n: int, p: int, *, words: int = 80, classes: int = 2, counts: bool = False
) -> tuple[Array, Array]:
    """Sparse rows of word counts under Zipf's law, as TF-IDF of unit length unless `counts`."""
    rng = np.random.default_rng(14)
    rank = ((p + 10) / 10) ** rng.random(n * words) * 10 - 10  # density proportional to 1 / (rank + 10)
    columns = rng.permutation(p).astype(np.int32)[rank.astype(np.int64)]
    X = sparse.csr_matrix((np.ones(n * words), columns, np.arange(n + 1, dtype=np.int32) * words), (n, p))
    X.sum_duplicates()
    weighted = X.copy()
    weighted.data *= 1 + np.log((1 + n) / (1 + np.bincount(X.indices, minlength=p)))[X.indices]
    weighted.data /= np.repeat(np.sqrt(np.add.reduceat(weighted.data**2, X.indptr[:-1])), np.diff(X.indptr))
    y = _outcome(rng, weighted @ rng.normal(0, 3, (p, classes or 1)), classes)
    return X if counts else weighted, y
