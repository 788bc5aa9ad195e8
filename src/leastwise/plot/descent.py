"""Pictures of gradient descent: the cost's surface, and the steps taken on it.

A descent is a fitted estimator, its `history_`, or the `DivergenceError` that its fit raised. Weights
are numbered as in the history: for a linear model with one output, the coefficients and then the intercept.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps

from leastwise.errors import DataError, UsageError
from leastwise.learners.neural.landscape import costs_at
from leastwise.learners.neural.objective import Objective
from leastwise.optimize.descent import MOST_RECORDED_WEIGHTS
from leastwise.optimize.history import History
from leastwise.plot.canvas import (
    ACCENT,
    INK,
    axes,
    columns_of,
    label_axes,
    legend,
    shown,
    targets_of,
    widened,
)
from leastwise.record import Floats
from leastwise.rows.matrix import readonly
from leastwise.rows.source import Batch

_GRID = 70
_IN_VIEW = 30  # a diverging path is followed until its cost is this many times the first
_PATH_COLOURS = (ACCENT, "#ed9b1f", INK, "#7b3fa0", "#1b8a5a", "#8c564b")

Limits = Sequence[tuple[float, float]] | None


def _history(descent: Any) -> History:
    history = getattr(descent, "history_", getattr(descent, "history", descent))
    if not isinstance(history, History):
        raise UsageError(
            "Pass a fitted GradientDescent, SGD or MLP estimator, its history_, or a DivergenceError, "
            f"not a {type(descent).__name__} without a history."
        )
    return history


def _several(descents: Any) -> list[History]:
    return [_history(one) for one in (descents if isinstance(descents, list | tuple) else [descents])]


class _Slice:
    """The cost as some weights vary, the rest being held where the first descent's cost was lowest.

    With `normalized`, the coordinates are those in which the first descent was made.
    """

    def __init__(
        self, descents: Any, X: Any, y: Any, weights: Sequence[int], normalized: bool = False
    ) -> None:
        self.histories, self.weights, self.normalized = _several(descents), list(weights), normalized
        first = self.histories[0]
        assert isinstance(first.objective, Objective)
        self.objective = objective = first.objective
        count = objective.n_weights
        if any(one.weights is None or one.weights.shape[1] != count for one in self.histories):
            raise UsageError(
                f"The descents must be of one model, of at most {MOST_RECORDED_WEIGHTS} weights."
            )
        if len(set(weights)) < len(weights) or not all(0 <= index < count for index in weights):
            raise UsageError(f"Choose different weights from 0 to {count - 1}, not {tuple(weights)}.")
        values, self.columns = columns_of(X, objective.sizes[0])
        self.batch = Batch(values, self._targets(y, len(values))).take(shown(len(values)))
        self.held = self._coordinates(first)[np.nanargmin(first.cost)]
        self.paths = [self._path(history) for history in self.histories]

    def _targets(self, y: Any, rows: int) -> Floats:
        normaliser, outputs = self.objective.normaliser, self.objective.sizes[-1]
        if len(normaliser.target_origin) > 1:
            return readonly(columns_of(y, outputs)[0].reshape(rows, outputs))
        targets = targets_of(y, rows)
        if self.objective.classifies:
            classes, targets = np.unique(targets, return_inverse=True)
            if len(classes) != max(2, outputs):
                raise DataError(f"y has {len(classes)} classes, but the model has {max(2, outputs)}.")
        return readonly(targets.astype(np.float64)[:, None])

    def _coordinates(self, history: History) -> Floats:
        assert history.weights is not None
        return self.objective.from_raw(history.weights) if self.normalized else history.weights

    def _path(self, history: History) -> Floats:
        far = np.flatnonzero(~(history.cost <= _IN_VIEW * history.cost[0]))
        path = self._coordinates(history)[: max(2, far[0]) if len(far) else None, self.weights]
        return path[np.isfinite(path).all(axis=1)]

    def names(self) -> list[str]:
        names = []
        for layer, (rows, outputs) in enumerate(self.objective.shapes):
            inputs = self.columns if layer == 0 else [f"unit {layer}.{j + 1}" for j in range(rows - 1)]
            is_last = layer == len(self.objective.shapes) - 1
            for source in [*(f"weight of {name}" for name in inputs), "intercept"]:
                for k in range(outputs):
                    target = (
                        (f" to output {k + 1}" if outputs > 1 else "")
                        if is_last
                        else f" to unit {layer + 1}.{k + 1}"
                    )
                    names.append(source + target + " (normalised)" * self.normalized)
        return [names[index] for index in self.weights]

    def costs(self, points: Floats) -> Floats:
        """The cost at points whose last axis holds the chosen weights."""
        full = np.tile(self.held, (points[..., 0].size, 1))
        full[:, self.weights] = points.reshape(len(full), -1)
        raw = self.objective.to_raw(full) if self.normalized else full
        return costs_at(self.objective, self.batch, raw).reshape(points.shape[:-1])

    def grid(self, limits: Limits, margin: float = 0.35) -> tuple[Floats, ...]:
        """The coordinates of a grid about the paths, and then the costs on it."""
        if limits is None:
            ticks = [widened(values, margin, _GRID) for values in np.concatenate(self.paths).T]
        else:
            ticks = [np.linspace(low, high, _GRID) for low, high in limits]
        mesh = np.meshgrid(*ticks)
        return *mesh, self.costs(np.stack(mesh, axis=-1))


def _draw_paths(ax: Any, paths: list[Floats], **style: Any) -> None:
    """A ring marks each start, and a star each end."""
    for index, path in enumerate(paths):
        colour = _PATH_COLOURS[index % len(_PATH_COLOURS)]
        ax.plot(*path.T, ".-", color=colour, linewidth=1.1, markersize=4 if len(path) < 200 else 1.5, **style)
        ax.plot(*path[:1].T, "o", color=colour, markerfacecolor="white", markersize=7, **style)
        ax.plot(*path[-1:].T, "*", color=colour, markeredgecolor="white", markersize=14, **style)


def _contours(ax: Any, surface: _Slice, limits: Limits, paths: list[Floats]) -> Any:
    across, up, cost = surface.grid(limits)
    # Levels that are evenly spaced in the root of the cost make evenly spaced rings about a minimum.
    low, high = cost.min(), np.quantile(cost, 0.97)
    levels = low + ((high - low) or 1.0) * np.linspace(0, 1, 15) ** 2
    shades = np.interp(np.sqrt((levels - low) / (levels[-1] - low)), [0, 1], [0.0, 0.62])
    filled = ax.contourf(across, up, cost, levels, colors=colormaps["Blues"](shades), extend="max")
    ax.contour(across, up, cost, levels[1:], colors="white", linewidths=0.5)
    ax.figure.colorbar(filled, ax=ax, label="cost", format="%.3g")
    _draw_paths(ax, paths)
    ax.set(xlim=across[0, [0, -1]], ylim=up[[0, -1], 0])
    label_axes(ax, *surface.names())
    return ax


def error_surface(
    descents: Any,
    X: Any,
    y: Any,
    *,
    weights: tuple[int, int] = (0, 1),
    normalized: bool = False,
    limits: Limits = None,
    ax: Any = None,
) -> Any:
    """Contours of the cost over two weights, with the path of one descent or of a list of them.

    Other weights are held at their best values. `normalized` draws it in the coordinates of the descent
    rather than the data's. `limits` is ((left, right), (bottom, top)). At most 2,000 rows are used.
    """
    surface = _Slice(descents, X, y, weights, normalized)
    return _contours(axes(ax), surface, limits, surface.paths)


def error_surface_3d(
    descents: Any, X: Any, y: Any, *, weights: tuple[int, int] = (0, 1), limits: Limits = None, ax: Any = None
) -> Any:
    """`error_surface` as a landscape. `ax` must have projection="3d"."""
    surface, ax = _Slice(descents, X, y, weights), axes(ax, solid=True)
    ax.computed_zorder = False  # or the surface would hide the paths that lie on it
    ax.plot_surface(
        *surface.grid(limits),
        cmap="Blues",
        alpha=0.75,
        rcount=35,
        ccount=35,
        linewidth=0.2,
        edgecolor="#5b7fa6",
    )
    _draw_paths(ax, [np.column_stack([path, surface.costs(path)]) for path in surface.paths], zorder=5)
    label_axes(ax, *surface.names(), "cost")
    ax.zaxis.set_rotate_label(True)
    ax.locator_params(nbins=5)
    ax.set_box_aspect(None, zoom=0.88)
    return ax


def network_surface(
    descents: Any,
    X: Any,
    y: Any,
    *,
    weights: tuple[int, int] | None = None,
    limits: Limits = None,
    ax: Any = None,
) -> Any:
    """A network's cost over two weights, with descents from several starts.

    By default these are the weights into and out of the first hidden unit. For a network with one input,
    one unit and `fit_intercept=False` they are the only ones, and the paths lie exactly on the surface.
    """
    objective = _several(descents)[0].objective
    assert isinstance(objective, Objective)
    rows, units = objective.shapes[0]
    chosen = weights or (0, 1 if len(objective.shapes) == 1 else rows * units)
    return error_surface(descents, X, y, weights=chosen, limits=limits, ax=ax)


def normalization_paths(
    raw: Any, normalized: Any, X: Any, y: Any, *, weights: tuple[int, int] = (0, 1), ax: Any = None
) -> Any:
    """Two descents on one problem, made without and with normalising, each in its own coordinates.

    `ax` is a pair of axes, and so is the result.
    """
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(11, 4.2), layout="constrained").subplots(1, 2)
    both = _Slice([normalized, raw], X, y, weights)  # so that the view reaches the minimum
    _contours(ax[0], both, None, both.paths[1:])
    own = _Slice(normalized, X, y, weights, normalized=True)
    (path,) = own.paths
    reach = 1.3 * (np.abs(path - path[-1]).max() or 1.0)
    _contours(ax[1], own, [(centre - reach, centre + reach) for centre in path[-1]], own.paths)
    for side, name, history in zip(ax, ("As given", "Normalised"), both.histories[::-1], strict=True):
        side.set_title(f"{name}: {history.verdict}, {len(history.cost) - 1} passes", fontsize="medium")
    return ax


def cost_over_weight(
    descents: Any,
    X: Any,
    y: Any,
    *,
    weight: int = 0,
    limits: tuple[float, float] | None = None,
    ax: Any = None,
) -> Any:
    """The cost as one weight varies, with that weight's steps. The others are held at their best values."""
    surface, ax = _Slice(descents, X, y, [weight]), axes(ax)
    ax.plot(*surface.grid(None if limits is None else [limits], 0.2), color="C0", linewidth=2)
    _draw_paths(ax, [np.column_stack([path, surface.costs(path)]) for path in surface.paths])
    label_axes(ax, *surface.names(), "cost")
    return ax


def cost_curves(descents: Any, *, labels: Sequence[str] | None = None, ax: Any = None) -> Any:
    """The cost after each pass of each descent, which by default is named by its rate and verdict."""
    histories, ax = _several(descents), axes(ax)
    names = labels or [f"rate {history.rate:.3g}: {history.verdict}" for history in histories]
    lines = [
        ax.plot(np.where(np.isfinite(one.cost), one.cost, np.nan), linewidth=1.8)[0] for one in histories
    ]
    costs = np.concatenate([history.cost for history in histories])
    positive, top = costs[costs > 0], _IN_VIEW * max(history.cost[0] for history in histories)
    if len(positive) and top > 0:
        ax.set(yscale="log", ylim=(positive.min() / 1.5, min(top, 1.5 * positive.max())))
    ax.xaxis.get_major_locator().set_params(integer=True)
    label_axes(ax, "pass", "cost")
    legend(ax, list(zip(lines, names, strict=True)), loc="upper right")
    return ax
