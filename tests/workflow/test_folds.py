import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leastwise
from leastwise.workflow.supervised import choice, fitting
from leastwise.workflow.supervised.folds import deal


@given(st.lists(st.integers(0, 3), min_size=5, max_size=200), st.integers(0, 99))
def test_every_class_is_spread_evenly(classes, seed):
    y = np.array(classes)
    fold = deal(np.arange(len(y)), y, 5, np.random.default_rng(seed))
    assert all(np.ptp(np.bincount(fold[y == k], minlength=5)) <= 1 for k in set(classes))


@pytest.fixture
def splits(monkeypatch):
    """The (training rows, held-out rows) of every fit that `train` makes."""
    seen, fit = [], fitting.Design.fit
    monkeypatch.setattr(
        fitting.Design, "fit", lambda self, *a: seen.append((self.train, self.test)) or fit(self, *a)
    )
    return seen


def test_a_group_is_never_on_both_sides(houses, splits):
    street = np.random.default_rng(0).integers(0, 17, 400)
    model = leastwise.train(houses | {"street": street}, "price", model="linear", group="street")
    assert len(splits) > 5
    assert not any(set(street[train]) & set(street[test]) for train, test in splits)
    assert "street" not in model.recipe.spans


def test_with_time_every_fit_is_to_earlier_rows(houses, splits):
    day = np.random.default_rng(0).integers(0, 60, 400)
    model = leastwise.train(houses | {"day": day}, "price", model="linear", time="day")
    assert all(day[train].max() < day[test].min() for train, test in splits if len(test))
    assert 150 < model.scorecard.rows < 250


@pytest.mark.parametrize("time", [None, "noise"])
def test_a_folds_targets_cannot_sway_the_choice_that_is_scored_on_it(houses, monkeypatch, time):
    chosen, choose = [], choice.Evidence.choice_without

    def record(self, test):
        found = choose(self, test)
        chosen.append((test, found.loss.value))
        return found

    monkeypatch.setattr(choice.Evidence, "choice_without", record)
    options = {"model": "ridge", "settings": {"alpha": 1}, "time": time}
    leastwise.train(houses, "price", **options)
    for position, (rows, before) in enumerate(list(chosen)):
        chosen.clear()
        price = houses["price"].copy()
        price[rows] += 1000
        leastwise.train(houses | {"price": price}, "price", **options)
        assert chosen[position][1] == before


def test_copies_of_noise_do_not_pass_for_skill():
    random = np.random.default_rng(0)
    table = {name: np.tile(random.normal(size=150), 3) for name in "abcy"}
    model = leastwise.train(table, "y", model="knn")
    assert model.scorecard["r2"].value < 0.05
    assert {"duplicates", "baseline"} <= {concern.kind for concern in model.concerns}


def test_rows_that_repeat_by_chance_are_not_held_out_together():
    random = np.random.default_rng(0)
    cell = random.integers(0, 40, 400)
    table = {
        "a": [f"level {k}" for k in cell],
        "b": random.integers(0, 2, 400),
        "y": np.sin(cell) + random.normal(0, 0.3, 400),
    }
    assert leastwise.train(table, "y", model="ridge").scorecard["r2"].value > 0.75


def test_choosing_among_many_models_does_not_flatter_noise():
    cards = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        table = {f"x{j}": random.normal(size=80) for j in range(12)} | {"y": random.permutation(80) % 2}
        cards.append(
            leastwise.train(table, "y", model="ridge,tree,knn", metric="accuracy", seed=seed).scorecard
        )
    assert np.mean([card["accuracy"].value for card in cards]) < 0.55
    assert not any(card.beats_baseline for card in cards)
