"""What a working set needs of its rows: the products of some columns, and the slope of all."""

import operator

import numpy as np

from leastwise.compute.threads import parallel_fold, parallel_map, spans, using_threads
from leastwise.learners.linear.model import Linear
from leastwise.learners.linear.normal_equations import NormalEquations
from leastwise.optimize.linear_pass import Loss
from leastwise.optimize.losses import SQUARED
from leastwise.optimize.objective import Objective, Penalty
from leastwise.record import Floats, Integers
from leastwise.rows.derived import only_columns
from leastwise.rows.matrix import to_dense
from leastwise.rows.source import ArrayRows, Batch, Rows, Sums


def _target_sums(batch: Batch) -> Sums:
    weight = batch.weights()
    return Sums((weight.sum(), weight @ batch.targets()[:, 0]))


class ByPasses:
    """Reads the rows again for everything, and so works on any source."""

    def __init__(self, rows: Rows, intercept: bool) -> None:
        self.rows, self.intercept = rows, intercept
        self.loss = Objective(rows, Loss(SQUARED), Penalty(intercept=intercept))
        self.weight, y_sum = rows.reduce(_target_sums, work=1 / rows.n_columns)
        self.y_centre = np.array([y_sum / self.weight * intercept])

    def slope(self, model: Linear) -> Floats:
        """Σᵢ weightᵢ·xᵢ·residualᵢ."""
        return -self.loss.loss_at(self.loss.centred(model.coef, model.intercept))[1][0, :-1]

    def products(self, wanted: Integers) -> tuple[Integers, NormalEquations]:
        """The equations of at least the wanted columns, and which columns they have."""
        p = self.rows.n_columns
        columns = np.arange(p) if len(wanted) > 0.6 * p else wanted
        return columns, NormalEquations.of(only_columns(self.rows, columns), self.intercept)


class ByHeldColumns(ByPasses):
    """For wide, dense float64 arrays. Keeps the columns that it has read, and multiplies only new ones."""

    def __init__(self, rows: ArrayRows, intercept: bool) -> None:
        super().__init__(rows, intercept)
        batch = rows.whole()
        self.X, self.root = to_dense(batch.X), np.sqrt(batch.weights())
        self.y = (batch.targets()[:, 0] - self.y_centre) * self.root
        self._drop_all()

    def _drop_all(self) -> None:
        self.blocks: list[Floats] = []  # √weight·(X[:, some] − centre)
        self.columns, self.centre = np.empty(0, np.intp), np.empty(0)
        self.xx, self.xy = np.empty((0, 0)), np.empty(0)

    def slope(self, model: Linear) -> Floats:
        coef = model.coef[0]
        if np.count_nonzero(coef) > np.count_nonzero(coef[self.columns]):
            return super().slope(model)
        parts = np.split(coef[self.columns], np.cumsum([block.shape[1] for block in self.blocks]))
        residual = (self.y - sum(map(operator.matmul, self.blocks, parts))) * self.root
        n, p = self.X.shape
        if self.X.flags.c_contiguous:
            tasks = spans(n, p / 3, least=min(128, n // 2 or 1))
            slope = parallel_fold(
                lambda rows: residual[rows] @ self.X[rows], tasks, operator.add, np.zeros(p)
            )
        else:
            slope = np.concatenate(parallel_map(lambda some: residual @ self.X[:, some], spans(p, n / 3)))
        return slope - residual.sum() * self.loss.origin

    def _read(self, columns: Integers) -> tuple[Floats, Floats]:
        block = np.empty((len(self.X), len(columns)))

        def fill(rows: slice) -> None:
            X = self.X[rows]
            taken = X.take(columns, axis=1) if X.flags.c_contiguous else X[:, columns]
            np.subtract(taken, self.loss.origin[columns], out=block[rows])

        parallel_map(fill, spans(len(block), 12 * len(columns)))
        offset = np.square(self.root) @ block / self.weight * self.intercept
        block -= offset
        block *= self.root[:, None]
        return block, self.loss.origin[columns] + offset

    def products(self, wanted: Integers) -> tuple[Integers, NormalEquations]:
        if len(self.columns) > 3 * len(wanted) + 500:
            self._drop_all()
        new = np.setdiff1d(wanted, self.columns, assume_unique=True)
        block, centre = self._read(new)
        self.blocks.append(block)

        old, count = len(self.columns), len(self.columns) + len(new)
        xx = np.empty((count, count))
        starts = np.cumsum([0, *(each.shape[1] for each in self.blocks)])

        def multiply(which: int) -> None:
            other = self.blocks[which]
            np.matmul(other.T, block, out=xx[starts[which] : starts[which + 1], old:])

        with using_threads(None if block.size * count > 1e7 else 1):
            parallel_map(multiply, range(len(self.blocks)))
        xx[:old, :old], xx[old:, :old] = self.xx, xx[:old, old:].T
        self.xx, self.xy = xx, np.append(self.xy, self.y @ block)
        self.columns, self.centre = np.append(self.columns, new), np.append(self.centre, centre)
        yy = np.array([self.y @ self.y])
        return self.columns, NormalEquations(
            self.weight, self.centre, self.y_centre, xx, self.xy[:, None], yy
        )


def column_products(rows: Rows, intercept: bool) -> ByPasses:
    if isinstance(rows, ArrayRows) and not rows.is_sparse and rows.n_columns > 2 * rows.n_rows:
        X = rows.probe().X
        if X.shape[0] == rows.n_rows and to_dense(X).dtype == np.float64:
            return ByHeldColumns(rows, intercept)
    return ByPasses(rows, intercept)
