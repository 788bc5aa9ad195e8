"""One tree as the parallel arrays of scikit-learn's `tree_`."""

from typing import Any

import numpy as np

from leastwise.learners.trees.walk import MISSING_GO_RIGHT, UNSEEN_GO_RIGHT
from leastwise.record import Array, Integers

TREE_LEAF, TREE_UNDEFINED = -1, -2


class TreeView:
    """Arrays with an entry for each node. They are copies: changing them changes no prediction.

    An inner node's value is the weighted mean of its leaves'. A categorical split has a threshold of
    NaN; `levels[node]` then lists the codes that go to the child which `unseen_go_to_left` does not name.
    """

    def __init__(self, tree: Any) -> None:
        self._tree = tree
        split = tree.tests >= 0
        self.node_count = self.capacity = len(split)
        self.n_leaves = len(tree.leaf_counts)
        self.n_features = tree.n_features
        self.n_classes = np.array(tree.n_classes or [1] * tree.values.shape[1], np.intp)
        self.n_outputs, self.max_n_classes = len(self.n_classes), int(self.n_classes.max())

        self.children_left = tree.left_children
        self.children_right = np.where(split, self.children_left + 1, TREE_LEAF)
        self.feature = np.where(split, tree.tests, TREE_UNDEFINED).astype(np.intp)
        self.threshold = np.full(len(split), float(TREE_UNDEFINED))
        self.threshold[split] = tree.thresholds
        self.missing_go_to_left, self.unseen_go_to_left = np.zeros((2, len(split)), np.uint8)
        self.missing_go_to_left[split] = tree.routes & MISSING_GO_RIGHT == 0
        self.unseen_go_to_left[split] = tree.routes & UNSEEN_GO_RIGHT == 0
        sets = np.split(tree.levels, np.cumsum(tree.level_counts))[:-1]
        self.levels = dict(zip(np.flatnonzero(np.isnan(self.threshold)).tolist(), sets, strict=True))

        self.impurity = tree.impurities.astype(np.float64)
        self.n_node_samples = tree.node_totals(tree.leaf_counts).astype(np.intp)
        self.weighted_n_node_samples = tree.node_totals(tree.leaf_weights)
        at_leaves = tree.leaf_values()
        self.means = tree.node_totals(at_leaves * tree.leaf_weights[:, None])
        self.means /= self.weighted_n_node_samples[:, None]
        self.means[~split] = at_leaves
        self.value = np.zeros((len(split), self.n_outputs, self.max_n_classes))
        self.value[:, np.arange(self.max_n_classes) < self.n_classes[:, None]] = self.means

        # Level by level: the children of the nodes before `end` end at 1 + 2·(the splits among them).
        splits_before, ends = np.cumsum(split), [1]
        while ends[-1] < len(split):
            ends.append(1 + 2 * int(splits_before[ends[-1] - 1]))
        self.depth = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
        self.max_depth = len(ends) - 1

    def compute_node_depths(self) -> Integers:
        """Counting the root as 1."""
        return self.depth + 1

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        if normalize:
            return self._tree.importances
        return np.bincount(self.feature[self.feature >= 0], self._tree.decreases(), self.n_features)

    def paths(self, leaves: Integers) -> Any:
        """A sparse indicator, rows × nodes, of the nodes from the root to each of these leaves."""
        from scipy.sparse import csr_matrix

        parent = np.append(0, np.repeat(np.flatnonzero(self.feature >= 0), 2))
        starts = np.append(0, np.cumsum(self.depth[leaves] + 1))
        visited, at, nodes = np.empty(starts[-1], np.intp), starts[1:] - 1, leaves
        while len(nodes):
            visited[at] = nodes
            at, nodes = at[nodes > 0] - 1, parent[nodes[nodes > 0]]
        return csr_matrix((np.ones(len(visited), np.intp), visited, starts), (len(leaves), self.node_count))
