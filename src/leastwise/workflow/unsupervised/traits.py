"""What sets each cluster apart, in the user's units."""

import numpy as np
from scipy import sparse

from leastwise.record import Floats, Integers
from leastwise.rows.matrix import Matrix, operand
from leastwise.tables.recipe import Recipe
from leastwise.workflow.unsupervised.groups import Trait

_MOST_TRAITS = 5
_LEAST_EFFECT = 0.25  # standard deviations of a number; twice the difference, for shares


def _sums(X: Matrix, labels: Integers, k: int, is_term: Floats) -> Floats:
    """Each cluster's sum of each feature. A term counts once for each row that has it."""
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), (k, len(labels)))
    values = operand(X)
    if not sparse.issparse(values):
        return members @ values
    return np.where(is_term, (members @ (values != 0)).toarray(), (members @ values).toarray())


def traits_of(X: Matrix, labels: Integers, k: int, recipe: Recipe) -> list[tuple[Trait, ...]]:
    features, references = recipe.features, recipe.references
    roles = np.array([feature.role for feature in features])
    sums = _sums(X, labels, k, roles == "term")
    counts = np.bincount(labels, minlength=k)[:, None] * np.ones(len(features))
    flags = np.flatnonzero(roles == "missing")
    counts[:, flags - 1] -= sums[:, flags]  # a gap was filled with the mean, and so adds nothing to the sum
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), overall)
    effects = np.abs(means - overall) * np.where(roles == "value", 1, 2)
    # Of a category's levels, the one that a cluster has more of says more than one that it lacks.
    paired = np.array([(feature.column, feature.part) in references for feature in features])
    effects[(means < overall) & (roles == "level") & ~paired] *= 0.6

    def trait(c: int, j: int) -> Trait:
        feature, value, usual = features[j], float(means[c, j]), float(overall[j])
        if feature.role == "value":
            value, usual = (feature.centre + feature.scale * mean for mean in (value, usual))
        elif paired[j] and value < usual:
            feature = feature._replace(level=references[feature.column, feature.part])
            value, usual = 1 - value, 1 - usual
        return Trait(feature.column, feature.name, value, usual, feature.role != "value")

    def strongest(c: int) -> tuple[Trait, ...]:
        found: dict[object, Trait] = {}
        for j in np.argsort(-effects[c], kind="stable").tolist():
            if effects[c, j] < _LEAST_EFFECT or len(found) == _MOST_TRAITS:
                break
            found.setdefault(j if roles[j] == "term" else features[j][:2], trait(c, j))
        return tuple(found.values())

    return [strongest(c) for c in range(k)]
