"""Frequent itemsets, from lists of items to the finished table or list of sets."""

from pathlib import Path

import numpy as np

from benchmarks.job import OURS, Job, imported

PUBLIC = Path(__file__).parents[3] / "shared" / "data" / "baskets"
LEAST_COUNTS = {"mushroom": 813, "chess": 1918, "retail": 89, "T10I4D100K": 100}


def ours(data):
    kind = imported("leastwise.Apriori")
    return lambda: kind(min_support=data[1]).fit(data[0]).itemsets_


def pyfim(function):
    def prepare(data):
        mine = imported(f"fim.{function}")
        return lambda: mine(data[0], target="s", supp=-data[1], report="a")

    return prepare


def mlxtend(data):
    mine, encoder = (
        imported("mlxtend.frequent_patterns.fpgrowth"),
        imported("mlxtend.preprocessing.TransactionEncoder"),
    )
    frame, (baskets, least) = imported("pandas.DataFrame"), data
    return lambda: mine(frame(encoder().fit_transform(baskets)), (least - 0.5) / len(baskets))


def shopping(n=80_000, items=1000, patterns=300):
    """Baskets of names: a few popular bundles, each with gaps, and some products under Zipf's law."""
    rng = np.random.default_rng(17)
    names = [f"product {number}" for number in range(items)]
    popularity = 1 / (np.arange(items) + 10)
    bundles = [rng.choice(items, rng.integers(2, 9), replace=False) for _ in range(patterns)]
    singles = rng.choice(items, (n, 12), p=popularity / popularity.sum())
    picks = (patterns * rng.random((n, 2)) ** 2).astype(int)
    baskets = []
    for own, (first, second) in zip(singles, picks, strict=True):
        bundled = np.concatenate([bundles[first], bundles[second]])
        chosen = {*own[: rng.integers(13)].tolist(), *bundled[rng.random(len(bundled)) < 0.7].tolist()}
        baskets.append([names[item] for item in chosen])
    return baskets, n // 1000


def public(name):
    lines = (PUBLIC / f"{name}.dat").read_text().splitlines()
    return [[int(item) for item in line.split()] for line in lines], LEAST_COUNTS[name]


def job(name, about, data, **more):
    contenders = {OURS: ours, "pyfim eclat": pyfim("eclat"), "pyfim fpgrowth": pyfim("fpgrowth"), **more}
    # pyfim leaves out an item that is in every basket, when it stands alone: hence the slack.
    return Job(name, about, data, contenders, lambda sets, _: -len(sets), target=2, slack=1e-5)


JOBS = [job("itemsets", "80k baskets of names, support 0.1%", shopping, mlxtend=mlxtend)]
if PUBLIC.is_dir():
    JOBS += [
        job(f"itemsets-{name}", f"{name}.dat, least count {least:,}", lambda name=name: public(name))
        for name, least in LEAST_COUNTS.items()
    ]
