"""Turning the grower's nodes, which speak of rows and ranks, into trees that speak of values."""

from typing import NamedTuple

import numpy as np

from leastwise.compute.kernel import kernel
from leastwise.learners.trees.model import Trees, narrowed
from leastwise.learners.trees.problem import Problem
from leastwise.learners.trees.ranks import MISSING
from leastwise.learners.trees.walk import MISSING_GO_RIGHT, MIXED, UNSEEN_GO_RIGHT
from leastwise.learners.trees.workspace import ABSOLUTE_ERROR, NONE_MISSING, UNSEEN, Sample
from leastwise.record import Array, Floats, Integers
from leastwise.rows.matrix import Matrix, operand


class _Parts(NamedTuple):
    test: Integers  # for each node
    impurity: Floats
    feature: Integers  # for each split
    last_left: Integers
    first_right: Integers
    route: Integers
    size: Integers  # for each leaf
    weight: Floats
    values: Floats


@kernel
def _list_levels_first(nodes: Array, order: Integers, ends: Integers) -> tuple[int, int]:
    place = size = mixed = 0
    for root in range(len(ends)):
        order[size] = root
        size += 1
        while place < size:
            node = nodes[order[place]]
            order[size], order[size + 1] = node.child, node.child + 1
            size += 2 * (node.child > UNSEEN)
            mixed += (node.child <= UNSEEN) & (not node.pure)
            place += 1
        ends[root] = size
    return size, mixed


def breadth_first(nodes: Array, n_trees: int) -> tuple[Integers, Integers, int]:
    """The nodes of each tree in turn, level by level; where each tree ends; and how many leaves are mixed."""
    order, ends = np.empty(len(nodes) + 2, np.int32), np.empty(n_trees, np.int64)
    size, mixed = _list_levels_first(nodes, order, ends)
    return order[:size], ends, mixed


@kernel
def _describe(
    nodes: Array,
    order: Integers,
    sample: Sample,
    targets: Floats,
    classes: bool,
    name_pure: bool,
    out: _Parts,
) -> None:
    splits = leaves = mixed = 0
    for place in range(len(order)):
        node = nodes[order[place]]
        out.impurity[place] = node.loss / node.weight
        if node.child > UNSEEN:
            heavier = nodes[node.child + 1].weight >= nodes[node.child].weight
            missing = heavier if node.missing == NONE_MISSING else node.missing > 0
            out.test[place] = out.feature[splits] = node.feature
            out.last_left[splits], out.first_right[splits] = node.last_left, node.first_right
            out.route[splits] = MISSING_GO_RIGHT * missing + UNSEEN_GO_RIGHT * heavier
            splits += 1
            continue
        out.size[leaves], out.weight[leaves] = node.end - node.start, node.weight
        leaves += 1
        first = sample.rows[node.start]
        if name_pure and node.pure:
            out.test[place] = MIXED - 1 - int(targets[first, 0])
            continue
        out.test[place] = MIXED
        for i in range(node.start, node.end):
            for output in range(targets.shape[1]):
                y = targets[sample.rows[i], output]
                if classes:
                    out.values[mixed, int(y)] += sample.weights[i]
                else:
                    out.values[mixed, output] += sample.weights[i] * (y - targets[first, output])
        for k in range(out.values.shape[1]):
            out.values[mixed, k] = out.values[mixed, k] / node.weight + (
                0.0 if classes else targets[first, k]
            )
        mixed += 1


def _thresholds(X: Matrix, parts: _Parts) -> Floats:
    """Halfway between neighbours, and strictly below the upper one. ±∞ parts missing values from the rest."""
    if len(parts.feature) == 0:
        return np.empty(0)
    below, above = (
        np.asarray(operand(X)[rows, parts.feature], np.float64)
        for rows in (parts.last_left, parts.first_right)
    )
    middle = below / 2 + above / 2
    middle = np.where(middle >= above, below, middle)
    middle[np.isnan(below)] = -np.inf
    middle[np.isnan(above)] = np.inf
    return middle


@kernel
def _list_lighter_levels(
    nodes: Array, splits: Integers, rows: Integers, ranks: Integers, seen: Integers
) -> list[int]:
    """Split number and row, in one word, for each category on the lighter side of each split."""
    found = [0][:0]
    for number in range(len(splits)):
        node = nodes[splits[number]]
        side = nodes[node.child + (nodes[node.child + 1].weight < nodes[node.child].weight)]
        for i in range(side.start, side.end):
            rank = ranks[node.feature, rows[i]]
            if rank != MISSING and seen[rank] != number:
                seen[rank] = number
                found.append(number << 32 | rows[i])
    return found


def _level_sets(
    problem: Problem, nodes: Array, splits: Integers, sample: Sample
) -> tuple[Integers, Integers]:
    ranks = problem.data.ranks.reshape(problem.settings.n_columns, -1)
    seen = np.full(problem.most_levels + 1, -1)
    found = np.array(_list_lighter_levels(nodes, splits, sample.rows, ranks, seen), np.int64)
    number, rows = np.divmod(found, 2**32)
    codes = operand(problem.X)[rows, nodes["feature"][splits][number]].astype(np.int64)
    return np.bincount(number, minlength=len(splits)), np.sort(number << 32 | codes) % 2**32


def _leaf_medians(leaves: Array, sample: Sample, targets: Floats) -> Floats:
    """Weighted medians. Where the weight divides evenly between two values, the point between them."""
    sizes = leaves["end"] - leaves["start"]
    firsts = np.cumsum(sizes) - sizes
    leaf = np.repeat(np.arange(len(leaves)), sizes)
    places = np.arange(len(leaf)) + (leaves["start"] - firsts)[leaf]
    shares = sample.weights[places] / leaves["weight"][leaf]
    medians = []
    for y in targets[sample.rows[places]].T:
        order = np.lexsort((y, leaf))
        # Each leaf's shares sum to one; taking that off keeps the running sum small, and so precise.
        steps = shares[order]
        steps[firsts[1:]] -= 1
        reached = np.cumsum(steps)
        pair = [firsts + np.add.reduceat(reached < 0.5 + slack, firsts) for slack in (-1e-11, 1e-11)]
        medians.append(y[order[pair[0]]] / 2 + y[order[pair[1]]] / 2)
    return np.column_stack(medians)


def harvest(problem: Problem, nodes: Array, n_trees: int, sample: Sample) -> Trees:
    settings, classes = problem.settings, bool(problem.n_classes)
    order, ends, mixed = breadth_first(nodes, n_trees)
    n_splits = (len(order) - n_trees) // 2
    n_leaves = n_splits + n_trees
    name_pure = len(problem.n_classes) == 1 and not settings.constrained
    feature, last_left, first_right = np.empty((3, n_splits), np.int32)
    parts = _Parts(
        np.empty(len(order), np.int32),
        np.empty(len(order)),
        feature,
        last_left,
        first_right,
        np.empty(n_splits, np.uint8),
        np.empty(n_leaves, np.int32),
        np.empty(n_leaves),
        np.zeros((mixed if name_pure else n_leaves, problem.channels)),
    )
    targets = problem.data.targets.reshape(settings.n_rows, -1)
    _describe(nodes, order, sample, targets, classes, name_pure, parts)

    values = parts.values
    if settings.criterion == ABSOLUTE_ERROR:
        values = _leaf_medians(nodes[order[parts.test < 0]], sample, targets)
    if settings.constrained:
        leaves = nodes[order[parts.test < 0]]
        values[:, -1] = np.clip(values[:, -1], leaves["lower"], leaves["upper"])
        values[:, :-1] = 1 - values[:, -1:]

    thresholds = _thresholds(problem.X, parts)
    level_counts: Integers = np.empty(0, np.int8)
    levels = level_counts
    if problem.categorical is not None and (by_level := problem.categorical[feature] > 0).any():
        thresholds[by_level] = np.nan
        level_counts, levels = _level_sets(problem, nodes, order[parts.test >= 0][by_level], sample)
    with np.errstate(over="ignore"):  # the variance of a target above 1e154
        impurity = parts.impurity * problem.loss_unit
    return Trees(
        n_features=settings.n_columns,
        n_classes=problem.n_classes,
        ends=ends,
        tests=narrowed(parts.test),
        thresholds=thresholds,
        routes=parts.route,
        level_counts=narrowed(level_counts),
        levels=narrowed(levels),
        values=values * problem.target_unit,
        leaf_counts=narrowed(parts.size),
        leaf_weights=narrowed(parts.weight * problem.weight_unit),
        impurities=impurity,
    )
