"""Tables like a given one, but with no clusters, to compare it with.

A measured column keeps its skew and tails, loses all but one peak, and keeps its rank correlations
with the others (after Helgeson and Bair's unimodal reference). A discrete column, such as a category,
keeps its frequencies and is shuffled.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from leastwise.record import Floats, Integers
from leastwise.tables.steps import Feature

MEASURED = -1
_MOST_STEPS = 12


def _is_stepped(values: Floats) -> bool:
    """Whether a number takes only a few, evenly spread values, as a rating or a small count does."""
    distinct, counts = np.unique(values, return_counts=True)
    common = counts >= 0.02 * len(values)
    gaps = np.diff(distinct[common])
    if len(distinct) >= len(values) / 4 or counts[common].sum() < 0.8 * len(values):
        return False
    return len(gaps) == 0 or bool(len(gaps) < _MOST_STEPS and gaps.max() <= 8 * gaps.min())


def discrete_units(X: Floats, features: Sequence[Feature]) -> Integers:
    """MEASURED for a measured feature. Others get a number, shared by the levels of one category."""
    units: dict[object, int] = {}

    def unit(feature: Feature, values: Floats) -> int:
        if feature.role == "value" and not _is_stepped(values):
            return MEASURED
        return units.setdefault(feature if feature.role == "term" else feature[:2], len(units))

    return np.array(list(map(unit, features, X.T)))


def _single_peaked_gaps(ordered: Floats) -> Floats:
    """The gaps between sorted values, evened out so that they shrink towards one peak and then grow."""
    gaps, window = np.diff(ordered), max(1, len(ordered) // 4)
    peak = int((ordered[window:] - ordered[:-window]).argmin()) + window // 2
    sides = isotonic_regression(gaps[:peak], increasing=False), isotonic_regression(gaps[peak:])
    return np.concatenate([side.x for side in sides])


def _drawn_values(gaps: Floats, spreads: Floats, rng: np.random.Generator) -> Floats:
    """Sorted columns with these gaps on average, which vary as a sample's do. Tails and spreads are kept."""
    values, tail = np.vstack([np.zeros(gaps.shape[1]), gaps]), 1 + len(gaps) // 25
    values[tail + 1 : -tail] *= rng.standard_exponential(values[tail + 1 : -tail].shape)
    values = values.cumsum(axis=0)
    return (values - values.mean(axis=0)) * (spreads / np.where(spreads > 0, values.std(axis=0), 1.0))


def references(X: Floats, units: Integers, rng: np.random.Generator) -> Iterator[Floats]:
    """An endless supply of tables without clusters."""
    n, measured = len(X), np.flatnonzero(units == MEASURED)
    shuffled = X[rng.permutation(n)][:, measured]  # so that ties are broken at random
    order = shuffled.argsort(axis=0, kind="stable")
    normal, values = np.empty(order.shape), np.take_along_axis(shuffled, order, axis=0)
    np.put_along_axis(normal, order, ndtri((np.arange(n) + 0.5) / n)[:, None], axis=0)
    factor = np.linalg.qr(normal, mode="r")
    gaps = np.array([_single_peaked_gaps(column) for column in values.T]).reshape(-1, n - 1).T
    discrete = [np.flatnonzero(units == unit) for unit in range(units.max() + 1)]
    while True:
        table, placed = np.empty_like(X), np.empty_like(values)
        # A random orthonormal frame gives Gaussian rows with exactly the sample's correlations.
        gaussian = np.linalg.qr(rng.standard_normal((n, len(factor)))).Q @ factor
        np.put_along_axis(
            placed, gaussian.argsort(axis=0), _drawn_values(gaps, values.std(axis=0), rng), axis=0
        )
        table[:, measured] = placed
        for columns in discrete:
            table[:, columns] = X[np.ix_(rng.permutation(n), columns)]
        yield table
