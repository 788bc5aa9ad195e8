"""Apriori."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from leastwise.learners.estimator import Estimator, fitting
from leastwise.learners.parameters import FRACTION, NONE, Rule, integer, number
from leastwise.learners.rules.association import MOST_RULES, confident_rules, rule_table
from leastwise.learners.rules.lattice import lattice_of
from leastwise.learners.rules.mining import MOST_ITEMSETS, Miner, least_count
from leastwise.learners.rules.model import Itemsets
from leastwise.record import require
from leastwise.tables.baskets import as_baskets


class Apriori(Estimator):
    """Every set of items that is in enough baskets, and the rules that follow from those sets.

    `min_support` is a share of the baskets or, if it is an integer, a count of them. `max_len` limits
    the items in a set. If more than `max_itemsets` are frequent, `fit` stops and suggests a support.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "min_support": number(0, 1, "(]") | integer(1),
        "max_len": NONE | integer(1),
        "max_itemsets": Rule(
            lambda v: isinstance(v, Integral) and 1 <= int(v) <= 10**9, "an integer from 1 to 10⁹"
        ),
    }

    model_: Itemsets

    def __init__(
        self, min_support: float = 0.01, max_len: int | None = None, *, max_itemsets: int = MOST_ITEMSETS
    ) -> None:
        self.min_support = min_support
        self.max_len = max_len
        self.max_itemsets = max_itemsets

    @fitting
    def fit(
        self, X: Any, y: Any = None, *, basket: str | Sequence[str] | None = None, item: str | None = None
    ) -> Self:
        """X is lists of items, a 0/1 matrix or frame, or a frame with a `basket` and an `item` a row."""
        baskets = as_baskets(X, basket, item)
        if isinstance(self.min_support, Integral):
            least = int(self.min_support)
        else:
            least = least_count(_as_written(self.min_support), baskets.n_baskets)
        self.model_ = Miner(baskets, least, self.max_len).itemsets(least, self.max_itemsets)
        self.n_baskets_, self.min_count_ = baskets.n_baskets, least
        return self

    @property
    def itemsets_(self) -> pl.DataFrame:
        """A row for each frequent set, the shortest first: `itemset`, `length`, `count` and `support`."""
        return self._fitted().table()

    def closed_itemsets(self) -> pl.DataFrame:
        """The rows of `itemsets_` that have no superset there with the same count."""
        return self.itemsets_.filter(lattice_of(self.model_).closed())

    def maximal_itemsets(self) -> pl.DataFrame:
        """The rows of `itemsets_` that have no superset there."""
        return self.itemsets_.filter(lattice_of(self.model_).maximal())

    def rules(
        self, min_confidence: float = 0.5, *, max_consequent: int | None = None, max_rules: int = MOST_RULES
    ) -> pl.DataFrame:
        """Every confident rule `antecedent` → `consequent` whose union is frequent, by falling lift.

        With it come `count`, `support`, `confidence`, `lift`, `leverage`, `conviction`, and the
        `p_value` of Fisher's exact test, one-sided and not corrected for the number of rules.
        """
        FRACTION.enforce("Apriori.rules", "min_confidence", min_confidence)
        (NONE | integer(1)).enforce("Apriori.rules", "max_consequent", max_consequent)
        integer(1).enforce("Apriori.rules", "max_rules", max_rules)
        lattice = lattice_of(self._fitted())
        found = confident_rules(lattice, _as_written(min_confidence), max_consequent, max_rules)
        table = rule_table(self.model_, lattice, found)
        return table.sort("lift", "count", descending=True, maintain_order=True)

    def _check_loaded(self) -> None:
        require(isinstance(self.__dict__.get("model_"), Itemsets | None), "itemsets")


def _as_written(share: Any) -> float:
    """Widening a float32 would give 0.07 digits that nobody wrote."""
    return float(str(share) if isinstance(share, np.floating) else share)
