"""The largest input that is read. Each limit lies well above real use, and is checked early."""

from leastwise.errors import DataError

MOST_COLUMNS = 100_000
MOST_CELL_CHARACTERS = 10_000_000
MOST_UNPACKED_BYTES = 8 * 2**30
FREE_CELLS = 50_000_000
MOST_SHEET_CELLS = 200_000_000
# Tables pack about tenfold. Past this size, packing far tighter than that marks a decompression bomb.
FREELY_UNPACKED_BYTES = 256 * 2**20
MOST_PACKING_RATIO = 200


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise DataError(
            f"The table has {count:,} columns or more, and the limit is {MOST_COLUMNS:,}. "
            "Check --separator, or save fewer columns."
        )


def check_cells(count: int, backed: int) -> None:
    """Refuse a table with far more cells than its file holds. `backed` is the most that its size explains."""
    if count > max(FREE_CELLS, backed):
        raise DataError(
            f"The table would have {count:,} cells or more, far more than a file of its size fills. Check "
            "that every row has the same columns."
        )


def check_unpacked(unpacked: int, packed: int, most: float = MOST_UNPACKED_BYTES) -> None:
    allowed = min(most, max(FREELY_UNPACKED_BYTES, MOST_PACKING_RATIO * packed))
    if unpacked > allowed:
        raise DataError(
            f"The file unpacks to more than {allowed // 2**20:,} MiB, the limit for one of its size. "
            "If it is what you expect, unpack it or save it as plain CSV first."
        )


def cell_too_long(row: int) -> DataError:
    return DataError(
        f"Row {row:,} has a cell of more than {MOST_CELL_CHARACTERS:,} characters, which is the limit. "
        "If a quotation mark was left open, close it or pass --quote none."
    )
