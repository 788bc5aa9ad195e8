"""Every exported estimator, with small data for it.

A family's `contract.py`, beside its tests, may define any of:
    SETTINGS = {name: parameters}, for those that have no defaults, or slow ones;
    EXPECTED_FAILURES = {name: {check: reason}}, for scikit-learn's checks and the tests of the contract;
    EXEMPT = {name: reason}, for those that do not learn from a matrix.
"""

from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

import leastwise
from leastwise.learners.estimator import Estimator

_FAMILIES = [
    import_module(f"tests.learners.{path.parent.name}.contract")
    for path in sorted(Path(__file__).parent.glob("*/contract.py"))
]


def _gathered(table):
    return {name: entry for family in _FAMILIES for name, entry in getattr(family, table, {}).items()}


SETTINGS, EXPECTED_FAILURES, EXEMPT = map(_gathered, ["SETTINGS", "EXPECTED_FAILURES", "EXEMPT"])
NAMES = [
    name
    for name in leastwise.__all__
    if isinstance(getattr(leastwise, name), type)
    and issubclass(getattr(leastwise, name), Estimator)
    and name not in EXEMPT
]


def make(name):
    estimator = getattr(leastwise, name)(**SETTINGS.get(name, {}))
    return estimator.set_params(random_state=0) if "random_state" in estimator.get_params() else estimator


def table_for(estimator, n=90, p=5):
    """Small whole numbers, which every input type holds exactly, and a target that depends on them."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 8, (n, p)) * (rng.random((n, p)) < 0.8) * 1.0
    y = X[:, 0] - 0.5 * X[:, 1] + rng.normal(size=n)
    if is_classifier(estimator):
        cuts = [1 / 3, 2 / 3] if get_tags(estimator).classifier_tags.multi_class else [0.5]
        y = np.digitize(y, np.quantile(y, cuts))
    return X, y


def output(estimator, X):
    """The most finely grained thing that a fitted estimator says about rows."""
    methods = ["predict_proba", "decision_function", "transform", "predict", "kneighbors"]
    return np.asarray(getattr(estimator, next(name for name in methods if hasattr(estimator, name)))(X))
