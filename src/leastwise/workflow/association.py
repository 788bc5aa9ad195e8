"""`rules`: find the items that go together in baskets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import UsageError
from leastwise.learners.parameters import FRACTION, NONE, integer, number, one_of
from leastwise.learners.rules.association import confident_rules, rule_table
from leastwise.learners.rules.lattice import lattice_of
from leastwise.learners.rules.mining import Miner, least_count, plain_share
from leastwise.tables.basket_files import read_baskets
from leastwise.tables.findings import Findings, counted
from leastwise.tables.options import ReadOptions
from leastwise.tables.source import source_name
from leastwise.workflow.result import Progress, Result, unwatched
from leastwise.workflow.unsupervised.screening import Screen

ORDERS = ("leverage", "lift", "confidence", "support")
_WORKABLE_ITEMSETS = 200_000
_NAMES = ("--min-support ", "--max-len")


class Associations(Result):
    """`frame` has a row for each rule, the best first, and `items` one for each frequent item.

    `left_out` counts the confident rules that were dropped, by reason.
    """

    view = "rules"

    source: str
    frame: pl.DataFrame
    items: pl.DataFrame
    n_baskets: int
    n_items: int
    n_itemsets: int
    min_count: int
    order: str
    top: int
    left_out: dict[str, int]
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return self.frame.height

    def remarks(self) -> tuple[str, ...]:
        return self.notes

    def as_text(self) -> pl.DataFrame:
        """`frame` with each side as text, such as "bread + butter", which is how a file gets it."""
        return self.frame.with_columns(
            pl.col("antecedent", "consequent").cast(pl.List(pl.String)).list.join(" + ")
        )


def _given_count(min_support: float, n: int) -> int:
    if min_support > 1 and min_support % 1:
        raise UsageError(
            f"--min-support must be a share up to 1, or a whole count of baskets, not {min_support}."
        )
    return int(min_support) if min_support > 1 else least_count(min_support, n)


def rules(
    data: Any,
    *,
    basket: str | Sequence[str] | None = None,
    item: str | None = None,
    min_support: float | None = None,
    min_confidence: float = 0.0,
    max_len: int = 4,
    sort: str = "leverage",
    top: int = 20,
    screen: bool = True,
    reading: ReadOptions | None = None,
    progress: Progress = unwatched,
) -> Associations:
    """Rules of the form "baskets with these items tend to have that one too".

    data: a file with one basket a line, lists of items, a table of 0 and 1, or a table in long form.
    basket, item: for the long form, the columns that name a basket, and the column of the item.
    min_support: a share of the baskets or, above 1, a count. By default, as low as is workable.
    max_len: the most items in a rule, counting both sides.
    sort, top: the measure that orders the rules, and how many of them are printed.
    screen: False keeps the rules that chance, large baskets or a shorter rule explain.
    """
    (NONE | number(0, ends="()")).enforce("rules", "min_support", min_support)
    FRACTION.enforce("rules", "min_confidence", min_confidence)
    integer(2).enforce("rules", "max_len", max_len)
    one_of(*ORDERS).enforce("rules", "sort", sort)
    integer(1).enforce("rules", "top", top)
    progress("Reading the baskets", None)
    findings = Findings()
    baskets = read_baskets(data, basket, item, reading or ReadOptions(), findings)
    n = baskets.n_baskets
    progress("Finding frequent sets", None)
    if min_support is None:
        # Fewer than about ten baskets can seldom rule out chance, unless there are few in all.
        miner = Miner(baskets, max(min(10, max(2, n // 100)), n // 10_000), max_len)
        least = miner.fitting_count(_WORKABLE_ITEMSETS) or n
        choice = f"{plain_share(min(least, n), n)}, or {counted(least, 'basket')}"
        findings.guess("least support", choice, "--min-support")
    else:
        least = _given_count(min_support, n)
        miner = Miner(baskets, least, max_len)
    sets = miner.itemsets(least, names=_NAMES)
    progress("Testing the rules", None)
    lattice = lattice_of(sets)
    found, left_out = confident_rules(lattice, min_confidence, 1, len(lattice.below)), {}
    if screen:
        tests = Screen(sets, lattice)
        for reason, test in {
            "chance": tests.beat_chance,
            "a shorter rule": tests.beat_shorter_rules,
            "basket size": lambda some: tests.beat_basket_size(some, *miner.entries(baskets)),
        }.items():
            passed = test(found)
            found, left_out[reason] = found.take(passed), int(np.count_nonzero(~passed))
    frame = rule_table(sets, lattice, found)
    order = dict.fromkeys([sort, "leverage", "confidence"])
    singles = sets.table().head(len(sets.items))
    return Associations(
        source_name(data),
        frame.sort(*order, descending=True, maintain_order=True),
        singles.select(pl.col("itemset").list.first().alias("item"), "count", "support"),
        n_baskets=n,
        n_items=miner.n_items,
        n_itemsets=len(sets.counts),
        min_count=least,
        order=sort,
        top=top,
        left_out=left_out,
        notes=(*(f"Guessed {guess}" for guess in findings.guesses), *findings.notes),
    )
