"""Typing all of a table's columns, afresh or as a model expects them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from leastwise.compute.threads import parallel_map
from leastwise.errors import DataError, UsageError
from leastwise.tables.cells import Cells
from leastwise.tables.conventions import Conventions
from leastwise.tables.findings import Findings, Guess, listed, quoted
from leastwise.tables.names import Names
from leastwise.tables.options import ReadOptions
from leastwise.tables.parse import ColumnParser
from leastwise.tables.roles import role_of_numbers
from leastwise.tables.schema import Kind, Schema
from leastwise.tables.table import Column

_ROWS_FOR_THREADS = 100_000


def infer_columns(cells: Cells, options: ReadOptions, target: str | None, findings: Findings) -> list[Column]:
    """Each column that is not dropped, as the type that the user gave it or that fits all its cells."""
    names = Names(cells.frame.columns)
    dropped, forced = set(names.resolve_all(options.drop)), _forced_kinds(options, names)
    if target in dropped:
        raise UsageError(f"{quoted(str(target))} is the target, so it cannot be dropped.")
    conventions, markers = Conventions(cells, options, None), _Markers(options.na, names)
    first = cells.frame.columns[0]

    def typed(parser: ColumnParser) -> Column:
        if parser.name in forced:
            return parser.parse(forced[parser.name])
        column = parser.infer(is_target=parser.name == target)
        if column.kind != "number" or parser.name == target:
            return column
        role = role_of_numbers(column.name, column.values, column.name == first)
        if role == "category":
            parser.findings.guess("numbers", "codes, by the column's name", "--numeric")
            return parser.parse("category")
        return replace(column, type=replace(column.type, identifier=True)) if role == "identifier" else column

    wanted = [column for column in cells.frame if column.name not in dropped]
    parsers = [ColumnParser(column, cells.rows, conventions, markers.of(column.name)) for column in wanted]
    columns = _each(typed, parsers)
    _gather(parsers, columns, options, findings)
    for kind, is_of_kind, flag in (
        ("identifiers", lambda column: column.type.identifier, "--numeric, --categorical or --text"),
        (
            "free text",
            lambda column: column.kind == "text" and column.name not in forced,
            "--categorical or --drop",
        ),
    ):
        if found := [column.name for column in columns if is_of_kind(column)]:
            findings.guess(kind, listed(found), flag)
    return columns


def parse_columns(cells: Cells, options: ReadOptions, schema: Schema, findings: Findings) -> list[Column]:
    """The schema's columns, under its names and with its types."""
    names = Names(cells.frame.columns)
    found = {column.name: names.find(column.name) for column in schema.types}
    # A column that is exactly one of the training file's cannot also stand in for another.
    exact = set(schema.names)
    absent = [name for name, match in found.items() if match is None or (match != name and match in exact)]
    if absent:
        raise DataError(
            f"The model needs {'column' if len(absent) == 1 else 'columns'} {listed(absent, 20)}, which "
            f"the table lacks. {names.hint(absent[0])}"
        )
    conventions, markers = Conventions(cells, options, schema), _Markers(options.na, names)
    parsers, kinds = [], {saved.name: saved.kind for saved in schema.types}
    for saved in schema.types:
        column = cells.frame.get_column(str(found[saved.name]))
        parsers.append(ColumnParser(column, cells.rows, conventions, markers.of(column.name), saved))
    columns = _each(lambda parser: parser.parse(kinds[parser.name]), parsers)
    _gather(parsers, columns, options, findings)
    return [replace(column, type=saved) for column, saved in zip(columns, schema.types, strict=True)]


def _each(read: Callable[[ColumnParser], Column], parsers: list[ColumnParser]) -> list[Column]:
    long = parsers and len(parsers[0].rows) >= _ROWS_FOR_THREADS
    return parallel_map(read, parsers) if long else list(map(read, parsers))


def named_as_in_training(cells: Cells, options: ReadOptions, schema: Schema, findings: Findings) -> Cells:
    """A table with no header, with the training file's names by position."""
    if schema.headed and options.header is not False:
        raise DataError(
            f"No row names the model's columns ({listed(column.name for column in schema.types)}). Add a "
            "header, or pass --header no if the columns are in the training file's order."
        )
    names = schema.positions.get(cells.frame.width)
    if names is None:
        raise DataError(
            f"There is no header, so columns are matched by position, but there are {cells.frame.width} "
            f"where the training file had {len(schema.names)}. Give the same columns (the target "
            "may be left out), or add a header."
        )
    if len(names) < len(schema.names):
        findings.note(
            f"With one column fewer than in training, {quoted(str(schema.target))} is taken to be absent."
        )
    return replace(
        cells,
        frame=pl.DataFrame([column.alias(name) for column, name in zip(cells.frame, names, strict=True)]),
    )


def _forced_kinds(options: ReadOptions, names: Names) -> dict[str, Kind]:
    flags: dict[Kind, Sequence[str]] = {
        "category": options.categorical,
        "text": options.text,
        "number": options.numeric,
    }
    forced: dict[str, Kind] = {}
    for kind, items in flags.items():
        for name in names.resolve_all(items):
            if forced.setdefault(name, kind) != kind:
                raise UsageError(f"Column {quoted(name)} cannot be both {forced[name]} and {kind}.")
    return forced


class _Markers:
    """The user's spellings of a missing value, each for every column or for one."""

    def __init__(self, items: Sequence[str], names: Names) -> None:
        self._items = []
        for item in items:
            column, equals, value = item.partition("=")
            name = names.find(column) if equals else None
            self._items.append((name, (value if name else item).strip()))

    def of(self, column: str) -> tuple[str, ...]:
        return tuple(value for name, value in self._items if name in (None, column))


def _gather(
    parsers: list[ColumnParser], columns: list[Column], options: ReadOptions, findings: Findings
) -> None:
    """Pass on what the parsers found, with one guess for all the columns that share it."""
    shared: dict[tuple[str, str, str], list[str]] = {}
    for parser, column in zip(parsers, columns, strict=True):
        findings.notes += parser.findings.notes
        guesses = list(parser.findings.guesses)
        if column.type.decimal and options.decimal is None:
            guesses.append(
                Guess("decimal mark", "point" if column.type.decimal == "." else "comma", "--decimal")
            )
        if column.type.day_first is not None and options.day_first is None:
            order = (
                ("day first", "--month-first") if column.type.day_first else ("month first", "--day-first")
            )
            guesses.append(Guess("dates", *order))
        for guess in guesses:
            shared.setdefault((guess.subject, guess.choice, guess.flag), []).append(column.name)
    for (subject, choice, flag), names in shared.items():
        where = listed(names, 4)
        findings.guess(subject, f"{choice}, in {where}", flag)
