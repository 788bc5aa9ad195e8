"""Draw the pictures of docs/gradient-descent.md from generated data: python examples/pictures.py [FOLDER]."""

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
from PIL import Image

import leastwise as lw
from leastwise import plot

rng = np.random.default_rng(1)
area, age = rng.uniform(0.5, 3.0, 40), rng.uniform(0, 60, 40)
houses = pl.DataFrame({"area (100 m²)": area, "age (years)": age})
price = pl.Series("price ($100k)", 1.5 + 1.2 * area - 0.02 * age + rng.normal(0, 0.2, 40))
one_column = houses[:, :1]

angle, side = rng.uniform(0, np.pi, 120), rng.integers(2, size=120)
arcs = np.column_stack([np.cos(angle), np.sin(angle)]) * (1 - 2 * side[:, None]) + np.outer(side, [1, 0.45])
moons = pl.DataFrame(arcs + rng.normal(0, 0.17, arcs.shape), schema=["width", "height"])
kind = np.array(["upper", "lower"])[side]


def textbook(rate, passes, start=(-1.0, -1.0), X=one_column, **settings):
    """Plain steps on the raw column. A descent that diverges is returned as its error, which can be drawn."""
    model = lw.GradientDescentRegressor(rate, normalize=False, max_iter=passes, tol=None).set_params(
        **settings
    )
    try:
        return model.fit(X, price, coef_init=[start[0]], intercept_init=start[1])
    except lw.DivergenceError as error:
        return error


def line(figure):
    plot.fitted_line(
        lw.GradientDescentRegressor().fit(one_column, price), one_column, price, ax=figure.add_subplot(121)
    )
    plane = lw.GradientDescentRegressor().fit(houses, price)
    plot.fitted_plane(plane, houses, price, ax=figure.add_subplot(122, projection="3d", elev=22, azim=-130))


def steps(figure):
    for ax, rate in zip(figure.subplots(1, 3, sharey=True), (0.05, 0.48, 0.58), strict=True):
        descent = textbook(rate, 8, (0.4, 0.0), fit_intercept=False)
        plot.cost_over_weight(descent, one_column, price, limits=(-1.2, 4.4), ax=ax)
        ax.set_title(f"rate {rate}", fontsize="medium")


def surface(figure):
    descent, limits = textbook(0.36, 150, (-0.5, -2.0)), [(-1.5, 4), (-3, 3.5)]
    plot.error_surface(descent, one_column, price, limits=limits, ax=figure.add_subplot(121))
    solid = figure.add_subplot(122, projection="3d", elev=35, azim=-35)
    plot.error_surface_3d(descent, one_column, price, limits=limits, ax=solid)


def rates(figure):
    descents = [textbook(rate, 200, tol=1e-2) for rate in (0.003, 0.2, 0.43, 0.47)]
    plot.cost_curves(descents, ax=figure.add_subplot())


def normalisation(figure):
    X = houses[:, 1:]
    raw = textbook(0.0012, 300, (0.1, 0.0), X, tol=1e-3)
    normalised = textbook(0.5, 300, (0.1, 0.0), X, tol=1e-3, normalize=True)
    plot.normalization_paths(raw, normalised, X, price, ax=figure.subplots(1, 2))


def penalty(figure):
    X = rng.normal(size=(100, 8))
    y = X[:, :4] @ [3, -2, 1, 0.5] + rng.normal(0, 1.5, 100)
    alphas, coefs, _ = lw.lasso_path(X, y)
    plot.penalty_path(alphas, coefs, chosen=lw.LassoCV().fit(X, y).alpha_, ax=figure.add_subplot())


def classes(figure):
    hours = pl.DataFrame({"hours of study": rng.uniform(0, 10, 60)})
    result = np.where(hours.to_numpy()[:, 0] + rng.logistic(0, 1.1, 60) > 5, "pass", "fail")
    left, right = figure.subplots(1, 2)
    plot.logistic_curve(lw.GradientDescentClassifier().fit(hours, result), hours, result, ax=left)
    plot.decision_surface(lw.GradientDescentClassifier().fit(moons, kind), moons, kind, ax=right)


def margins(figure):
    left, right = figure.subplots(1, 2)
    plot.decision_surface(lw.SVC(C=10).fit(moons, kind), moons, kind, ax=left)
    plot.neighbors(lw.KNeighborsClassifier(7).fit(moons, kind), moons, kind, [0.45, 0.25], ax=right)


def network(figure):
    model = lw.MLPClassifier(
        (6, 4), "tanh", learning_rate_init=0.02, alpha=0.05, max_iter=2000, random_state=0
    )
    left, right = figure.subplots(1, 2)
    plot.network_diagram(model.fit(moons, kind), ax=left)
    plot.decision_surface(model, moons, kind, ax=right)


def valleys(figure):
    x = np.linspace(-3, 3, 40)[:, None]
    y = 1.5 * np.tanh(1.2 * x[:, 0]) + rng.normal(0, 0.1, 40)
    settings = {"solver": "sgd", "momentum": 0.0, "learning_rate_init": 0.15, "max_iter": 2000, "tol": None}
    descents = [
        lw.MLPRegressor(
            hidden_layer_sizes=1, activation="tanh", fit_intercept=False, normalize=False, **settings
        ).fit(x, y, coefs_init=[[[into]], [[out]]])
        for into, out in ((2.6, -2.4), (-2.5, 2.0), (-0.7, 2.6), (0.5, -2.6))
    ]
    plot.network_surface(descents, x, y, limits=[(-3, 3), (-3, 3)], ax=figure.add_subplot())


WIDE = line, steps, surface, normalisation, classes, margins, network
NARROW = rates, penalty, valleys


def main(folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for draw in (*WIDE, *NARROW):
        figure = plt.figure(figsize=(10.5 if draw in WIDE else 6.4, 4), dpi=90, layout="constrained")
        draw(figure)
        figure.canvas.draw()
        picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
        picture.quantize(128, Image.Quantize.FASTOCTREE).save(
            Path(folder) / f"{draw.__name__}.png", optimize=True
        )
        plt.close(figure)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*reached max_iter")  # some descents are slow on purpose
    plt.switch_backend("agg")
    main(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "pictures")
