"""Pictures of what a linear model has fitted, and of how a penalty shrinks it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.plot.canvas import (
    ACCENT,
    INK,
    axes,
    columns_of,
    label_axes,
    legend,
    like,
    shown,
    target_name,
    targets_of,
    widened,
)
from leastwise.record import Floats

_NAMED_PATHS = 10


def _predicted(model: Any, X: Any, values: Floats) -> Floats:
    return np.ravel(model.predict(like(X, values)))


def _with_residuals(ax: Any, model: Any, X: Any, y: Any, values: Floats) -> tuple[Any, Any]:
    """Draw each row as a dot, joined to its prediction."""
    rows = shown(len(values))
    inputs, actual = values[rows], targets_of(y, len(values))[rows].astype(np.float64)
    heights = np.column_stack([actual, _predicted(model, X, inputs), np.full(len(rows), np.nan)])
    (stems,) = ax.plot(
        *np.repeat(inputs, 3, axis=0).T, heights.ravel(), color=ACCENT, linewidth=0.8, alpha=0.8
    )
    (dots,) = ax.plot(*inputs.T, actual, "o", color=INK, markersize=3.5)
    return dots, stems


def fitted_line(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """The line or curve that a regressor fitted to one column, with each row's residual."""
    (values, names), ax = columns_of(X, 1), axes(ax)
    dots, stems = _with_residuals(ax, model, X, y, values)
    across = widened(values, 0.04, 300)
    (line,) = ax.plot(across, _predicted(model, X, across[:, None]), color="C0", linewidth=2)
    label_axes(ax, *names, target_name(y))
    legend(ax, [(dots, "data"), (line, "fit"), (stems, "residuals")])
    return ax


def fitted_plane(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """The plane or surface that a regressor fitted to two columns. `ax` must have projection="3d"."""
    (values, names), ax = columns_of(X, 2), axes(ax, solid=True)
    across, back = np.meshgrid(*(widened(column, 0.04, 15) for column in values.T))
    height = _predicted(model, X, np.column_stack([across.ravel(), back.ravel()])).reshape(across.shape)
    ax.plot_surface(across, back, height, color="C0", alpha=0.25, shade=False, linewidth=0.3, edgecolor="C0")
    _with_residuals(ax, model, X, y, values)
    label_axes(ax, *names, target_name(y))
    ax.locator_params(nbins=5)
    ax.set_box_aspect(None, zoom=0.88)
    return ax


def logistic_curve(model: Any, X: Any, y: Any, *, threshold: float = 0.5, ax: Any = None) -> Any:
    """The probability of the second of two classes along one column, and where it crosses `threshold`."""
    if len(getattr(model, "classes_", ())) != 2 or not hasattr(model, "predict_proba"):
        raise UsageError("logistic_curve needs a fitted classifier of two classes that gives probabilities.")
    if not 0 < threshold < 1:
        raise UsageError(f"threshold must lie between 0 and 1. Got {threshold}.")
    (values, names), ax = columns_of(X, 1), axes(ax)
    rows, across = shown(len(values)), widened(values, 0.08, 600)
    is_second = targets_of(y, len(values))[rows] == model.classes_[1]
    excess = model.predict_proba(like(X, across[:, None]))[:, 1] - threshold
    (dots,) = ax.plot(values[rows], is_second, "o", color=INK, markersize=4, alpha=0.45)
    (curve,) = ax.plot(across, excess + threshold, color="C0", linewidth=2)
    level = ax.axhline(threshold, color=ACCENT, linewidth=1, linestyle="--")
    entries = [(dots, "data"), (curve, "probability"), (level, f"threshold {threshold:g}")]
    for at in np.flatnonzero(np.diff(excess > 0)):
        crossing = across[at] + (across[1] - across[0]) * excess[at] / (excess[at] - excess[at + 1])
        entries.append((ax.axvline(crossing, color=ACCENT, linewidth=1), f"{names[0]} = {crossing:.3g}"))
    label_axes(ax, *names, f"probability of {model.classes_[1]}")
    legend(ax, entries[:6], loc="center left" if excess[-1] > excess[0] else "center right", framealpha=1)
    return ax


def penalty_path(
    alphas: Any,
    coefs: Any,
    *,
    names: Sequence[str] | None = None,
    chosen: float | None = None,
    ax: Any = None,
) -> Any:
    """Each coefficient as the penalty relaxes, from the result of `lasso_path` or `enet_path`.

    `coefs` has shape (columns, alphas). The ten largest paths are named, and `chosen` marks an alpha.
    """
    alphas, coefs, ax = np.asarray(alphas, np.float64), np.asarray(coefs, np.float64), axes(ax)
    names = [f"x{j}" for j in range(len(coefs))] if names is None else list(names)
    if coefs.shape != (len(names), alphas.size):
        raise DataError(
            f"coefs must have the shape (columns, alphas), {len(names), alphas.size}, not {coefs.shape}."
        )
    order = np.argsort(-np.abs(coefs).max(axis=1), kind="stable")
    order = order[coefs[order].any(axis=1)]
    ax.axhline(0, color=INK, linewidth=0.6)
    if len(order) > _NAMED_PATHS:
        ax.plot(alphas, coefs[order[_NAMED_PATHS:]].T, color="#b8bec8", linewidth=0.7)
    entries = [(ax.plot(alphas, coefs[j], linewidth=1.8)[0], names[j]) for j in order[:_NAMED_PATHS]]
    if chosen is not None:
        entries.append((ax.axvline(chosen, color=INK, linewidth=1, linestyle="--"), f"alpha = {chosen:.3g}"))
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    label_axes(ax, "alpha (the penalty relaxes to the right)", "coefficient")
    legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
