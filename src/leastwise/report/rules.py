"""The view of `rules`' result."""

from typing import Any

import polars as pl

from leastwise.report.document import Bars, Block, Document, Grid, Notice, Picture, Section, Text
from leastwise.report.numbers import figure, percent
from leastwise.report.reading import reading_section
from leastwise.report.unsupervised import figure_of, titled
from leastwise.tables.findings import counted
from leastwise.workflow.association import Associations

_ITEMS_SHOWN, _RULES_DRAWN = 12, 2000


def _summary(found: Associations) -> Section:
    searched = (
        f"{counted(found.n_itemsets, 'set')} of items {'is' if found.n_itemsets == 1 else 'are'} in at least "
        f"{counted(found.min_count, 'basket')} ({percent(found.min_count / found.n_baskets, 2)})."
    )
    dropped = "; ".join(
        f"{count:,} that {reason} explains" for reason, count in found.left_out.items() if count
    )
    searched += f" Of their rules, these were left out: {dropped}." if dropped else ""
    if len(found):
        return Section("", [Text(f"Found {counted(len(found), 'rule')}. {searched}")])
    fix = "--all keeps those rules." if dropped else "Try a lower --min-support or --min-confidence."
    return Section("", [Notice("No rule stands out", searched, fix)])


def _best(found: Associations) -> Section:
    if not len(found):
        return Section("", [])
    items = pl.concat_list("antecedent", "consequent").list.sort()
    best = found.as_text().filter(found.frame.select(items.is_first_distinct()).to_series()).head(found.top)
    rows = [
        [
            rule["antecedent"],
            rule["consequent"],
            percent(rule["confidence"], 0),
            figure(rule["lift"], 2),
            f"{rule['count']:,}",
        ]
        for rule in best.iter_rows(named=True)
    ]
    key = (
        "Confidence is the share of the baskets on the left that have the item on the right, and lift is how "
        f"many times that item's usual share this is. Each set of items is shown once, by {found.order}"
    )
    key += ": how many more baskets hold it than chance would give." if found.order == "leverage" else "."
    headings = ["Baskets with", "Also have", "Confidence", "Lift", "Baskets"]
    return Section("The best rules", [Grid(headings, rows, words=(0, 1)), Text(key, quiet=True)])


def _overview(found: Associations) -> Section:
    common = found.items.head(_ITEMS_SHOWN)
    shares = common["support"].to_list()
    blocks: list[Block] = (
        [Bars(list(map(str, common["item"])), shares, list(map(percent, shares)))] if shares else []
    )
    return Section("The commonest items", blocks, detail=True)


def document(found: Associations) -> Document:
    drawn = found.frame.head(_RULES_DRAWN)
    caption = "Support is the share of all baskets that have both sides."
    picture = Picture(figure_of("rule_strengths", drawn), f"The best {counted(len(drawn), 'rule')}", caption)
    strengths = Section("Support and confidence", [picture] if len(drawn) > 2 else [])
    sections = [
        _summary(found),
        _best(found),
        strengths,
        _overview(found),
        reading_section(None, found.notes),
    ]
    size = f"{counted(found.n_baskets, 'basket')}, {counted(found.n_items, 'item')}"
    return Document(titled("Rules", found.source), size, sections)


def as_json(found: Associations) -> Any:
    return {
        "source": found.source,
        "baskets": found.n_baskets,
        "items": found.n_items,
        "min_count": found.min_count,
        "min_support": found.min_count / found.n_baskets,
        "itemsets": found.n_itemsets,
        "left_out": found.left_out,
        "rules": found.frame,
        "notes": found.notes,
    }
