"""The fitted linear model, which regression, logistic regression, linear SVMs and descent all produce."""

from collections.abc import Sequence

import numpy as np

from leastwise.compute.threads import parallel_map, spans, using_threads
from leastwise.record import Floats, Record, require, require_array
from leastwise.rows.matrix import Matrix, Sparse, entries_per_row, operand, take_rows

_SMALL = 200_000  # products that take less time than arranging for threads
_BLOCK = 1 << 17  # entries of X at a time, so that widening float32 to float64 stays in the cache


class Linear(Record):
    """scores = X·coefᵀ + intercept, with a row of `coef` for each target or class; two classes share one."""

    coef: Floats
    intercept: Floats

    @classmethod
    def stacked(cls, models: Sequence["Linear"]) -> "Linear":
        """One model with the outputs of all of these."""
        return cls(
            np.concatenate([one.coef for one in models]), np.concatenate([one.intercept for one in models])
        )

    @property
    def n_features(self) -> int:
        return self.coef.shape[1]

    def scores(self, X: Matrix) -> Floats:
        """Shape (rows, outputs), in float64."""
        n, weights = X.shape[0], self.coef.T
        if not isinstance(X, Sparse) and n * self.coef.size < _SMALL:
            return X.dot(weights) + self.intercept
        scores = np.empty((n, len(self.coef)))
        weights = np.ascontiguousarray(weights)
        size = n if isinstance(X, Sparse) else max(64, _BLOCK // X.shape[1])

        def fill(span: slice) -> None:
            for start in range(span.start, span.stop, size):
                rows = slice(start, min(start + size, span.stop))
                np.add(operand(take_rows(X, rows)) @ weights, self.intercept, out=scores[rows])

        with using_threads():
            parallel_map(fill, spans(n, entries_per_row(X) * (1 + len(self.coef) / 8)))
        return scores

    def predict(self, X: Matrix) -> Floats:
        """Shape (rows,) for one target, and (rows, targets) for several."""
        scores = self.scores(X)
        return scores[:, 0] if len(self.coef) == 1 else scores

    def log_probabilities(self, X: Matrix) -> Floats:
        return log_probabilities_from(self.scores(X))

    def probabilities(self, X: Matrix) -> Floats:
        return probabilities_from(self.scores(X))

    def check(self) -> None:
        require_array(self.coef, np.float64, None, None)
        require_array(self.intercept, np.float64, len(self.coef))
        require(self.coef.size > 0, "at least one coefficient")


def log_probabilities_from(scores: Floats) -> Floats:
    """Shape (rows, classes): the log-sigmoid of one column of scores, or the log-softmax of several."""
    if scores.shape[1] == 1:
        return -np.logaddexp(0.0, scores * [1.0, -1.0])
    scores = scores - scores.max(axis=1, keepdims=True)
    scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return scores


def probabilities_from(scores: Floats) -> Floats:
    if scores.shape[1] == 1:
        odds_against = np.exp(np.minimum(scores * [1.0, -1.0], 709.0))  # the largest that does not overflow
        return 1.0 / (1.0 + odds_against)
    odds = scores - scores.max(axis=1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
