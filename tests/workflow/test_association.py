import io

import numpy as np
import polars as pl
import pytest

import leastwise
from leastwise.errors import DataError, UsageError
from leastwise.learners.rules.lattice import lattice_of
from leastwise.learners.rules.mining import Miner
from leastwise.tables.baskets import from_lists
from leastwise.workflow.unsupervised.screening import Screen


def pairs_of(found):
    return {
        frozenset(first + second) for first, second in found.frame.select("antecedent", "consequent").rows()
    }


def random_baskets(rng, sizes, n_items=80):
    chances = 1 / (np.arange(n_items) + 5)
    return [[f"i{item}" for item in rng.choice(n_items, size, p=chances / chances.sum())] for size in sizes]


@pytest.mark.parametrize("even", [True, False])
def test_planted_pairs_are_found_and_nothing_else(even):
    rng = np.random.default_rng(0)
    baskets = random_baskets(rng, np.full(6000, 3) if even else rng.geometric(0.2, 6000))
    planted = [(["i20", "i30"], 0.05), (["i60", "i70"], 0.01), (["tea", "lemon"], 0.003)]
    for basket in baskets:
        basket += [item for pair, share in planted if rng.random() < share for item in pair]
    assert pairs_of(leastwise.rules(baskets)) == {frozenset(pair) for pair, _ in planted}


def test_items_that_meet_only_because_baskets_are_large_give_no_rule():
    rng = np.random.default_rng(1)
    found = leastwise.rules(random_baskets(rng, rng.geometric(0.15, 20_000)))
    assert len(found) == 0
    assert found.left_out["basket size"] > 100


@pytest.mark.parametrize("name", ["groceries.csv", "retail.dat"])
def test_shuffling_public_baskets_removes_their_rules(public_data, name):
    path = public_data / "baskets" / name
    lines = [line.split("," if name.endswith("csv") else None) for line in path.read_text().splitlines()]
    items = iter(np.random.default_rng(2).permutation([item for line in lines for item in line]).tolist())
    assert len(leastwise.rules(path)) > 50
    assert len(leastwise.rules([[next(items) for _ in line] for line in lines])) <= 2


def test_a_longer_rule_stays_only_if_it_beats_the_shorter_ones():
    rng = np.random.default_rng(3)
    a, b, c, d, noise = rng.random((5, 4000)) < 0.4
    marks = {"a": a, "b": b, "c": c, "d": d, "ab": a & b, "like c": c | (noise & (rng.random(4000) < 0.2))}
    frame = leastwise.rules(marks_frame := pl.DataFrame(marks)).frame
    rules = {
        (frozenset(first), second[0]) for first, second in frame.select("antecedent", "consequent").rows()
    }
    assert {first for first, then in rules if then == "ab"} == {
        frozenset("a"),
        frozenset("b"),
        frozenset("ab"),
    }
    assert {first for first, then in rules if then == "like c"} == {frozenset("c")}
    assert len(leastwise.rules(marks_frame, screen=False)) > 5 * len(frame)


def test_mean_sizes_of_an_antecedents_baskets_are_exact():
    rng = np.random.default_rng(4)
    lists = [set(basket) for basket in random_baskets(rng, rng.geometric(0.2, 900), 12)]
    baskets = from_lists(lists)
    miner = Miner(baskets, 40, 3)
    sets = miner.itemsets(40)
    owners, ranks = miner.entries(baskets)
    means = Screen(sets, lattice_of(sets)).mean_sizes(np.arange(len(sets.counts)), owners, ranks)
    expected = [
        np.mean([len(basket) for basket in lists if basket >= set(one)]) for one in sets.lists().to_list()
    ]
    assert means == pytest.approx(expected)


def parquet(columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (b"tea,jam\ntea \r\n\njam, tea,bun,tea\nbun,jam", {}),
        (b'\xef\xbb\xbftea;"jam";\ntea;;\njam;tea;bun\nbun;jam;\n', {}),
        (b"tea jam \ntea\njam  tea bun\nbun jam\n", {}),
        (b"first,second,third\ntea,jam,\ntea,,\njam,tea,bun\nbun,jam,\n", {}),
        (b"items\ntea,jam\ntea\njam,tea,bun\nbun,jam\n", {"reading": leastwise.ReadOptions(header=True)}),
        (b"tea,jam,bun\n1,1,0\n1,0,0\n1,1,1\n0,1,1\n", {}),
        (
            b"id,tea,jam,bun\n7,yes,yes,no\n8,yes,no,no\n9,yes,yes,yes\n3,no,yes,yes\n",
            {"reading": leastwise.ReadOptions(drop="id")},
        ),
        (
            b"who,day,What\n1,1,tea\n1,2,tea\n1,1,jam\n2,1,jam\n2,1,tea\n2,1,bun\n2,2,bun\n2,2,jam\n2,2,jam\n2,2,\n",
            {"basket": "who,day", "item": "what"},
        ),
        (parquet({"items": [["tea", "jam"], ["tea"], ["jam", "tea", "bun"], ["bun", "jam"]]}), {}),
    ],
    ids=["commas", "padded", "spaces", "header", "ragged header", "marks", "words", "long", "parquet"],
)
def test_each_layout_gives_the_same_baskets(content, options):
    found = leastwise.rules(content, min_support=0.5, screen=False, **options)
    assert found.n_baskets == 4
    assert found.items.select("item", "count").rows() == [("jam", 3), ("tea", 3), ("bun", 2)]
    assert pairs_of(found) == {frozenset(["tea", "jam"]), frozenset(["jam", "bun"])}


def test_a_long_table_is_not_taken_for_lines_of_items():
    with pytest.raises(UsageError, match="--basket COLS --item COL"):
        leastwise.rules(b"order,product\n1,tea\n1,jam\n2,tea\n")
    with pytest.raises(DataError, match="basket is unknown"):
        leastwise.rules(b"order,product\n1,tea\n,jam\n2,tea\n", basket="order", item="product")
    with pytest.raises(DataError, match="no baskets"):
        leastwise.rules(b"\n\n")


def test_no_frequent_item_is_an_answer_too():
    assert "No rule stands out" in str(leastwise.rules([["a"], ["b", "c"]]))


@pytest.mark.parametrize(
    "top", ["", "sep=,\n", "Sales of May\n\n", "# exported today\n", "Shop,Ayr\nMonth,May\n\n"]
)
def test_titles_and_spellings_change_no_rule(top):
    clean = "milk,tea\n" * 20 + "jam\nmilk\njam,bread,tea\n" * 10
    untidy = top + clean.replace("milk,tea", "MILK ,\uff54ea", 3)
    expected, found = (
        leastwise.rules(text.encode(), min_support=5, screen=False) for text in (clean, untidy)
    )
    assert found.as_text().equals(expected.as_text())
