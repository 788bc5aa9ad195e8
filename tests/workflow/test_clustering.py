import itertools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import leastwise
from leastwise.errors import DataError, UsageError


def table_of(X, **more):
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(X.T)} | more)


def planted(rng, n, centres, chances=None):
    group = rng.choice(len(centres), n, p=chances)
    return rng.normal(size=(n, len(centres[0]))) + np.array(centres)[group], group


def letters(rng, n, count):
    return rng.choice(list("abcd"[:count]), n)


@pytest.mark.parametrize(
    ("centres", "chances"),
    [
        ([[0], [7]], None),
        ([[0, 0, 0, 0], [9, 0, 0, 0]], None),
        (7 * np.eye(4), [0.7, 0.2, 0.07, 0.03]),
        (np.hstack([9 * np.eye(3), np.zeros((3, 10))]), None),
        (list(itertools.product([0, 8, 16], repeat=2)), None),
    ],
)
def test_planted_groups_are_recovered_in_any_units(centres, chances):
    X, group = planted(np.random.default_rng(0), 600, centres, chances)
    found = leastwise.cluster(table_of(X * 100.0 ** np.arange(X.shape[1]) / 1000))
    assert (found.k, found.clear) == (len(centres), True)
    assert found.stability > 0.9
    assert adjusted_rand_score(group, found.labels) > 0.97


def test_a_category_of_noise_does_not_split_real_groups():
    rng = np.random.default_rng(1)
    X, group = planted(rng, 500, [[0, 0], [9, 0], [4, 9]])
    found = leastwise.cluster(table_of(X, a=letters(rng, 500, 2), b=letters(rng, 500, 3)))
    assert adjusted_rand_score(group, found.labels) > 0.97


def test_groups_are_found_among_categories_alone():
    rng = np.random.default_rng(2)
    group = rng.integers(3, size=500)
    truth = np.array(list("abc"))[group]
    answers = {f"q{j}": np.where(rng.random(500) < 0.85, truth, letters(rng, 500, 3)) for j in range(6)}
    assert adjusted_rand_score(group, leastwise.cluster(answers).labels) > 0.95


NOISE = {
    "uniform": lambda rng: table_of(rng.random((400, 2))),
    "one column": lambda rng: table_of(rng.random((200, 1))),
    "few rows": lambda rng: table_of(rng.random((30, 3))),
    "wide": lambda rng: table_of(rng.random((40, 60))),
    "correlated": lambda rng: table_of(rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4))),
    "skewed": lambda rng: table_of(rng.lognormal(0, 1.3, (400, 3))),
    "one stray row": lambda rng: table_of(np.vstack([rng.random((200, 2)), [[90, 90]]])),
    "ratings": lambda rng: table_of(rng.integers(1, 6, (400, 3))),
    "mixed": lambda rng: table_of(rng.random((400, 2)), a=letters(rng, 400, 2), b=letters(rng, 400, 4)),
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_has_no_clusters(kind):
    found = leastwise.cluster(NOISE[kind](np.random.default_rng(3)))
    assert (found.k, found.clear) == (1, False)
    assert "no clear clusters" in str(found)


def test_a_given_count_is_kept_and_called_what_it_is():
    found = leastwise.cluster(NOISE["uniform"](np.random.default_rng(4)), 4)
    assert (found.k, found.clear) == (4, False)
    assert "segments, not clear clusters" in str(found)
    assert (np.diff(np.bincount(found.labels)[1:]) <= 0).all()


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(5)
    rich = np.arange(300) < 100
    income = np.where(rich, 90_000, 30_000) + rng.normal(0, 3000, 300)
    income[::40] = np.nan
    age = np.where(rich, 55, 30) + rng.normal(0, 3, 300)
    plan = np.where(rich, "gold", "basic")
    return pl.DataFrame({"id": [f"c{i:03}" for i in range(300)], "income": income, "age": age, "plan": plan})


def test_clusters_are_described_in_the_users_units(customers):
    found = leastwise.cluster(customers, 2)
    assert_array_equal(found.labels, np.where(np.arange(300) < 100, 2, 1))
    usual, rich = (
        {trait.name: (trait.value, trait.overall) for trait in group.traits} for group in found.groups
    )
    income = customers["income"].to_numpy()
    assert rich["income"] == pytest.approx((np.nanmean(income[:100]), np.nanmean(income)))
    assert rich["plan = gold"] == pytest.approx((1, 1 / 3))
    assert usual["plan = basic"] == pytest.approx((1, 2 / 3))
    assert found.frame.columns == [*customers.columns, "cluster", "distance"]


def test_a_saved_clustering_places_new_rows_and_holds_none(customers, tmp_path):
    found = leastwise.cluster(customers, 2)
    leastwise.save(found, tmp_path / "groups.lw")
    assert_array_equal(
        leastwise.predict(tmp_path / "groups.lw", customers.reverse())["cluster"], found.labels[::-1]
    )
    loaded = leastwise.load(tmp_path / "groups.lw")
    assert loaded.to_dict() == found.to_dict()
    assert "What sets it apart" in loaded.to_html()
    assert b"c123" not in (tmp_path / "groups.lw").read_bytes()
    with pytest.raises(AttributeError, match="predict"):
        _ = loaded.frame


def test_texts_are_clustered_by_topic():
    rng = np.random.default_rng(6)
    topics = ["goal match team coach league", "bank loan rate credit stock"]
    texts = [" ".join(rng.choice(topics[i % 2].split(), 8)) for i in range(120)]
    found = leastwise.cluster({"note": texts})
    assert adjusted_rand_score(np.arange(120) % 2, found.labels) == 1


def test_too_few_rows_or_distinct_rows():
    with pytest.raises(DataError, match="--k"):
        leastwise.cluster({"x": [1.5, 2.5, 4.0]})
    with pytest.raises(UsageError, match="auto"):
        leastwise.cluster({"x": [1.5, 2.5, 4.0]}, "two")
    assert leastwise.cluster({"x": [1.5, 2.5]}, 2).labels.tolist() in ([1, 2], [2, 1])
    found = leastwise.cluster({"x": [1.5, 2.5] * 10}, 4)
    assert found.k == 2
    assert any("2 distinct rows" in note for note in found.remarks())
