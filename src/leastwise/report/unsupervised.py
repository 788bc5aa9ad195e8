"""What the views of `cluster`, `reduce` and `rules` share."""

from collections.abc import Callable
from importlib import import_module
from pathlib import PurePath
from typing import Any

from leastwise.report.document import Block, Picture
from leastwise.workflow.unsupervised.fitted_rows import FittedToRows


def figure_of(name: str, subject: Any) -> Callable[[Any], object]:
    """Draws a figure of `leastwise.plot.unsupervised`, which is slow to import, only when a page asks."""
    return lambda ax: getattr(import_module("leastwise.plot.unsupervised"), name)(subject, ax)


def titled(what: str, source: str) -> str:
    return f"{what} in {PurePath(source).name}"


def plane_picture(result: FittedToRows) -> list[Block]:
    if result.plane is None:
        return []
    caption = f"{len(result.plane):,} rows, on the two directions in which they vary most."
    return [Picture(figure_of("rows_on_plane", result.plane), "The rows", caption)]
