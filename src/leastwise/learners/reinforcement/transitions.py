"""Reading a log of transitions."""

from typing import Any

import numpy as np

from leastwise.errors import DataError
from leastwise.record import Array, Floats

_OUTCOMES = ("action", "reward", "done")


def column_names(table: Any) -> list[Any]:
    """The names in a data frame, an Arrow table or a dict of columns, and none for anything else."""
    return list(
        table if isinstance(table, dict) else getattr(table, "column_names", getattr(table, "columns", ()))
    )


def _columns(table: Any, names: list[str]) -> Array:
    if missing := [name for name in names if name not in column_names(table)]:
        raise DataError(f"The table has no column named {' or '.join(map(repr, missing))}.")
    return np.column_stack([np.asarray(table[name]) for name in names])


def split_table(table: Any) -> tuple[list[str], tuple[Any, ...]]:
    """The names of the state's columns, each of which has a twin next_NAME, and the log's five parts."""
    present = column_names(table)
    names = [name for name in present if f"next_{name}" in present and name not in _OUTCOMES]
    if not names:
        raise DataError(
            "Pass states, actions, rewards, next_states and done, or one table with the columns state, "
            "action, reward, next_state and done. For a state of several columns, give each NAME a next_NAME."
        )
    action, reward, done = (_columns(table, [name])[:, 0] for name in _OUTCOMES)
    return names, (
        _columns(table, names),
        action,
        reward,
        _columns(table, [f"next_{name}" for name in names]),
        done,
    )


def as_states(states: Any, names: list[str] | None, what: str) -> Floats:
    """Floats of any shape. Columns are picked by name if they have names, and `names` are known."""
    if names and column_names(states):
        states = _columns(states, names)
    try:
        return np.asarray(states, np.float64)
    except (ValueError, TypeError):
        raise DataError(f"The {what} must be numbers, as many for each. Encode text first.") from None


def done_flags(done: Any, n_rows: int) -> Array:
    flags = np.asarray(done)
    if flags.shape != (n_rows,) or not all(flag in (0, 1) for flag in set(flags.tolist())):
        raise DataError(f"done must be true or false (1 or 0) for each of the {n_rows} transitions.")
    return flags.astype(bool)
