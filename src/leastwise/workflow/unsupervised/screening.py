"""Telling rules that say something from those that chance, large baskets or a shorter rule explain.

Each test is held to a level that allows for every rule of its length that could have been found
(Webb's layered critical values, 2008), so one false rule in the whole list is unlikely.
"""

import numpy as np
from scipy.special import gammaln

from leastwise.learners.rules.association import Rules
from leastwise.learners.rules.fisher import p_values
from leastwise.learners.rules.lattice import Lattice
from leastwise.learners.rules.model import Itemsets
from leastwise.record import Array, Floats, Integers

SIGNIFICANCE = 0.05
_MARGIN = 1.1  # on the odds that basket sizes give, since their model is only a close one
_WORDS, _SETS = 1024, 1024  # of baskets and of antecedents, at once


class Screen:
    """Tests for rules with one item in the consequent."""

    def __init__(self, sets: Itemsets, lattice: Lattice) -> None:
        self.sets, self.lattice, self.lengths = sets, lattice, sets.lengths
        m, length = len(sets.items), np.arange(len(sets.sizes) + 1)
        log_rules = gammaln(m + 1) - gammaln(length + 1) - gammaln(m - length + 1)
        log_rules += np.log(np.where(length > 2, length, 1))  # the two rules of a pair are one test
        self.levels = SIGNIFICANCE / max(1, len(sets.sizes) - 1) * np.exp(-log_rules)

    def _beats(self, rules: Rules, successes: Integers, trials: Integers | int) -> Array:
        """Whether each rule's confidence is surely above the share of successes in a wider set."""
        both, first = self.lattice.counts[rules.union], self.lattice.counts[rules.antecedent]
        return p_values(both, first, successes, trials) <= self.levels[self.lengths[rules.union]]

    def beat_chance(self, rules: Rules) -> Array:
        return self._beats(rules, self.lattice.counts[rules.consequent], self.sets.n_baskets)

    def beat_shorter_rules(self, rules: Rules) -> Array:
        """Whether each rule does better than all with the same consequent and part of its antecedent."""
        starts, below, counts = self.lattice
        members, alive = self.sets.members, np.ones(len(rules.union), np.bool_)

        def drop_one(ids: Integers, antecedents: Integers, unions: Integers, places: int) -> None:
            # Items are dropped from the last down, so each subset is reached once.
            for place in range(places):
                ids, antecedents, unions = (part[alive[ids]] for part in (ids, antecedents, unions))
                at = starts[antecedents] + place
                after_consequent = members[at] != members[starts[unions] + place]
                fewer, union = below[at], below[starts[unions] + place + after_consequent]
                alive[ids] = self._beats(rules.take(ids), counts[union], counts[fewer])
                if len(ids):
                    drop_one(ids, fewer, union, place)

        for length in range(2, len(self.sets.sizes)):
            ids = np.flatnonzero(self.lengths[rules.antecedent] == length)
            drop_one(ids, rules.antecedent[ids], rules.union[ids], length)
        return alive

    def mean_sizes(self, antecedents: Integers, owners: Integers, ranks: Integers) -> Floats:
        """The mean size of the baskets that hold each antecedent, from bitsets with one size to a word."""
        sizes = np.bincount(owners)
        distinct, group, held = np.unique(sizes, return_inverse=True, return_counts=True)
        words = -(-held // 64)
        padding = 64 * (words.cumsum() - words) - (held.cumsum() - held)
        bit_of = np.empty(len(sizes), np.int64)
        bit_of[np.argsort(sizes, kind="stable")] = np.arange(len(sizes))
        bit_of += padding[group]
        word_sizes = distinct.repeat(words).astype(np.float64)
        starts, lengths = self.lattice.starts[antecedents], self.lengths[antecedents]
        # A short antecedent repeats its last item.
        items = self.sets.members[
            starts[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
        ]
        used, items = np.unique(items, return_inverse=True)
        wanted = np.isin(ranks, used, kind="table")
        rows, bits, totals = used.searchsorted(ranks[wanted]), bit_of[owners[wanted]], np.zeros(len(items))
        for first in range(0, len(word_sizes), _WORDS):
            weights, here = word_sizes[first : first + _WORDS], bits // (64 * _WORDS) == first // _WORDS
            table = np.zeros((len(used), len(weights)), np.int64)
            np.bitwise_or.at(table, (rows[here], bits[here] // 64 - first), 1 << bits[here] % 64)
            for some in range(0, len(items), _SETS):
                shared = np.bitwise_and.reduce(table[items[some : some + _SETS]], axis=1)
                totals[some : some + _SETS] += np.bitwise_count(shared.view(np.uint64)) @ weights
        return totals / self.lattice.counts[antecedents]

    def beat_basket_size(self, rules: Rules, owners: Integers, ranks: Integers) -> Array:
        """Whether each rule beats filling baskets at random, in which all items meet in the large ones.

        There a basket with s other items holds the consequent with chance 1 − exp(−λs), where λ gives the
        item its true count. `owners` and `ranks` give the basket and item of each distinct entry.
        """
        if not len(rules.union):
            return np.zeros(0, np.bool_)
        n, counts = self.sets.n_baskets, self.lattice.counts
        distinct, held = np.unique(np.bincount(owners), return_counts=True)
        rates = np.geomspace(0.5 / len(owners), 30, 2000)
        rate = np.interp(counts[rules.consequent], -np.expm1(-np.outer(rates, distinct)) @ held, rates)
        antecedents, which = np.unique(rules.antecedent, return_inverse=True)
        others = self.mean_sizes(antecedents, owners, ranks) - self.lengths[antecedents]
        chance = -np.expm1(-rate * others[which])
        chance = _MARGIN * chance / (1 + (_MARGIN - 1) * chance)
        return self._beats(rules, np.maximum(np.ceil(chance * n), counts[rules.consequent]).clip(max=n), n)
