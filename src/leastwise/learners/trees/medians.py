"""Absolute error: the running weighted median of a sweep, kept in a Fenwick tree over ranks of target."""

from leastwise.compute.kernel import inline
from leastwise.compute.unchecked import after
from leastwise.learners.trees.keys import sort_by
from leastwise.learners.trees.workspace import Entries, Medians
from leastwise.record import Floats, Integers


@inline
def rank_targets(size: int, entries: Entries, outputs: int, medians: Medians) -> float:
    """Rank a node's entries by each target. Returns its loss, Σ w·|y − median|."""
    loss = 0.0
    for output in range(outputs):
        rank, ranked = after(medians.rank, output * size), after(medians.ranked, output * size)
        weight = 0.0
        for i in range(size):
            medians.order[i] = i
            medians.tree[i] = entries.amount[i * outputs + output] / entries.weight[i]
            weight += entries.weight[i]
        sort_by(medians.order, size, medians.tree)
        median = below = 0.0
        for k in range(size):
            rank[medians.order[k]] = k
            ranked[k] = medians.tree[medians.order[k]]
            if 2 * below < weight:
                median = ranked[k]
            below += entries.weight[medians.order[k]]
        for i in range(size):
            loss += entries.weight[i] * abs(medians.tree[i] - median)
    return loss


@inline
def sweep_medians(
    size: int, backwards: int, order: Integers, entries: Entries, outputs: int, medians: Medians, side: Floats
) -> None:
    """As a sweep of sums does, with −Σ w·|y − median| for the score. Each entry costs O(log size)."""
    tree = medians.tree  # weight and amount, in pairs
    top = 1
    while 2 * top <= size:
        top *= 2
    for output in range(outputs):
        for i in range(2 * size + 2):
            tree[i] = 0.0
        weight = amount = 0.0
        for step in range(size):
            place = size - 1 - step if backwards else step
            entry = order[place]
            w, s = entries.weight[entry], entries.amount[entry * outputs + output]
            weight += w
            amount += s
            at = medians.rank[output * size + entry] + 1
            while at <= size:
                tree[2 * at] += w
                tree[2 * at + 1] += s
                at += at & -at
            rank, bit = 0, top
            weight_below = amount_below = 0.0
            while bit:
                if rank + bit < size and 2 * (weight_below + tree[2 * (rank + bit)]) < weight:
                    rank += bit
                    weight_below += tree[2 * rank]
                    amount_below += tree[2 * rank + 1]
                bit >>= 1
            median = medians.ranked[output * size + rank]
            loss = amount - 2 * amount_below - median * (weight - 2 * weight_below)
            score = side[3 * place + 1] if output else 0.0
            side[3 * place], side[3 * place + 1] = weight, score - loss * weight
