"""The fitted naive Bayes model: a prior, and independent likelihoods over groups of columns."""

import numpy as np
from scipy.special import log_softmax, softmax

from leastwise.learners.bayes.categories import Categories
from leastwise.learners.bayes.counts import Events
from leastwise.learners.bayes.gaussian import Gaussians
from leastwise.record import Floats, Integers, Record, require, require_array, require_indices
from leastwise.rows.matrix import Matrix, Sparse, readonly

Likelihood = Gaussians | Categories | Events


def select(X: Matrix, columns: Integers | None, *, counts: bool = False) -> Matrix:
    """Some columns of X, or with None X itself. `counts` stay sparse if they are, and NaN counts as 0."""
    if columns is None:
        return X
    if not isinstance(X, Sparse):
        values = chosen = X.take(columns, axis=1)
    elif counts:
        chosen = X.to_scipy()[:, columns]
        values = chosen.data
    else:
        values = chosen = X.to_scipy()[:, columns].toarray()
    if counts:
        values[np.isnan(values)] = 0.0
    return readonly(chosen) if chosen is values else Sparse.of(chosen)


def _for_sums(scores: Floats) -> Floats:
    """NumPy reduces short rows far sooner if they lie in column order."""
    return np.asfortranarray(scores) if scores.shape[1] < 16 else scores


class NaiveBayes(Record):
    """ln P(x, class) = ln P(class) + Σ ln P(some columns of x | class).

    Each part is a likelihood with the columns that it reads, or None if it reads them all.
    """

    n_features: int
    log_prior: Floats
    parts: tuple[tuple[Likelihood, Integers | None], ...]

    def scores(self, X: Matrix) -> Floats:
        """The joint log-probabilities, with shape (rows, classes)."""
        scores = self.log_prior
        for likelihood, columns in self.parts:
            evidence = likelihood.log_likelihood(select(X, columns, counts=isinstance(likelihood, Events)))
            scores = np.add(evidence, scores, out=evidence)
        return scores

    def relative_scores(self, X: Matrix) -> Floats:
        """The scores, except that a row which is impossible in every class gets the prior."""
        scores = self.scores(X)
        if scores.min(initial=0.0) == -np.inf:
            scores[np.isneginf(scores).all(axis=1)] = self.log_prior
        return scores

    def log_probabilities(self, X: Matrix) -> Floats:
        return log_softmax(_for_sums(self.relative_scores(X)), axis=1)

    def probabilities(self, X: Matrix) -> Floats:
        return softmax(_for_sums(self.relative_scores(X)), axis=1)

    def check(self) -> None:
        require_array(self.log_prior, np.float64, None)
        require(self.parts and len(self.log_prior), "a likelihood and a class")
        for likelihood, columns in self.parts:
            classes, width = likelihood.shape
            require(classes == len(self.log_prior), "a likelihood for each class")
            if columns is None:
                require(width == self.n_features, "a likelihood for each column")
            else:
                require_array(columns, np.int64, width)
                require_indices(columns, self.n_features)
