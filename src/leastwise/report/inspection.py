"""The view of `inspect`'s result."""

from leastwise.report.document import Document, Grid, Section, Text
from leastwise.report.numbers import figure
from leastwise.tables.findings import counted
from leastwise.workflow.inspection import ColumnSummary, Inspection

_MOST_COLUMNS = 500
_ROOM = 60  # characters, for a column's values


def _number(value: float) -> str:
    return f"{value:,.0f}" if value.is_integer() and abs(value) < 1e16 else f"{value:,.7g}"


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _values(column: ColumnSummary) -> str:
    if column.levels and (column.identifier or column.type == "text"):
        return f"such as {_shortened(next(iter(column.levels)), _ROOM)}"
    if column.levels:
        shown: list[str] = []
        for level, count in column.levels.items():
            if sum(map(len, shown)) < _ROOM - 20:
                shown.append(f"{_shortened(level, 30)} ({count:,})")
        rest = column.distinct - len(shown)
        return ", ".join(shown) + (f" and {rest:,} more" if rest else "")
    if column.low is None or column.high is None:
        return ""
    low, high = (end if isinstance(end, str) else _number(end) for end in (column.low, column.high))
    if column.distinct == 1:
        return f"always {low}"
    return f"{low} to {high}" + (
        "" if column.mean is None or column.identifier else f", mean {figure(column.mean)}"
    )


def _row(column: ColumnSummary) -> list[str]:
    kind = "identifier" if column.identifier else column.type if column.distinct else "empty"
    return [column.name, kind, f"{column.missing:,}", f"{column.distinct:,}", _values(column)]


def document(found: Inspection) -> Document:
    rows = list(map(_row, found.columns[:_MOST_COLUMNS]))
    columns: list[Grid | Text] = [
        Grid(["Column", "Type", "Missing", "Distinct", "Values"], rows, words=(0, 1, 4))
    ]
    if len(found.columns) > _MOST_COLUMNS:
        columns.append(Text(f"The first {_MOST_COLUMNS} are shown; --json has them all.", quiet=True))
    guesses = [[guess.subject, guess.choice, guess.flag] for guess in found.guesses]
    sections = [
        Section("", columns),
        Section(
            "Guesses", [Grid(["About", "Guess", "To override"], guesses, words=(0, 1, 2))] if guesses else []
        ),
        Section("Notes", [Text(note) for note in found.notes]),
    ]
    return Document(
        found.source, f"{counted(found.rows, 'row')}, {counted(len(found.columns), 'column')}", sections
    )
