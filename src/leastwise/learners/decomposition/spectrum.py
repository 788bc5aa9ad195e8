"""Eigenvalues and eigenvectors of centred products, and how many of them to keep."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import gammaln

from leastwise.record import Floats

EPSILON = float(np.finfo(np.float64).eps)
# An eigenvalue has an error of about ε times the largest, so below this share half its digits are gone.
RESOLVED = 1e-8

Wanted = int | float | Literal["mle"]
"""A count of components, a share of the variance, or Minka's estimate."""


class Spectrum(NamedTuple):
    """Eigenvalues in falling order, with an eigenvector in each row."""

    values: Floats
    vectors: Floats

    def first(self, count: int) -> "Spectrum":
        return Spectrum(self.values[:count], self.vectors[:count])

    def is_resolved(self, count: int) -> bool:
        return count == 0 or bool(self.values[count - 1] > RESOLVED * self.values[0])


def lanczos_steps(count: int) -> int:
    """About how many products `by_lanczos` takes."""
    return 4 * count + 80


def by_lanczos(multiply: Callable[[Floats], Floats], size: int, count: int, trace: float) -> Spectrum:
    """The top eigenpairs of a positive semidefinite operator, to nearly full precision.

    One Lanczos sequence sees only one direction of a repeated eigenvalue. So a fresh one then
    searches the rest of the space, and any larger eigenvalue that it finds takes the smallest's place.
    """
    rng = np.random.default_rng(0)

    def top(operator: Callable[[Floats], Floats], wanted: int, tolerance: float) -> Spectrum:
        linear = LinearOperator((size, size), lambda vector: operator(vector.ravel()) / trace, dtype=float)
        basis = min(size, max(2 * wanted + 1, wanted + 20))
        values, vectors = eigsh(linear, wanted, which="LA", ncv=basis, tol=tolerance, rng=rng)
        return Spectrum(values[::-1] * trace, np.ascontiguousarray(vectors.T[::-1]))

    def rest(vector: Floats) -> Floats:
        product = multiply(vector - (found.vectors @ vector) @ found.vectors)
        return product - (found.vectors @ product) @ found.vectors

    if trace == 0:
        return Spectrum(np.zeros(count), np.eye(count, size))
    found = top(multiply, count, 1e-11)
    while trace - found.values.sum() > (bar := found.values[-1] * (1 + 1e-9) + 1e-13 * trace):
        if top(rest, 1, 0.1).values[0] <= bar:
            break
        missed = top(rest, 1, 1e-11)
        values, vectors = np.append(found.values, missed.values), np.vstack([found.vectors, missed.vectors])
        order = np.argsort(-values, kind="stable")[:count]
        found = Spectrum(values[order], vectors[order])
    return Spectrum(np.where(found.values > 8 * EPSILON * trace, found.values, 0.0), found.vectors)


def of_products(products: Floats, wanted: Wanted) -> Spectrum:
    """At least the wanted eigenpairs of a symmetric matrix."""
    size = len(products)
    if isinstance(wanted, int) and wanted > 0 and 2 * lanczos_steps(wanted) < size:
        columns = np.asfortranarray(products.T)
        return by_lanczos(lambda v: scipy.linalg.blas.dsymv(1.0, columns, v), size, wanted, products.trace())
    if isinstance(wanted, int) and 0 < wanted < size / 6:
        values, vectors = scipy.linalg.eigh(
            products, subset_by_index=(size - wanted, size - 1), check_finite=False
        )
    else:
        values, vectors = np.linalg.eigh(products)
    return Spectrum(np.maximum(values[::-1], 0.0), vectors.T[::-1])


def of_factor(factor: Floats, *, complete: bool = False) -> Spectrum:
    """The eigenpairs of FᵀF, from F itself, in which small ones keep twice as many digits."""
    _, singular, vectors = scipy.linalg.svd(factor, full_matrices=complete, check_finite=False)
    return Spectrum(np.pad(singular**2, (0, len(vectors) - len(singular))), vectors)


def of_graded_products(products: Floats) -> Spectrum:
    """All eigenpairs of centred products whose columns differ widely in scale, or depend on each other.

    Cholesky's factor is taken in units of each column's spread, where rank can be judged and nothing
    is lost to scale. Eigenvalues beyond the rank are exactly zero.
    """
    size, spread = len(products), np.sqrt(np.maximum(products.diagonal(), 0.0))
    unit = np.where(spread > 0, spread, np.inf)
    upper, pivots, rank, _ = scipy.linalg.lapack.dpstrf(
        products / unit / unit[:, None], tol=32 * size * EPSILON
    )
    if rank == 0:
        return Spectrum(np.zeros(size), np.eye(size))
    factor = np.empty((rank, size))
    factor[:, pivots - 1] = np.triu(upper[:rank])
    order = np.argsort(-spread, kind="stable")  # reflections keep small columns accurate if these come last
    values, vectors = of_factor((factor * spread)[:, order], complete=True)
    return Spectrum(values, vectors[:, np.argsort(order)])


def _log_evidence(variances: Floats, rank: int, n: int) -> float:
    """Minka's (2000) Laplace approximation to the evidence for probabilistic PCA of this rank."""
    p, kept, noise = len(variances), variances[:rank], variances[rank:].mean()
    fitted, halves = np.append(kept, np.full(p - rank, noise)), (p - np.arange(rank)) / 2
    prior = (gammaln(halves) - halves * np.log(np.pi)).sum() - rank * np.log(2)
    angles = p * rank - rank * (rank + 1) / 2
    curvature = (kept[:, None] - variances) * (1 / fitted - 1 / kept[:, None])
    later = np.arange(rank)[:, None] < np.arange(p)
    volume = np.log(np.maximum(curvature[later], EPSILON**2)).sum() + (angles + rank) * np.log(
        n / (2 * np.pi)
    )
    return float(prior - n / 2 * np.log(fitted).sum() - volume / 2)


def count_of(wanted: Wanted, values: Floats, trace: float, n_rows: int) -> int:
    """How many components to keep. For a share or Minka's estimate, `values` must reach far enough."""
    if isinstance(wanted, int):
        return wanted
    rank = max(1, int(np.count_nonzero(values)))
    if isinstance(wanted, float):
        return min(int(values.cumsum().searchsorted(wanted * trace, side="right")) + 1, rank)
    if rank < len(values) or rank == 1:  # the rows lie exactly in a subspace, so its evidence is infinite
        return rank
    return max(range(1, rank), key=lambda candidate: _log_evidence(values, candidate, n_rows))
