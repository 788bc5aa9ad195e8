"""`read_table`: from a file or a data frame to a typed table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from leastwise.tables import frames, workbook
from leastwise.tables.cells import Cells
from leastwise.tables.columns import infer_columns, named_as_in_training, parse_columns
from leastwise.tables.delimited import read_delimited
from leastwise.tables.findings import Findings
from leastwise.tables.names import Names
from leastwise.tables.options import ReadOptions, as_tuple
from leastwise.tables.schema import Schema
from leastwise.tables.source import as_utf8, blamed_on, is_file, load, source_name
from leastwise.tables.table import Table


def read_table(
    source: Any,
    options: ReadOptions | None = None,
    *,
    target: str | None = None,
    schema: Schema | None = None,
    keep: Sequence[str] = (),
    **overrides: Any,
) -> Table:
    """Read a table and type its columns.

    source: a path ("-" for standard input), an open file or bytes, holding delimited text or JSON Lines
        (perhaps gzipped), Parquet or a workbook; a pandas, Polars or Arrow frame; a mapping of names to
        columns; or a Table.
    options: overrides for the reader's guesses. Its fields can also be passed by name.
    target: the column to be predicted, which is then never taken for free text or an identifier.
        `table.schema.target` is its name as the table spells it.
    schema: a model's types, as in `recipe.schema`. The table then has just those columns, under the
        model's names, and no type is guessed.
    keep: columns to carry in `table.kept` exactly as written, whether or not they are typed.

    Raises DataError for input that cannot be read safely, and UsageError for an option that does not fit it.
    """
    options = replace(options or ReadOptions(), **overrides)
    with blamed_on(source):
        return whole_table(source, source_name(source), options, target, schema, keep)


def whole_table(
    source: Any,
    name: str,
    options: ReadOptions,
    target: str | None = None,
    schema: Schema | None = None,
    keep: Sequence[str] = (),
    keep_all: bool = False,
) -> Table:
    """As `read_table`. With `keep_all`, `kept` has every column of the source, dropped ones too."""
    findings = Findings()
    if isinstance(source, Table) and schema is None and options == ReadOptions() and not keep:
        table = source
        if target is not None:
            table = replace(table, schema=replace(table.schema, target=table[target].name))
        return replace(table, kept=read_cells(table, options, None, findings).frame) if keep_all else table
    cells = read_cells(source, options, schema, findings, keep)
    table = type_cells(cells, options, findings, target=target, schema=schema, keep=keep)
    return replace(table, source=name, kept=cells.frame if keep_all else table.kept)


def read_cells(
    source: Any, options: ReadOptions, schema: Schema | None, findings: Findings, keep: Sequence[str] = ()
) -> Cells:
    """The source's rows and column names, with text still as it was written. Its content shows its format."""
    if isinstance(source, Table):
        frame = pl.DataFrame({column.name: column for column in (*source.to_polars(), *source.kept)})
        return Cells(frame, source.rows, source.schema.headed or source.shape[1] < len(source.schema.names))
    if not is_file(source):
        return frames.from_frame(source, findings)
    data = load(source)
    if frames.is_parquet(data):
        return frames.read_parquet(data, findings)
    if data[:4] in workbook.SIGNATURES:
        return workbook.read_workbook(data[:], options, schema, findings)
    data = as_utf8(data, options.encoding)
    if frames.is_json(data):
        return frames.read_json(data, findings)
    return read_delimited(data, options, schema, verbatim_columns(options, schema, keep), findings)


def verbatim_columns(options: ReadOptions, schema: Schema | None, keep: Sequence[str]) -> list[str] | None:
    """The columns whose spelling matters, so that the tokeniser must leave them as text. None is all."""
    types = schema.types if schema else ()
    words = [column.name for column in types if column.kind != "number" or column.decimal == ","]
    return None if options.decimal == "," else [*as_tuple(keep), *options.categorical, *options.text, *words]


def type_cells(
    cells: Cells,
    options: ReadOptions,
    findings: Findings,
    *,
    target: str | None = None,
    schema: Schema | None = None,
    keep: Sequence[str] = (),
) -> Table:
    """The second half of `read_table`. With a schema, any chunk of a file's rows can be typed on its own."""
    if schema and not cells.headed:
        cells = named_as_in_training(cells, options, schema, findings)
    names = Names(cells.frame.columns)
    kept = pl.DataFrame([cells.frame.get_column(name) for name in names.resolve_all(as_tuple(keep))])
    if schema:
        columns = parse_columns(cells, options, schema, findings)
    else:
        target = None if target is None else names.resolve(target)
        columns = infer_columns(cells, options, target, findings)
        types = tuple(column.type for column in columns)
        schema = Schema(types, tuple(cells.frame.columns), target, cells.headed, cells.separator)
    return Table(
        tuple(columns),
        cells.rows,
        schema,
        kept=kept,
        guesses=tuple(findings.guesses),
        notes=tuple(findings.notes),
    )
