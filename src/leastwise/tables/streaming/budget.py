"""How a limit on memory is shared out. That ignores the machine, so results are the same on any."""

import re
from typing import NamedTuple

from leastwise.errors import UsageError

_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_USUALLY_HELD, _USUAL_LIMIT = 4 * 10**9, 10**9
_PROGRAM_BYTES = 450 * 10**6  # Python, the libraries and the compiled kernels
_SMALLEST_PIECE, _LARGEST_PIECE = 2**14, 2**24
_FEWEST_SAMPLED = 2000

# The peak memory of a command for each byte of a table that it holds, with 8 bytes to a cell.
GROWTH = 16


class Budget(NamedTuple):
    """A table is held whole if that needs at most `held` bytes. Otherwise it streams in `working` bytes."""

    held: int
    working: int

    @classmethod
    def of(cls, memory: str | float | None) -> "Budget":
        limit = _USUAL_LIMIT if memory is None else _parsed(memory)
        working = max(limit - _PROGRAM_BYTES, limit // 4)
        return cls(_USUALLY_HELD if memory is None else working, working)

    @property
    def piece_bytes(self) -> int:
        return min(max(self.working // (5 * GROWTH), _SMALLEST_PIECE), _LARGEST_PIECE)

    @property
    def pieces_at_once(self) -> int:
        return max(2, self.working // (GROWTH * self.piece_bytes) - 1)

    def sample_rows(self, columns: int) -> int:
        """How many rows can be held through a search among models, which copies them for each fold."""
        return max(_FEWEST_SAMPLED // (1 + columns // 1000), self.working // (1000 + 8 * GROWTH * columns))


def _parsed(memory: str | float) -> int:
    if isinstance(memory, int | float) and 1 <= memory < 1e18:
        return int(memory)
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?((?:[kmgt]i?)?)(b?)", str(memory).strip().lower())
    if not found or not (found[2] or found[3]) or float(found[1]) == 0:
        raise UsageError(f"--memory takes a size with its unit, such as 500MB or 2GB; not {memory!r}.")
    return int(float(found[1]) * _UNITS[found[2]])
