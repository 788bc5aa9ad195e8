"""What `cluster` finds, as records that a model file holds."""

from typing import Any

import numpy as np

from leastwise.learners.cluster.model import Centres
from leastwise.record import Record, require
from leastwise.rows.source import Batch
from leastwise.tables.table import Table
from leastwise.workflow.unsupervised.fitted_rows import FittedToRows

DEEP_VALLEY = 0.8  # two equal Gaussian groups, three standard deviations apart, just reach this
_GAP_ERRORS, _FAR_DEEPER = 4.0, 0.5


class Candidate(Record):
    """The evidence for k clusters.

    explained: the share of the variance that lies between the clusters.
    valley: for the two that are least set apart, the density between them over that at a centre.
    chance_valley: the deepest of those in like tables without clusters.
    gap, error: how far log inertia is below that of those tables, and how much theirs varies.
        These three are NaN if the valley has already ruled k out.
    stability: from 0 to 1, how well the clusters are found again from half the rows.
    """

    k: int
    explained: float
    valley: float
    chance_valley: float
    gap: float
    error: float
    stability: float

    @property
    def is_clear(self) -> bool:
        # Groups that differ in one column of many are hardly tighter than chance, but plainly apart.
        errors = 0.0 if self.valley + _FAR_DEEPER < self.chance_valley else _GAP_ERRORS
        return self.valley <= DEEP_VALLEY and self.gap > errors * self.error + 1e-9


class Trait(Record):
    """A feature's mean in a cluster and in all rows: in the user's units, or as a share of the rows."""

    column: str
    name: str
    value: float
    overall: float
    is_share: bool


class Group(Record):
    """One cluster, and what sets it apart, the strongest trait first."""

    size: int
    stability: float
    traits: tuple[Trait, ...]


class Clustering(FittedToRows):
    """Clusters, numbered from 1 by falling size. `frame` has the input's rows with their `cluster`.

    `clear` says whether the clusters are really there. If none are and k was left open, there is one.
    """

    view = "cluster"

    centres: Centres
    groups: tuple[Group, ...]
    clear: bool
    chosen: bool
    explained: float
    stability: float
    candidates: tuple[Candidate, ...]

    @property
    def k(self) -> int:
        return len(self.groups)

    @property
    def n_rows(self) -> int:
        return sum(group.size for group in self.groups)

    @property
    def labels(self) -> Any:
        """Each input row's cluster."""
        return self.frame["cluster"].to_numpy()

    def outputs(self, table: Table) -> dict[str, Any]:
        labels, squares = self.centres.nearest(Batch(self.recipe.apply(table)))
        return {"cluster": labels.astype(np.int64) + 1, "distance": np.sqrt(squares)}

    def check(self) -> None:
        require(self.centres.centres.shape == (self.k, self.recipe.n_features), "a centre for each cluster")
        require(all(group.size > 0 for group in self.groups), "rows in each cluster")
