"""The fitted model of every tree and forest."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from leastwise.learners.trees.view import TreeView
from leastwise.learners.trees.walk import MISSING_GO_RIGHT, MIXED, UNSEEN_GO_RIGHT, sum_upwards
from leastwise.learners.trees.walker import Walker
from leastwise.record import Array, Floats, Integers, Record, require, require_array, require_indices
from leastwise.rows.matrix import Matrix, Sparse


def narrowed(array: Array) -> Array:
    """The same numbers in the smallest signed integer type that holds them all, if one does."""
    reach = np.abs(array).max() if len(array) else 0
    if reach >= 2**31:
        return array
    whole = array.astype(np.int8 if reach < 2**7 else np.int16 if reach < 2**15 else np.int32)
    return whole if array.dtype.kind != "f" or (whole == array).all() else array


class Trees(Record):
    """One or more decision trees, whose predictions are averaged.

    Nodes are listed tree by tree and level by level, so a tree's k-th split has its nodes 2k + 1 and
    2k + 2 for children, and no links are stored. A row goes left if its value is at most the threshold.
    A categorical split has NaN for a threshold, and lists the codes that go to its lighter child; any
    other code goes to the heavier one.
    """

    n_features: int
    n_classes: tuple[int, ...]  # for each output; empty for regression
    ends: Integers  # for each tree: where its nodes end
    tests: Integers  # for each node: its column, or MIXED, or MIXED − 1 − c for a leaf of class c alone
    thresholds: Floats  # for each split
    routes: Integers  # for each split: MISSING_GO_RIGHT and UNSEEN_GO_RIGHT
    level_counts: Integers  # for each categorical split: how many of `levels` are its own
    levels: Integers
    values: Floats  # for each MIXED leaf: its mean targets, or the shares of all outputs' classes
    leaf_counts: Integers  # for each leaf: its distinct training rows
    leaf_weights: Array
    impurities: Floats  # for each node
    vote: bool = False  # whether each tree backs only its likeliest class

    @property
    def n_trees(self) -> int:
        return len(self.ends)

    @property
    def starts(self) -> Integers:
        return np.concatenate([[0], self.ends[:-1]])

    @property
    def left_children(self) -> Integers:
        """For each node, the index of its left child among all nodes, or −1. The right child follows it."""
        split = self.tests >= 0
        tree = np.repeat(np.arange(self.n_trees), self.ends - self.starts)
        return np.where(split, 2 * np.cumsum(split) - 1 + tree, -1)

    @functools.cached_property
    def _dense_walker(self) -> Walker:
        return Walker(self, sparse=False)

    @functools.cached_property
    def _sparse_walker(self) -> Walker:
        return Walker(self, sparse=True)

    def _walker(self, X: Matrix) -> Walker:
        return self._sparse_walker if isinstance(X, Sparse) else self._dense_walker

    @functools.cached_property
    def members(self) -> list["Trees"]:
        """Each tree as a model of its own."""
        return self.split()

    @functools.cached_property
    def view(self) -> TreeView:
        """The first tree, node by node."""
        return TreeView(self) if self.n_trees == 1 else self.members[0].view

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def sums(self, X: Matrix, skip: Array | None = None) -> Floats:
        """Each row's leaf values, added over the trees that `skip` (trees × rows) does not mark."""
        return self._walker(X).sums(X, skip)

    def probabilities(self, X: Matrix) -> Floats:
        """Rows × classes. With several outputs, their classes lie side by side."""
        sums = self._walker(X).sums(X, None)
        sums /= len(self.ends)
        return sums

    def predict(self, X: Matrix) -> Array:
        """Mean targets, or the codes of the likeliest classes. One output gives a vector."""
        return self.decide(self.probabilities(X))

    def decide(self, means: Floats) -> Array:
        """The predictions that these mean leaf values stand for."""
        if len(self.n_classes) == 1:
            return means.argmax(axis=1)
        if self.n_classes:
            return np.column_stack([part.argmax(axis=1) for part in self.by_output(means)])
        return means[:, 0] if means.shape[1] == 1 else means

    def by_output(self, shares: Floats) -> list[Floats]:
        return np.split(shares, np.cumsum(self.n_classes)[:-1], axis=1)

    def leaves(self, X: Matrix) -> Integers:
        """Rows × trees: the leaf that each row reaches, numbered among its own tree's nodes."""
        return self._walker(X).leaves(X) - self.starts

    def node_totals(self, at_leaves: Array) -> Floats:
        """For each node, the sum over the leaves below it of a number or a row of numbers."""
        totals = np.zeros((len(self.tests), *at_leaves.shape[1:]))
        totals[self.tests < 0] = at_leaves
        sum_upwards(self.left_children, totals.reshape(len(totals), -1))
        return totals

    def leaf_values(self) -> Floats:
        tests = self.tests[self.tests < 0].astype(np.intp)
        values = np.zeros((len(tests), self.values.shape[1]))
        values[tests == MIXED] = self.values
        values[tests != MIXED, MIXED - 1 - tests[tests != MIXED]] = 1
        return values

    def decreases(self) -> Floats:
        """For each split, the fall in impurity that it brings, weighted by its share of its tree's weight."""
        weights = self.node_totals(self.leaf_weights)
        loss = weights / np.repeat(weights[self.starts], self.ends - self.starts) * self.impurities
        split = np.flatnonzero(self.tests >= 0)
        left = self.left_children[split]
        return np.maximum(loss[split] - loss[left] - loss[left + 1], 0)

    @property
    def importances(self) -> Floats:
        """Each column's share of a tree's fall in impurity, averaged over the trees. They sum to 1, or 0."""
        falls = self.decreases()
        tree = np.repeat(np.arange(self.n_trees), (self.ends - self.starts) // 2)
        shares = np.divide(falls, np.bincount(tree, falls)[tree], out=np.zeros(len(falls)), where=falls > 0)
        sums = np.bincount(self.tests[self.tests >= 0], shares, self.n_features)
        return sums / (sums.sum() or 1.0)

    def split(self, every: int = 1) -> list["Trees"]:
        """The trees in groups of `every`: the reverse of `join`."""
        firsts = np.arange(0, self.n_trees, every)
        nodes = self.starts[firsts]
        splits = (nodes - firsts) // 2
        sets = np.searchsorted(np.flatnonzero(np.isnan(self.thresholds)), splits)
        starts = {
            "ends": firsts,
            "tests": nodes,
            "thresholds": splits,
            "routes": splits,
            "level_counts": sets,
            "levels": np.append(0, np.cumsum(self.level_counts))[sets].astype(np.intp),
            "values": np.searchsorted(np.flatnonzero(self.tests == MIXED), nodes),
            "leaf_counts": splits + firsts,
            "leaf_weights": splits + firsts,
            "impurities": nodes,
        }
        parts = {name: np.split(getattr(self, name), at[1:]) for name, at in starts.items()}
        parts["ends"] = [ends - start for ends, start in zip(parts["ends"], nodes, strict=True)]
        return [
            dataclasses.replace(self, **{name: part[group] for name, part in parts.items()})  # type: ignore[arg-type]
            for group in range(len(firsts))
        ]

    def check(self) -> None:
        for name in ("ends", "tests", "routes", "level_counts", "levels", "leaf_counts"):
            array = getattr(self, name)
            require(array.ndim == 1 and array.dtype.kind in "iu", f"a vector of integers in {name}")
        require_array(self.ends, np.int64, None)
        require(self.tests.dtype.kind == "i" and len(self.tests) < 2**32, "signed tests")
        require(self.n_trees > 0 and (self.ends > self.starts).all(), "trees of at least one node")
        require_indices(self.ends, len(self.tests) + 1)
        require(self.ends[-1] == len(self.tests), "a tree for every node")
        split = self.tests >= 0
        n_splits = int(split.sum())
        sizes = 2 * np.add.reduceat(split, self.starts) + 1
        require((sizes == self.ends - self.starts).all(), "two children for every split")
        require((self.left_children[split] > np.flatnonzero(split)).all(), "children after their parents")
        require(0 < self.n_features < 2**32, "at least one column")
        require_indices(self.tests[split], self.n_features)
        require_array(self.thresholds, np.float64, n_splits)
        require_array(self.routes, np.uint8, n_splits)
        require_indices(self.routes, MISSING_GO_RIGHT + UNSEEN_GO_RIGHT + 1)
        require(
            len(self.level_counts) == np.isnan(self.thresholds).sum(), "a set for every categorical split"
        )
        require_indices(self.level_counts, len(self.levels) + 1)
        require(self.level_counts.sum() == len(self.levels) < 2**28, "all the levels of every set")
        require_indices(self.levels, 2**31)
        require(all(count > 0 for count in self.n_classes), "at least one class")
        require_array(self.values, np.float64, int((self.tests == MIXED).sum()), sum(self.n_classes) or None)
        require(self.values.shape[1] > 0 and (self.n_classes or not self.vote), "classes to vote on")
        pure = self.n_classes[0] if len(self.n_classes) == 1 else 0
        require(int(self.tests.min()) >= MIXED - pure, "leaves of known classes")
        n_leaves = len(self.tests) - n_splits
        require(self.leaf_counts.shape == self.leaf_weights.shape == (n_leaves,), "a size for every leaf")
        require(self.leaf_weights.dtype.kind in "if" and (self.leaf_weights > 0).all(), "positive weights")
        require(self.impurities.shape == self.tests.shape and self.impurities.dtype.kind == "f", "impurities")


def join(groups: Sequence[Trees]) -> Trees:
    """The trees of all these models, which must be for the same columns and outputs, as one model."""
    if len(groups) == 1:
        return groups[0]
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(group, name) for group in groups])
        for name, value in groups[0].__getstate__().items()
        if isinstance(value, np.ndarray)
    }
    offsets = np.cumsum([0] + [len(group.tests) for group in groups[:-1]])
    joined["ends"] += np.repeat(offsets, [group.n_trees for group in groups])
    return dataclasses.replace(groups[0], **joined)
