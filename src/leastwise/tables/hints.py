"""Picking the columns of a large file that the tokeniser can try as numbers, which saves a pass over each.

This only saves time. A column that turns out to hold anything else is read again as text.
"""

import re
from collections.abc import Sequence

from leastwise.tables.header import Row
from leastwise.tables.names import name_key, numbered
from leastwise.tables.roles import names_a_code
from leastwise.tables.source import Bytes
from leastwise.tables.strict import Dialect
from leastwise.tables.tokenise import records

LARGE_BYTES = 2**22
_SAMPLE_ROWS, _SAMPLE_CELLS = 500, 100_000
# Each is matched against a column's cells, one to a line. Leading zeros and long integers may be codes.
_PLAIN = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,15})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?\n)*+")
_SURELY_DECIMAL = re.compile(r"(?m)^-?(?:0\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))$")


def plain_columns(
    data: Bytes, dialect: Dialect, header: Row | None, width: int, verbatim: Sequence[str]
) -> set[int]:
    """The positions of columns that hold plain numbers all through a sample, but for those in `verbatim`."""
    if len(data) < LARGE_BYTES or (header and len(header) != width):
        return set()
    wanted = {name_key(part) for item in verbatim for part in (item, *item.split(","))}
    keys = [name_key(name) for name in header or ()]
    if wanted and (len(set(keys)) < width or not wanted.isdisjoint(map(name_key, numbered(width)))):
        return set()  # blank and repeated names are settled later, so their positions are not yet known
    columns = ["\n".join(cells) + "\n" for cells in zip(*_sample(data, dialect, width), strict=True)]
    plain = {at for at, cells in enumerate(columns) if cells.strip() and _PLAIN.fullmatch(cells)}
    if not any(_SURELY_DECIMAL.search(columns[at]) for at in plain) and (
        dialect.separator == ";" or any(re.search("[0-9],[0-9]", cells) for cells in columns)
    ):
        return set()  # 1.234 may be a thousand here
    # Codes that recur become a category, which needs their spelling.
    recurring = {at for at in plain if len(set(cells := columns[at].split())) < len(cells)}
    return {
        at
        for at in plain
        if not (header and (keys[at] in wanted or (at in recurring and names_a_code(header[at]))))
    }


def _sample(data: Bytes, dialect: Dialect, width: int) -> list[Row]:
    """Full rows from evenly spaced places in the file."""
    step = len(data) // min(_SAMPLE_ROWS, 1 + _SAMPLE_CELLS // width)
    lines = []
    for place in range(step // 2, len(data), step):
        start = data.find(b"\n", place, place + step) + 1
        end = data.find(b"\n", start, start + step) + 1
        if start and end and not (dialect.quote and data[start:end].count(dialect.quote.encode()) % 2):
            lines.append(data[start:end])
    text = b"".join(lines).decode(errors="replace")
    return [row for row in records(text, dialect, strict=False) if len(row) == width]
