"""A tree in words, with the names of its columns, categories and classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from leastwise.errors import UsageError
from leastwise.learners.trees.model import Trees
from leastwise.tables.write import printable

Names = Sequence[Any] | None
LevelNames = Sequence[Names] | Mapping[Any, Names] | None

_MOST_LEVELS = 12  # that a condition lists


def _printable(name: Any) -> str:
    return printable(str(name))


def _rounded(number: float, digits: int) -> str:
    """To so many significant digits, or more if its whole part has more."""
    if 1 <= abs(number) < 1e16:
        digits = max(digits, len(str(int(abs(number)))) + 1)
    return f"{number:.{digits}g}"


class Wording:
    """The conditions and outcomes of one tree, down to `max_depth`.

    `model` is a fitted estimator, which supplies any names that are not given, or its `Trees` record.
    `level_names` holds the names of each categorical column's codes, by the column's place or name.
    """

    def __init__(
        self,
        model: Any,
        index: int = 0,
        feature_names: Names = None,
        class_names: Names = None,
        level_names: LevelNames = None,
        max_depth: int | None = None,
        decimals: int | None = None,
    ) -> None:
        given: Any = feature_names, class_names, level_names
        if hasattr(model, "_tree_names"):
            own = model._tree_names()
            feature_names, class_names, level_names = (
                known if name is None else name for name, known in zip(given, own, strict=True)
            )
            model = model.model_
        if not isinstance(model, Trees):
            raise UsageError(f"Expected a fitted decision tree or forest, not a {type(model).__name__}.")
        if not 0 <= index < model.n_trees:
            raise UsageError(f"There is no tree {index}: the model has {model.n_trees}, counted from 0.")
        if feature_names is None:
            feature_names = [f"feature_{j}" for j in range(model.n_features)]
        if len(feature_names) != model.n_features:
            raise UsageError(f"feature_names has {len(feature_names)} names for {model.n_features} columns.")
        if class_names is None:
            class_names = [code for count in model.n_classes for code in range(count)]
        if model.n_classes and len(class_names) != sum(model.n_classes):
            raise UsageError(f"class_names has {len(class_names)} names for {sum(model.n_classes)} classes.")
        if not isinstance(level_names, Mapping):
            level_names = dict(enumerate(() if level_names is None else level_names))
        self.levels = [level_names.get(name, level_names.get(j)) for j, name in enumerate(feature_names)]
        self.columns, self.classes = list(feature_names), list(class_names)
        self.model, self.decimals = model.members[index], decimals
        self.tree = self.model.view
        self.max_depth = self.tree.max_depth if max_depth is None else max_depth
        self._digits: dict[int, int] = {}

    def is_shown_split(self, node: int) -> bool:
        return bool(self.tree.feature[node] >= 0 and self.tree.depth[node] < self.max_depth)

    def _threshold(self, node: int) -> str:
        """With enough digits to tell it from the column's other thresholds."""
        tree, column = self.tree, self.tree.feature[node]
        if self.decimals is not None:
            return f"{tree.threshold[node]:.{self.decimals}f}"
        if column not in self._digits:
            cuts = set(tree.threshold[(tree.feature == column) & (tree.depth < self.max_depth)].tolist())
            apart = (
                digits for digits in range(5, 17) if len({_rounded(t, digits) for t in cuts}) == len(cuts)
            )
            self._digits[column] = next(apart, 17)
        return _rounded(tree.threshold[node], self._digits[column])

    def _membership(self, node: int, negated: bool) -> str:
        names, codes = self.levels[self.tree.feature[node]], self.tree.levels[node].tolist()
        shown = [
            code if names is None or code >= len(names) else names[code] for code in codes[:_MOST_LEVELS]
        ]
        more = [f"and {len(codes) - _MOST_LEVELS} more"] if len(codes) > _MOST_LEVELS else []
        listed = ", ".join([*map(_printable, shown), *more])
        if len(codes) == 1:
            return f"{'!=' if negated else '='} {listed}"
        return f"{'not in' if negated else 'in'} {{{listed}}}"

    def condition(self, node: int, left: bool) -> str:
        """What holds of the rows that go to one child.

        Missing values are mentioned only where they do not simply follow the heavier child.
        """
        tree = self.tree
        column = _printable(self.columns[tree.feature[node]])
        missing, heavier = tree.missing_go_to_left[node] == left, tree.unseen_go_to_left[node] == left
        if np.isinf(tree.threshold[node]) or (node in tree.levels and len(tree.levels[node]) == 0):
            return f"{column} is {'missing' if missing else 'present'}"
        if node in tree.levels:
            test = f"{column} {self._membership(node, heavier)}"
        else:
            test = f"{column} {'<=' if left else '>'} {self._threshold(node)}"
        return test + " or missing" * bool(missing and not heavier)

    def outcome(self, node: int) -> str:
        """The prediction if the tree ended here: classes with their shares, or values."""
        means = self.tree.means[node]
        if not self.model.n_classes:
            return ", ".join(
                _rounded(v, 4) if self.decimals is None else f"{v:.{self.decimals}f}" for v in means
            )
        firsts = np.cumsum([0, *self.model.n_classes[:-1]])
        likeliest = firsts + np.ravel(self.model.decide(means[None]))
        return ", ".join(f"{_printable(self.classes[c])} ({means[c]:.0%})" for c in likeliest)

    def size(self, node: int) -> str:
        count = self.tree.n_node_samples[node]
        return f"{count:,} {'row' if count == 1 else 'rows'}"


def export_text(
    decision_tree: Any,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    level_names: LevelNames = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    index: int = 0,
) -> str:
    """A tree as indented rules: that of a decision tree, or the one at `index` in a forest.

    A branch that goes deeper than `max_depth` ends in "...". See `Wording` for the names.
    """
    words = Wording(decision_tree, index, feature_names, class_names, level_names, max_depth, decimals)
    tree, lines = words.tree, []
    pending = [(0, "all rows")]
    while pending:
        node, line = pending.pop()
        if words.is_shown_split(node):
            pending.append((tree.children_right[node], words.condition(node, False)))
            pending.append((tree.children_left[node], words.condition(node, True)))
            if node == 0:
                continue
        else:
            weights = tree.weighted_n_node_samples[node] * (
                tree.means[node] if words.model.n_classes else np.ones(1)
            )
            shown = f", weights {' '.join(_rounded(w, 4) for w in weights)}" if show_weights else ""
            line += f": {words.outcome(node)}, {words.size(node)}{shown}" + " ..." * bool(
                tree.feature[node] >= 0
            )
        lines.append(("|" + " " * spacing) * (tree.depth[node] - 1) + line)
    return "\n".join(lines) + "\n"
