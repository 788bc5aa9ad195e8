import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import leastwise
from leastwise.compute.threads import using_threads
from leastwise.errors import DataError, UsageError
from leastwise.workflow.supervised.families import FAMILIES


def kinds(model):
    return {concern.kind: concern for concern in model.concerns}


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_every_family_learns_and_survives_its_file(family, houses, tmp_path):
    price = houses["price"]
    bands = [
        np.where(price > 400, "dear", "cheap"),
        np.array(["low", "mid", "top"])[np.digitize(price, [300, 500])],
    ]
    for y in [*[price] * bool(family.titles[0]), *(band.tolist() for band in bands)]:
        quick = {
            "forest": {"n_estimators": 10},
            "mlp": {"hidden_layer_sizes": (8,), "learning_rate_init": 0.02},
        }
        model = leastwise.train(
            houses | {"price": y}, "price", model=family.name, settings=quick.get(family.name, {})
        )
        assert model.scorecard["accuracy" if model.target.labels else "r2"].value > 0.8
        model.save(tmp_path / "m.lw")
        loaded = leastwise.show(tmp_path / "m.lw")
        assert loaded.predict(houses).frame.equals(model.predict(houses).frame)
        assert loaded.to_text(full=True) == model.to_text(full=True)
        assert json.loads(json.dumps(loaded.to_dict(), allow_nan=False))["model"] == family.name
        assert (loaded.stored_rows > 0) == (family.name in ("knn", "svm"))


def test_a_line_keeps_the_simplest_model_with_the_tests_of_statsmodels(houses):
    model = leastwise.train(houses, "price", model="linear,ridge,tree")
    town = np.array(houses["town"])
    X = np.column_stack([np.ones(400), houses["area"], town == "Bath", town == "Cork", houses["noise"]])
    expected = sm.OLS(houses["price"], X).fit()
    assert model.family == "linear"
    assert model.inference.estimate == pytest.approx(expected.params, rel=1e-9)
    assert model.inference.standard_error == pytest.approx(expected.bse, rel=1e-9)
    assert model.inference.groups[0].statistic == pytest.approx(expected.f_test(np.eye(5)[2:4]).fvalue)
    assert model.scorecard["rmse"].low < 10 < model.scorecard["rmse"].high
    assert [one.column for one in model.importances[:2]] == ["area", "town"]
    assert np.diff(model.effects[0].means[:, 0]) / np.diff(model.effects[0].values) == pytest.approx(
        expected.params[1]
    )
    assert "clearly behind" in next(one.outcome for one in model.training.comparison if one.family == "tree")


def test_a_curve_is_not_left_to_a_line():
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, 300)
    assert (
        leastwise.train({"x": x, "y": x**2 + random.normal(0, 0.5, 300)}, "y", model="linear,tree").family
        == "tree"
    )


def test_penalised_coefficients_are_in_the_users_units_and_give_the_predictions(customers):
    table = customers | {"x": 1e6 + 1e3 * customers["x"]}
    model = leastwise.train(table, "left", model="ridge")
    _, terms, slopes, intercepts, _ = model.coefficients
    log_odds = intercepts[0] + sum(slope * table[term] for term, slope in zip(terms, slopes[0], strict=True))
    assert model.predict(table)["probability_yes"] == pytest.approx(1 / (1 + np.exp(-log_odds)))
    assert slopes[0, 0] == pytest.approx(2e-3, rel=0.2)
    assert "no p-values" in " ".join(model.to_text().split())


@pytest.mark.parametrize("family", ["svm", "bayes", "tree", "knn"])
def test_probabilities_are_calibrated(customers, family):
    twice = customers | {"again": customers["x"] * 2}  # which makes naive Bayes twice too sure
    x = np.random.default_rng(5).normal(size=3000)
    new = {"x": x, "again": 2 * x, "z": np.roll(x, 1)}
    stated = leastwise.train(twice, "left", model=family).predict(new)["probability_yes"]
    truth = 1 / (1 + np.exp(1 - 2 * x))
    for rows in np.array_split(np.argsort(stated), 4):
        assert stated[rows].mean() == pytest.approx(truth[rows].mean(), abs=0.07)


def test_costs_set_a_threshold_that_is_saved_and_can_be_replaced(customers):
    model = leastwise.train(customers, "left", model="linear", cost="fn=4,fp=1")
    for options, threshold in ({}, 0.2), ({"threshold": 0.9}, 0.9):
        found = model.predict(customers, **options)
        assert ((found["prediction"] == "yes") == (found["probability_yes"] >= threshold)).all()
    assert model.scorecard["recall"].value > 0.85
    assert leastwise.train(customers, "left", model="linear", positive="NO").target.labels == ("yes", "no")


def test_intervals_cover_and_widen_where_errors_are_larger():
    def table(n, seed):
        random = np.random.default_rng(seed)
        x, rough = random.normal(size=n), random.random(n)
        return {"x": x, "rough": rough, "y": x + (0.1 + rough) * random.standard_t(5, n)}

    new = table(10_000, 1)
    found = leastwise.train(table(3000, 0), "y", model="linear").predict(new, interval=0.9)
    held, width = (found["low"] <= new["y"]) & (new["y"] <= found["high"]), found["high"] - found["low"]
    assert 0.885 < held.mean() < 0.92
    assert held[new["rough"] > 0.8].mean() > 0.83
    assert width[new["rough"] > 0.8].mean() > 2 * width[new["rough"] < 0.2].mean()


def test_too_few_rows_for_an_interval_are_refused(houses):
    model = leastwise.train(pl.DataFrame(houses).head(15), "price", model="linear")
    with pytest.raises(UsageError, match=r"most that they allow is 0\.9375"):
        model.predict(houses, interval=0.99)


def test_a_log_target_predicts_the_mean_in_the_targets_units():
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    table = {"x": x, "y": np.exp(3 + x + random.normal(0, 0.6, 2000))}
    assert "growing errors" in kinds(leastwise.train(table, "y", model="linear"))
    found = leastwise.train(table, "y", model="linear", log_target=True).predict({"x": [0.0]}, interval=0.9)
    assert found["prediction"][0] == pytest.approx(np.exp(3 + 0.6**2 / 2), rel=0.04)
    assert 0 < found["low"][0] < 10 < 45 < found["high"][0]


def test_weights_count_and_zero_weights_do_not(houses):
    weight = np.arange(400) % 3
    wild = houses | {"w": weight, "price": np.where(weight == 0, 1e9, houses["price"])}
    model = leastwise.train(wild, "price", model="linear", weight="w")
    repeated = leastwise.train(
        pl.DataFrame(houses)[np.repeat(np.arange(400), weight)], "price", model="linear"
    )
    assert model.predict(houses)["prediction"] == pytest.approx(repeated.predict(houses)["prediction"])


def test_a_validation_table_gives_the_score_and_changes_nothing_else(houses):
    first, last = pl.DataFrame(houses).head(300), pl.DataFrame(houses).tail(100)
    model = leastwise.train(first, "price", model="ridge", valid=last)
    predicted = leastwise.train(first, "price", model="ridge").predict(last)["prediction"]
    assert model.scorecard["rmse"].value == pytest.approx(
        np.sqrt(np.mean((predicted - last["price"].to_numpy()) ** 2))
    )


@pytest.mark.parametrize("name", ["left", "x"])
def test_blank_targets_are_counted_or_learned_from(customers, name):
    blanked = customers | {name: [value if i % 6 == 0 else None for i, value in enumerate(customers[name])]}
    plain = leastwise.train(blanked, name, model="ridge")
    assert plain.training.rows == 100
    assert any("500 rows with no target" in remark for remark in plain.remarks())
    both = leastwise.train(blanked, name, model="ridge", use_unlabelled=True)
    assert "with the 500 unlabelled rows" in kinds(both)["unlabelled"].text
    assert both.scorecard.rows == 100


@pytest.mark.parametrize("stage", ["Trying tree", "Trial 3", "fold 1", "fold 3", "Explaining"])
def test_ctrl_c_keeps_the_best_so_far(houses, stage):
    pressed = []

    def progress(doing, done):
        if stage in doing and not pressed:
            pressed.append(doing)
            raise KeyboardInterrupt

    model = leastwise.train(houses, "price", model="linear,tree", progress=progress)
    assert pressed
    assert model.family == "linear"
    assert model.scorecard["r2"].value > 0.99


def test_a_spent_budget_still_gives_a_scored_model(houses):
    model = leastwise.train(houses, "price", budget="0.0001s")
    assert model.scorecard.rows == 80
    assert "budget" in next(one.outcome for one in model.training.comparison if one.family == "forest")


def test_the_seed_alone_decides_the_result(customers):
    options = {"model": "ridge,forest", "settings": {"n_estimators": 8}}
    with using_threads(1):
        alone = leastwise.train(customers, "left", **options).to_dict()
    assert leastwise.train(customers, "left", **options).to_dict() == alone
    assert leastwise.train(customers, "left", **options, seed=1).to_dict()["scores"] != alone["scores"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "boost"}, "Choose from linear"),
        ({"model": "bayes"}, "predicts classes"),
        ({"model": "ridge", "settings": ["depth=2"]}, "has a setting 'depth'"),
        ({"model": "ridge", "settings": ["alpha"]}, "KEY=VALUE"),
        ({"model": "ridge", "settings": ["alpha=-1"]}, "alpha"),
        ({"model": "ridge", "settings": ["svm.C=1"]}, "not being tried"),
        ({"metric": "auc"}, "must be one of rmse"),
        ({"threshold": 0.3}, "two classes"),
        ({"budget": "soon"}, "such as 60s"),
        ({"group": "price"}, "is the target"),
        ({"time": "when"}, "no column 'when'"),
        ({"weight": "area", "model": "knn"}, "cannot weight"),
    ],
)
def test_a_mistaken_option_says_what_to_do(houses, options, message):
    with pytest.raises(UsageError, match=message):
        leastwise.train(houses, "price", **options)


@given(st.data())
def test_an_awkward_little_table_gives_a_model_or_a_clear_error(data):
    n = data.draw(st.integers(3, 14))

    def column(*values):
        return data.draw(st.lists(st.sampled_from(values), min_size=n, max_size=n))

    y = data.draw(st.sampled_from([("a", "a", "b", "c", None), (0.0, 0.0, 1.0), (0.5, 0.5, 2.0, 1e6, -3.0)]))
    table = {"x": column(0.0, 0.0, 1.0, 7.5, None), "k": column("p", "p", "q", None), "y": column(*y)}
    roles = data.draw(st.sampled_from([{}, {}, {"group": "g"}, {"time": "g"}]))
    try:
        model = leastwise.train(
            table | {"g": column(1, 2, 3, 4, 5)}, "y", settings={"n_estimators": 3}, **roles
        )
    except DataError:
        return
    assert (
        model.predict(table | {"g": [1] * n}).frame.fill_nan(None).null_count().sum_horizontal().item() == 0
    )
    assert json.dumps(model.to_dict(), allow_nan=False)
    assert "Scores" in model.to_text(full=True)
