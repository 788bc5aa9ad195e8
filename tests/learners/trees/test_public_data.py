"""Held-out error on real tables, beside scikit-learn's forests."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble

import leastwise

TABLES = {
    "housing.csv": ("median_house_value", {}),
    "adult.data": (14, {"header": None}),
    "letter-recognition.data": (0, {"header": None}),
    "spambase.data": (57, {"header": None}),
}


def held_out_errors(path, seed, trees, train_rows):
    """Ours on the table as it is, and scikit-learn's with categories one-hot encoded."""
    target, options = TABLES[path.name]
    X = pd.read_csv(path, **options).sample(frac=1, random_state=seed)
    y = X.pop(target).to_numpy()
    X = X.rename(columns=str)
    n = min(train_rows, len(X) * 3 // 4)
    kind = "RandomForestRegressor" if y.dtype.kind == "f" else "RandomForestClassifier"
    errors = []
    for library, table in (leastwise, X), (ensemble, pd.get_dummies(X, dtype=float)):
        forest = getattr(library, kind)(trees, random_state=seed).fit(table[:n], y[:n])
        predicted = forest.predict(table[n:])
        errors.append(np.mean((predicted - y[n:]) ** 2 if y.dtype.kind == "f" else predicted != y[n:]))
    return errors


@pytest.mark.parametrize("name", TABLES)
def test_small_forests_are_about_as_accurate_as_scikit_learns(public_data, name):
    errors = [held_out_errors(public_data / "tables" / name, seed, 20, 1500) for seed in range(3)]
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 1.08 * theirs  # forests this small differ by several percent from seed to seed
