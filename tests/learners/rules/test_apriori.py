import re
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats

import leastwise
from leastwise import Apriori
from leastwise.compute import threads
from leastwise.errors import DataError, UsageError
from leastwise.learners.rules.fisher import p_values
from leastwise.learners.rules.mining import least_count

BASKETS = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=9), min_size=1, max_size=90)


def subsets(items, longest=None):
    sizes = range(1, (longest or len(items)) + 1)
    return (frozenset(chosen) for size in sizes for chosen in combinations(items, size))


def brute_force(baskets, least, longest=None):
    counts = Counter(chosen for basket in baskets for chosen in subsets(set(basket), longest))
    return {chosen: count for chosen, count in counts.items() if count >= least}


def as_dict(table):
    found = {frozenset(items): count for items, count in table.select("itemset", "count").iter_rows()}
    assert len(found) == len(table)
    return found


@given(BASKETS, st.integers(1, 6), st.none() | st.integers(1, 4))
def test_itemsets_equal_brute_force(baskets, least, longest):
    model, expected = Apriori(least, longest).fit(baskets), brute_force(baskets, least, longest)
    assert as_dict(model.itemsets_) == expected
    above = {chosen: [expected[other] for other in expected if chosen < other] for chosen in expected}
    assert as_dict(model.closed_itemsets()) == {s: n for s, n in expected.items() if n not in above[s]}
    assert as_dict(model.maximal_itemsets()) == {s: n for s, n in expected.items() if not above[s]}


@given(BASKETS, st.integers(1, 4), st.integers(0, 10), st.none() | st.integers(1, 2))
def test_rules_equal_brute_force(baskets, least, tenths, widest):
    counts, n, expected = brute_force(baskets, least), len(baskets), {}
    for union, both in counts.items():
        for then in subsets(union, widest):
            if then != union and Fraction(both, first := counts[union - then]) >= Fraction(tenths, 10):
                confidence, base = both / first, counts[then] / n
                conviction = (1 - base) / (1 - confidence) if both < first else np.inf
                leverage = both / n - first / n * base
                expected[union - then, then] = [
                    both,
                    both / n,
                    confidence,
                    confidence / base,
                    leverage,
                    conviction,
                ]
    table = Apriori(least).fit(baskets).rules(tenths / 10, max_consequent=widest)
    found = {(frozenset(row[0]), frozenset(row[1])): row[2:-1] for row in table.iter_rows()}
    assert len(table) == len(expected)
    assert_allclose([found[rule] for rule in expected], list(expected.values()), atol=1e-12)


def test_p_values_are_fishers():
    rng = np.random.default_rng(0)
    n = rng.choice([1, 5, 40, 3000, 200_000], 400)
    first, second = rng.integers(1, n + 1), rng.integers(1, n + 1)
    both = rng.hypergeometric(first, n - first, second) + rng.integers(-3, 30, 400)
    both = both.clip(np.maximum(1, first + second - n), np.minimum(first, second))
    assert_allclose(
        p_values(both, first, second, n), stats.hypergeom.sf(both - 1, n, first, second), rtol=1e-7
    )


def test_a_search_in_many_tasks_that_must_grow_its_memory_is_exact(monkeypatch):
    marks = np.random.default_rng(1).random((9000, 15)) < 0.75
    marks[:, 3] |= marks[:, 9]
    counts = np.bincount(marks @ (1 << np.arange(15)), minlength=1 << 15).reshape((2,) * 15)
    for axis in range(15):  # each set's count is the sum over its supersets
        counts = np.flip(np.flip(counts, axis).cumsum(axis), axis)
    expected = {
        frozenset(j for j in range(15) if bits >> j & 1): count
        for bits, count in enumerate(counts.ravel().tolist())
        if bits and count >= 200
    }
    monkeypatch.setattr(threads, "_LEAST_TASK_WORK", 200)
    assert as_dict(Apriori(200).fit(marks).itemsets_) == expected


def test_thresholds_are_compared_in_counts():
    assert len(Apriori(0.07).fit([["a"]] * 7 + [[]] * 93).itemsets_) == 1
    assert len(Apriori(np.float32(0.07)).fit([["a"]] * 7 + [[]] * 93).itemsets_) == 1
    assert len(Apriori(0.0700001).fit([["a"]] * 7 + [[]] * 93).itemsets_) == 0
    assert len(Apriori().fit([["a", "b"]] * 8 + [["a"]] * 2).rules(0.8)) == 2
    assert all(least_count(count / n, n) == count for n in range(1, 120) for count in range(1, n + 1))


def test_every_form_of_baskets_gives_one_table():
    marks = np.random.default_rng(2).random((60, 5)) < 0.5
    marks[:, 0] |= ~marks.any(axis=1)
    names = np.array(list("abcde"))
    expected = Apriori(0.1).fit([names[row].tolist() for row in marks]).itemsets_
    rows, columns = np.nonzero(marks)
    long = {"day": rows % 7, "till": rows // 7, "item": names[columns]}
    for frame in (pl.DataFrame(long), pd.concat([pd.DataFrame(long)] * 2)):
        assert Apriori(0.1).fit(frame, basket=["day", "till"], item="item").itemsets_.equals(expected)
    for form in (
        pd.DataFrame(marks, columns=names),
        pl.DataFrame(marks * 1, schema=names.tolist()),
        pl.Series([names[row].tolist() for row in marks]),
        pd.Series([set(names[row]) for row in marks]),
        (iter(names[row]) for row in marks),
        np.where(marks, names, None),
        [[name if mark else np.nan for name, mark in zip(names, row, strict=True)] for row in marks],
    ):
        assert Apriori(0.1).fit(form).itemsets_.equals(expected)
    by_number = as_dict(Apriori(0.1).fit([np.flatnonzero(row) for row in marks]).itemsets_)
    assert by_number == brute_force([np.flatnonzero(row) for row in marks], 6)
    assert (
        as_dict(Apriori(0.1).fit(marks).itemsets_)
        == as_dict(Apriori(0.1).fit(sparse.csc_array(marks)).itemsets_)
        == by_number
    )


def test_items_may_be_any_whole_numbers():
    baskets = [[-1, 10**12], [10**12, 3], [3, -1, 10**12]]
    assert as_dict(Apriori(1).fit(baskets).itemsets_) == brute_force(baskets, 1)


@pytest.mark.parametrize(
    ("baskets", "words"),
    [
        ([], "no baskets"),
        (["milk", "bread"], "list or set"),
        (np.array([[0, 2], [1, 0]]), "column 1 has 2 at row 0"),
        (np.array([[np.nan, 1]]), "only 0 and 1"),
        ([[0, 1, 1], [1, 0, 0]], "0/1 matrix"),
        (pl.DataFrame({"id": [1], "item": ["a"]}), "`basket` and `item`"),
        ([["a", 1]], "mix"),
        ([[["a"]]], "text or a number"),
    ],
)
def test_what_is_not_baskets_is_refused(baskets, words):
    with pytest.raises(DataError, match=words):
        Apriori().fit(baskets)


def test_too_many_itemsets_get_a_support_that_fits():
    marks = np.random.default_rng(3).random((500, 60)) < 0.8
    with pytest.raises(UsageError, match="more than 5,000") as refusal:
        Apriori(0.01, max_itemsets=5000).fit(marks)
    support = float(re.search(r"min_support=([\d.]+)", str(refusal.value))[1])
    assert 2000 < len(Apriori(support, max_itemsets=5000).fit(marks).itemsets_) <= 5000
    with pytest.raises(UsageError, match="in every basket"):
        Apriori().fit(np.ones((3, 80)))
    with pytest.raises(UsageError, match="more than 10 rules"):
        Apriori().fit([list("abcd")]).rules(max_rules=10)


def test_saved_itemsets_come_back_and_broken_ones_are_refused(tmp_path):
    model = Apriori(1).fit([["a", "b", "c"], ["a", "c"]])
    leastwise.save(model, tmp_path / "sets.lw")
    assert leastwise.load(tmp_path / "sets.lw").rules().equals(model.rules())
    whole = model.model_
    model.model_ = replace(whole, members=whole.members + 1)
    leastwise.save(model, tmp_path / "sets.lw")
    with pytest.raises(DataError, match="indices"):
        leastwise.load(tmp_path / "sets.lw")
    model.model_ = replace(whole, members=np.append(np.zeros(3, np.int32), whole.members[3:]))
    with pytest.raises(DataError, match="subsets"):
        model.rules()


@pytest.mark.parametrize(
    ("name", "least", "count"),
    [
        ("mushroom.dat", 813, 574_431),
        ("chess.dat", 1918, 254_944),
        ("retail.dat", 89, 7589),
        ("T10I4D100K.dat", 100, 27_532),
        ("groceries.csv", 10, 13_492),
    ],
)
def test_known_counts_on_public_baskets(public_data, name, least, count):
    lines = (public_data / "baskets" / name).read_text().splitlines()
    baskets = [line.split("," if name.endswith("csv") else None) for line in lines]
    assert len(Apriori(least / len(baskets)).fit(baskets).itemsets_) == count
