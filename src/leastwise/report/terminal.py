"""A document as text for a terminal. No markup or control code in a user's text has any effect."""

import io
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text as Styled

from leastwise.report.document import Bars, Block, Document, Grid, Listing, Notice, Text, Tile
from leastwise.tables.write import printable

PROSE_WIDTH = 100
_BAR_WIDTH = 24
_MARKS = {"serious": ("!", "bold red"), "caution": ("*", "bold yellow"), "good": ("+", "bold green")}


def _styled(text: str, style: str = "") -> Styled:
    return Styled(printable(text), style, overflow="fold")


def _columns(*rows: Sequence[RenderableType]) -> Table:
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    return table


def _grid(grid: Grid, room: int) -> Iterator[Table]:
    """Numbers are never cut short: columns that do not fit go on below, beside the first one again."""
    widths = [max(map(cell_len, column)) for column in zip(grid.headings, *grid.rows, strict=True)]
    needs = [2 + (min(width, 20) if j in grid.words else width) for j, width in enumerate(widths)]
    parts = [[0]]
    for j in range(1, len(needs)):
        if len(parts[-1]) > 1 and sum(needs[k] for k in parts[-1]) + needs[j] > room:
            parts.append([0])
        parts[-1].append(j)
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        table.show_header = any(grid.headings)
        for j in part:
            words = j in grid.words
            table.add_column(
                _styled(grid.headings[j]), justify="left" if words else "right", no_wrap=not words
            )
        for i, row in enumerate(grid.rows):
            table.add_row(*(_styled(row[j]) for j in part), style="bold" if i == grid.marked else None)
        yield table


def _rendered(block: Block, room: int, ascii_only: bool) -> Iterator[RenderableType]:
    match block:
        case Text():
            yield _styled(block.text, "dim" if block.quiet else "")
        case Grid():
            yield from _grid(block, room)
        case Bars():
            bars = [("#" if ascii_only else "▇") * round(_BAR_WIDTH * share) for share in block.shares]
            rows = zip(block.labels, bars, block.texts, strict=True)
            yield _columns(*((_styled(a), Styled(b, "blue"), _styled(c)) for a, b, c in rows))
        case Notice():
            mark, style = _MARKS[block.level]
            words = Styled(" ").join(
                [_styled(f"{block.title}.", "bold"), _styled(block.text), _styled(block.fix)]
            )
            yield _columns((Styled(mark, style), words))
        case Listing():
            yield Styled("\n").join(map(_styled, block.text.split("\n")))


def _section(blocks: Sequence[Block], room: int, ascii_only: bool) -> Iterator[RenderableType]:
    for are_tiles, run in groupby(blocks, lambda block: isinstance(block, Tile)):
        group: list[Any] = list(run)
        if are_tiles:
            yield _columns(
                *((_styled(t.label), _styled(t.value, "bold"), _styled(t.note, "dim")) for t in group)
            )
        else:
            for block in group:
                yield from _rendered(block, room, ascii_only)


def write(console: Console, document: Document, full: bool = False) -> None:
    """Print the document; its sections of detail only if `full`."""
    console.print(_styled(document.title, "bold"))
    if document.subtitle:
        console.print(_styled(document.subtitle, "dim"))
    for section in document.sections:
        shown = [block for block in section.blocks if not getattr(block, "page_only", False)]
        if not shown or (section.detail and not full):
            continue
        console.print()
        if section.title:
            console.print(_styled(section.title, "bold cyan"))
        for position, item in enumerate(_section(shown, console.width - 2, console.options.ascii_only)):
            is_grid = isinstance(item, Table) and item.box is not None
            width = console.width if is_grid else min(console.width, PROSE_WIDTH)
            if position:
                console.print()
            for line in console.render_lines(item, console.options.update_width(width - 2), pad=False):
                indented = Styled.assemble("  ", *((part.text, part.style or "") for part in line))
                indented.rstrip()
                console.print(indented, soft_wrap=True)


def text(document: Document, full: bool = False) -> str:
    """The document without colour, as a record prints itself."""
    out = io.StringIO()
    write(Console(file=out, width=PROSE_WIDTH, color_system=None, force_jupyter=False), document, full)
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines())
