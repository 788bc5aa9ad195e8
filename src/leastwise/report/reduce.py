"""The view of `reduce`'s result: the variance that each component explains, and its loadings."""

from typing import Any

import numpy as np

from leastwise.report.document import Block, Document, Grid, Picture, Section, Text
from leastwise.report.numbers import percent
from leastwise.report.reading import reading_section
from leastwise.report.unsupervised import figure_of, plane_picture, titled
from leastwise.tables.findings import counted
from leastwise.workflow.unsupervised.components import Reduction

_LISTED_COMPONENTS, _LOADED_COMPONENTS, _LOADED_FEATURES = 15, 6, 20


def _variance(found: Reduction) -> Section:
    features, totals, rows = found.recipe.features, found.shares.cumsum(), []
    for i, weights in enumerate(found.projection.components[:_LISTED_COMPONENTS]):
        leading = [
            j for j in np.argsort(-np.abs(weights))[:3] if abs(weights[j]) >= np.abs(weights).max() / 2
        ]
        said = ", ".join(f"{'high' if weights[j] > 0 else 'low'} {features[j].name}" for j in leading)
        rows.append([found.names[i], percent(found.shares[i]), percent(totals[i]), said])
    blocks: list[Block] = [
        Grid(["Component", "Variance", "Together", "A high score means"], rows, words=(0, 3))
    ]
    if len(totals) > len(rows):
        blocks.append(Text(f"The first {len(rows)} are shown; --json has all.", quiet=True))
    blocks += [Picture(figure_of("scree", found.shares), "Variance explained"), *plane_picture(found)]
    return Section("Explained variance", blocks)


def _loadings(found: Reduction) -> Section:
    weights = found.projection.components[:_LOADED_COMPONENTS].T
    sizes = np.abs(weights).max(axis=1)
    shown = np.argsort(-sizes, kind="stable")[: min(_LOADED_FEATURES, int((sizes >= sizes.max() / 10).sum()))]
    shown = shown[np.argsort(np.abs(weights[shown]).argmax(axis=1), kind="stable")]
    rows = [[found.recipe.features[j].name, *(f"{weight:z.2f}" for weight in weights[j])] for j in shown]
    shades = [[0.0, *np.abs(weights[j]).tolist()] for j in shown]
    key = "Each feature's weight in each component. "
    key += "Numbers were standardised first." if found.scaled else "Numbers were centred, and not scaled."
    if len(shown) < len(weights) or weights.shape[1] < len(found.names):
        key += " Only the leading ones are shown; --json has all."
    grid = Grid(["Feature", *found.names[:_LOADED_COMPONENTS]], rows, shades=shades)
    return Section("Loadings", [grid, Text(key, quiet=True)])


def document(found: Reduction) -> Document:
    count, features = len(found.names), counted(found.recipe.n_features, "feature")
    keeps = f"{counted(count, 'component')} keep{'s' * (count == 1)} {percent(found.shares.sum())}"
    sections = [
        Section("", [Text(f"{keeps} of the variance of {features}.")]),
        _variance(found),
        _loadings(found),
    ]
    size = f"{counted(found.projection.n_rows, 'row')}, {counted(len(found.recipe.schema.types), 'column')}"
    title = titled("Principal components", found.source)
    return Document(title, size, [*sections, reading_section(found.recipe, found.notes)])


def as_json(found: Reduction) -> Any:
    return {
        "source": found.source,
        "rows": found.projection.n_rows,
        "components": len(found.names),
        "explained_variance": found.projection.variances,
        "explained_variance_ratio": found.shares,
        "loadings": found.loadings,
        "left_out": found.recipe.left_out,
        "notes": found.notes,
    }
