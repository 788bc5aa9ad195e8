"""A decision tree as a picture."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from leastwise.errors import UsageError
from leastwise.learners.trees.text import LevelNames, Names, Wording

_MOST_LEAVES = 256
_LINE = 20  # letters
_LINES = 3
_FONT_SIZE = 10.0
_LINK, _BORDER, _INK = "#8a93a1", "#6b7686", "#1b212b"


def _positions(words: Wording) -> tuple[dict[int, float], int]:
    """Each shown node's place, with leaves one apart and a parent midway between its children."""
    tree, order, pending = words.tree, [], [0]
    while pending:
        order.append(node := pending.pop())
        if words.is_shown_split(node):
            pending += [tree.children_right[node], tree.children_left[node]]
    leaves = [node for node in order if not words.is_shown_split(node)]
    if len(leaves) > _MOST_LEAVES:
        raise UsageError(
            f"A picture holds at most {_MOST_LEAVES} leaves, not {len(leaves):,}. Lower max_depth."
        )
    across = {node: float(place) for place, node in enumerate(leaves)}
    for node in filter(words.is_shown_split, reversed(order)):
        across[node] = (across[tree.children_left[node]] + across[tree.children_right[node]]) / 2
    return across, len(leaves)


def _colours(words: Wording, nodes: list[int]) -> list[Any]:
    """A class's own colour, deeper the purer the node; for a number, deeper the higher it is."""
    n_classes = words.model.n_classes
    means = words.tree.means[nodes, : n_classes[0] if n_classes else 1]
    if n_classes:
        hues, depth = means.argmax(axis=1), (means.max(axis=1) * n_classes[0] - 1) / max(1, n_classes[0] - 1)
    else:
        hues, depth = np.zeros(len(nodes), int), (means[:, 0] - means.min()) / (np.ptp(means) or 1)
    return [
        1 - (0.06 + 0.44 * d) * (1 - np.array(to_rgb(f"C{hue}"))) for hue, d in zip(hues, depth, strict=True)
    ]


def _wrapped(text: str) -> list[str]:
    """Long text loses its middle, since a condition's end holds its threshold."""
    lines = textwrap.wrap(text, _LINE, break_on_hyphens=False)
    return lines if len(lines) <= _LINES else [lines[0], f"{lines[1]} …", lines[-1]]


def _label(words: Wording, node: int) -> str:
    if words.is_shown_split(node):
        lines = _wrapped(words.condition(node, left=_yes_is_left(words, node)))
    else:
        lines = _wrapped(words.outcome(node))
    cut_short = words.tree.feature[node] >= 0 and not words.is_shown_split(node)
    return "\n".join([*lines, words.size(node) + " …" * bool(cut_short)])


def _yes_is_left(words: Wording, node: int) -> bool:
    """A node shows the condition of the child for which it says the most."""
    tree = words.tree
    if node in tree.levels or tree.missing_go_to_left[node] != tree.unseen_go_to_left[node]:
        return not tree.unseen_go_to_left[node]
    return True


def tree(
    model: Any,
    ax: Axes | None = None,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    max_depth: int | None = 3,
    index: int = 0,
    fontsize: float | None = None,
) -> Axes:
    """Draw a decision tree, or the tree at `index` in a forest, down to `max_depth`.

    `model` is a fitted estimator or its record, and names are as for `export_text`. Without `ax`, a new
    figure is sized to the tree; without `fontsize`, the text is made to fit the axes.
    """
    words = Wording(model, index, feature_names, class_names, level_names, max_depth)
    across, n_leaves = _positions(words)
    nodes, view = list(across), words.tree
    levels = int(view.depth[nodes].max()) + 1
    labels = [_label(words, node) for node in nodes]

    # The room that a node needs, in multiples of the font's size.
    width = 0.62 * max(len(line) for label in labels for line in label.splitlines()) + 1.5
    height = 1.25 * max(label.count("\n") + 1 for label in labels) + 4
    if ax is None:
        from matplotlib import pyplot

        inches = np.array([n_leaves * width, levels * height]) * _FONT_SIZE / 72
        ax = pyplot.figure(figsize=tuple(np.clip(inches, 2, 80))).add_axes((0, 0, 1, 1))
    if fontsize is None:
        points = np.array(ax.get_window_extent().size) * 72 / ax.figure.dpi
        fontsize = min(_FONT_SIZE, points[0] / (n_leaves * width), points[1] / (levels * height))

    plain: dict[str, Any] = {"parse_math": False, "usetex": False, "ha": "center", "va": "center"}
    for node, label, colour in zip(nodes, labels, _colours(words, nodes), strict=True):
        x, y = across[node], view.depth[node]
        box = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": _BORDER, "linewidth": 0.6}
        ax.text(x, y, label, bbox=box, color=_INK, fontsize=fontsize, **plain)
        if words.is_shown_split(node):
            for child, left in (view.children_left[node], True), (view.children_right[node], False):
                ax.plot([x, across[child]], [y, y + 1], color=_LINK, linewidth=0.8)
                answer = "yes" if left == _yes_is_left(words, node) else "no"
                gap = {"facecolor": ax.figure.get_facecolor(), "linewidth": 0, "pad": 1}
                ax.text((x + across[child]) / 2, y + 0.5, answer, bbox=gap, fontsize=0.85 * fontsize, **plain)
    ax.set(xlim=(-0.5, n_leaves - 0.5), ylim=(levels - 0.5, -0.5))
    ax.set_axis_off()
    return ax
