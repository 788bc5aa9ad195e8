"""Principal components, by whichever of three exact routes is cheapest for the shape of the rows.

With Z the centred rows, the components are the eigenvectors of ZᵀZ. Tall rows give ZᵀZ in one pass.
Wide rows in memory give the smaller ZZᵀ. When both sides are long, Lanczos's method needs only
products ZᵀZv, one pass each, and sparse rows stay sparse.
"""

import functools
from typing import Any

import numpy as np
import scipy.linalg

from leastwise.compute.kernel import summing_kernel
from leastwise.compute.threads import parallel_fold, parallel_map, spans
from leastwise.learners.decomposition import spectrum
from leastwise.learners.decomposition.model import Projection
from leastwise.learners.decomposition.spectrum import Spectrum, Wanted
from leastwise.optimize.certificate import Progress, unwatched
from leastwise.record import Floats
from leastwise.rows.access import add_row, read_rows, row_dot
from leastwise.rows.column_moments import column_moments_of
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, to_dense
from leastwise.rows.moments import Moments, moments_of
from leastwise.rows.source import ArrayRows, Batch, Rows, Sums

_STAGED = 8  # rows centred at once: a whole cache line of a column-major matrix
_COLUMNS = 512  # of wide rows, centred at once


def _projection(mean: Floats, found: Spectrum, trace: float, n: int) -> Projection:
    """Signs are fixed by making each component's largest entry positive; of near equals, the first."""
    sizes = np.abs(found.vectors)
    largest = (sizes >= (1 - 1e-9) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    signs = np.sign(found.vectors[np.arange(len(sizes)), largest])
    components, divisor = np.multiply(found.vectors, signs[:, None], out=sizes), max(1, n - 1)
    return Projection(mean, np.ascontiguousarray(components), found.values / divisor, trace / divisor, n)


def _from_centred_rows(X: Matrix, mean: Floats, trace: float, wanted: Wanted) -> Projection:
    """The slow and sure way: a singular value decomposition of Z."""
    (n, p), centred = X.shape, to_dense(X) - mean
    centred -= centred.mean(axis=0)  # what the rounding of a large mean left
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    order = np.argsort(-spread, kind="stable")
    values, vectors = spectrum.of_factor(centred[:, order])
    # A component is null if it is no more than the rounding of the columns that it is made of.
    rounding = max(n, p) * spectrum.EPSILON * (np.abs(vectors) @ spread[order])
    values[np.logical_or.accumulate(values <= rounding**2) | (np.arange(len(values)) >= n - 1)] = 0.0
    count = spectrum.count_of(wanted, values, trace, n)
    return _projection(mean, Spectrum(values[:count], vectors[:count, np.argsort(order)]), trace, n)


def from_moments(moments: Moments, wanted: Wanted, rows: Rows | None = None) -> Projection:
    """The components of summarised rows. If they are given too, and are few, they settle faint components."""
    n, trace = round(moments.weight), float(moments.products.trace())
    found = spectrum.of_products(moments.products, wanted)
    needed = len(found.values) if wanted == "mle" else spectrum.count_of(wanted, found.values, trace, n)
    if not found.is_resolved(needed):
        if isinstance(rows, ArrayRows) and not rows.is_sparse and n < max(10 * rows.n_columns, 1000):
            return _from_centred_rows(rows.whole().X, moments.mean, trace, wanted)
        found = spectrum.of_graded_products(moments.products)
    return _projection(moments.mean, found.first(spectrum.count_of(wanted, found.values, trace, n)), trace, n)


def _from_row_products(X: Matrix, mean: Floats, trace: float, wanted: Wanted) -> Projection:
    """If u is an eigenvector of ZZᵀ, then Zᵀu is one of ZᵀZ."""
    n, p = X.shape
    columns: Any = X.to_scipy().tocsc() if isinstance(X, Sparse) else X

    def blocks(span: slice) -> list[slice]:
        return [slice(j, min(j + _COLUMNS, span.stop)) for j in range(span.start, span.stop, _COLUMNS)]

    def centred(block: slice) -> Floats:
        return (columns[:, block].toarray() if isinstance(X, Sparse) else columns[:, block]) - mean[block]

    def products(span: slice) -> Floats:
        return functools.reduce(np.ndarray.__iadd__, (Z @ Z.T for Z in map(centred, blocks(span))))

    parts = spans(p, n * (1 + n / 32), least=_COLUMNS)
    gram: Floats = parallel_fold(products, parts, lambda total, part: total + part, np.zeros(1))
    gram -= gram.mean(axis=0)  # centre again, for what the rounding of a large mean left
    gram -= gram.mean(axis=1, keepdims=True)
    found = spectrum.of_products(gram, wanted)
    count = spectrum.count_of(wanted, found.values, trace, n)
    real = min(count, n - 1)  # centring leaves no variance for the last
    if not found.is_resolved(real):
        return _from_centred_rows(X, mean, trace, wanted)
    left = found.vectors[:real] - found.vectors[:real].mean(axis=1, keepdims=True)
    left /= np.sqrt(found.values[:real, None])
    vectors = np.zeros((count, p))

    def fill(span: slice) -> None:
        for block in blocks(span):
            vectors[:real, block] = left @ centred(block)

    parallel_map(fill, spans(p, n * (1 + real / 16), least=_COLUMNS))
    if real < count:  # any direction across the others will do: start from the axis that they cover least
        vectors[real, np.einsum("ij,ij->j", vectors, vectors).argmin()] = 1.0
        vectors[real] -= (vectors[:real] @ vectors[real]) @ vectors[:real]
        vectors[real] /= scipy.linalg.norm(vectors[real])
    return _projection(mean, Spectrum(np.pad(found.values[:real], (0, count - real)), vectors), trace, n)


@summing_kernel
def _dense_product(X: Floats, mean: Floats, vector: Floats, product: Floats) -> None:
    staged = np.empty((_STAGED, X.shape[1]))
    step = 1 if X.strides[1] == X.itemsize else _STAGED
    for first in range(0, len(X), step):
        count = min(step, len(X) - first)
        read_rows(X, first, count, mean, staged)
        for i in range(count):
            add_row(staged, i, row_dot(staged, i, vector), product)


@summing_kernel
def _sparse_product(X: Sparse, shift: float, vector: Floats, product: Floats) -> float:
    total = 0.0
    for i in range(X.shape[0]):
        score = row_dot(X, i, vector) - shift
        add_row(X, i, score, product)
        total += score
    return total


def _centred_product(batch: Batch, mean: Floats, vector: Floats, shift: float) -> Sums:
    """ZᵀZv as a vector and a multiple of the mean to take from it. `shift` is mean·v."""
    product = np.zeros(len(mean))
    if isinstance(batch.X, Sparse):
        return Sums((product, _sparse_product(batch.X, shift, vector, product)))
    _dense_product(batch.X, mean, vector, product)
    return Sums((product, 0.0))


def _by_lanczos(rows: Rows, mean: Floats, trace: float, count: int, progress: Progress) -> Spectrum:
    least = max(64, rows.n_columns // 4 if rows.is_sparse else 0, min(rows.n_rows // 8, 4096))

    def multiply(vector: Floats) -> Floats:
        vector = np.array(vector)
        summary = functools.partial(_centred_product, mean=mean, vector=vector, shift=float(mean @ vector))
        product, total = rows.reduce(summary, work=2, least=least)
        progress()
        return product - total * mean

    return spectrum.by_lanczos(multiply, rows.n_columns, count, trace)


def _lanczos_is_cheaper(rows: Rows, count: int) -> bool:
    """In rough nanoseconds: each product streams the rows, while ZᵀZ or ZZᵀ is taken in fast dense tiles."""
    n, p = rows.n_rows, rows.n_columns
    if not 0 < count < min(n, p) / 4:
        return False
    if not isinstance(rows, ArrayRows):  # a pass may read a file, so take one while ZᵀZ fits in memory
        return p > 8000
    side, steps = min(n, p), spectrum.lanczos_steps(count)
    entries = entries_per_row(rows.whole().X) if rows.is_sparse else p
    one_product = n * entries * (0.8 if rows.is_sparse else 0.25) + p * count + 50_000
    gram = n * p * side / 160 if n < p else min(n * p * p / 160, n * entries**2) + 30 * p * p
    return steps * one_product < gram + min(steps * side**2 / 8, side**3 / 20)


def principal_components(
    rows: Rows, wanted: Wanted, progress: Progress = unwatched
) -> tuple[Projection, Moments | None]:
    """The components, and the moments if they came from those. It refuses NaN and infinity."""
    n, p = rows.n_rows, rows.n_columns
    count = wanted if isinstance(wanted, int) else 32 if isinstance(wanted, float) and min(n, p) > 2000 else 0
    is_wide = n < p and isinstance(rows, ArrayRows)
    if is_wide or _lanczos_is_cheaper(rows, count):
        columns = column_moments_of(rows)
        mean, trace = columns.mean[0], float(columns.squares.sum())
        while _lanczos_is_cheaper(rows, count):
            found = _by_lanczos(rows, mean, trace, count, progress)
            if isinstance(wanted, int) or found.values.sum() > float(wanted) * trace:
                kept = found.first(spectrum.count_of(wanted, found.values, trace, n))
                return _projection(mean, kept, trace, n), None
            # The variance still missing needs at least this many more.
            missing = (float(wanted) * trace - found.values.sum()) / (found.values[-1] or trace or 1.0)
            count = max(2 * count, count + int(missing))
        if is_wide and isinstance(rows, ArrayRows):
            return _from_row_products(rows.whole().X, mean, trace, wanted), None
    moments = moments_of(rows)
    return from_moments(moments, wanted, rows), moments
