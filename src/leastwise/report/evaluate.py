"""The view of a saved model's scores on new rows."""

import math
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from leastwise.report.document import Block, Document, Section, Text, Tile
from leastwise.report.numbers import percent
from leastwise.report.reading import reading_section
from leastwise.report.scores import headline, notices, score_sections, scores_as_json, verdict
from leastwise.tables.findings import counted
from leastwise.workflow.evaluation import Evaluation
from leastwise.workflow.supervised.intervals import USUAL_LEVEL


def document(found: Evaluation) -> Document:
    card, target = found.scorecard, found.target
    summary: list[Block] = [
        Text(f"On these rows, the {found.title} {verdict(card, target)}"),
        *headline(card, target),
    ]
    if not math.isnan(found.coverage):
        summary.append(
            Tile(f"{percent(USUAL_LEVEL, 0)} intervals held", percent(found.coverage), "of true values")
        )
    how = "The baseline is the guess that the training rows alone would make."
    scores, errors = score_sections(card, target, how, found.expected)
    sections = [
        Section("", [*summary, *notices(found.concerns)]),
        scores,
        replace(errors, detail=False),
        reading_section(None, found.notes),
    ]
    on = f"On {counted(card.rows, 'row')} of {PurePath(found.source).name}"
    return Document(f"Scoring the model of {target.name}", on, sections)


def as_json(found: Evaluation) -> dict[str, Any]:
    return scores_as_json(found.scorecard, found.target) | {
        "source": found.source,
        "training_scores": found.expected.scores,
        "interval_coverage": found.coverage,
        "concerns": found.concerns,
        "notes": found.notes,
    }
