"""What `reduce` finds, as a record that a model file holds."""

from typing import Any

import polars as pl

from leastwise.learners.decomposition.model import Projection
from leastwise.record import require
from leastwise.tables.table import Table
from leastwise.workflow.unsupervised.fitted_rows import FittedToRows


class Reduction(FittedToRows):
    """Principal components of a table. `frame` has each input row's scores, `PC1`, `PC2` and so on."""

    view = "reduce"

    projection: Projection
    scaled: bool

    @property
    def names(self) -> list[str]:
        return [f"PC{number + 1}" for number in range(len(self.projection.variances))]

    @property
    def shares(self) -> Any:
        """The share of the variance that each component explains."""
        return self.projection.shares

    @property
    def loadings(self) -> pl.DataFrame:
        """Each feature's weight in each component. A component's squared weights sum to one."""
        weights = dict(zip(self.names, self.projection.components, strict=True))
        return pl.DataFrame({"feature": [feature.name for feature in self.recipe.features]} | weights)

    def outputs(self, table: Table) -> dict[str, Any]:
        return dict(zip(self.names, self.projection.transform(self.recipe.apply(table)).T, strict=True))

    def check(self) -> None:
        require(
            self.names and self.projection.n_features == self.recipe.n_features, "a weight for each feature"
        )
