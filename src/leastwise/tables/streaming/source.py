"""Opening what a command was given, to be held whole if it fits and otherwise streamed."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.errors import UsageError
from leastwise.rows.dask_cluster import connected
from leastwise.rows.partitioned import Listed
from leastwise.tables.findings import Findings, counted
from leastwise.tables.options import ReadOptions
from leastwise.tables.read import whole_table
from leastwise.tables.schema import Schema
from leastwise.tables.source import blamed_on, source_name
from leastwise.tables.streaming.budget import GROWTH, Budget
from leastwise.tables.streaming.files import File, plain_file, sources_of
from leastwise.tables.streaming.glimpse import glimpse_of
from leastwise.tables.streaming.joining import joined_tables
from leastwise.tables.streaming.meter import Meter
from leastwise.tables.streaming.pieces import Piece, pieces_of, table_bytes
from leastwise.tables.streaming.spool import Spool
from leastwise.tables.streaming.stream import Account, Stream, fold_pieces
from leastwise.tables.table import Table

_GLIMPSED_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Source:
    """One or more files, or a data frame. `notes` are on how they were found."""

    name: str
    files: Sequence[File]
    options: ReadOptions
    budget: Budget
    on_cluster: bool
    meter: Meter
    notes: Sequence[str]
    closing: contextlib.ExitStack

    @functools.cached_property
    def fits(self) -> bool:
        """Whether the table is to be held in memory."""
        sizes = []
        for file in self.files:
            with blamed_on(file.name):
                if len(self.files) == 1 and file.format == "other":
                    return True
                sizes.append(table_bytes(file))
        return not self.on_cluster and GROWTH * sum(sizes) <= self.budget.held

    def stream(self, schema: Schema, keep: Sequence[str] = ()) -> Stream:
        """The rows with a model's types."""
        return self._stream(*self._pieces(schema), schema, keep)

    def _pieces(self, schema: Schema | None) -> tuple[list[Piece], Account]:
        pieces: list[Piece] = []
        account = Account.of(0, (), self.notes, None)
        for file in self.files:
            with blamed_on(file.name):
                pieces += pieces_of(file, self.options, schema, self.budget.piece_bytes, found := Findings())
            name = file.name if len(self.files) > 1 else None
            account = account.merge(Account.of(0, found.guesses, found.notes, name))
        return pieces, account

    def _stream(self, pieces: list[Piece], opening: Account, schema: Schema, keep: Sequence[str]) -> Stream:
        return Stream(
            self.name, pieces, self.options, schema, keep, opening, self.budget, self.on_cluster, self.meter
        )

    def typed(self, target: str | None = None) -> tuple[Stream, int]:
        """The rows with the types that they seem to have, and about how many there are."""
        pieces, opening = self._pieces(None)

        def each(function: Callable[[Piece], Any]) -> list[Any]:
            numbered = dict(enumerate(pieces))
            return fold_pieces(
                lambda _, piece: Listed([function(piece)]), numbered, self.budget, self.on_cluster
            )

        cells = (
            self.budget.held if self.fits else min(_GLIMPSED_CELLS, max(10**5, self.budget.working // 100))
        )
        schema, n_rows, guesses = glimpse_of(pieces, each, self.options, target, cells, self.name)
        stream = self._stream(pieces, opening.merge(Account.of(0, guesses, (), None)), schema, ())
        if not (self.fits or self.on_cluster):
            stream = replace(stream, spool=self.closing.enter_context(contextlib.closing(Spool(schema))))
        return stream, n_rows

    def table(self, target: str | None = None, *, keep_all: bool = False) -> Table:
        """All the rows. With `keep_all`, `kept` has every column as it was written."""
        if len(self.files) == 1:
            name, content, encoding = self.files[0]
            with blamed_on(name):
                options = replace(self.options, encoding=encoding)
                table = whole_table(content, name, options, target, keep_all=keep_all)
            return replace(table, notes=(*self.notes, *table.notes))
        stream, _ = self.typed(target)
        stream = stream.reading(stream.schema, stream.schema.names if keep_all else ())
        tables, account = stream.survey(lambda _, table: Listed([table]))
        return replace(
            joined_tables(tables),
            rows=np.arange(1, account.n_rows + 1),
            source=self.name,
            guesses=tuple(account.guesses.values()),
            notes=account.notes.texts(),
        )


@contextlib.contextmanager
def opened(
    data: Any,
    reading: ReadOptions | None = None,
    *,
    memory: str | float | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Callable[[str, float | None], None] = lambda doing, done: None,
) -> Iterator[Source]:
    """`data` is a source that `read_table` takes, a folder, or a list of those.

    Within this, the cluster is connected and temporary copies of packed or piped input exist.
    """
    options, budget, findings = reading or ReadOptions(), Budget.of(memory), Findings()
    with contextlib.ExitStack() as stack:

        @functools.cache
        def scratch() -> str:
            if scheduler is not None:
                raise UsageError(
                    "The cluster's workers must read the input for themselves, so it cannot be piped, packed "
                    "or in another encoding. Save it as plain UTF-8 or Parquet where they all see it."
                )
            return stack.enter_context(tempfile.TemporaryDirectory(prefix="leastwise-"))

        files = []
        for source in sources_of(data, findings):
            with blamed_on(source):
                files.append(plain_file(source, options.encoding, budget.piece_bytes, scratch))
        given = data if isinstance(data, list | tuple) else [data]
        name = source_name(given[0]) + f" and {counted(len(given) - 1, 'other file')}" * (len(given) > 1)
        on_cluster = stack.enter_context(connected(scheduler, workers))
        yield Source(name, files, options, budget, on_cluster, Meter(progress), findings.notes, stack)
