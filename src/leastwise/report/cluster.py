"""The view of `cluster`'s result: whether there are clusters, what they are, and then the evidence."""

import math
from typing import Any

from leastwise.report.document import Document, Grid, Notice, Picture, Section, Text, Tile
from leastwise.report.numbers import figure, percent
from leastwise.report.reading import reading_section
from leastwise.report.unsupervised import figure_of, plane_picture, titled
from leastwise.tables.findings import counted
from leastwise.workflow.unsupervised.groups import DEEP_VALLEY, Candidate, Clustering, Trait

_STABLE, _FAIRLY_STABLE = 0.85, 0.7
_MOST_DESCRIBED = 40


def _verdict(found: Clustering) -> Notice:
    if found.clear:
        said = "Few rows lie between them, and they are tighter than chance would make them."
        return Notice(f"There are {found.k} clear clusters", said, level="good")
    if found.chosen:
        steadiest = max(found.candidates[1:7] or found.candidates, key=lambda one: one.stability)
        said = f"Up to {found.candidates[-1].k} were tried, and none were set apart by more than chance."
        fix = f"To divide the rows into segments all the same, give a number, such as --k {steadiest.k}."
        return Notice("There are no clear clusters", said, fix)
    said = "They divide the rows as asked, but some run into each other or are no tighter than chance."
    return Notice(
        "These are segments, not clear clusters", said, "--k auto looks for a number that is clear."
    )


def _steadiness(stability: float) -> str:
    return (
        "stable" if stability >= _STABLE else "fairly stable" if stability >= _FAIRLY_STABLE else "unstable"
    )


def _summary(found: Clustering) -> Section:
    if found.k == 1:
        return Section("", [_verdict(found) if found.chosen else Text("All rows are in one cluster.")])
    return Section(
        "",
        [
            _verdict(found),
            Tile("Clusters", str(found.k), "chosen from the data" if found.chosen else "as asked"),
            Tile(
                "Stability",
                percent(found.stability, 0),
                f"{_steadiness(found.stability)} when refitted to half the rows",
            ),
            Tile("Variance explained", percent(found.explained, 0), "lies between the clusters"),
        ],
    )


def _pair(trait: Trait) -> list[str]:
    """The cluster's value and the usual one, with enough digits to tell them apart."""
    if trait.is_share:
        return [percent(share, 0) for share in (trait.value, trait.overall)]
    size, apart = max(abs(trait.value), abs(trait.overall)), abs(trait.value - trait.overall)
    digits = min(15, max(3, 2 + int(math.log10(size / apart)))) if 0 < apart < math.inf else 3
    return [figure(0.0 if abs(mean) < 1e-9 * size else mean, digits) for mean in (trait.value, trait.overall)]


def _described(found: Clustering) -> list[Section]:
    sections = []
    for number, group in enumerate(found.groups[:_MOST_DESCRIBED] if found.k > 1 else (), 1):
        size = f"{counted(group.size, 'row')} ({percent(group.size / found.n_rows, 0)})"
        rows = [[trait.name, *_pair(trait)] for trait in group.traits]
        traits = (
            Grid(["What sets it apart", "Here", "All rows"], rows) if rows else Text("Close to the average.")
        )
        sections.append(Section(f"Cluster {number}: {size}, {_steadiness(group.stability)}", [traits]))
    key = "Each figure is a mean, or a share of the rows."
    key += f" The largest {_MOST_DESCRIBED} clusters are shown; --json has all." * (found.k > _MOST_DESCRIBED)
    if sections:
        sections[-1] = Section(sections[-1].title, [*sections[-1].blocks, Text(key, quiet=True)])
    return sections


def _outcome(one: Candidate) -> str:
    if one.is_clear:
        return "clear"
    return "not set apart" if one.valley > DEEP_VALLEY else "within chance"


def _evidence(found: Clustering) -> Section:
    blocks = plane_picture(found)
    if len(found.candidates) > 1:
        caption = "More clusters always explain more. Real ones are also found again from half the rows."
        blocks.append(Picture(figure_of("cluster_counts", found), "How many clusters", caption))
    if found.candidates:
        last = max([8, found.k + 2, *(one.k for one in found.candidates if one.valley <= DEEP_VALLEY)])
        rows = [
            [
                str(one.k),
                _outcome(one),
                percent(one.explained, 0),
                percent(one.stability, 0),
                f"{one.valley:.2f}",
                figure(one.gap, 2),
            ]
            for one in found.candidates
            if one.k <= last
        ]
        marked = next((i for i, one in enumerate(found.candidates) if one.k == found.k), None)
        key = (
            "Valley is the density of rows between the two closest clusters, over that at their centres; "
            f"above {DEEP_VALLEY} they run together. Gap is how much tighter the clusters are than in "
            "similar tables without any, on a log scale. All are measured on a sample."
        )
        headings = ["k", "Verdict", "Explained", "Stability", "Valley", "Gap"]
        blocks += [Grid(headings, rows, words=(0, 1), marked=marked), Text(key, quiet=True)]
    return Section("The evidence", blocks, detail=True)


def document(found: Clustering) -> Document:
    size = f"{counted(found.n_rows, 'row')}, {counted(len(found.recipe.schema.types), 'column')}"
    sections = [
        _summary(found),
        *_described(found),
        _evidence(found),
        reading_section(found.recipe, found.notes),
    ]
    return Document(titled("Clusters", found.source), size, sections)


def as_json(found: Clustering) -> Any:
    return {
        "source": found.source,
        "rows": found.n_rows,
        "k": found.k,
        "clear": found.clear,
        "stability": found.stability if found.k > 1 else None,
        "explained": found.explained,
        "clusters": [{"cluster": number, **vars(group)} for number, group in enumerate(found.groups, 1)],
        "candidates": [vars(one) | {"clear": one.is_clear} for one in found.candidates],
        "left_out": found.recipe.left_out,
        "notes": found.notes,
    }
