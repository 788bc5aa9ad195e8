"""The recipe that turns a table into a numeric matrix. Only text makes it import scikit-learn."""

from functools import cached_property
from typing import Any

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.record import Array, Floats, Record, require
from leastwise.rows.matrix import Matrix, Sparse, readonly
from leastwise.tables.findings import listed, note_on_rows, quoted
from leastwise.tables.levels import MISSING, look_up
from leastwise.tables.parts import PARTS, WHOLE, kind_of_part, part_of
from leastwise.tables.profile import Profile, Spread
from leastwise.tables.schema import ColumnType, Schema
from leastwise.tables.steps import (
    MOST_LEVELS,
    CategoryStep,
    Encoding,
    Entries,
    Feature,
    NumberStep,
    Step,
    TextStep,
)
from leastwise.tables.table import Column, Table

_STEP_OF_KIND: dict[str, Any] = {"number": NumberStep, "category": CategoryStep, "text": TextStep}
# A matrix with more features or cells than these is sparse, if most of it is zeros.
_WIDEST_DENSE, _LARGEST_DENSE = 500, 50_000_000


class Recipe(Record):
    """What was learned from training rows about turning each column into features.

        recipe = Recipe.fit(table.without("price").take(training_rows), "standard")
        X = recipe.apply(table)
        X_new = recipe.apply(read_table(path, schema=recipe.schema))

    "standard": numbers standardised, gaps at the mean with a flag; a flag for each level (one flag for
        two levels); TF-IDF. Flags and TF-IDF are not scaled. Sparse when wide or with text.
    "reference": the same in the user's units, with each category's commonest level dropped. Dense.
    "native": numbers as they are, with NaN; categories as codes at the positions in `categorical`. Dense.

    `left_out` maps each unused column to the reason, and `schema` names the columns that are needed.
    """

    encoding: Encoding
    schema: Schema
    steps: tuple[Step, ...]
    left_out: dict[str, str]
    sparse: bool

    @classmethod
    def fit(cls, table: Table, encoding: Encoding = "standard") -> "Recipe":
        """Learn from every column and row of `table`, so take out the target and held-out rows first."""
        return cls.of(Profile.of(table), encoding)

    @classmethod
    def of(cls, profile: Profile, encoding: Encoding = "standard") -> "Recipe":
        """The recipe for rows that are already summarised, perhaps in chunks."""
        if encoding not in MOST_LEVELS:
            raise UsageError(f"The encoding must be one of {listed(MOST_LEVELS)}, not {encoding!r}.")
        types = profile.schema.types
        steps = [
            step for column in types if not column.identifier for step in _steps(column, profile, encoding)
        ]
        if not steps:  # with nothing else to go on, a column that counts 1, 2, 3 is what the user means
            steps = [
                step
                for column in types
                if column.kind == "number"
                for step in _steps(column, profile, encoding)
            ]
        used = {step.column for step in steps}
        left_out = {column.name: _reason(column, profile) for column in types if column.name not in used}
        if not steps:
            reasons = "".join(f" {quoted(name)} is {why}." for name, why in list(left_out.items())[:8])
            raise DataError(f"There is no column to learn from.{reasons}")
        width = sum(step.width for step in steps)
        wide = width > 4 * len(steps) and (width > _WIDEST_DENSE or width * profile.n_rows > _LARGEST_DENSE)
        sparse = encoding == "standard" and (wide or any(isinstance(step, TextStep) for step in steps))
        return cls(encoding, profile.schema.only(used), tuple(steps), left_out, sparse)

    @cached_property
    def features(self) -> list[Feature]:
        """Where each column of the matrix comes from."""
        return [feature for step in self.steps for feature in step.features()]

    @cached_property
    def n_features(self) -> int:
        return sum(step.width for step in self.steps)

    @property
    def centres(self) -> Floats:
        return np.array([feature.centre for feature in self.features])

    @property
    def scales(self) -> Floats:
        return np.array([feature.scale for feature in self.features])

    @property
    def spans(self) -> dict[str, slice]:
        """The features of each column of the table. They are always side by side."""
        spans: dict[str, slice] = {}
        for start, step in self._placed():
            spans[step.column] = slice(spans.get(step.column, slice(start, None)).start, start + step.width)
        return spans

    @property
    def code_labels(self) -> dict[int, tuple[str, ...]]:
        """For each feature that holds category codes, what codes 0, 1, … stand for."""
        return {
            start: step.labels
            for start, step in self._placed()
            if isinstance(step, CategoryStep) and step.coded
        }

    @property
    def categorical(self) -> list[int]:
        """The positions of the features that hold category codes."""
        return list(self.code_labels)

    @property
    def references(self) -> dict[tuple[str, str], str]:
        """For each (column, part) with a level dropped, that level: the one the others are compared with."""
        categories = (
            step for step in self.steps if isinstance(step, CategoryStep) and step.reference != MISSING
        )
        return {(step.column, step.part): step.labels[step.reference] for step in categories}

    def _placed(self) -> list[tuple[int, Step]]:
        starts = np.cumsum([0, *(step.width for step in self.steps)]).tolist()
        return list(zip(starts, self.steps, strict=False))

    def apply(self, table: Table) -> Matrix:
        """A float64 matrix with a row for each of the table's: a C-ordered array, or `Sparse` if `sparse`.

        A row's features depend on that row alone. Columns that the recipe does not use are ignored.
        """
        for expected in self.schema.types:
            if table[expected.name].kind != expected.kind:
                raise DataError(
                    f"Column {quoted(expected.name)} was a {expected.kind} in training, and here is a "
                    f"{table[expected.name].kind}. Read the table with `schema=recipe.schema`."
                )
        blocks = (
            (start, step.encode(part_of(table[step.column], step.part))) for start, step in self._placed()
        )
        return (_sparse if self.sparse else _dense)(blocks, (len(table), self.n_features))

    def surprises(self, table: Table) -> list[str]:
        """Notes on what training did not prepare for: new levels, new gaps, and values far out of range."""
        notes = (_surprises(step, table[step.column], table.rows) for step in self.steps)
        return [note for some in notes for note in some]

    def check(self) -> None:
        kinds = {column.name: column.kind for column in self.schema.types}
        require(self.steps, "at least one step")
        for step in self.steps:
            require(step.column in kinds and step.part in PARTS[kinds[step.column]], "a column for each step")
            kind = kind_of_part(kinds[step.column], step.part)
            require(isinstance(step, _STEP_OF_KIND[kind]), "steps that suit their columns")


def _steps(column: ColumnType, profile: Profile, encoding: Encoding) -> list[Step]:
    """The steps for those parts of a column that vary."""
    steps = []
    for part in PARTS[column.kind]:
        kind = _STEP_OF_KIND[kind_of_part(column.kind, part)]
        summary = profile.summaries[column.name, part]
        step = kind.of(column.name, part, summary, profile.n_rows, encoding)
        if kind is NumberStep:
            varies = summary.low < summary.high or 0 < summary.present < profile.n_rows
        else:
            varies = len(step.labels) > 1 if kind is CategoryStep else step.width > 0
        if varies:
            steps.append(step)
    return steps


def _reason(column: ColumnType, profile: Profile) -> str:
    if column.identifier:
        return "an identifier"
    if column.kind == "text":
        return "text in which no word recurs"
    summary = profile.summaries[column.name, PARTS[column.kind][0]]
    distinct = min(1, summary.present) if isinstance(summary, Spread) else np.count_nonzero(summary.counts)
    return ("empty", "constant", "made of rare levels only")[min(2, distinct)]


def _dense(blocks: Any, shape: tuple[int, int]) -> Floats:
    X = np.zeros(shape)
    for start, block in blocks:
        if isinstance(block, Entries):
            X[block.rows, start + block.columns] = block.values
        else:
            for offset, values in enumerate(block):
                X[:, start + offset] = values
    return X


def _sparse(blocks: Any, shape: tuple[int, int]) -> Sparse:
    """Blocks come left to right, each sorted by row and column, so every entry's place can be counted out."""
    parts = []
    for start, block in blocks:
        if isinstance(block, Entries):
            parts.append(block._replace(columns=start + block.columns))
        else:
            for offset, dense in enumerate(block):
                rows = np.flatnonzero(dense)
                parts.append(Entries(rows, np.broadcast_to(start + offset, len(rows)), dense[rows]))
    starts = np.zeros(shape[0] + 1, np.int64)
    np.cumsum(sum(np.bincount(part.rows, minlength=shape[0]) for part in parts), out=starts[1:])
    values, columns, free = np.empty(starts[-1]), np.empty(starts[-1], np.uint32), starts[:-1].copy()
    for part in parts:
        counts = np.bincount(part.rows, minlength=shape[0])
        places = (free - np.cumsum(counts) + counts)[part.rows] + np.arange(len(part.rows))
        values[places], columns[places] = part.values, part.columns
        free += counts
    return Sparse(readonly(values), readonly(columns), readonly(starts.view(np.uint64)), shape)


def _surprises(step: Step, column: Column, rows: Array) -> list[str]:
    def note(mask: Array, what: str, examples: str = "") -> list[str]:
        if not mask.any():
            return []
        found = note_on_rows(rows[mask], f"{quoted(column.name)} has {what}{examples} in ")
        found.topic = column.name + what
        return [found]

    if isinstance(step, NumberStep):
        values, reach = part_of(column, step.part).values, (step.high - step.low) / 2
        far = (values < step.low - reach) | (values > step.high + reach)
        notes = note(far, f"a value far outside the training range, {step.low:.6g} to {step.high:.6g},")
        return (
            notes
            if step.flagged or np.isnan(step.fill)
            else notes + note(column.missing, "a gap, filled with the training mean,")
        )
    if isinstance(step, CategoryStep) and step.part == WHOLE:
        unknown = (step.codes_of_levels(column, MISSING) == MISSING) & (column.counts() > 0)
        levels = listed(column.levels.spellings.filter(unknown), 5)
        what = "not seen" if step.other == MISSING else "rare or not seen"
        return note(look_up(unknown, column.values, False), f"a level {what} in training", f" ({levels})")
    return []
