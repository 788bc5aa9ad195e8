"""The view of `predict`'s result."""

from typing import Any

from leastwise.report.document import Block, Document, Grid, Section, Text
from leastwise.report.numbers import figure
from leastwise.tables.findings import counted
from leastwise.workflow.prediction import Predictions

_ROWS_SHOWN = 20


def _cell(value: Any) -> str:
    return "" if value is None else figure(value, 4) if isinstance(value, float) else str(value)


def document(predictions: Predictions) -> Document:
    title, notes = f"Predictions for {counted(len(predictions), 'row')}", predictions.notes
    if (frame := predictions.held) is None:
        return Document(title, "", [Section("", [Text(note, quiet=True) for note in notes])])
    words = [j for j, kind in enumerate(frame.dtypes) if not kind.is_numeric()]
    rows = [list(map(_cell, row)) for row in frame.head(_ROWS_SHOWN).iter_rows()]
    blocks: list[Block] = [Grid(frame.columns, rows, words)]
    if len(frame) > _ROWS_SHOWN:
        blocks.append(Text(f"The first {_ROWS_SHOWN} are shown; `.frame` has them all.", quiet=True))
    blocks += [Text(note, quiet=True) for note in notes]
    return Document(title, "", [Section("", blocks)])


def as_json(predictions: Predictions) -> Any:
    return {"predictions": predictions.held, "notes": predictions.notes}
