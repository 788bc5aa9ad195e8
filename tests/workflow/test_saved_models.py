from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import leastwise
from leastwise.errors import DataError, UsageError


@pytest.fixture(scope="module")
def pricer(houses):
    return leastwise.train(houses, "price", model="linear")


@pytest.fixture(scope="module")
def earner(customers):
    income = [">50K" if left == "yes" else "<=50K" for left in customers["left"]]
    table = {"x": customers["x"], "income": income}
    return leastwise.train(table, "income", model="linear"), table


def test_columns_match_by_name_and_surprises_are_noted(pricer):
    found = pricer.predict(b"ref,NOISE,Town,area\n007,0,bath,100\n008,0,Derry,90000\n", keep=["ref"])
    assert found["ref"].tolist() == ["007", "008"]
    assert found["prediction"][0] == pytest.approx(390, abs=3)
    assert any("Derry" in note for note in found.notes)
    assert any("far outside" in note for note in found.notes)
    with pytest.raises(DataError, match="area"):
        pricer.predict({"town": ["Ayr"], "noise": [0.0]})


def test_chunks_give_what_the_whole_does(pricer, houses):
    model = pricer.adjusted(interval=0.8)
    table = leastwise.read_table(houses, schema=model.recipe.schema)
    chunks = [table.take(slice(0, 1)), table.take(slice(1, 1)), table.take(slice(1, None))]
    joined = pl.concat([model.results(chunk) for chunk in chunks])
    assert joined.to_numpy() == pytest.approx(
        pricer.predict(houses, interval=0.8).frame.to_numpy(), rel=1e-12
    )


def test_numbered_classes_come_back_as_numbers(customers):
    table = {"x": customers["x"], "grade": np.digitize(customers["x"] + customers["z"] / 3, [-1, 1]) * 5}
    model = leastwise.train(table, "grade", model="linear")
    found = model.predict({"x": [-3.0, 0.0, 3.0]})
    assert found["prediction"].tolist() == [0, 5, 10]
    assert found.frame.columns == ["prediction", "probability_0", "probability_5", "probability_10"]
    assert leastwise.evaluate(model, b"x,grade\n-3,0.0\n3,10\n").scorecard["accuracy"].value == 1


def test_unknown_labels_show_both_sets_and_a_map_that_works(earner):
    model, table = earner
    dotted = table | {"income": [f"{label}." for label in table["income"]]}
    with pytest.raises(DataError, match=r"model knows '<=50K', '>50K'.*--label-map '<=50K\.=<=50K'"):
        leastwise.evaluate(model, dotted)
    mapped = leastwise.evaluate(model, dotted, label_map=["<=50K.=<=50K", ">50K.=>50K"])
    assert mapped.scorecard["accuracy"].value == np.mean(
        model.predict(table)["prediction"] == table["income"]
    )
    with pytest.raises(UsageError, match="OLD=NEW"):
        leastwise.evaluate(model, dotted, label_map=["<=50K.=poor"])


def test_one_row_or_one_class_can_be_scored(earner):
    found = leastwise.evaluate(earner[0], {"x": [3.0], "income": [">50K"]})
    assert found.to_dict()["scores"]["accuracy"]["value"] == 1
    assert found.to_dict()["scores"]["auc"]["value"] is None
    assert "Accuracy" in repr(found)
    assert "ROC curve" in found.to_html()


def test_rows_unlike_the_training_rows_are_called_out(pricer, houses):
    assert not leastwise.evaluate(pricer, houses).concerns
    risen = leastwise.evaluate(pricer, houses | {"price": houses["price"] * 1.2})
    assert risen.concerns[0].kind == "decline"
    assert risen.coverage < 0.2


def test_a_file_whose_parts_do_not_fit_is_refused(pricer, earner, tmp_path):
    other = earner[0]
    swaps = [
        {name: getattr(other, name)} for name in ("recipe", "predictor", "calibration", "scorecard", "target")
    ]
    swaps += [{"recipe": replace(pricer.recipe, encoding="native")}, {"descent": pricer.target}]
    swaps += [{"intervals": replace(pricer.intervals, sizer=pricer.predictor)}]
    for swap in swaps:
        replace(pricer, **swap).save(tmp_path / "m.lw")
        with pytest.raises(DataError, match="valid model"):
            leastwise.show(tmp_path / "m.lw")


def test_a_bare_estimator_is_not_taken_for_a_trained_model(houses, tmp_path):
    leastwise.save(leastwise.Ridge().fit(houses["area"][:, None], houses["price"]), tmp_path / "m.lw")
    with pytest.raises(DataError, match="bare Ridge"):
        leastwise.predict(tmp_path / "m.lw", houses)
