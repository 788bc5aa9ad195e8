"""A random sample of a stream's rows, which does not depend on how the files are cut."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.record import Array, Integers
from leastwise.tables.streaming.joining import extracted, joined_tables
from leastwise.tables.streaming.stream import Stream
from leastwise.tables.table import Table


class Lottery(NamedTuple):
    """Draws each row with the chance `share`, by a hash of its file's place, its number and the seed."""

    share: float
    salts: tuple[int, ...]  # one for each piece

    @classmethod
    def of(cls, stream: Stream, share: float, seed: int) -> "Lottery":
        files = {id(piece.file): None for piece in stream.pieces}
        salt_of = dict(zip(files, np.random.default_rng(seed).integers(2**62, size=len(files)), strict=True))
        return cls(share, tuple(int(salt_of[id(piece.file)]) for piece in stream.pieces))

    def drawn(self, number: int, rows: Integers) -> Array:
        """A mask of the rows of one piece. The mixing is SplitMix64's."""
        mixed = (rows.astype(np.uint64) + np.uint64(self.salts[number])) * np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            mixed ^= mixed >> np.uint64(shift)
            mixed *= np.uint64(factor)
        return (mixed >> np.uint64(11)) * 2.0**-53 < self.share


class Sample(NamedTuple):
    """Some rows of each piece, with their places among the `n_rows` that they were taken from."""

    tables: list[Table]
    places: list[Integers]
    n_rows: int

    @classmethod
    def of(cls, table: Table, mask: Array) -> "Sample":
        return cls([extracted(table, mask)], [np.flatnonzero(mask)], len(table))

    def merge(self, other: "Sample") -> "Sample":
        places = [*self.places, *(some + self.n_rows for some in other.places)]
        return Sample([*self.tables, *other.tables], places, self.n_rows + other.n_rows)

    def table(self, stream: Stream) -> Table:
        """The rows of several files are numbered on through them all."""
        table = replace(joined_tables(self.tables), source=stream.name)
        return replace(table, rows=np.concatenate(self.places) + 1) if stream.has_several_files else table
