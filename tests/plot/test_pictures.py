import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import leastwise as lw
from leastwise import plot
from leastwise.errors import DataError, UsageError

ROOT = Path(__file__).parents[2]
NOT_MATHS = r"_$\nonsense{$"


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def table():
    X = np.random.default_rng(0).normal(size=(40, 2))
    return pd.DataFrame(X, columns=[NOT_MATHS, "b"]), pd.Series(
        X @ [2, -1] + np.sin(9 * X[:, 0]), name=NOT_MATHS
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_example_draws_every_picture_in_the_docs(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "pictures.py"))["main"](tmp_path)
    page = (ROOT / "docs" / "gradient-descent.md").read_text(encoding="utf-8")
    drawn = [path.name for path in tmp_path.iterdir()]
    assert len(drawn) == 10
    assert all(
        f"(pictures/{name})" in page and (ROOT / "docs" / "pictures" / name).exists() for name in drawn
    )


@pytest.mark.parametrize("normalize", [False, True])
def test_the_path_lies_on_the_surface(table, normalize):
    X, y = table[0].iloc[:, :1], table[1]
    model = lw.GradientDescentRegressor(0.3, alpha=0.2, normalize=normalize, max_iter=6, tol=None).fit(X, y)
    ax = plot.error_surface_3d(model, X, y, ax=Figure().add_subplot(projection="3d"))
    assert_allclose(
        np.transpose(ax.lines[0].get_data_3d()),
        np.column_stack([model.history_.weights, model.history_.cost]),
    )


def test_a_diverged_descent_can_be_drawn(table, ax):
    with pytest.raises(lw.DivergenceError) as caught:
        lw.GradientDescentRegressor(2.5).fit(*table)
    plot.error_surface(caught.value, *table, ax=ax)
    assert_allclose(ax.lines[0].get_xydata()[:2], caught.value.history.weights[:2, :2])
    assert "diverged" in plot.cost_curves(caught.value, ax=ax).get_legend().get_texts()[0].get_text()


def test_names_are_never_read_as_mathematics(table):
    X, y = table
    one, labels = X.iloc[:, :1], np.where(y > 0, NOT_MATHS, "other")
    descent, network = (
        lw.GradientDescentRegressor().fit(X, y),
        lw.MLPClassifier(3, max_iter=3, tol=None).fit(X, labels),
    )
    flat = [
        lambda ax: plot.error_surface(descent, X, y, ax=ax),
        lambda ax: plot.cost_over_weight(descent, X, y, ax=ax),
        lambda ax: plot.cost_curves(descent, labels=[NOT_MATHS], ax=ax),
        lambda ax: plot.fitted_line(lw.LinearRegression().fit(one, y), one, y, ax=ax),
        lambda ax: plot.logistic_curve(lw.LogisticRegression().fit(one, labels), one, labels, ax=ax),
        lambda ax: plot.decision_surface(network, X, labels, ax=ax),
        lambda ax: plot.neighbors(lw.KNeighborsClassifier().fit(X, labels), X, labels, [0, 0], ax=ax),
        lambda ax: plot.network_diagram(network, ax=ax),
        lambda ax: plot.network_surface(network, X, labels, ax=ax),
        lambda ax: plot.penalty_path([1, 0.1], [[0, 1]], names=[NOT_MATHS], ax=ax),
    ]
    for draw in [*flat, lambda ax: plot.fitted_plane(descent, X, y, ax=ax)]:
        figure = Figure()
        draw(figure.add_subplot(projection=None if draw in flat else "3d"))
        figure.draw_without_rendering()
        assert any(NOT_MATHS in text.get_text() for text in figure.findobj(Text))


def test_the_threshold_is_marked_where_the_probability_crosses_it(table, ax):
    X, y = table[0].iloc[:, :1], table[1] > 0
    model = lw.LogisticRegression().fit(X, y)
    marked = plot.logistic_curve(model, X, y, threshold=0.8, ax=ax).lines[-1].get_xdata()[0]
    assert marked == pytest.approx((np.log(4) - model.intercept_[0]) / model.coef_[0, 0], rel=1e-3)


def test_support_vectors_are_ringed_even_behind_a_scaler(table, ax):
    X, y = table[0].to_numpy() * 100, table[1] > 0
    model = make_pipeline(lw.StandardScaler(), lw.SVC()).fit(X, y)
    assert_allclose(
        plot.decision_surface(model, X, y, ax=ax).collections[-1].get_offsets(), X[model[-1].support_]
    )


def test_the_ringed_neighbours_are_the_nearest(table, ax):
    X, y = table[0].to_numpy(), table[1]
    plot.neighbors(lw.KNeighborsRegressor(4).fit(X, y), X, y, [0.2, 0.1], ax=ax)
    assert_allclose(ax.collections[-2].get_offsets(), X[np.argsort(np.hypot(*(X - [0.2, 0.1]).T))[:4]])


def test_mistakes_are_explained(table, ax):
    with pytest.raises(DataError, match="1 column"):
        plot.fitted_line(lw.LinearRegression().fit(*table), *table, ax=ax)
    with pytest.raises(UsageError, match="without a history"):
        plot.cost_curves(lw.GradientDescentRegressor(), ax=ax)
    with pytest.raises(UsageError, match="from 0 to 2"):
        plot.error_surface(lw.GradientDescentRegressor().fit(*table), *table, weights=(0, 3), ax=ax)
