import numpy as np
import pytest

import leastwise


def concerns(table, target, **options):
    model = leastwise.train(table, target, **{"model": "linear"} | options)
    return {concern.kind: concern for concern in model.concerns}


def test_sound_tables_raise_none(houses, customers):
    assert not concerns(houses, "price")
    assert not concerns(customers, "left")


def test_parts_that_add_up_to_the_target_are_named(houses):
    land = np.random.default_rng(0).uniform(0, 1, 400) * houses["price"]
    leak = concerns(houses | {"land": land, "building": houses["price"] - land}, "price")["leak"]
    assert {"land", "building"} == set(leak.columns)
    assert "--drop land,building" in leak.fix


@pytest.mark.parametrize("form", ["level", "gap", "cut"])
def test_a_column_that_gives_the_class_away_is_named(customers, form):
    left, noise = np.array(customers["left"]) == "yes", np.random.default_rng(0).random(600)
    reason = {
        "level": np.where(left, "moved", "none").tolist(),
        "gap": np.where(left, noise, np.nan),
        "cut": left + noise,
    }
    assert concerns(customers | {"reason": reason[form]}, "left", model="tree")["leak"].columns == ("reason",)


def test_many_levels_in_a_file_sorted_by_class_are_no_leak(customers):
    table = customers | {"left": sorted(customers["left"]), "ticket": [f"t{min(i, 550)}" for i in range(600)]}
    assert "leak" not in concerns(table, "left", model="ridge")


def test_a_shuffled_target_is_no_better_than_the_baseline(houses):
    shuffled = houses | {"price": np.random.default_rng(0).permutation(houses["price"])}
    assert (
        concerns(shuffled, "price", model="linear,ridge,tree")["baseline"].title
        == "No better than the baseline"
    )


def test_collinear_and_aliased_columns_are_named(houses):
    found = concerns(houses | {"feet": houses["area"] * 10.76}, "price")
    assert set(found["collinearity"].columns) == {"area", "feet"}
    assert "'feet'" in found["aliased"].text


def test_a_stray_row_is_named_by_its_number_in_the_file(houses, tmp_path):
    leastwise.write_table(
        houses | {"price": np.where(np.arange(400) == 7, 9000, houses["price"])}, tmp_path / "t.csv"
    )
    assert "row 9" in concerns(tmp_path / "t.csv", "price")["influential rows"].text


def test_a_rare_class_is_named_and_accuracy_is_not_trusted(customers):
    fraud = np.random.default_rng(0).random(600) < 0.06 * np.exp(customers["x"] - 0.5)
    found = concerns({"x": customers["x"], "fraud": fraud * 1}, "fraud")
    assert "'1' has" in found["rare classes"].text
    assert "--cost" in found["threshold"].fix


def test_separation_is_named_and_by_default_gets_a_penalty(customers):
    table = customers | {
        "x": np.where(np.array(customers["left"]) == "yes", 1, -1) + customers["z"] ** 2 / 99
    }
    assert "'x'" in concerns(table, "left")["separation"].text
    assert leastwise.train(table, "left", model="linear,ridge").family == "ridge"


def test_dates_prompt_for_time(houses):
    table = houses | {"sold": np.datetime_as_string(np.datetime64("2020-01-01") + np.arange(400)).tolist()}
    assert "--time 'sold'" in concerns(table, "price", model="ridge")["time"].fix
    assert "time" not in concerns(table, "price", model="ridge", time="sold")
