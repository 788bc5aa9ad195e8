"""Categorical columns, missing values, and rules in words."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import leastwise
from leastwise import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, export_text
from leastwise.errors import DataError, UsageError

TOWNS = ["Ayr", "Bath", "Cork", "Derry", None, "Bath", "Derry", "Bath"]
DEAR = ["dear", "cheap", "dear", "cheap", "dear", "cheap", "cheap", "cheap"]


@pytest.mark.parametrize(
    "frame",
    [
        lambda towns: pd.DataFrame({"rooms": 2, "town": towns}),
        lambda towns: pd.DataFrame({"rooms": 2, "town": pd.Series(towns, dtype=object)}),
        lambda towns: pd.DataFrame({"rooms": 2, "town": pd.Categorical(towns)}),
        lambda towns: pl.DataFrame({"rooms": 2, "town": towns}),
        lambda towns: pl.DataFrame({"rooms": 2, "town": pl.Series(towns, dtype=pl.Categorical)}).to_arrow(),
    ],
)
def test_levels_are_matched_by_name_and_new_ones_take_the_heavier_side(frame, tmp_path):
    leastwise.save(DecisionTreeClassifier().fit(frame(TOWNS), DEAR), tmp_path / "tree.lw")
    model = leastwise.load(tmp_path / "tree.lw")
    assert model.predict(frame(["Derry", "Cork", "Aberdeen", None])).tolist() == [
        "cheap",
        "dear",
        "cheap",
        "dear",
    ]
    assert export_text(model).splitlines() == [
        "town not in {Ayr, Cork}: cheap (100%), 5 rows",
        "town in {Ayr, Cork} or missing: dear (100%), 3 rows",
    ]


@pytest.mark.parametrize("chosen", [[1], ["zip"], [False, True]])
def test_numbers_can_be_declared_categorical(chosen):
    frame = pd.DataFrame({"size": 1.0, "zip": [1.5, 20, 300, 4000]})
    model = DecisionTreeRegressor(max_depth=1, categorical_features=chosen).fit(frame, [0, 1, 0, 1])
    assert_array_equal(model.predict(frame), [0, 1, 0, 1])


def test_lists_may_hold_text():
    rows = [[2, town] for town in TOWNS]
    assert DecisionTreeClassifier(categorical_features=[1]).fit(rows, DEAR).predict(rows).tolist() == DEAR


def test_codes_must_be_whole_and_negative_ones_are_missing():
    model = DecisionTreeRegressor(categorical_features=[0])
    with pytest.raises(DataError, match="whole numbers"):
        model.fit(np.array([[0.5], [1]]), [0, 1])
    model.fit(np.array([[-1], [0], [0], [1]]), [5, 0, 0, 1])
    assert_array_equal(model.predict(np.array([[np.nan], [-3], [1], [9], [1e300]])), [5, 5, 1, 0, 0])


def test_one_split_parts_any_class_from_the_rest():
    codes = np.arange(60.0)[:, None] % 6
    classes = np.array([0, 2, 1, 2, 0, 2])[codes[:, 0].astype(int)]
    model = DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(codes, classes)
    assert_array_equal(model.predict(codes) == 2, classes == 2)


def test_missing_values_unseen_in_training_take_the_heavier_side():
    X = np.arange(5.0)[:, None]
    assert DecisionTreeRegressor().fit(X, [0, 0, 0, 1, 1]).predict([[np.nan]]) == 0
    assert DecisionTreeRegressor().fit(X, [0, 0, 1, 1, 1]).predict([[np.nan]]) == 1


def test_missingness_alone_is_found_among_bins():
    X = np.random.default_rng(0).random((5000, 1))
    X[::7] = np.nan
    model = RandomForestClassifier(3, max_depth=1, random_state=0).fit(X, np.isnan(X[:, 0]))
    assert model.predict([[np.nan], [-1e300], [1e300]]).tolist() == [True, False, False]
    assert "feature_0 is missing: True (100%)" in export_text(model, index=2)


def test_rules_tell_close_thresholds_apart_and_keep_text_inert():
    X = 1.7e9 + np.array([[0], [0.02], [0.04], [0.06]])
    model = DecisionTreeRegressor().fit(X, [0, 1, 10, 10]).model_
    assert export_text(model, feature_names=["when\x1b"]).splitlines() == [
        "when\\x1b <= 1700000000.03",
        "|   when\\x1b <= 1700000000.01: 0, 1 row",
        "|   when\\x1b > 1700000000.01: 1, 1 row",
        "when\\x1b > 1700000000.03: 10, 2 rows",
    ]
    assert export_text(model, max_depth=0) == "all rows: 5.25, 4 rows ...\n"
    with pytest.raises(UsageError, match="2 names for 1 columns"):
        export_text(model, feature_names=["a", "b"])
