"""Figures of how well a trained model predicts, and of what it has learned, from its records."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from leastwise.record import Floats
from leastwise.workflow.supervised.descent import Descent
from leastwise.workflow.supervised.explanation import Effect
from leastwise.workflow.supervised.scorecard import Scorecard

_GUIDE: dict[str, Any] = {"color": "#6b7686", "linewidth": 1, "linestyle": (0, (4, 3))}


def _short(text: str, most: int = 28) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _tick(value: float, _: object) -> str:
    for size, suffix in (1e9, "bn"), (1e6, "M"), (1e3, "k"):
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.6g}{suffix}"
    return f"{value:.6g}"


def _numbered(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_tick))


def _dots(cloud: Floats, ax: Axes) -> None:
    """Each dot is a cell of a grid, and is darker for more rows."""
    x, y, rows = cloud.T
    opacity = 0.12 + 0.8 * np.sqrt(rows / max(rows.max(), 4))
    size = 11 if rows.sum() > 1000 else 20
    ax.scatter(x, y, size, color="C0", alpha=opacity, linewidths=0, rasterized=len(x) > 400)
    _numbered(ax.xaxis, ax.yaxis)


def _unit_square(ax: Axes, across: str, up: str) -> Axes:
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def actual_against_predicted(card: Scorecard, ax: Axes) -> Axes:
    _dots(card.plots["fit"], ax)
    ends = card.plots["fit"][:, 0].min(), card.plots["fit"][:, 0].max()
    ax.plot(ends, ends, **_GUIDE)
    ax.set(xlabel="Predicted", ylabel="Actual")
    return ax


def errors_against_predicted(card: Scorecard, ax: Axes) -> Axes:
    _dots(card.plots["residuals"], ax)
    ax.axhline(0, **_GUIDE)
    ax.set(xlabel="Predicted", ylabel="Actual − predicted")
    return ax


def roc_curve(card: Scorecard, ax: Axes) -> Axes:
    """The curve, with a dot at the model's own threshold."""
    alarms, hits = card.plots["roc"].T
    ax.fill_between(alarms, hits, color="C0", alpha=0.08, linewidth=0)
    ax.plot(alarms, hits, color="C0", linewidth=2)
    recall = card["recall"].value
    ax.plot(1 + recall - 2 * card["balanced_accuracy"].value, recall, "o", color="C1")
    return _unit_square(ax, "Negatives wrongly called positive", "Positives found")


def calibration_curve(card: Scorecard, ax: Axes) -> Axes:
    """Each bin's outcomes, with Wilson's 95% interval."""
    stated, observed, rows = card.plots["calibration"].T
    pull = 1.96**2 / rows
    middle = (observed + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * observed * (1 - observed) + pull**2 / 4) / (1 + pull)
    ax.vlines(stated, middle - reach, middle + reach, color="C0", alpha=0.35, linewidth=2)
    ax.plot(stated, observed, "o-", color="C0", linewidth=1.5, markersize=5)
    return _unit_square(ax, "Stated probability", "How often it came true")


def effect_curve(
    effect: Effect, ax: Axes, span: tuple[float, float] | None = None, shares: bool = False
) -> Axes:
    """`span` is the range of predictions to show, so that several effects can be compared by eye."""
    lines = []
    for means in effect.means.T:
        if effect.levels:
            lines += ax.plot(means, np.arange(len(means)), "o", markersize=6)
        else:
            lines += ax.plot(effect.values, means, linewidth=2, marker="o" * (len(means) < 8), markersize=4)
    predictions = ax.xaxis if effect.levels else ax.yaxis
    _numbered(ax.xaxis, ax.yaxis)
    if effect.levels:
        ax.set_yticks(np.arange(len(effect.levels)), [_short(level, 16) for level in effect.levels])
        ax.set_ylim(len(effect.levels) - 0.5, -0.5)
    elif len(effect.values) < 8 and not (effect.values % 1).any():
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if span is not None and (margin := 0.06 * (span[1] - span[0])) > 0:
        (ax.set_xlim if effect.levels else ax.set_ylim)(span[0] - margin, span[1] + margin)
    if shares:
        predictions.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.6g}%"))
    if len(lines) > 1:
        labels = [_short(name, 10) for name in effect.series]
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        ax.legend(
            lines,
            labels,
            ncols=2 if len("".join(labels)) > 24 else 4,
            handlelength=1,
            columnspacing=1,
            **place,
        )
    return ax


def recall_by_class(card: Scorecard, ax: Axes, labels: tuple[str, ...], most: int = 12) -> Axes:
    """The classes that are found least often."""
    counts = card.plots["confusion"]
    present = np.flatnonzero(counts.sum(axis=1))
    recall = counts.diagonal()[present] / counts.sum(axis=1)[present]
    order = np.argsort(recall, kind="stable")[:most]
    ax.barh(np.arange(len(order)), recall[order], min(0.65, len(order) / 8), color="C0")
    ax.set_yticks(np.arange(len(order)), [_short(labels[k], 18) for k in present[order]])
    ax.set(xlim=(0, 1.02), ylim=(len(order) - 0.5, -0.5), xlabel="Recall")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(False, axis="y")
    return ax


def descent_cost(descent: Descent, ax: Axes) -> Axes:
    ax.plot(descent.cost, linewidth=2)
    _numbered(ax.yaxis)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set(xlabel="Pass", ylabel="Cost")
    return ax


def descent_path(descent: Descent, ax: Axes) -> Axes:
    """Contours at even steps of the root of the excess cost, which are evenly spaced in a bowl."""
    height = np.sqrt(descent.surface - descent.surface.min())
    ax.contourf(*descent.ticks.T, height, 10, cmap="Blues", alpha=0.55)
    ax.plot(*descent.path.T, ".-", color="C1", linewidth=1.2, markersize=4)
    ax.plot(*descent.path[-1], "*", color="C1", markersize=12)
    _numbered(ax.xaxis, ax.yaxis)
    ax.set(xlabel=_short(descent.terms[0]), ylabel=_short(descent.terms[1]))
    ax.grid(False)
    return ax
