"""Reading baskets from a file: one basket a line, a table of 0 and 1, or the long form."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import UsageError
from leastwise.tables import frames, workbook
from leastwise.tables.baskets import Baskets, as_baskets, basket_columns, from_lists, from_long, from_marks
from leastwise.tables.categories import merged_levels
from leastwise.tables.dialect import separator_name
from leastwise.tables.findings import Findings, listed
from leastwise.tables.header import is_value
from leastwise.tables.names import Names
from leastwise.tables.options import SPACES, ReadOptions, as_tuple
from leastwise.tables.read import read_cells
from leastwise.tables.source import as_utf8, blamed_on, decoded, is_file, load
from leastwise.tables.tokenise import Dialect, is_comment, records

_YES = ["1", "1.0", "true", "t", "yes", "y", "x"]
_NO = ["", "0", "0.0", "false", "f", "no", "n", "?"]
_PROBED_LINES, _MOST_TITLE_LINES = 1000, 10


def _stripped(frame: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars()
    return frame.with_columns(text.replace(["", *options.na], None))


def _respellings(counts: dict[str, int], name: str, findings: Findings) -> dict[str, str]:
    """The commonest spelling for each item that has another, as for the levels of a category."""
    spellings = pl.Series(list(counts), dtype=pl.String)
    codes, levels = merged_levels(name, spellings, np.array(list(counts.values()), np.int64), findings)
    return {old: new for old, new in zip(counts, levels.spellings.gather(codes), strict=True) if old != new}


def _long_form(
    frame: pl.DataFrame, basket: Sequence[str], item: str | None, options: ReadOptions, findings: Findings
) -> Baskets:
    names = Names(frame.columns)
    item = item and names.resolve(item)
    keys = basket_columns(frame.columns, names.resolve_all(basket), item)
    frame = _stripped(frame.select(*keys, str(item)), options)
    if (items := frame.get_column(str(item))).dtype == pl.String:
        counts = dict(items.alias("item").drop_nulls().value_counts().iter_rows())
        frame = frame.with_columns(items.replace(_respellings(counts, items.name, findings)))
    return from_long(frame, keys, str(item))


def _line_baskets(
    lines: list[list[str]], options: ReadOptions, findings: Findings, first: int = 1
) -> Baskets:
    absent = {"", *options.na}
    baskets = [[item for item in map(str.strip, line) if item not in absent] for line in lines]
    findings.skipped([row for row, basket in enumerate(baskets, first) if not basket], "empty row")
    if usual := _respellings(Counter(itertools.chain.from_iterable(baskets)), "items", findings):
        baskets = [[usual.get(item, item) for item in basket] for basket in baskets]
    return from_lists([set(basket) for basket in baskets if basket])


def _holds_items(lines: list[list[str]]) -> bool:
    """Whether columns are just places in a list: they draw on one stock of items, and a row repeats none."""
    filled = [[cell.strip() for cell in line if cell.strip()] for line in lines[:_PROBED_LINES]]
    pairs = [line[:2] for line in filled if len(line) > 1]
    firsts = {line[0] for line in filled if line}
    repeats = sum(len(set(line)) < len(line) for line in filled)
    return 2 * sum(second in firsts for _, second in pairs) > len(pairs) and 20 * repeats <= len(filled)


def _wide_form(frame: pl.DataFrame, options: ReadOptions, findings: Findings) -> Baskets:
    """A table with named columns and a basket in each row."""
    frame = frame.drop(Names(frame.columns).resolve_all(options.drop))
    text = _stripped(frame.select(pl.all().cast(pl.String)), options).fill_null("")
    words = text.select(pl.all().str.to_lowercase())
    others = [column.name for column in words if not column.is_in(_YES + _NO).all()]
    if frame.width and not others:
        findings.guess("layout", "a column for each item", "--basket and --item")
        return from_marks(words.select(pl.all().is_in(_YES)).to_numpy(), frame.columns)
    if frame.width == 1:  # which is also how the reader gives a column of lists
        findings.guess("layout", "one basket a cell, with commas between its items", "--basket and --item")
        return _line_baskets([cell.split(",") for cell in text.to_series()], options, findings)
    if _holds_items([list(row) for row in text.head(_PROBED_LINES).iter_rows()]):
        findings.guess("layout", "one basket a row, below a header", "--header, or --basket and --item")
        return _line_baskets([list(row) for row in text.iter_rows()], options, findings, first=2)
    raise UsageError(
        f"This looks like a table with the columns {listed(frame.columns)}. If each row is one item of a "
        "basket, name them with --basket COLS --item COL. If each column is an item, marked 0 or 1, "
        f"--drop those that are not ({listed(others, 3)}). If each line is just a list of items, "
        "pass --header no."
    )


def _separator(text: str) -> str:
    """Baskets differ in length, so a table's even rows are no guide. The separator on most lines is."""
    lines = text[:200_000].splitlines()[:_PROBED_LINES]
    found = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    return max(found, key=found.__getitem__) if any(found.values()) else SPACES


def _are_marks(lines: list[list[str]]) -> bool:
    """Whether lines of three or more cells hold only 0 and 1, as no lists of items would."""
    filled = [line for line in lines[:_PROBED_LINES] if line]
    return bool(filled) and all(
        len(line) == len(filled[0]) > 2 and set(line) <= {"0", "1"} for line in filled
    )


def _has_header(lines: list[list[str]]) -> bool:
    """Whether the first line names columns: all lines are as long, and none of its words comes again."""
    if _are_marks(lines[1:]):
        return not _are_marks(lines)
    head, *below = [line for line in lines[:_PROBED_LINES] if line] or [[]]
    names = {cell.strip() for cell in head} - {""}
    if (
        not below
        or 10 * sum(len(line) != len(head) for line in below) > len(below)
        or any(map(is_value, names))
    ):
        return False
    cells = itertools.chain.from_iterable(line for line in lines if line is not head)
    return names.isdisjoint(map(str.strip, cells))


def _title_lines(lines: list[list[str]]) -> int:
    """How many lines at the top are no baskets: comments, or lines above a gap, whose cells never recur."""
    count = 0
    for at, line in enumerate(lines[: min(_MOST_TITLE_LINES, len(lines) // 10)]):
        is_remark = is_comment(line) or "".join(line[:1]).lower().startswith("sep=")
        if (is_remark and at == count) or not any(map(str.strip, line)):
            above = {cell.strip() for some in lines[: at + 1] for cell in some} - {""}
            below = itertools.chain.from_iterable(lines[at + 1 :])
            is_short = all(sum(map(bool, some)) <= 2 for some in lines[: at + 1])
            if not (above and is_short and above.isdisjoint(map(str.strip, below))):
                break
            count = at + 1
    return count


def _from_text(text: str, options: ReadOptions, findings: Findings) -> Baskets:
    if options.separator is None:
        options = replace(options, separator=_separator(text))
        findings.guess("separator", separator_name(str(options.separator)), "--separator")
    lines = list(
        records(text, Dialect(str(options.separator), '"' if options.quote is None else options.quote))
    )
    if lines[-1:] == [["```"]]:
        lines.pop()
    title = _title_lines(lines) if options.header is None else 0
    header = _has_header(lines[title:]) if options.header is None else options.header
    header = title + 1 if title and header else header
    above = min(int(header) or title, len(lines))
    body = lines[above:]
    is_ragged = bool(header) and above > 0 and any(len(line) > len(lines[above - 1]) for line in body)
    if _are_marks(body) or (header and not is_ragged and not _holds_items(body)):
        cells = read_cells(text.encode(), replace(options, header=header, encoding=None), None, findings)
        return _wide_form(cells.frame, options, findings)
    if options.drop:
        raise UsageError("--drop names columns, and these baskets have none. To leave out an item, use --na.")
    findings.skipped(range(1, title + 1), "title row")
    if options.header is None:
        layout = f"one basket a line, with {'a' if header else 'no'} header"
        findings.guess("layout", layout, "--header, or --basket and --item")
    return _line_baskets(body, options, findings, first=above + 1)


def _from_file(source: Any, options: ReadOptions, findings: Findings) -> Baskets:
    data = load(source)[:]
    if data[:4] not in (b"PAR1", *workbook.SIGNATURES) and not frames.is_json(data):
        return _from_text(decoded(as_utf8(data, options.encoding)).removeprefix("\ufeff"), options, findings)
    return _wide_form(read_cells(data, options, None, findings).frame, options, findings)


def read_baskets(
    source: Any,
    basket: str | Sequence[str] | None,
    item: str | None,
    options: ReadOptions,
    findings: Findings,
) -> Baskets:
    """Baskets from a file, or from anything that `as_baskets` takes. Spaces round an item are dropped."""
    with blamed_on(source):
        if basket or item is not None:
            return _long_form(
                read_cells(source, options, None, findings).frame, as_tuple(basket), item, options, findings
            )
        if is_file(source):
            return _from_file(source, options, findings)
        if hasattr(source, "columns") and len(source.columns) > 1:
            return _wide_form(read_cells(source, options, None, findings).frame, options, findings)
        return as_baskets(source)
