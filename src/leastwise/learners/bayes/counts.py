"""Counts and flags: the multinomial and Bernoulli likelihoods, both of which are linear in the row."""

import functools
from typing import Any

import numpy as np

from leastwise.compute.kernel import kernel, summing_kernel
from leastwise.compute.threads import parallel_map, spans
from leastwise.errors import DataError
from leastwise.learners.linear.model import Linear
from leastwise.record import Floats, Integers, Record, require, require_array
from leastwise.rows.access import entry, row_entries
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, readonly, take_rows
from leastwise.rows.source import Batch, Rows

_FEW_CLASSES = 4


@kernel
def _add_counts(X: Matrix, codes: Integers, weight: Floats, threshold: float, sums: Floats) -> bool:
    """Add each row to the sums of its class, as 0 or 1 unless `threshold` is NaN. False on a bad value."""
    good, as_flags = True, not np.isnan(threshold)
    for i in range(len(codes)):
        own, w = sums[codes[i]], weight[i]
        if w == 0:
            continue
        if as_flags:
            for k in row_entries(X, i):
                j, x = entry(X, i, k)
                own[j] += w if x > threshold else 0.0
                good &= abs(x) < np.inf
        else:
            for k in row_entries(X, i):
                j, x = entry(X, i, k)
                own[j] += w * x
                good &= x >= 0
    return good


@summing_kernel
def _weigh(X: Matrix, coef: Floats, threshold: float, out: Floats) -> None:
    """out = X·coefᵀ, with X as 0 or 1 unless `threshold` is NaN."""
    as_flags = not np.isnan(threshold)
    for i in range(len(out)):
        for c in range(len(coef)):
            total = 0.0
            for k in row_entries(X, i):
                j, x = entry(X, i, k)
                total += coef[c, j] * ((1.0 if x > threshold else 0.0) if as_flags else x)
            out[i, c] = total


def _or_nan(threshold: float | None) -> float:
    return np.nan if threshold is None else float(threshold)


class ClassCounts(Record):
    """The weight of each class, and the weighted sum of each column within it."""

    total: Floats
    sums: Floats
    usable: bool = True

    @classmethod
    def of(cls, batch: Batch, classes: int, threshold: float | None = None) -> "ClassCounts":
        sums, codes = np.zeros((classes, batch.X.shape[1])), batch.targets()
        usable = _add_counts(batch.X, codes, batch.weights(), _or_nan(threshold), sums)
        return cls(batch_totals(batch, classes), sums, usable)

    def merge(self, other: "ClassCounts") -> "ClassCounts":
        return ClassCounts(self.total + other.total, self.sums + other.sums, self.usable and other.usable)

    def check(self) -> None:
        require_array(self.total, np.float64, None)
        require_array(self.sums, np.float64, len(self.total), None)


def batch_totals(batch: Batch, classes: int) -> Floats:
    return np.bincount(batch.targets(), batch.weight, classes).astype(np.float64)


def least_batch(rows: Rows, classes: int) -> int:
    """The fewest rows that repay zeroing and merging a table of every class and column."""
    return max(1, classes * (rows.n_columns // 4 if rows.is_sparse else 32))


def counts_of(rows: Rows, classes: int, threshold: float | None) -> ClassCounts:
    """The counts of all rows, in one pass that also checks their values."""
    summarise = functools.partial(ClassCounts.of, classes=classes, threshold=threshold)
    counts = rows.reduce(summarise, least=least_batch(rows, classes))
    if not (counts.usable and np.isfinite(counts.sums.sum())):
        rows.require_finite()
        raise DataError(
            "Negative values in data passed to naive Bayes, which needs counts that have a finite sum. "
            "Use GaussianNB for measurements."
        )
    return counts


def log_shares(counts: Floats, totals: Floats, choices: Any) -> Floats:
    """ln(counts / totals). Where the total is zero, each of the choices has an equal share."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = counts / totals
        return np.log(shares if totals.all() else np.where(totals > 0, shares, 1 / choices), out=shares)


class Events(Record):
    """A log-likelihood that is linear in the row, once `threshold` (if any) has turned it into flags.

    Without smoothing an event can have no chance at all. `impossible` counts such events, so that
    `evidence` stays finite and an event that did not happen adds 0 rather than 0·∞.
    """

    evidence: Linear
    impossible: Linear | None
    threshold: float | None

    @classmethod
    def of(cls, present: Floats, absent: Floats | None = None, threshold: float | None = None) -> "Events":
        """Σⱼ xⱼ·presentⱼ + (1 − xⱼ)·absentⱼ, from log-probabilities of shape (classes, columns)."""

        def linear(on: Floats, off: Floats) -> Linear:
            return Linear(on, np.zeros(len(on))) if absent is None else Linear(on - off, off.sum(axis=1))

        both = present, present[:, :1] if absent is None else absent
        if all(part.min() > -np.inf for part in both):
            return cls(linear(*both), None, threshold)
        finite = (np.nan_to_num(part, neginf=0.0) for part in both)
        return cls(linear(*finite), linear(*(np.isinf(part) * 1.0 for part in both)), threshold)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.evidence.coef.shape

    def _apply(self, linear: Linear, X: Matrix) -> Floats:
        """For a few classes, a dot product for each beats the setting up of a matrix product."""
        if len(linear.coef) <= _FEW_CLASSES and (isinstance(X, Sparse) or X.flags.c_contiguous):
            out, threshold = np.empty((X.shape[0], len(linear.coef))), _or_nan(self.threshold)
            parts = spans(len(out), (4 + entries_per_row(X)) * len(linear.coef))
            parallel_map(lambda rows: _weigh(take_rows(X, rows), linear.coef, threshold, out[rows]), parts)
            return out + linear.intercept if linear.intercept.any() else out
        if self.threshold is not None:
            flags = np.greater(X.values if isinstance(X, Sparse) else X, np.float64(self.threshold))
            X = X._replace(values=readonly(flags * 1.0)) if isinstance(X, Sparse) else flags
        return linear.scores(X)

    def log_likelihood(self, X: Matrix) -> Floats:
        scores = self._apply(self.evidence, X)
        if self.impossible is not None:
            scores[self._apply(self.impossible, X) > 0] = -np.inf
        return scores

    def check(self) -> None:
        require(self.impossible is None or self.impossible.coef.shape == self.shape, "tables of one shape")


def multinomial_log_probabilities(counts: ClassCounts, alpha: Any) -> Floats:
    """ln θ, with θ = (count + α) / Σ(count + α) within each class."""
    smoothed = counts.sums + alpha
    return log_shares(smoothed, smoothed.sum(axis=1, keepdims=True), smoothed.shape[1])


def bernoulli_log_probabilities(counts: ClassCounts, alpha: Any) -> tuple[Floats, Floats]:
    """ln θ and ln(1 − θ), with θ = (count + α) / (rows + 2α) within each class."""
    rows = counts.total[:, None]
    if (counts.sums > rows * (1 + 1e-9)).any():
        raise DataError("With binarize=None, values must lie between 0 and 1. Set binarize to a threshold.")
    present, absent = counts.sums + alpha, np.maximum(rows - counts.sums, 0.0) + alpha
    return log_shares(present, rows + 2 * alpha, 2), log_shares(absent, rows + 2 * alpha, 2)
