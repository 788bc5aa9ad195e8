"""The sums of products that determine a fit under squared loss."""

from typing import NamedTuple

import numpy as np

from leastwise.learners.linear.model import Linear
from leastwise.record import Floats
from leastwise.rows.moments import Moments, moments_of
from leastwise.rows.source import Rows


class NormalEquations(NamedTuple):
    """Weighted products of X and y about a centre: their means, or zero if there is no intercept.

    Centring removes the intercept from the problem, so it is never penalised.
    """

    weight: float
    x_centre: Floats
    y_centre: Floats
    xx: Floats
    xy: Floats  # (columns, targets)
    yy: Floats  # (targets,)

    @classmethod
    def from_moments(cls, moments: Moments, p: int, intercept: bool) -> "NormalEquations":
        centre, products = moments.mean, moments.products
        if not intercept:
            centre, products = np.zeros(len(centre)), products + moments.weight * np.outer(centre, centre)
        yy = products.diagonal()[p:]
        return cls(moments.weight, centre[:p], centre[p:], products[:p, :p], products[:p, p:], yy)

    @classmethod
    def of(cls, rows: Rows, intercept: bool) -> "NormalEquations":
        return cls.from_moments(moments_of(rows), rows.n_columns, intercept)

    def model(self, coef: Floats) -> Linear:
        """The model with these coefficients, of shape (outputs, columns), that passes through the centre."""
        return Linear(np.ascontiguousarray(coef), self.y_centre - coef @ self.x_centre)


def mean_squared_errors(moments: Moments, models: Linear) -> Floats:
    """The mean squared error of each model (row) on rows with these moments, for one target."""
    residual = np.column_stack([-models.coef, np.ones(len(models.coef))])
    spread = np.einsum("ij,ij->i", residual @ moments.products, residual) / moments.weight
    return np.maximum(spread, 0.0) + (residual @ moments.mean - models.intercept) ** 2
