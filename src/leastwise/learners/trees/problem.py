"""Training data and limits, made ready once for any number of trees."""

import math
from typing import NamedTuple

import numpy as np

from leastwise.errors import DataError
from leastwise.learners.trees import workspace
from leastwise.learners.trees.ranks import Stored, rank_columns
from leastwise.learners.trees.workspace import Data, Settings
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import Matrix

CRITERIA = {
    "gini": workspace.GINI,
    "entropy": workspace.ENTROPY,
    "log_loss": workspace.ENTROPY,
    "squared_error": workspace.SQUARED_ERROR,
    "friedman_mse": workspace.SQUARED_ERROR,
    "poisson": workspace.POISSON,
    "absolute_error": workspace.ABSOLUTE_ERROR,
}
MOST_ROWS = 10**9  # ranks and places in a sample take 30 bits


class Plan(NamedTuple):
    """How to grow each tree. Counts are of distinct rows; shares are of a tree's total weight."""

    criterion: str
    max_features: int
    max_depth: int | None = None
    max_leaves: int | None = None
    min_split: int = 2
    min_leaf: int = 1
    min_weight_share: float = 0.0
    min_decrease: float = 0.0
    ccp_alpha: float = 0.0
    random_cuts: bool = False
    exact: bool = True
    monotonic: Integers | None = None
    categorical: Array | None = None  # a mask of columns
    draws: int | None = None  # the size of a bootstrap sample, if there is to be one
    balance_draws: bool = False  # whether to give each class of a sample the same total weight


class Problem(NamedTuple):
    """What the grower reads. Its targets and weights are in units that keep squares from overflowing."""

    plan: Plan
    X: Matrix
    weight: Floats | None
    n_classes: tuple[int, ...]
    data: Data
    settings: Settings
    stored: Stored | None
    categorical: Integers | None
    most_levels: int
    single_channel: bool
    leaf_price: float
    target_unit: float
    weight_unit: float
    loss_unit: float

    @property
    def channels(self) -> int:
        return sum(self.n_classes) or self.settings.n_outputs


def _unit(values: Floats) -> float:
    """A power of two that brings huge or tiny values near 1, and otherwise 1."""
    exponent = math.frexp(np.abs(values).max())[1] - 1
    return math.ldexp(1.0, exponent) if abs(exponent) > 40 else 1.0


def pose(X: Matrix, y: Array, weight: Floats | None, n_classes: tuple[int, ...], plan: Plan) -> Problem:
    """`y` is rows × outputs: class codes if there are `n_classes`, or else numbers. Weights are positive."""
    (n, p), outputs = X.shape, y.shape[1]
    if n > MOST_ROWS:
        raise DataError(f"Trees take at most {MOST_ROWS:,} rows, and X has {n:,}. Fit a sample of them.")
    criterion = CRITERIA[plan.criterion]
    constrained = plan.monotonic is not None and bool(plan.monotonic.any())
    one_sum = n_classes in ((), (1,), (2,)) and outputs == 1
    single_channel = one_sum and criterion <= workspace.SQUARED_ERROR and not constrained

    target_unit = 1.0 if n_classes else _unit(y)
    targets = y + np.cumsum([0.0, *n_classes[:-1]]) if n_classes else y / target_unit
    weight_unit = 1.0 if weight is None else _unit(weight)
    weight = None if weight is None else np.maximum(weight / weight_unit, 1e-100)
    total = plan.draws or (n if weight is None else weight.sum())
    loss_unit = {
        workspace.GINI: 2.0 if single_channel else 1.0,
        workspace.ENTROPY: 1 / math.log(2),
        workspace.SQUARED_ERROR: min(max(target_unit * target_unit, 1e-300), 1e300),
    }.get(criterion, target_unit) / outputs

    ranks, highest, stored = rank_columns(X)
    categorical = None if plan.categorical is None else plan.categorical.astype(np.int8)
    monotonic = np.zeros(p, np.int8) if plan.monotonic is None else plan.monotonic.astype(np.int8)
    settings = Settings(
        n_rows=n,
        n_columns=p,
        n_outputs=outputs,
        criterion=criterion,
        max_depth=int(min(plan.max_depth or n, n)),
        max_features=int(min(plan.max_features, p)),
        min_split=int(min(max(plan.min_split, 2 * plan.min_leaf), n + 1)),
        min_leaf=int(min(plan.min_leaf, n)),
        min_weight=float(plan.min_weight_share * total * (1 - 1e-12)),
        min_gain=float(plan.min_decrease) * float(total) / loss_unit,
        exact=bool(plan.exact),
        random_cuts=bool(plan.random_cuts),
        constrained=constrained,
    )
    return Problem(
        plan=plan,
        X=X,
        weight=weight,
        n_classes=n_classes,
        data=Data(ranks, np.ascontiguousarray(targets).ravel(), monotonic),
        settings=settings,
        stored=stored,
        categorical=categorical,
        most_levels=0 if plan.categorical is None else int(highest[plan.categorical].max()),
        single_channel=single_channel,
        leaf_price=float(plan.ccp_alpha) * float(total) / loss_unit,
        target_unit=target_unit,
        weight_unit=1.0 if plan.draws else weight_unit,
        loss_unit=loss_unit,
    )
