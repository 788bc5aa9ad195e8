"""Rows that are computed from other rows a batch at a time, wherever those live."""

from collections.abc import Callable, Iterator

from leastwise.record import Integers
from leastwise.rows.matrix import readonly, take_columns
from leastwise.rows.source import ArrayRows, Batch, Rows, S


class DerivedRows:
    """Each batch of `source` after `change`, which keeps its rows and the way that they are stored."""

    def __init__(self, source: Rows, change: Callable[[Batch], Batch], n_columns: int | None = None) -> None:
        self.source, self.change = source, change
        self.n_rows, self.is_sparse = source.n_rows, source.is_sparse
        self.n_columns = source.n_columns if n_columns is None else n_columns

    def reduce(self, summarise: Callable[[Batch], S], *, work: float = 1, least: int = 1) -> S:
        change, share = self.change, self.n_columns / self.source.n_columns
        return self.source.reduce(
            lambda batch: summarise(change(batch)), work=0.5 + work * share, least=least
        )

    def batches(self, size: int, seed: int | None = None) -> Iterator[Batch]:
        return map(self.change, self.source.batches(size, seed))

    def sample(self, count: int, seed: int = 0) -> ArrayRows:
        return ArrayRows(*self.change(self.source.sample(count, seed).whole()))

    def probe(self) -> Batch:
        return self.change(self.source.probe().take(slice(0, 256)))

    def require_finite(self) -> None:
        self.source.require_finite()


def only_columns(rows: Rows, columns: Integers) -> Rows:
    """Some columns, given in ascending order."""
    if len(columns) == rows.n_columns:
        return rows
    return DerivedRows(rows, lambda batch: batch._replace(X=take_columns(batch.X, columns)), len(columns))


def one_target(rows: Rows, target: int) -> Rows:
    """The rows with only this column of their numeric targets."""
    if rows.probe().targets().shape[1] == 1:
        return rows

    def narrow(batch: Batch) -> Batch:
        return batch._replace(y=readonly(batch.targets()[:, [target]]))

    return (
        ArrayRows(*narrow(rows.whole()), rows.names)
        if isinstance(rows, ArrayRows)
        else DerivedRows(rows, narrow)
    )
