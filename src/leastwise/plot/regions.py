"""Pictures of how a model divides a plane of two columns."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array

from leastwise.errors import DataError
from leastwise.plot.canvas import INK, axes, columns_of, label_axes, legend, like, shown, targets_of, widened
from leastwise.record import Array, Floats

_GRID = 300
_MARKERS = "o^sDvP"
_RING: dict[str, Any] = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.9, "s": 90}


def _dots_by_class(ax: Any, values: Floats, labels: Array, classes: Array) -> list[tuple[Any, Any]]:
    rows, entries = shown(len(values)), []
    for code, label in enumerate(classes):
        own, marker = rows[labels[rows] == label], _MARKERS[code % len(_MARKERS)]
        dots = ax.scatter(
            *values[own].T, s=24, color=f"C{code}", marker=marker, edgecolors="white", linewidths=0.4
        )
        entries.append((dots, label))
    return entries


def _has_margin(model: Any) -> bool:
    """Whether it is a support vector machine: one with support vectors, or with a hinge loss."""
    return hasattr(model, "support_") or getattr(model, "loss", None) in ("hinge", "squared_hinge")


def decision_surface(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """The class that any fitted classifier, or pipeline, predicts at each point, under the rows of X.

    A support vector machine also shows its support vectors and, for two classes, its margin.
    """
    (values, names), ax = columns_of(X, 2), axes(ax)
    labels, classes = targets_of(y, len(values)), np.asarray(model.classes_)
    across, up = np.meshgrid(*(widened(column, 0.08, _GRID) for column in values.T))
    grid = like(X, np.column_stack([across.ravel(), up.ravel()]))
    codes = np.searchsorted(classes, model.predict(grid)).reshape(across.shape)
    colours = to_rgba_array([f"C{code}" for code in range(len(classes))], alpha=0.2)
    extent = across.min(), across.max(), up.min(), up.max()
    ax.imshow(colours[codes], extent=extent, origin="lower", aspect="auto", interpolation="nearest")
    entries = _dots_by_class(ax, values, labels, classes)

    steps = [step for _, step in getattr(model, "steps", [("", model)])]
    if _has_margin(machine := steps[-1]):
        support = None
        if len(classes) == 2:
            scores = model.decision_function(grid).reshape(across.shape)
            ax.contour(
                across,
                up,
                scores,
                [-1, 0, 1],
                colors=INK,
                linestyles=["--", "-", "--"],
                linewidths=[0.8, 1.4, 0.8],
            )
            entries.append((ax.plot([], [], "--", color=INK, linewidth=0.8)[0], "margin"))
            side = np.where(labels == classes[1], 1, -1)
            support = values[side * model.decision_function(X) <= 1 + 1e-3]
        if len(steps) == 1 and hasattr(machine, "support_") and machine.kernel != "precomputed":
            support = columns_of(machine.support_vectors_, 2)[0]
        elif hasattr(machine, "support_") and machine.support_.max() < len(values):
            support = values[machine.support_]  # the machine's own copies have been transformed
        if support is not None:
            entries.append((ax.scatter(*support[shown(len(support))].T, **_RING), "support vectors"))
    ax.set(xlim=extent[:2], ylim=extent[2:])
    label_axes(ax, *names)
    legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def neighbors(model: Any, X: Any, y: Any, query: Any, *, ax: Any = None) -> Any:
    """A query joined to its k nearest rows of X, to which the model was fitted. `y` may be None."""
    (values, names), ax = columns_of(X, 2), axes(ax)
    point = columns_of(np.reshape(np.asarray(query), (1, -1)), 2)[0]
    if model.n_samples_fit_ != len(values):
        raise DataError(
            f"X must be the {model.n_samples_fit_} rows that were fitted, but it has {len(values)}."
        )
    near = values[model.kneighbors(like(X, point), return_distance=False)[0]]
    entries, name = [], "query"
    if y is not None and hasattr(model, "classes_"):
        entries = _dots_by_class(ax, values, targets_of(y, len(values)), model.classes_)
    else:
        rows = shown(len(values))
        ax.scatter(*values[rows].T, s=24, c=None if y is None else targets_of(y, len(values))[rows])
    if hasattr(model, "predict"):
        answer = np.ravel(model.predict(like(X, point)))[0]
        name += f": {answer}" if hasattr(model, "classes_") else f": {answer:.4g}"
    for other in near:
        ax.plot(*np.column_stack([point[0], other]), color=INK, linewidth=0.7)
    entries.append((ax.scatter(*near.T, **_RING), f"{len(near)} nearest"))
    entries.append((ax.scatter(*point.T, s=170, marker="*", color=INK, edgecolors="white", zorder=5), name))
    ax.set_aspect("equal", adjustable="datalim")  # or near would not look near
    label_axes(ax, *names)
    legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
