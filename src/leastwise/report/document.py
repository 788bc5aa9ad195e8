"""The blocks that a view is made of. All text in them is plain: each renderer escapes it for its medium."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal


@dataclass(frozen=True)
class Text:
    """A paragraph. A quiet one is small print, such as how to read the table above it."""

    text: str
    quiet: bool = False
    page_only: bool = False


@dataclass(frozen=True)
class Tile:
    """A headline figure. Tiles that follow each other stand in a row."""

    label: str
    value: str
    note: str = ""
    page_only: bool = False


@dataclass(frozen=True)
class Grid:
    """A table of formatted cells. Columns in `words` align left and may wrap; the others hold numbers.

    `marked` is a row to emphasise. `shades` gives each cell a tint from 0 to 1, on a page.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)
    marked: int | None = None
    shades: Sequence[Sequence[float]] | None = None


@dataclass(frozen=True)
class Bars:
    """A bar for each label, with `texts` beside them. A negative size draws nothing."""

    labels: Sequence[str]
    sizes: Sequence[float]
    texts: Sequence[str]

    @property
    def shares(self) -> list[float]:
        longest = max([size for size in self.sizes if 0 < size < float("inf")], default=1.0)
        return [min(1.0, size / longest) if size > 0 else 0.0 for size in self.sizes]


@dataclass(frozen=True)
class Notice:
    """Something to know or to worry about, and what to do about it."""

    title: str
    text: str
    fix: str = ""
    level: Literal["serious", "caution", "good"] = "caution"


@dataclass(frozen=True)
class Listing:
    """Text whose line breaks and indents matter."""

    text: str


@dataclass(frozen=True)
class Picture:
    """A figure, which only a page shows. `draw(ax)` is given Matplotlib axes in the report's style.

    Import Matplotlib and `leastwise.plot` inside `draw`, so that the terminal does not wait for them.
    Pictures that follow each other share a row: two of the "half" size, or three of the "third".
    """

    draw: Callable[[Any], object]
    title: str
    caption: str = ""
    size: Literal["third", "half", "whole"] = "half"
    projection: str | None = None
    page_only: ClassVar[bool] = True


Block = Text | Tile | Grid | Bars | Notice | Listing | Picture


@dataclass(frozen=True)
class Section:
    """A page shows every section. A terminal shows one of `detail` only for `leastwise show`."""

    title: str
    blocks: Sequence[Block]
    detail: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
