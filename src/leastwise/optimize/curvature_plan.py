"""Which stand-ins for the Hessian suit a problem's shape, from a rough model of their cost.

Costs are in nanoseconds of one core, and only their ratios matter. They depend on the shape
alone, so the same data takes the same route on any machine.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from leastwise.optimize import hessians
from leastwise.optimize.objective import Objective
from leastwise.record import Floats
from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import Rows

_FETCHING = 10.0  # for each entry that a pass must parse from a file, or ask a cluster for
_MOST_FETCHED = 2**22  # entries in a sample of those


class Model(NamedTuple):
    """One way to stand in for the Hessian.

    `cost` is in passes for the gradient, and `passes` is how many a fit typically takes with it.
    `margin` is the factor by which the Newton decrement that it gives is taken to fall short. The
    Hessian of all rows is at least that of some, so for a whole Hessian this is a true bound.
    """

    build: Callable[[Objective, Rows, Floats], hessians.Solve]
    rows: Rows
    cost: float
    passes: float
    margin: float

    @property
    def is_whole(self) -> bool:
        return self.build is hessians.by_whole_hessian


def _is_remote(rows: Rows) -> bool:
    return isinstance(rows, PartitionedRows)


def pass_time(objective: Objective) -> float:
    rows, outputs = objective.rows, objective.loss.outputs
    each_entry = 1 + 0.4 * outputs if rows.is_sparse else 0.3 + 0.06 * outputs
    each_entry += _FETCHING * _is_remote(rows)
    return (
        25_000 + rows.n_rows * (objective.entries * each_entry + 4 * outputs) + 20 * outputs * rows.n_columns
    )


def hessian_time(objective: Objective, n_rows: int, columns: int, outputs: int) -> float:
    size = outputs * (columns + 1)
    each_row = size**2 / 90 + size * (1 if outputs == 1 else 3)
    if objective.rows.is_sparse and outputs == 1:
        each_row = min(
            each_row, (objective.entries * columns / objective.rows.n_columns) ** 2 + 4 * objective.entries
        )
    return 20_000 + n_rows * each_row + size**3 / 75 + 10 * size**2


def sample_size(objective: Objective) -> int:
    """How many rows give a useful start and Hessian at a small share of the cost, or zero if none do."""
    rows = objective.rows
    size = objective.loss.outputs * (rows.n_columns + 1)
    count = min(rows.n_rows // 8, max(4096, 12 * size, min(250 * size, rows.n_rows // 50)))
    if _is_remote(rows):  # any sample takes a pass, and a larger one saves others
        count = max(count, min(rows.n_rows // 8, 2500 * size, int(_MOST_FETCHED / (1 + objective.entries))))
    return count if count >= 8 * size and pass_time(objective) > 400_000 else 0


def plan(objective: Objective, sample: Rows | None) -> list[Model]:
    """The model that should finish soonest, followed by the more exact ones to turn to if it is slow."""
    rows, outputs = objective.rows, objective.loss.outputs
    p, one_pass = rows.n_columns, pass_time(objective)
    models = [Model(hessians.by_diagonal, rows, 3.0, 60.0, 1e4)]
    if objective.has_l1:
        return models
    some = sample or rows
    if outputs > 1 and outputs * p**2 <= hessians.MOST_PARAMETERS**2:
        cost = outputs * hessian_time(objective, some.n_rows, p, 1) / one_pass
        models.append(Model(hessians.by_class_blocks, some, cost, 25.0, 100 * rows.n_rows / some.n_rows))
    if outputs * (p + 1) <= hessians.MOST_PARAMETERS:
        if sample is not None:
            cost = hessian_time(objective, sample.n_rows, p, outputs) / one_pass
            passes = 2 + 16 / math.log(sample.n_rows / (outputs * (p + 1)))
            models.append(Model(hessians.by_whole_hessian, sample, cost, passes, rows.n_rows / sample.n_rows))
        cost = hessian_time(objective, rows.n_rows, p, outputs) / one_pass
        passes = 2.0 if sample is not None and _is_remote(rows) else 6.0
        models.append(Model(hessians.by_whole_hessian, rows, cost, passes, 1.0))
    return models[min(range(len(models)), key=lambda i: 3 * models[i].cost + models[i].passes) :]
