"""Nested validation at about the cost of plain cross-validation.

Rows are dealt into five folds. A *trial* fits on three and predicts the other two. When fold k is to be
scored, the model is chosen from trials that did not train on k, by their predictions of rows outside k.
So nothing about fold k enters the choice, and each trial serves two folds.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from leastwise.errors import DataError
from leastwise.record import Array, Integers
from leastwise.workflow.supervised.copies import Copies
from leastwise.workflow.supervised.problem import Problem

FOLDS = 5
MOST_TRIAL_ROWS = 60_000  # on either side of a trial; more would not change the choice
_ENOUGH_SCORED_ROWS = 100_000
_TIME_CUTS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_TIME_STRETCHES = 50


class Split(NamedTuple):
    train: Integers
    test: Integers


class Plan(NamedTuple):
    """`trials` inform the choice and `scored` splits give the score; the first of each belong together.

    Rows of one `cluster` are not independent, which widens the intervals of scores.
    """

    trials: list[Split]
    scored: list[Split]
    cluster: Integers
    description: str


def deal(unit: Integers, stratum: Array, folds: int, random: np.random.Generator) -> Integers:
    """Each row's fold. A unit's rows stay together, and folds get like shares of each stratum."""
    sizes = np.bincount(unit)
    strata = np.bincount(unit, stratum) // sizes
    order = np.lexsort((random.random(len(sizes)), -sizes, strata))
    turn, seat = np.divmod(np.arange(len(sizes)), folds)
    fold = np.empty(len(sizes), np.intp)
    # Dealing to and fro evens out sizes. Single rows go round, so that a rare class is spread widest.
    fold[order] = np.where((turn % 2 == 1) & (sizes.max() > len(unit) / 100 + 1), folds - 1 - seat, seat)
    return fold[unit]


def _pairs(folds: int, rows: int) -> list[tuple[int, int]]:
    """The folds that each trial holds out. Few rows make a noisy choice and a cheap fit, so they get more."""
    ring = [(2 * k % folds, (2 * k + 1) % folds) for k in range(folds)]
    pairs = list(dict.fromkeys((min(pair), max(pair)) for pair in [*ring, *combinations(range(folds), 2)]))
    return pairs[: None if rows <= 2_500 else 5 if rows <= 10_000 else 3]


def _shuffled(problem: Problem, copies: Copies, random: np.random.Generator) -> Plan:
    group = problem.cases.group
    unit = _linked([one for one in (group, copies.sets) if one is not None], len(problem))
    folds = min(FOLDS, int(unit.max()) + 1)
    if folds < 3:
        raise DataError("--group needs at least three groups: one to fit, one to choose by and one to score.")
    fold = deal(unit, problem.y if problem.target.labels else np.zeros(len(unit)), folds, random)

    def split(*held: int) -> Split:
        is_held = np.isin(fold, held)
        return Split(np.flatnonzero(~is_held), np.flatnonzero(is_held))

    scored = [split(k) for k in range(min(folds, -(-_ENOUGH_SCORED_ROWS * folds // len(unit))))]
    how = f"{folds}-fold cross-validation" if len(scored) == folds else f"{len(scored)} of {folds} folds"
    together = "" if group is None else ", with each group kept in one fold"
    return Plan([split(*pair) for pair in _pairs(folds, len(unit))], scored, unit, how + together)


def _linked(labellings: list[Integers], rows: int) -> Integers:
    """Units numbered from 0. Groups rule; copies in different groups join them, unless that leaves few."""
    if not labellings:
        return np.arange(rows)
    first = np.unique(labellings[0], return_inverse=True)[1]
    if len(labellings) == 1:
        return first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(rows), (first, rows + labellings[1])), shape=(2 * rows, 2 * rows))
    joined = np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]
    return joined if np.bincount(joined).max() <= max(rows / 20, np.bincount(first).max()) else first


def _forward(problem: Problem, time: Array) -> Plan:
    """Each period is predicted from all before it. Rows of one moment are never parted."""
    moment = np.unique(time, return_inverse=True)[1]
    before = np.append(0, np.cumsum(np.bincount(moment))[:-1]) / len(time)  # the share of rows, by moment
    if len(before) < 3:
        raise DataError("--time needs at least three different times: to fit, to choose by and to score.")
    cuts = np.unique(np.searchsorted(before, _TIME_CUTS).clip(1, len(before) - 1))
    cuts = cuts if len(cuts) > 1 else np.array([len(before) - 2, len(before) - 1])
    period = np.searchsorted(cuts, moment, side="right")
    splits = [Split(np.flatnonzero(period < k), np.flatnonzero(period == k)) for k in range(1, len(cuts) + 1)]
    how = f"{len(splits) - 1} periods, each predicted from earlier rows only"
    if (group := problem.cases.group) is not None:
        splits = [Split(train[~np.isin(group[train], group[test])], test) for train, test in splits]
        if not all(len(split.train) for split in splits):
            raise DataError(
                "With --time and --group, no earlier rows of other groups are left. Use just one."
            )
        how += ", and from other groups"
    # Errors at nearby times go together, so a stretch of time counts as one observation.
    return Plan(splits, splits[:0:-1], (before[moment] * _TIME_STRETCHES).astype(np.intp), how)


def plan_of(problem: Problem, copies: Copies, random: np.random.Generator) -> Plan:
    time = problem.cases.time
    plan = _shuffled(problem, copies, random) if time is None else _forward(problem, time)

    def capped(rows: Integers) -> Integers:
        is_small = len(rows) <= MOST_TRIAL_ROWS
        return rows if is_small else np.sort(random.choice(rows, MOST_TRIAL_ROWS, replace=False))

    return plan._replace(trials=[Split(capped(train), capped(test)) for train, test in plan.trials])
