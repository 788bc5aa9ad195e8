"""The parts of a column that a recipe encodes. A date has several; any other column is its own only part."""

import numpy as np

from leastwise.tables.levels import MISSING, Levels
from leastwise.tables.schema import ColumnType, Kind
from leastwise.tables.table import Column

WHOLE = ""
PARTS: dict[Kind, tuple[str, ...]] = {
    "number": (WHOLE,),
    "category": (WHOLE,),
    "text": (WHOLE,),
    "date": ("years", "month", "weekday", "hour"),
    "time": ("hours", "hour"),
}
_CALENDAR = {
    "month": Levels(["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]),
    "weekday": Levels(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]),
    "hour": Levels([f"{hour:02}" for hour in range(24)]),
}
_DAYS_A_YEAR = 365.2425
_HALF_A_MILLISECOND = 0.5 / 86_400_000  # in days; keeps a rounded 07:00 out of the hour before


def kind_of_part(kind: Kind, part: str) -> Kind:
    return kind if part == WHOLE else "category" if part in _CALENDAR else "number"


def part_of(column: Column, part: str) -> Column:
    """A part as a column: a trend ("years", "hours") is a number, and a calendar part is a category."""
    if part == WHOLE:
        return column
    days = column.values
    if part not in _CALENDAR:
        return Column(
            ColumnType(column.name, "number"), 1970 + days / _DAYS_A_YEAR if part == "years" else 24 * days
        )
    hours = np.floor(24 * (np.nan_to_num(days) + _HALF_A_MILLISECOND)).astype(np.int64)
    if part == "month":
        codes = hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64) % 12
    else:
        codes = hours % 24 if part == "hour" else (hours // 24 + 3) % 7  # 1970 began on a Thursday
    codes = np.where(column.missing, MISSING, codes).astype(np.int32)
    return Column(ColumnType(column.name, "category"), codes, _CALENDAR[part])
