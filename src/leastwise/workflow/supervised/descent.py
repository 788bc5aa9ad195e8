"""What the report draws of a linear model that was fitted by gradient descent."""

from typing import Any

import numpy as np

from leastwise.record import Floats, Record, require, require_array
from leastwise.rows.matrix import Matrix, readonly, take_rows, to_dense
from leastwise.tables.recipe import Recipe

_GRID, _ROWS = 41, 1000


class Descent(Record):
    """The cost after each pass, and the verdict on it.

    For a small model, `path` follows the two strongest coefficients, named `terms`, in the user's units.
    `surface` is the cost on the grid of their `ticks`, with all other weights at their final values.
    """

    verdict: str
    cost: Floats
    terms: tuple[str, ...]
    path: Floats
    ticks: Floats
    surface: Floats

    def check(self) -> None:
        require(len(self.terms) in (0, 2), "two terms or none")
        size = _GRID if self.terms else 0
        require_array(self.cost, np.float64, None)
        require_array(self.path, np.float64, None, 2)
        require_array(self.ticks, np.float64, size, 2)
        require_array(self.surface, np.float64, size, size)


def descent_of(history: Any, recipe: Recipe, X: Matrix, y: Floats) -> Descent:
    from leastwise.learners.neural.landscape import costs_at
    from leastwise.rows.source import Batch

    verdict, weights = f"Gradient descent {history}", history.weights
    if weights is None or weights.shape[1] != recipe.n_features + 1:
        return Descent(verdict, history.cost, (), np.empty((0, 2)), np.empty((0, 2)), np.empty((0, 0)))
    # The intercept comes last, and is drawn only beside a lone coefficient.
    pair = np.append(np.argsort(-np.abs(weights[-1, :-1]), kind="stable"), recipe.n_features)[:2]
    path = weights[:, pair]
    reach = 1.3 * np.abs(path - path[-1]).max() or 1.0
    ticks = path[-1] + np.linspace(-reach, reach, _GRID)[:, None]
    grid = np.tile(weights[-1], (_GRID**2, 1))
    grid[:, pair] = np.stack(np.meshgrid(*ticks.T), axis=-1).reshape(-1, 2)
    rows = np.unique(np.linspace(0, len(y) - 1, _ROWS).astype(np.intp))
    batch = Batch(to_dense(take_rows(X, rows)), readonly(y[rows, None].astype(np.float64)))
    surface = costs_at(history.objective, batch, grid).reshape(_GRID, _GRID)
    names, scales = (
        [*(feature.name for feature in recipe.features), "intercept"],
        np.append(recipe.scales, 1)[pair],
    )
    return Descent(
        verdict, history.cost, (names[pair[0]], names[pair[1]]), path / scales, ticks / scales, surface
    )
