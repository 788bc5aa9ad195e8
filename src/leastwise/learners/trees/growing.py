"""Growing the trees of some seeds. A tree depends on the problem and its seed alone, so any share of the
seeds can be grown anywhere, and the results joined."""

import functools
import math

import numpy as np

from leastwise.compute.threads import parallel_map, spans, thread_count
from leastwise.learners.trees import workspace
from leastwise.learners.trees.draws import bootstrap_counts, drawn_sample
from leastwise.learners.trees.grower import grow
from leastwise.learners.trees.harvest import breadth_first, harvest
from leastwise.learners.trees.model import Trees, join
from leastwise.learners.trees.problem import Problem
from leastwise.learners.trees.pruning import choose_best_first, prune
from leastwise.learners.trees.workspace import LEAF, MOST_BINS, NODE, SHORT_SPAN, UNSEEN, Sample
from leastwise.record import Array, Integers

# In entries read, each of which takes a few nanoseconds.
_LONGEST_CALL = 3e7
_SHORTEST_SHARED_CALL = 2e5
_MOST_ROWS_AT_ONCE = 100_000  # small trees are grown together, to spread the cost of calling kernels


def _sample(problem: Problem, seeds: Integers) -> tuple[Sample, Integers]:
    n, plan = problem.settings.n_rows, problem.plan
    if plan.draws is None:
        weights = np.ones(n) if problem.weight is None else problem.weight
        rows = np.tile(np.arange(n, dtype=np.int32), len(seeds))
        return Sample(rows, np.tile(weights, len(seeds))), n * np.arange(1, len(seeds) + 1)
    sample, ends = drawn_sample(bootstrap_counts(seeds, n, plan.draws, problem.weight))
    if plan.balance_draws:
        labels = problem.data.targets.reshape(n, -1)
        for rows, weights in zip(*(np.split(part, ends[:-1]) for part in sample), strict=True):
            counts = weights.copy()
            for codes in labels[rows].T.astype(np.intp):
                weights /= np.bincount(codes, counts)[codes]
            weights *= plan.draws / weights.sum()
    return sample, ends


class _Grove:
    """Some trees as they grow."""

    def __init__(self, problem: Problem, seeds: Integers) -> None:
        self.problem, self.n_trees = problem, len(seeds)
        self.sample, ends = _sample(problem, seeds)
        self.nodes = np.empty(2 * len(self.sample.rows), NODE)
        roots = self.nodes[: self.n_trees]
        roots.view(np.uint8)[:] = 0
        roots["start"][1:], roots["end"], roots["seed"] = ends[:-1], ends, seeds
        roots["lower"], roots["upper"] = -np.inf, np.inf

    def _sizes(self, pending: Integers) -> Integers:
        return (self.nodes["end"][pending] - self.nodes["start"][pending]).astype(np.int64)

    def _split(
        self, pending: Integers, free: int, budget: float, descend: bool = True
    ) -> tuple[Integers, int]:
        """One call of the grower. Returns the nodes that it left, and the next free one."""
        problem, settings = self.problem, self.problem.settings
        size = int(self._sizes(pending).max()) + 1
        bins = max(SHORT_SPAN, size if settings.exact else min(MOST_BINS, size))
        stack = np.empty(len(pending) + size, np.int32)
        stack[: len(pending)] = pending
        arrays = (
            self.sample,
            problem.data,
            workspace.new_entries(size, settings.n_outputs),
            workspace.new_scratch(size, settings.n_rows, settings.n_columns),
            workspace.new_cuts(bins if problem.single_channel else min(bins, workspace.TABLE_SIZE)),
        )
        height, free = grow(
            self.nodes,
            stack,
            len(pending),
            free,
            budget,
            descend,
            settings,
            arrays,
            None if problem.single_channel else workspace.new_sweeps(size, bins, problem.channels),
            workspace.new_medians(size, settings.n_outputs)
            if settings.criterion == workspace.ABSOLUTE_ERROR
            else None,
            None
            if problem.categorical is None
            else workspace.new_levels(problem.categorical, problem.most_levels),
            None if problem.stored is None else workspace.new_gaps(problem.stored, size, settings.n_rows),
        )
        return stack[:height].copy(), free

    def _advance(self, budget: float, task: tuple[Integers, int]) -> list[tuple[Integers, int]]:
        """Work on some nodes, and make a task of each that remains. m rows need at most 2m − 2 more nodes."""
        pending, free = self._split(*task, budget)
        room = 2 * self._sizes(pending) - 2
        return list(zip(pending[:, None], (free + np.cumsum(room) - room).tolist(), strict=True))

    def grow_fully(self, shared: bool) -> None:
        """If `shared`, threads take subtrees, in rounds that begin short so as to yield enough of them."""
        pending: Integers = np.arange(self.n_trees)[::-1]
        free = self.n_trees
        while len(pending) and not shared:
            pending, free = self._split(pending, free, _LONGEST_CALL)
        tasks, budget = [(pending, free)] if shared else [], _SHORTEST_SHARED_CALL
        while tasks:
            tasks.sort(key=lambda task: -self._sizes(task[0]).sum())
            rounds = parallel_map(functools.partial(self._advance, budget), tasks)
            tasks = [task for remaining in rounds for task in remaining]
            if len(tasks) >= 4 * thread_count():
                budget = _LONGEST_CALL

    def grow_best_first(self, max_leaves: int) -> None:
        """In rounds: choose among the splits known so far, then find those of the chosen nodes' children."""
        pending: Integers = np.arange(self.n_trees)
        free = self.n_trees
        while len(pending):
            while len(pending):
                pending, free = self._split(pending, free, _LONGEST_CALL, descend=False)
            child, chosen = self.nodes["child"][:free], np.zeros(free, bool)
            choose_best_first(self.nodes, self.n_trees, max_leaves, chosen)
            children = (child[chosen][:, None] + np.arange(2)).ravel()
            pending = children[child[children] == UNSEEN]
        child[~chosen] = LEAF

    def prune(self) -> None:
        order = breadth_first(self.nodes, self.n_trees)[0]
        prune(self.nodes, order, self.problem.leaf_price, np.empty(len(self.nodes)))


def _grow_together(problem: Problem, shared: bool, seeds: Integers) -> Trees:
    grove = _Grove(problem, seeds)
    if problem.plan.max_leaves is None:
        grove.grow_fully(shared)
    else:
        grove.grow_best_first(int(min(problem.plan.max_leaves, problem.settings.n_rows)))
    if problem.leaf_price > 0:
        grove.prune()
    return harvest(problem, grove.nodes, len(seeds), grove.sample)


def grow_trees(problem: Problem, seeds: Array) -> Trees:
    """One tree for each seed, on all the threads allowed."""
    settings, seeds = problem.settings, np.array(seeds, np.uint64)
    levels = min(settings.max_depth, math.log2(settings.n_rows) + 1)
    entries = (
        min(problem.plan.draws or settings.n_rows, settings.n_rows) * (settings.max_features + 2) * levels
    )
    if len(seeds) == 1 or entries > 10 * _LONGEST_CALL:  # whole trees would be too few or too long as tasks
        shared = entries > 10 * _SHORTEST_SHARED_CALL and thread_count() > 1
        return join([_grow_together(problem, shared, seed) for seed in seeds[:, None]])
    most = max(1, _MOST_ROWS_AT_ONCE // settings.n_rows)
    batches = [
        seeds[start : min(start + most, span.stop)]
        for span in spans(len(seeds), 2 * entries)
        for start in range(span.start, span.stop, most)
    ]
    return join(parallel_map(functools.partial(_grow_together, problem, False), batches))
