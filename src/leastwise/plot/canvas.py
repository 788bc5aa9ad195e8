"""What the pictures share: axes to draw on, plain text, and the columns of a user's table."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from leastwise.errors import DataError
from leastwise.record import Array, Floats

INK = "#30343b"
ACCENT = "#d1495b"
_MOST_DOTS = 2000


def axes(ax: Any, *, solid: bool = False) -> Any:
    """The given axes, or those of a new figure. `solid` asks for three dimensions."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot(projection="3d" if solid else None)


def label_axes(ax: Any, *names: str) -> None:
    """Names are shown as they are, never read as mathematics."""
    for axis, name in zip("xyz", names, strict=False):
        getattr(ax, f"set_{axis}label")(name, parse_math=False)


def legend(ax: Any, entries: Sequence[tuple[Any, Any]], **placing: Any) -> None:
    """A legend of (artist, label) pairs, whose labels are shown as they are."""
    box = ax.legend([artist for artist, _ in entries], ["?"] * len(entries), fontsize="small", **placing)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=str(label), parse_math=False)


def column_names(X: Any, count: int) -> list[str]:
    return [str(name) for name in getattr(X, "columns", [f"x{j}" for j in range(count)])]


def target_name(y: Any) -> str:
    return str(getattr(y, "name", None) or "y")


def columns_of(X: Any, count: int | None = None) -> tuple[Floats, list[str]]:
    """X as floats, with the names of its columns, of which there must be `count`."""
    values = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64)
    if values.ndim != 2 or count not in (None, values.shape[1]) or not len(values):
        wanted = "rows and columns" if count is None else f"{count} column{'s' * (count > 1)}"
        raise DataError(f"This picture needs X with {wanted}, but its shape is {values.shape}.")
    return values, column_names(X, values.shape[1])


def targets_of(y: Any, rows: int) -> Array:
    values = np.asarray(y)
    if values.shape not in ((rows,), (rows, 1)):
        raise DataError(
            f"This picture needs a value of y for each of {rows} rows, but its shape is {values.shape}."
        )
    return values.ravel()


def like(X: Any, values: Floats) -> Any:
    """New rows in the form of X, so that a model fitted to a data frame finds its column names."""
    if not hasattr(X, "columns") or not all(isinstance(name, str) for name in X.columns):
        return values
    return nw.from_numpy(
        values, schema=list(X.columns), backend=nw.get_native_namespace(nw.from_native(X))
    ).to_native()


def shown(rows: int) -> Array:
    """The rows to draw as dots: all, or an even sample where more would only blot the picture."""
    if rows <= _MOST_DOTS:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_DOTS, replace=False))


def widened(values: Floats, margin: float, count: int) -> Floats:
    """`count` evenly spaced points that cover the values, with the share `margin` to spare at each end."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    room = margin * ((high - low) or abs(low) or 1.0)
    return np.linspace(low - room, high + room, count)
