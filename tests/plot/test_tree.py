import importlib
import io
import itertools
import pkgutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import leastwise
from leastwise import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor
from leastwise.errors import UsageError
from leastwise.plot.tree_diagram import tree

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3))
y = X[:, 0] + X[:, 1] ** 2


def drawn(model, **options):
    ax = tree(model, Figure(figsize=(9, 4)).add_subplot(), **options)
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def test_names_are_shown_and_never_parsed_as_maths():
    frame = pd.DataFrame({r"$\bad$": ["$x^$", "b", "b"]})
    ax = drawn(DecisionTreeClassifier().fit(frame, ["$a_$", "rest", "rest"]))
    texts = {text.get_text(): text.get_position()[0] for text in ax.texts}
    assert "$\\bad$ = $x^$\n3 rows" in texts
    assert abs(texts["yes"] - texts["$a_$ (100%)\n1 row"]) < abs(texts["no"] - texts["$a_$ (100%)\n1 row"])


def test_boxes_of_a_forests_tree_do_not_overlap():
    record = RandomForestRegressor(2, random_state=0).fit(X, y).model_
    ax = drawn(record, index=1, feature_names=["a rather long name for a column", "b", "c"])
    boxes = [text.get_window_extent() for text in ax.texts if "row" in text.get_text()]
    assert len(boxes) == (record.members[1].view.depth <= 3).sum()
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_a_lone_leaf_is_drawn():
    assert [text.get_text() for text in drawn(DecisionTreeRegressor().fit(X, np.ones(600))).texts] == [
        "1\n600 rows"
    ]


def test_too_large_a_tree_is_refused():
    with pytest.raises(UsageError, match="max_depth"):
        drawn(DecisionTreeRegressor().fit(X, y), max_depth=None)


@pytest.mark.parametrize("name", ["plot", *leastwise.PACKAGES])
def test_no_module_hides_a_public_name_once_it_is_imported(name):
    package = importlib.import_module(f"leastwise.{name}")
    modules = {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert modules.isdisjoint(getattr(package, "__all__", ()))
