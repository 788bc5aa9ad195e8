"""A diagram of a fitted network."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from leastwise.errors import UsageError
from leastwise.plot.canvas import ACCENT, INK, axes, legend


def _output_names(model: Any, count: int) -> list[str]:
    if hasattr(model, "classes_"):
        return [str(label) for label in model.classes_[-count:]]
    return ["y"] if count == 1 else [f"y{k}" for k in range(count)]


def network_diagram(model: Any, *, most_units: int = 12, ax: Any = None) -> Any:
    """The units of a fitted MLP, and its weights as lines: thicker when larger, and coloured by sign.

    The weights are those on standardised inputs, so that columns in different units can be compared.
    Only the first `most_units` of each layer are drawn.
    """
    if not hasattr(model, "n_layers_"):
        raise UsageError(f"network_diagram needs a fitted MLP, which this {type(model).__name__} is not.")
    objective, ax = model.model_.objective, axes(ax)
    sizes = objective.sizes
    counts = [min(size, most_units) for size in sizes]
    heights = [(count - 1) / 2 - np.arange(count) for count in counts]
    for depth, layer in enumerate(objective.layers(model.model_.weights)):
        weights = layer[: counts[depth], : counts[depth + 1]].ravel()
        strength = np.abs(weights) / (np.abs(weights).max() or 1.0)
        ends = [((depth, start), (depth + 1, end)) for start in heights[depth] for end in heights[depth + 1]]
        colours = ["C0" if weight >= 0 else ACCENT for weight in weights]
        ax.add_collection(
            LineCollection(ends, linewidths=0.2 + 2.6 * strength, colors=colours, alpha=0.2 + 0.7 * strength)
        )

    kinds = ["inputs", *[objective.activation] * (len(sizes) - 2), model.out_activation_]
    floor = -(max(counts) + 1) / 2
    for depth, (size, kind, height) in enumerate(zip(sizes, kinds, heights, strict=True)):
        ax.scatter(np.full(len(height), depth), height, s=170, color="white", edgecolors=INK, zorder=3)
        more = f"\n({size - len(height)} not drawn)" if size > len(height) else ""
        ax.text(depth, floor, f"{size} {kind}{more}", ha="center", va="top", fontsize="small")
    inputs = getattr(model, "feature_names_in_", [f"x{j}" for j in range(counts[0])])
    for depth, names, side in ((0, inputs, -1), (len(sizes) - 1, _output_names(model, sizes[-1]), 1)):
        style = {
            "ha": "right" if side < 0 else "left",
            "va": "center",
            "fontsize": "small",
            "parse_math": False,
        }
        for name, height in zip(names, heights[depth], strict=False):
            ax.annotate(str(name), (depth, height), (12 * side, 0), textcoords="offset points", **style)
    signs = [
        (ax.plot([], [], color=colour)[0], name)
        for colour, name in (("C0", "positive"), (ACCENT, "negative"))
    ]
    legend(ax, signs, loc="upper right", frameon=False)
    ax.set(xlim=(-0.4, len(sizes) - 0.5), ylim=(floor - 0.9, -floor))
    ax.set_axis_off()
    return ax
