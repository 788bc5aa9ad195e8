"""The rows that `cluster` and `reduce` learn from, whether they are held or streamed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import polars as pl

from leastwise.record import Integers
from leastwise.rows.partitioned import Listed, PartitionedRows
from leastwise.rows.source import ArrayRows
from leastwise.tables.profile import Profile
from leastwise.tables.recipe import Recipe
from leastwise.tables.streaming.rows import sizes_by_piece, stream_rows
from leastwise.tables.streaming.sampling import Lottery, Sample
from leastwise.tables.streaming.source import Source
from leastwise.tables.streaming.stream import Stream, merged_fields
from leastwise.tables.table import Table
from leastwise.tables.write import Destination, write_frames, write_table
from leastwise.workflow.result import SavedModel, reading_remarks


class _Count(NamedTuple):
    profile: Profile
    sample: Sample
    sizes: Listed

    @classmethod
    def of(cls, lottery: Lottery, number: int, table: Table) -> "_Count":
        sample = Sample.of(table, lottery.drawn(number, table.rows))
        return cls(Profile.of(table), sample, Listed([(number, len(table))]))

    def merge(self, other: "_Count") -> "_Count":
        return merged_fields(self, other)


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """`table` is all the rows or, if there is a `stream`, a random sample. The `profile` is of them all."""

    table: Table
    profile: Profile
    remarks: tuple[str, ...]
    stream: Stream | None = None
    sizes: Integers | None = None

    @classmethod
    def of(cls, source: Source, seed: int) -> "Unlabelled":
        source.meter.begin("Reading the table")
        if source.fits:
            table = source.table(keep_all=True)
            return cls(table, Profile.of(table), reading_remarks(table))
        stream, about = source.typed()
        lottery = Lottery.of(stream, stream.budget.sample_rows(len(stream.schema.types)) / about, seed)
        (profile, sample, sizes), account = stream.survey(partial(_Count.of, lottery))
        return cls(sample.table(stream), profile, account.remarks(), stream, sizes_by_piece(stream, sizes))

    @property
    def column_names(self) -> Sequence[str]:
        """Those of the source, with any that were dropped."""
        return self.table.kept.columns if self.stream is None else self.stream.schema.names

    def rows(self, recipe: Recipe, doing: str) -> ArrayRows | PartitionedRows:
        if self.stream is None or self.sizes is None:
            return ArrayRows(recipe.apply(self.table))
        self.stream.meter.begin(doing)
        return stream_rows(self.stream, self.sizes, recipe)

    def results(self, model: SavedModel, keep: Sequence[str], output: Destination) -> pl.DataFrame | None:
        """Write each row's results to `output`, if there is one. They are returned if the rows are held."""
        if self.stream is None:
            kept = pl.DataFrame([self.table.kept.get_column(name) for name in keep])
            frame = model.results(replace(self.table, kept=kept))
            if output is not None:
                write_table(frame, output)
            return frame
        if output is not None:
            self.stream.meter.begin("Writing the results")
            pieces = self.stream.reading(model.recipe.schema, keep).in_order(model.results)
            write_frames((frame for frame, _ in pieces), output)
        return None
