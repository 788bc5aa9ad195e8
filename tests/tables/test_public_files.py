import json

import numpy as np
import pytest

from leastwise import Recipe, read_table

SHAPES = {
    "titanic-train.csv": (891, 12),
    "pima-diabetes.csv": (768, 9),
    "auto-mpg.data": (398, 9),
    "auto-mpg.csv": (398, 9),
    "adult.data": (32561, 15),
    "adult.test": (16281, 15),
    "housing.csv": (20640, 10),
    "ames-train.csv": (1460, 81),
    "winequality-red.csv": (1599, 12),
    "winequality-white.csv": (4898, 12),
    "bank.csv": (4521, 17),
    "AirQualityUCI.csv": (9357, 15),
    "hour.csv": (17379, 17),
    "Telco-Customer-Churn.csv": (7043, 21),
    "SMSSpamCollection": (5574, 2),
    "letter-recognition.data": (20000, 17),
    "spambase.data": (4601, 58),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shape_with_no_options(public_data, name):
    table = read_table(public_data / "tables" / name)
    assert table.shape == SHAPES[name]
    assert (table.names[:2] == ["column_1", "column_2"]) == (not name.endswith(".csv"))


@pytest.mark.parametrize(
    ("name", "column", "kind", "missing"),
    [
        ("titanic-train.csv", "Age", "number", 177),
        ("titanic-train.csv", "Ticket", "category", 0),
        ("auto-mpg.data", "column_4", "number", 6),
        ("auto-mpg.csv", "car", "text", 0),
        ("Telco-Customer-Churn.csv", "TotalCharges", "number", 11),
        ("AirQualityUCI.csv", "Time", "time", 0),
        ("hour.csv", "dteday", "date", 0),
        ("ames-train.csv", "MasVnrType", "category", 8),
    ],
)
def test_types(public_data, name, column, kind, missing):
    found = read_table(public_data / "tables" / name)[column]
    assert (found.kind, found.missing.sum()) == (kind, missing)


def test_european_conventions(public_data):
    table = read_table(public_data / "tables" / "AirQualityUCI.csv", na=["-200"])
    assert [str(cell) for cell in table.to_polars().row(0)[:3]] == ["2004-03-10", "18:00:00", "2.6"]
    assert table["NMHC(GT)"].missing.sum() == 8443


def test_a_recipe_from_adult_data_reads_adult_test(public_data):
    training = read_table(public_data / "tables" / "adult.data", target="column_15")
    recipe = Recipe.fit(training.without("column_15"), "reference")
    X = recipe.apply(read_table(public_data / "tables" / "adult.test", schema=recipe.schema))
    assert X.shape == (16281, recipe.n_features)
    flags = {feature.name for feature, value in zip(recipe.features, X[0], strict=True) if value == 1}
    assert X[0, 0] == 25 and "column_4 = 11th" in flags and np.isfinite(X).all()


def test_csv_spectrum(public_data):
    files = sorted((public_data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert len(files) == 11
    for path in files:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        assert read_table(path, keep=list(expected[0])).kept.fill_null("").to_dicts() == expected, path.name
