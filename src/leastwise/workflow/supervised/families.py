"""The families that `train` offers, simplest first: their estimators, settings to try, and limits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from leastwise.tables.steps import Encoding

Settings = dict[str, Any]


class Shape(NamedTuple):
    """What decides which families suit a table. `width` and `entries` (per row) count standard features.

    `variance` is the features' total, and `spread` the standard deviation of the target as it is fitted.
    """

    rows: int
    columns: int
    width: int
    entries: float
    variance: float
    classes: int
    spread: float
    sparse: bool
    text: bool

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


class Rung(NamedTuple):
    """An estimator's name, the settings that are tuned and shown, and those that are not."""

    estimator: str
    tuned: Settings
    fixed: Settings = {}  # noqa: RUF012  (never changed)


@dataclass(frozen=True)
class Family:
    """`ladder` lists settings from the stiffest to the most flexible; the search climbs while that helps.

    `unsuited` gives the reason, if any, to leave the family out unless it is asked for. `seconds` guesses
    the time of one fit on two cores from the shape alone, so that what is tried never depends on a clock.
    `streamed` gives the settings for a fit to so many rows that are not held; a family without it needs them.
    """

    name: str
    titles: tuple[str, str]  # for regression and for classification; empty where it has no such form
    ladder: Callable[[Shape], Sequence[Rung]]
    seconds: Callable[[Shape], float]
    unsuited: Callable[[Shape], str] = lambda shape: ""
    encoding: Callable[[Shape], Encoding] = lambda shape: "standard"
    by_default: bool = True
    takes_weights: bool = True
    is_linear: bool = False
    ordered: bool = True  # whether a worse rung means that those above it are worse still
    streamed: Callable[[int, bool], Settings] | None = lambda rows, classifies: {}


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _either(shape: Shape, stem: str) -> str:
    return stem + ("Classifier" if shape.classes else "Regressor")


def _linear_seconds(shape: Shape) -> float:
    return shape.rows * shape.entries * (20 * shape.outputs + min(shape.entries, 500) / 10) / 4e9


def _unpenalised(shape: Shape) -> list[Rung]:
    return [
        Rung("LogisticRegression", {}, {"C": math.inf}) if shape.classes else Rung("LinearRegression", {})
    ]


def _too_many_terms(shape: Shape) -> str:
    if shape.sparse or shape.width * shape.outputs > min(400, max(shape.rows / 4, 3)):
        return "too many terms to fit without a penalty"
    return ""


def _ridge(shape: Shape) -> list[Rung]:
    if shape.classes:
        return [Rung("LogisticRegression", {"C": C}) for C in (0.01, 0.1, 1, 10, 100)]
    return [Rung("Ridge", {"alpha": alpha}) for alpha in (10_000, 1000, 300, 100, 30, 10, 3, 1, 0.1)]


def _sparse_penalty(l1_ratio: float) -> Callable[[Shape], list[Rung]]:
    def ladder(shape: Shape) -> list[Rung]:
        ratio = {"l1_ratio": l1_ratio}
        if shape.classes:
            return [Rung("LogisticRegression", {"C": C}, ratio) for C in (0.03, 0.1, 0.3, 1, 10)]
        # Only the L1 part of the penalty has the target's units, so the mix is set to keep the parts alike.
        l1, l2 = l1_ratio * shape.spread, 1 - l1_ratio
        shares = (0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
        return [
            Rung("ElasticNet", {"alpha": _rounded((l1 + l2) * s)}, {"l1_ratio": l1 / (l1 + l2)})
            for s in shares
        ]

    return ladder


def _tree(shape: Shape) -> list[Rung]:
    fixed = {"min_samples_leaf": int(np.clip(shape.rows // 50, 1, 10))}
    sizes = [leaves for leaves in (4, 8, 16, 32) if leaves == 4 or leaves <= shape.rows / 10]
    return [Rung(_either(shape, "DecisionTree"), {"max_leaf_nodes": leaves}, fixed) for leaves in sizes]


def _forest(shape: Shape) -> list[Rung]:
    least = 1 + shape.rows // 50_000  # keeps the model file within some tens of megabytes
    fixed = {"n_estimators": 150 if shape.rows <= 5000 else 100}
    few, many = ("sqrt", "sqrt" if shape.columns > 200 else 0.4) if shape.classes else (0.33, 0.6)
    steps = [(10, many), (3, few), (3, many), (1, few)] if shape.classes else [(8, many), (2, few), (2, many)]
    return [
        Rung(_either(shape, "RandomForest"), {"min_samples_leaf": leaf * least, "max_features": share}, fixed)
        for leaf, share in steps
    ]


def _neighbours(shape: Shape) -> list[Rung]:
    counts = [k for k in (50, 15, 5) if k <= shape.rows / 5] or [1]
    return [Rung(_either(shape, "KNeighbors"), {"n_neighbors": k}, {"weights": "distance"}) for k in counts]


def _linear_svm(shape: Shape) -> list[Rung]:
    if shape.classes:
        return [Rung("LinearSVC", {"C": C}) for C in (0.01, 0.1, 1, 10)]
    fixed = {"loss": "squared_epsilon_insensitive", "epsilon": _rounded(0.1 * shape.spread)}
    return [Rung("LinearSVR", {"C": C}, fixed | {"intercept_scaling": 1000}) for C in (0.001, 0.01, 0.1, 1)]


def _svm(shape: Shape) -> list[Rung]:
    scale = 1.0 if shape.classes else shape.spread
    fixed = {} if shape.classes else {"epsilon": _rounded(0.1 * scale)}
    name = "SVC" if shape.classes else "SVR"
    if shape.sparse:
        return [Rung(f"Linear{name}", {"C": _rounded(C * scale)}, fixed) for C in (0.1, 1, 10)]
    if not shape.classes:
        # A tenth of the tube. SVR's own tolerance is in the target's units, if those are large.
        fixed["tol"] = _rounded(0.01 * max(scale, 1.0))
    return [
        Rung(name, {"C": _rounded(C * scale), "gamma": _rounded(gamma / shape.variance)}, fixed)
        for C, gamma in ((3, 0.2), (3, 1), (10, 2.5))
    ]


def _svm_seconds(shape: Shape) -> float:
    if shape.sparse:
        return 3 * _linear_seconds(shape)
    return shape.rows**2 * (shape.width + 40) / max(1, shape.classes / 4) / 2e10


def _network(shape: Shape) -> list[Rung]:
    fixed = {"early_stopping": shape.rows >= 500, "max_iter": 200}
    return [Rung(_either(shape, "MLP"), {"hidden_layer_sizes": (128, 64)}, fixed)]


def _streamed_network(rows: int, classifies: bool) -> Settings:
    """Patience is counted in rows, since one pass over many is worth many passes over few."""
    return {"n_iter_no_change": min(10, 1 + 10**6 // rows), "max_iter": min(200, 3 + 3 * 10**7 // rows)}


def _streamed_descent(rows: int, classifies: bool) -> Settings:
    """A squared loss descends on the moments of one pass, and so needs no batches."""
    return {"batch_size": 256, "tol": 1e-4, "max_iter": 50} if classifies else {}


def _tree_seconds(shape: Shape) -> float:
    return shape.rows * math.log2(shape.rows) * shape.columns / 3e8


FAMILIES = (
    Family(
        "linear",
        ("linear regression", "logistic regression"),
        _unpenalised,
        _linear_seconds,
        _too_many_terms,
        lambda shape: "reference",
        is_linear=True,
    ),
    Family(
        "ridge", ("ridge regression", "ridge logistic regression"), _ridge, _linear_seconds, is_linear=True
    ),
    Family(
        "lasso",
        ("lasso regression", "lasso logistic regression"),
        _sparse_penalty(1.0),
        lambda shape: 3 * _linear_seconds(shape),
        lambda shape: "slow with several classes" if shape.classes > 2 else "",
        is_linear=True,
    ),
    Family(
        "elastic-net",
        ("elastic-net regression", "elastic-net logistic regression"),
        _sparse_penalty(0.5),
        lambda shape: 3 * _linear_seconds(shape),
        by_default=False,
        is_linear=True,
    ),
    Family(
        "descent",
        ("linear regression by gradient descent", "logistic regression by gradient descent"),
        lambda shape: [Rung(_either(shape, "GradientDescent"), {})],
        lambda shape: 20 * _linear_seconds(shape),
        is_linear=True,
        by_default=False,
        streamed=_streamed_descent,
    ),
    Family(
        "linear-svm",
        ("linear support vector machine",) * 2,
        _linear_svm,
        lambda shape: 3 * _linear_seconds(shape),
        is_linear=True,
        by_default=False,
    ),
    Family(
        "bayes",
        ("", "naive Bayes model"),
        lambda shape: [Rung("MixedNB", {"alpha": alpha}) for alpha in ((1, 0.1) if shape.text else (1,))],
        lambda shape: shape.rows * shape.entries / 1e8,
        encoding=lambda shape: "standard" if shape.text else "native",
    ),
    Family(
        "tree", ("decision tree",) * 2, _tree, _tree_seconds, encoding=lambda shape: "native", streamed=None
    ),
    Family(
        "knn",
        ("nearest-neighbour model",) * 2,
        _neighbours,
        lambda shape: shape.rows**2 * (shape.entries + 20) / (2e9 if shape.sparse else 2e11),
        lambda shape: "too many features" if shape.sparse or shape.width > 1000 else "",
        takes_weights=False,
        streamed=None,
    ),
    Family(
        "forest",
        ("random forest",) * 2,
        _forest,
        lambda shape: 15 * _tree_seconds(shape),
        ordered=False,
        streamed=None,
        encoding=lambda shape: "native",
    ),
    Family("svm", ("support vector machine",) * 2, _svm, _svm_seconds, streamed=None),
    Family(
        "mlp",
        ("neural network",) * 2,
        _network,
        lambda shape: shape.rows * (shape.entries + 100) / 1.5e6,
        lambda shape: "too few rows" if shape.rows < 2000 else "too many features" if shape.sparse else "",
        streamed=_streamed_network,
    ),
)
ALIASES = {"ols": "linear", "logistic": "linear", "elasticnet": "elastic-net", "enet": "elastic-net"}
