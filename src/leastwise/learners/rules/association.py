"""Association rules: the ways to split a frequent set into an antecedent and a consequent."""

from typing import NamedTuple

import numpy as np
import polars as pl

from leastwise.compute.kernel import inline, kernel
from leastwise.errors import UsageError
from leastwise.learners.rules.fisher import p_values
from leastwise.learners.rules.lattice import Lattice
from leastwise.learners.rules.model import Itemsets
from leastwise.record import Array, Floats, Integers

MOST_RULES = 5_000_000
_SETS_AT_ONCE = 1 << 16


class Rules(NamedTuple):
    """For each rule, the places among the itemsets of its antecedent, its consequent and their union."""

    antecedent: Integers
    consequent: Integers
    union: Integers

    def take(self, chosen: Array) -> "Rules":
        return Rules(*(part[chosen] for part in self))


@inline
def _subset(lattice: Lattice, s: int, kept: int) -> int:
    """The subset of set s with the items at the bits of `kept`. Going down keeps the places below true."""
    for j in range(lattice.starts[s + 1] - lattice.starts[s] - 1, -1, -1):
        if not kept >> j & 1:
            s = lattice.below[lattice.starts[s] + j]
    return s


@kernel
def _split(
    lattice: Lattice, first: int, stop: int, confidence: float, widest: int, found: Integers, used: int
) -> int:
    """Add the rules of some sets to `found`, and return how many it holds, or −1 if they do not fit.

    Moving an item to the consequent can only lower confidence, so a rule that fails ends its branch.
    """
    starts, below, counts = lattice
    # At each depth: the antecedent, the consequent's items as bits, and the place of the last one tried.
    antecedents, moved, places = np.empty(64, np.int64), np.zeros(64, np.int64), np.empty(64, np.int64)
    for s in range(first, stop):
        length, depth = starts[s + 1] - starts[s], 0
        antecedents[0], places[0] = s, length if length > 1 else 0
        while depth >= 0:
            places[depth] -= 1
            place = places[depth]
            if place < 0:
                depth -= 1
                continue
            antecedent, bits = below[starts[antecedents[depth]] + place], moved[depth] | 1 << place
            if counts[s] / counts[antecedent] < confidence:
                continue
            if used == len(found):
                return -1
            found[used, 0], found[used, 1], found[used, 2] = antecedent, _subset(lattice, s, bits), s
            used += 1
            if depth + 1 < min(widest, length - 1):
                depth += 1
                antecedents[depth], moved[depth], places[depth] = antecedent, bits, place
    return used


def confident_rules(
    lattice: Lattice, confidence: float, widest: int | None = None, limit: int = MOST_RULES
) -> Rules:
    """All rules of at least this confidence, with at most `widest` items in the consequent."""
    n = len(lattice.counts) - 1
    possible = len(lattice.below) if widest == 1 else np.exp2(np.diff(lattice.starts)).sum()
    found, used = np.empty((int(min(limit, possible)), 3), np.int32), 0
    for first in range(0, n, _SETS_AT_ONCE):
        used = _split(
            lattice, first, min(n, first + _SETS_AT_ONCE), float(confidence), widest or 64, found, used
        )
        if used < 0:
            raise UsageError(
                f"There are more than {limit:,} rules. Raise min_confidence or min_support, "
                "or set max_consequent=1."
            )
    return Rules(*found[:used].T.copy())


def measures(lattice: Lattice, rules: Rules) -> dict[str, Array]:
    """Each rule's count and measures. Products of counts are exact, so independence gives 0 or 1."""
    both, first, second = (lattice.counts[sets].astype(np.int64) for sets in (rules.union, *rules[:2]))
    n = int(lattice.counts[-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        conviction: Floats = np.where(both < first, first * (n - second) / (n * (first - both)), np.inf)
    return {
        "count": both,
        "support": both / n,
        "confidence": both / first,
        "lift": both * n / (first * second),
        "leverage": (both * n - first * second) / n**2,
        "conviction": conviction,
        "p_value": p_values(both, first, second, n),
    }


def rule_table(sets: Itemsets, lattice: Lattice, rules: Rules) -> pl.DataFrame:
    lists = sets.lists()
    sides = {"antecedent": lists.gather(rules.antecedent), "consequent": lists.gather(rules.consequent)}
    return pl.DataFrame(sides | measures(lattice, rules))
