"""How a table's columns were read, saved with a model so that new rows are read the same way."""

from dataclasses import replace
from typing import Literal

from leastwise.record import Record, require

Kind = Literal["number", "category", "date", "time", "text"]


class ColumnType(Record):
    """A column's type, and what settles its doubtful cells (1,234 and 01/02/2024), where that is known.

    `missing` lists the spellings of a missing value; a number or date column knows the usual ones too.
    `unit` is a word written after each number, such as "kg".
    """

    name: str
    kind: Kind
    identifier: bool = False
    missing: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    unit: str = ""


class Schema(Record):
    """The columns that a reader must find (`types`), and the shape of the file that they came from.

    `names` lists all of that file's columns. With `target`, it lets a file with no header be matched
    by position, with or without its target column.
    """

    types: tuple[ColumnType, ...]
    names: tuple[str, ...]
    target: str | None = None
    headed: bool = True
    separator: str | None = None

    def only(self, names: set[str]) -> "Schema":
        return replace(self, types=tuple(column for column in self.types if column.name in names))

    def including(self, *types: ColumnType) -> "Schema":
        """This schema with more columns to find, such as the target when a model is scored."""
        return replace(self, types=tuple({column.name: column for column in (*self.types, *types)}.values()))

    @property
    def positions(self) -> dict[int, tuple[str, ...]]:
        """The names of a file with no header, for each number of columns that it may have."""
        unlabelled = tuple(name for name in self.names if name != self.target)
        return {len(unlabelled): unlabelled, len(self.names): self.names}

    def check(self) -> None:
        require(len({column.name for column in self.types}) == len(self.types), "distinct column names")
        require(len(set(self.names)) == len(self.names), "distinct column names")
        require(len((self.separator or "").encode()) <= 1, "a separator of one character")
