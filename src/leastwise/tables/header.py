"""Finding where a table starts among the first rows of a file or sheet, and whether it has a header."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from leastwise.errors import DataError
from leastwise.tables.names import name_key
from leastwise.tables.numbers import NEVER_A_VALUE
from leastwise.tables.schema import Schema
from leastwise.tables.tokenise import is_comment

Row = list[str]

HEAD_ROWS = 300
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = re.compile(
    rf"[-+−(]?[$€£¥₹]?\s?[-+]?[.,]?\d[\d.,:/'’\s+-]*(?:[eET][-+]?[\d:.+-]+Z?)?\s?(?:[%$€£)]|[ap]m)?"
    rf"|\d{{1,2}}[- ]{_MONTH}[- ]\d+|{_MONTH} \d{{1,2}},? \d+",
    re.IGNORECASE,
)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, date or time, and so not like a column's name."""
    return len(cell) < 60 and _VALUE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in NEVER_A_VALUE and not is_value(cell)


class Start(NamedTuple):
    """The index of the table's first row, whether that row is a header, and how many cells its rows have."""

    row: int
    headed: bool
    width: int


class _Body:
    """What the table's rows are like, judged from those that are well clear of any title."""

    def __init__(self, rows: list[Row]) -> None:
        filled = [row for row in rows if any(row)]
        plain = [row for row in filled if not is_comment(row)]
        later = plain if len(plain) > 1 else filled  # in a column of hashtags, only the header is plain
        later = later[len(later) // 3 :]
        lengths = Counter(map(len, later))
        self.length = max(lengths, key=lambda length: (lengths[length], length))
        later = [row for row in later if len(row) == self.length]
        self.columns = list(zip(*later[-50:], strict=True))
        self.used = [at for at, column in enumerate(self.columns) if any(column)]
        self.valued = [
            at
            for at in self.used
            if sum(map(is_value, self.columns[at])) >= max(1, sum(map(is_word, self.columns[at])))
        ]

    def cells(self, row: Row, positions: list[int]) -> Row:
        return [row[at] if at < len(row) else "" for at in positions]

    def could_start(self, row: Row) -> bool:
        """Whether a row spans the table, as a title does not. A header may leave its first cell blank."""
        cells = self.cells(row, self.used)
        return 2 * sum(map(bool, cells)) > len(cells) or (len(cells) == 2 and bool(cells[1]))

    def is_complete(self, row: Row) -> bool:
        return all(self.cells(row, self.used)[1:]) and not any(row[self.length :])

    def is_all_names(self, row: Row) -> bool:
        return (
            bool(self.valued)
            and self.is_complete(row)
            and all(map(is_word, self.cells(row, self.valued[-20:])))
        )

    def is_header(self, row: Row, below: list[Row]) -> bool:
        over_values = self.cells(row, self.valued)
        words, values = sum(map(is_word, over_values)), sum(map(is_value, over_values))
        if words > values:
            return True
        if _is_series(over_values) and not any(
            _is_series(self.cells(other, self.valued)) for other in below[:5]
        ):
            return bool(below)
        if values and (not words or not _is_series([cell for cell in over_values if is_value(cell)])):
            return False
        if not values and any(cell.lower() in NEVER_A_VALUE for cell in over_values[1:]):
            return False
        # Among words, a level comes again further down its column, and a name does not.
        votes = 0
        for at, cell in enumerate(row[:200]):
            column = [other[at] for other in below if at < len(other) and other != row]
            if cell and at not in self.valued and column:
                votes += -1 if cell in column else 4 * len(set(column)) <= len(column)
        return votes >= 0


def _is_series(cells: Row) -> bool:
    """Whether cells count up evenly, as the names 2019, 2020 or 0, 1, 2 do."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    years = numbers[0] >= 1900 and numbers[-1] <= 2100
    return len(steps) == 1 and min(steps) > 0 and (years or len(cells) >= (3 if numbers[0] == 0 else 5))


def find_start(rows: list[Row], header: bool | int | str | None, schema: Schema | None) -> Start:
    """Where the table starts among the first rows, whose cells are stripped."""
    if not any(map(any, rows)):
        raise DataError("The file is empty.")
    if type(header) is int:
        if header > len(rows) or not any(rows[header - 1]):
            raise DataError(f"--header names row {header:,}, but that row is empty or past the end.")
        return _headed(rows, header - 1)
    if schema and header is not False and (index := _row_of_names(rows, schema)) is not None:
        return _headed(rows, index)
    body = _Body(rows)
    index = _first_spanning_row(rows, body)
    if header is None:
        below = [row for row in rows[index + 1 :] if any(row)]
        header = (not schema or schema.headed) and body.is_header(rows[index], below)
        header = header or (len(below) > 0 and body.is_all_names(rows[index]))
    if header:
        return _headed(rows, index)
    while index and len(rows[index - 1]) == body.length and _is_sparse_data(rows[index - 1], body):
        index -= 1
    return Start(index, False, body.length)


def _headed(rows: list[Row], index: int) -> Start:
    below = Counter(len(row) for row in rows[index + 1 :] if any(row) and not is_comment(row))
    return Start(index, True, max(len(rows[index]), below.most_common(1)[0][0] if below else 0))


def _row_of_names(rows: list[Row], schema: Schema) -> int | None:
    """The first row with the most of a model's column names, if any row has some."""
    keys = {name_key(name) for name in schema.names}
    best, most = None, 0
    for index, row in enumerate(rows):
        found = len(keys.intersection(map(name_key, row)))
        if found > most and (found > 1 or not any(map(is_value, row))):
            best, most = index, found
        if 2 * most > len(keys):
            break
    return best


def _first_spanning_row(rows: list[Row], body: _Body) -> int:
    spanning = [
        index
        for index, row in enumerate(rows)
        if body.could_start(row)
        and not (is_comment(row) and (len(row) != body.length or len(body.used) == 1))
    ]
    if not spanning:
        return next(index for index, row in enumerate(rows) if any(row))
    first = rows[spanning[0]]
    # Lines above the header can span a narrow table too. They are uneven, or a blank line sets them apart.
    for index in spanning[1:20]:
        if body.is_all_names(rows[index]) and rows[index] != first:
            uneven = is_comment(first) or not body.is_complete(first) or len(first) != len(rows[index])
            apart = not any(rows[index - 1]) and all(map(any, rows[index : index + 3]))
            return index if uneven or apart else spanning[0]
    return spanning[0]


def _is_sparse_data(row: Row, body: _Body) -> bool:
    """Whether a mostly empty row above a table with no header is data all the same."""
    cells = body.cells(row, body.valued)
    return any(map(is_value, cells)) and not any(map(is_word, cells))
