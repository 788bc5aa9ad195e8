"""A table as a sequence of typed pieces, of which only a few are held at once."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from leastwise.compute.threads import parallel_fold, thread_count, using_threads
from leastwise.errors import DataError
from leastwise.rows.dask_source import fold_on_cluster
from leastwise.rows.partitioned import Listed
from leastwise.rows.source import S, merged
from leastwise.tables.cells import NoRows
from leastwise.tables.findings import Findings, Guess, Note, Notes
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import type_cells
from leastwise.tables.schema import Schema
from leastwise.tables.source import blamed_on
from leastwise.tables.streaming.budget import Budget
from leastwise.tables.streaming.meter import Meter
from leastwise.tables.streaming.pieces import ParquetPiece, Piece
from leastwise.tables.streaming.spool import Spool
from leastwise.tables.table import Table
from leastwise.tables.write import printable

Result = TypeVar("Result")

_TASKS_AT_ONCE = 256  # on a cluster, between reports of progress


class Account(NamedTuple):
    """What the reader has to say of some pieces, and how many rows they gave."""

    n_rows: int
    guesses: dict[tuple[str, str], Guess]
    notes: Notes

    @classmethod
    def of(cls, n_rows: int, guesses: Sequence[Guess], notes: Sequence[str], file: str | None) -> "Account":
        by_choice = {(guess.subject, guess.choice.partition(", in ")[0]): guess for guess in guesses}
        return cls(n_rows, by_choice, Notes.of(notes, file))

    def merge(self, other: "Account") -> "Account":
        later = {key: guess for key, guess in other.guesses.items() if key not in self.guesses}
        return Account(self.n_rows + other.n_rows, self.guesses | later, self.notes.merge(other.notes))

    def remarks(self) -> tuple[str, ...]:
        return (*(f"Guessed {guess}" for guess in self.guesses.values()), *self.notes.texts())


class _Done(NamedTuple):
    """A summary is None where the pieces had no rows."""

    summary: Any
    account: Account
    pieces: int = 1

    def merge(self, other: "_Done") -> "_Done":
        summary = self.summary if other.summary is None else merged(self.summary, other.summary)
        return _Done(summary, self.account.merge(other.account), self.pieces + other.pieces)


class _Reader(NamedTuple):
    """All that a worker needs besides a piece. `notice` gives more notes on the rows."""

    options: ReadOptions
    schema: Schema
    keep: Sequence[str]
    names_files: bool
    notice: Callable[[Table], Sequence[str]] | None
    spool: Spool | None

    def read(self, summarise: Callable[[int, Table], Any], number: int, piece: Piece) -> _Done:
        findings, name = Findings(), piece.file.name
        with blamed_on(name):
            if self.spool and (table := self.spool.get(number)):
                return _Done(summarise(number, table), Account.of(len(table), (), (), None))
            try:
                cells = piece.cells(self.options, self.schema, self.keep, findings)
            except NoRows:
                if not self.names_files:
                    raise
                text = f"Skipped 1 file with no rows ({printable(name)})."
                note = Note.of(text, "empty files", 1, "file", printable(name))
                return _Done(None, Account.of(0, (), [note], None))
            summary = None
            if len(cells.rows):
                table = type_cells(cells, self.options, findings, schema=self.schema, keep=self.keep)
                if self.spool and self.schema is self.spool.schema and not isinstance(piece, ParquetPiece):
                    self.spool.put(number, table)
                summary = summarise(number, table)
                findings.notes += self.notice(table) if self.notice else ()
        file = printable(name) if self.names_files else None
        return _Done(summary, Account.of(len(cells.rows), findings.guesses, findings.notes, file))


def merged_fields(ours: Any, theirs: Any) -> Any:
    """The merge of two named tuples whose fields are all summaries."""
    return ours._make(one.merge(other) for one, other in zip(ours, theirs, strict=True))


def fold_pieces(
    task: Callable[[int, Piece], S],
    pieces: dict[int, Piece],
    budget: Budget,
    on_cluster: bool,
    seen: Callable[[S], None] = lambda summary: None,
) -> S:
    """Merge what a task makes of each numbered piece, in order. `seen` is shown results as they come."""

    def add(total: S | None, summary: S) -> S:
        seen(summary)
        return merged(total, summary)

    items, total = list(pieces.items()), None
    if on_cluster:
        for start in range(0, len(items), _TASKS_AT_ONCE):
            total = add(total, fold_on_cluster(task, dict(items[start : start + _TASKS_AT_ONCE])))
    elif len(items) == 1:  # which spares a small file the imports that counting the cores takes
        total = add(total, task(*items[0]))
    else:
        # One thread more than the cores, since each spends much of its time waiting for Polars' own.
        threads = min(budget.pieces_at_once, thread_count() + (thread_count() > 1))
        with using_threads(threads):
            total = parallel_fold(lambda item: task(*item), items, add, total)
    assert total is not None
    return total


@dataclass(frozen=True, eq=False)
class Stream:
    """It is the `Partitions` of `PartitionedRows`. `opening` tells how the files were laid out and typed.

    With a `spool`, only the first pass gives an account of the reading.
    """

    name: str
    pieces: Sequence[Piece]
    options: ReadOptions
    schema: Schema
    keep: Sequence[str]
    opening: Account
    budget: Budget
    on_cluster: bool
    meter: Meter
    spool: Spool | None = None

    def __len__(self) -> int:
        return len(self.pieces)

    @property
    def has_several_files(self) -> bool:
        return self.pieces[0].file is not self.pieces[-1].file

    @property
    def most_rows(self) -> int:
        """About how many rows there are, known without a pass."""
        return max(1, sum(piece.most_rows(len(self.schema.names)) for piece in self.pieces))

    def reading(self, schema: Schema, keep: Sequence[str] = ()) -> "Stream":
        """The same rows, with these of the columns, and perhaps others."""
        return replace(self, schema=schema, keep=keep, spool=None if keep else self.spool)

    def _fold(
        self, summarise: Callable[[int, Table], Any], which: Sequence[int], notice: Any = None
    ) -> _Done:
        reader = _Reader(self.options, self.schema, self.keep, self.has_several_files, notice, self.spool)
        if 2 * len(which) > len(self):
            self.meter.next_pass()
        return fold_pieces(
            functools.partial(reader.read, summarise),
            {number: self.pieces[number] for number in which},
            self.budget,
            self.on_cluster,
            lambda done: self.meter.advance(done.account.n_rows, done.pieces / len(self)),
        )

    def fold(self, summarise: Callable[[int, Table], S], which: Sequence[int]) -> S:
        return self._fold(summarise, which).summary

    def _require_rows(self, account: Account) -> Account:
        if not account.n_rows:
            raise DataError(f"{printable(self.name)}: The table has no rows.")
        return account

    def survey(
        self, summarise: Callable[[int, Table], S], notice: Callable[[Table], Sequence[str]] | None = None
    ) -> tuple[S, Account]:
        """One pass over all pieces, with an account of the reading."""
        summary, account, _ = self._fold(summarise, range(len(self)), notice)
        return summary, self._require_rows(self.opening.merge(account))

    def in_order(
        self, function: Callable[[Table], Result], notice: Callable[[Table], Sequence[str]] | None = None
    ) -> Iterator[tuple[Result, Account]]:
        """Each piece's result, with the account so far. Only a few results are held at once."""
        account, step = self.opening, 4 * self.budget.pieces_at_once
        # The last result waits, to go with the account of any empty pieces after it.
        waiting: list[Result] = []
        self.meter.next_pass()
        for start in range(0, len(self), step):
            which = range(start, min(start + step, len(self)))
            results, more, _ = self._fold(lambda _, table: Listed([function(table)]), which, notice)
            account = account.merge(more)
            waiting += results or ()
            while len(waiting) > 1:
                yield waiting.pop(0), account
        self._require_rows(account)
        yield waiting.pop(), account
