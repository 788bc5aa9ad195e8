"""The depth-first search for frequent itemsets (Zaki's Eclat), which finds exactly what Apriori does.

Each set is found under its rarest item. A scan of that item's baskets gives the more frequent items
that go with it often enough, each as a bitset over those baskets alone, so sparse data gets short
bitsets. Below that, a count is the population of two bitsets' intersection. An item that is in all of
a set's baskets is a *perfect extension*: it is left out of the search, and added afterwards to a copy
of every set found there.

The search keeps its stack in arrays, so that it can pause for more memory or for Ctrl-C.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import types, uint64
from numba.extending import intrinsic

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import prefetch
from leastwise.learners.rules.occurrences import Occurrences
from leastwise.record import Integers

# A set is a row of a tree: the row of the set without its last item (or −1), that item, its count and length.
PARENT, ITEM, COUNT, LENGTH = range(4)
# A level of the stack: its set's row; the first, next and end of its candidates; its first perfect extension.
_ROW, _FIRST, _NEXT, _END, _PERFECT = range(5)
# The rest of the state: the top item, the stack's depth, and how much of each array is in use or is needed.
_TOP, _DEPTH, _ROWS, _PERFECTS, _NEED_ROWS, _NEED_CANDIDATES, _NEED_WORDS = range(7)
_WORK_BETWEEN_PAUSES = 50_000_000


class _Search(NamedTuple):
    state: Integers
    levels: Integers
    perfect: Integers  # a stack of items
    tally: Integers  # for each item, a count or a place among the candidates
    tree: Integers
    candidates: Integers  # an item and its count
    bits: Integers  # for each candidate, the baskets that hold it and the level's set


@intrinsic
def _population(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


@inline
def _has_room(search: _Search, rows: int, candidates: int, words: int) -> bool:
    state = search.state
    state[_NEED_ROWS], state[_NEED_CANDIDATES], state[_NEED_WORDS] = rows, candidates, candidates * words
    return (
        rows <= len(search.tree)
        and candidates <= len(search.candidates)
        and candidates * words <= len(search.bits)
    )


@inline
def _add_set(tree: Integers, row: int, parent: int, item: int, count: int, length: int) -> None:
    at = uint64(row)
    tree[at, PARENT], tree[at, ITEM], tree[at, COUNT], tree[at, LENGTH] = parent, item, count, length


@kernel
def _open_item(found: Occurrences, least: int, longest: int, search: _Search) -> int:
    """Start the stack with the top item alone. Returns the work done, or −1 if it needs more memory."""
    state, levels, perfect, tally, tree, candidates, bits = search
    ranks, top, work = found.ranks, state[_TOP], 0
    heads = found.heads[found.starts[top] : found.starts[top + 1]]
    count, words, size = len(heads), (len(heads) + 63) // 64, 0
    for item in range(top):
        tally[item] = 0
    for basket in range(count if longest > 1 else 0):
        prefetch(ranks, heads[min(basket + 16, count - 1), 0])
        work += heads[basket, 1] - heads[basket, 0]
        for at in range(heads[basket, 0], heads[basket, 1]):
            tally[ranks[at]] += 1
    for item in range(top):
        size += least <= tally[item] < count
    if not _has_room(search, state[_ROWS] + 1, size + 1, words if longest > 2 else 0):
        return -1
    end = 0
    for item in range(top):
        if tally[item] == count:
            perfect[state[_PERFECTS]] = item
            state[_PERFECTS] += 1
        if least <= tally[item] < count:
            candidates[end, 0], candidates[end, 1], tally[item] = item, tally[item], end
            end += 1
        else:
            tally[item] = size  # a spare bitset, which saves a test
    if size > 1 and longest > 2:
        for word in range((size + 1) * words):
            bits[word] = 0
        for basket in range(count):
            word, bit = uint64(basket >> 6), uint64(1) << uint64(basket & 63)
            for at in range(heads[basket, 0], heads[basket, 1]):
                bits[uint64(tally[ranks[at]]) * uint64(words) + word] |= bit
    levels[0, _ROW], levels[0, _END] = state[_ROWS], size
    levels[0, _FIRST] = levels[0, _NEXT] = levels[0, _PERFECT] = 0
    _add_set(tree, state[_ROWS], -1, top, count, 1)
    state[_ROWS] += 1
    state[_DEPTH] = 1
    return 2 * work + top


@kernel
def _advance(found: Occurrences, stop: int, least: int, longest: int, search: _Search) -> None:
    """Search on, up to the item `stop`, until memory or the allowance of work runs out."""
    state, levels, perfect, _, tree, candidates, bits = search
    work = 0
    while state[_TOP] < stop and work < _WORK_BETWEEN_PAUSES:
        depth, rows = state[_DEPTH], state[_ROWS]
        if depth == 0:
            done = _open_item(found, least, longest, search)
            if done < 0:
                return
            work += done
            continue
        words = (found.starts[state[_TOP] + 1] - found.starts[state[_TOP]] + 63) // 64
        level = depth - 1
        row, first, chosen, end = (
            levels[level, _ROW],
            levels[level, _FIRST],
            levels[level, _NEXT],
            levels[level, _END],
        )
        if chosen < end:  # add a candidate to the set, and try each earlier one with it
            others = chosen - first if depth + 1 < longest else 0
            if not _has_room(search, rows + 1, end + others if others else 0, words):
                return
            count, kept = candidates[chosen, 1], end
            levels[depth, _PERFECT] = state[_PERFECTS]
            for other in range(first, first + others):
                mine, theirs, both, shared = (
                    uint64(chosen * words),
                    uint64(other * words),
                    uint64(kept * words),
                    0,
                )
                for word in range(uint64(words)):
                    shared += _population(bits[mine + word] & bits[theirs + word])
                if shared == count:
                    perfect[state[_PERFECTS]] = candidates[other, 0]
                    state[_PERFECTS] += 1
                elif shared >= least:
                    for word in range(uint64(words)):
                        bits[both + word] = bits[mine + word] & bits[theirs + word]
                    candidates[kept, 0], candidates[kept, 1] = candidates[other, 0], shared
                    kept += 1
            _add_set(tree, rows, row, candidates[chosen, 0], count, depth + 1)
            levels[level, _NEXT] += 1
            levels[depth, _ROW], levels[depth, _END] = rows, kept
            levels[depth, _FIRST] = levels[depth, _NEXT] = end
            state[_ROWS], state[_DEPTH] = rows + 1, depth + 1
            work += others * (words + 8) + 8
        elif state[_PERFECTS] > levels[level, _PERFECT]:
            if not _has_room(search, 2 * rows - row, 0, 0):
                return
            state[_PERFECTS] -= 1
            item, added = perfect[state[_PERFECTS]], rows
            for source in range(row, rows):
                if tree[source, LENGTH] < longest:
                    _add_set(tree, added, source, item, tree[source, COUNT], tree[source, LENGTH] + 1)
                    added += 1
            state[_ROWS] = added
            work += rows - row
        else:
            state[_DEPTH] = level
            state[_TOP] += level == 0


def _grown(array: Integers, needed: int) -> Integers:
    if needed <= len(array):
        return array
    larger = np.empty((max(needed, 4 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def growing_trees(found: Occurrences, items: range, least: int, longest: int) -> Iterator[Integers]:
    """The tree of sets under these items, with a count of at least `least`: at each pause, and at the end."""
    state = np.zeros(7, np.int64)
    state[_TOP] = items.start
    search = _Search(
        state,
        levels=np.empty((items.stop + 1, 5), np.int64),
        perfect=np.empty(items.stop, np.int32),
        tally=np.empty(items.stop, np.int32),
        tree=np.empty((1 << 14, 4), np.int32),
        candidates=np.empty((1 << 10, 2), np.int32),
        bits=np.empty(1 << 14, np.uint64),
    )
    while True:
        _advance(found, items.stop, least, longest, search)
        yield search.tree[: state[_ROWS]]
        if state[_TOP] == items.stop:
            return
        search = search._replace(
            tree=_grown(search.tree, state[_NEED_ROWS]),
            candidates=_grown(search.candidates, state[_NEED_CANDIDATES]),
            bits=_grown(search.bits, state[_NEED_WORDS]),
        )
