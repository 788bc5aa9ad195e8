"""The section that says how a table was read, which ends every report."""

from collections.abc import Sequence

from leastwise.report.document import Block, Grid, Section
from leastwise.tables.findings import counted
from leastwise.tables.recipe import Recipe

_MOST_COLUMNS = 200


def reading_section(recipe: Recipe | None, remarks: Sequence[str]) -> Section:
    """The columns that a recipe uses and leaves out, and the reader's guesses and notes."""
    blocks: list[Block] = [Grid(["Guesses and notes"], [[remark] for remark in remarks])] if remarks else []
    if recipe is not None:
        kinds: dict[str, list[str]] = {}
        for column in recipe.schema.types:
            kinds.setdefault(f"Used as {column.kind}", []).append(column.name)
        for name, reason in recipe.left_out.items():
            kinds.setdefault(f"Left out: {reason}", []).append(name)
        rows = [[role, _names(names)] for role, names in kinds.items()]
        blocks.insert(0, Grid(["Role", "Columns"], rows, words=(0, 1)))
    return Section("How the file was read", blocks, detail=True)


def _names(names: list[str]) -> str:
    rest = len(names) - _MOST_COLUMNS
    return ", ".join(names[:_MOST_COLUMNS]) + (f" and {counted(rest, 'other')}" if rest > 0 else "")
