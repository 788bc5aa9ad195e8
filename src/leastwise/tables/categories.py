"""Reading a column of words: which cells are missing, and which spellings are the same level."""

import numpy as np
import polars as pl

from leastwise.record import Array, Integers
from leastwise.tables.distinct import Distinct
from leastwise.tables.findings import Findings, counted, listed, quoted
from leastwise.tables.levels import MISSING, Levels, level_keys
from leastwise.tables.numbers import NEVER_A_LEVEL
from leastwise.tables.schema import ColumnType
from leastwise.tables.table import Column

_FEW_LEVELS = 1000


def missing_among_words(distinct: Distinct, given: tuple[str, ...]) -> tuple[str, ...]:
    """The user's spellings of a missing value and, unless an empty one is among them, the usual ones."""
    if "" in given:
        return given
    usual: tuple[str, ...] = NEVER_A_LEVEL
    if "NA" in distinct.cells:
        some = distinct.cells.head(_FEW_LEVELS)
        others = some.filter(~some.is_in(["", *NEVER_A_LEVEL]))
        if len(others) > 1 and others.str.contains("^[A-Z]{2,5}$").all():  # Namibia, or North America
            usual = tuple(marker for marker in usual if marker != "NA")
    return tuple(dict.fromkeys((*given, *usual)))


def gaps(distinct: Distinct, missing: tuple[str, ...]) -> Array:
    return distinct.cells.is_in(["", *missing]).to_numpy()


def coded_column(distinct: Distinct, column: ColumnType, findings: Findings) -> Column:
    """The cells as codes. A category's levels are sorted, and merged where only their spelling differs."""
    absent = gaps(distinct, column.missing)
    present = np.flatnonzero(~absent)
    spellings = distinct.cells.filter(~absent)
    codes = np.full(len(distinct), MISSING, np.int32)
    if column.kind == "category" and not column.identifier:
        codes[present], levels = merged_levels(column.name, spellings, distinct.counts[present], findings)
    else:
        codes[present], levels = np.arange(len(present)), Levels(spellings)
    if markers := sorted(set(distinct.cells.filter(absent)).intersection(NEVER_A_LEVEL)):
        findings.guess("missing", listed(markers), "--na '' to keep as a level")
    return Column(column, distinct.by_row(codes, MISSING), levels)


def merged_levels(
    name: str, spellings: pl.Series, counts: Integers, findings: Findings
) -> tuple[Array, Levels]:
    """Each spelling's code, and the levels, each under its commonest spelling."""
    frame = pl.DataFrame({"key": level_keys(spellings), "count": -counts, "spelling": spellings})
    frame = frame.with_row_index("index").sort("key", "count", "spelling")
    is_first = frame["key"].is_first_distinct().to_numpy()
    sorted_codes = np.cumsum(is_first) - 1
    codes = np.empty(len(spellings), np.int32)
    codes[frame["index"].to_numpy()] = sorted_codes
    levels = Levels(frame["spelling"].filter(is_first), frame["key"].filter(is_first))
    if not is_first.all():
        chosen = levels.spellings.gather(sorted_codes)
        if len(respelled := (frame["spelling"] != chosen).arg_true()):
            findings.note(
                f"Column {quoted(name)} has {counted(len(respelled), 'spelling')} merged with another that "
                f"differs only in case, spacing or form, such as {quoted(frame['spelling'][respelled[0]])} "
                f"with {quoted(chosen[respelled[0]])}."
            )
    if len(levels) <= _FEW_LEVELS:
        _report_look_alikes(name, levels, findings)
    return codes, levels


def _report_look_alikes(name: str, levels: Levels, findings: Findings) -> None:
    """A final stop may be a slip or may matter, so such levels are pointed out and not merged."""
    spelling_of = dict(zip(levels.keys.to_list(), levels.to_list(), strict=True))
    for key, spelling in spelling_of.items():
        if (bare := key.rstrip(".,;")) != key and bare in spelling_of:
            findings.note(
                f"Column {quoted(name)} has both {quoted(spelling_of[bare])} and {quoted(spelling)}, which "
                "are kept as two levels. Correct one if they mean the same."
            )
            return
