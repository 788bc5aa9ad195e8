"""`train` beside the same search made with scikit-learn.

The peer makes exactly the fits that `train` made: the same settings on the same rows, with no time spent on
candidates that `train` dropped. It encodes each split once, and uses every core where it can. It does none
of the calibration, intervals, importances and checks that `train` also does in its time.
"""

from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.job import OURS, REFERENCE, Job, imported

NUMBERS, CATEGORIES = [f"x{j}" for j in range(12)], ["region", "plan", "source"]


def table(rows: int, classes: bool) -> tuple[Any, Any]:
    """Training and test frames of correlated, unscaled numbers and categories, with a curved signal."""
    random, n = np.random.default_rng(0), rows + 5000
    Z = random.normal(size=(n, 12)) + 0.6 * random.normal(size=(n, 1))
    codes = random.integers(0, [12, 4, 6], (n, 3))
    y = Z[:, 0] * Z[:, 1] + 2 * (Z[:, 2] > 0.5) + np.abs(Z[:, 3]) * (codes[:, 1] - 1) + np.sin(codes[:, 0])
    y += random.normal(0, 0.7, n)
    columns = dict(zip(NUMBERS, (Z * np.logspace(-1, 4, 12)).T, strict=True))
    columns |= {name: [f"{name} {k}" for k in codes[:, j]] for j, name in enumerate(CATEGORIES)}
    frame = imported("pandas.DataFrame")(columns | {"y": 1 * (y > 2) if classes else y})
    return frame[:rows], frame[rows:]


def ours(data: Any) -> Any:
    train = imported("leastwise.train")

    def search() -> Any:
        model = train(data[0], "y")
        return lambda rows: model.predict(rows)["probability_1" if model.target.labels else "prediction"]

    return search


def fits_of_train(frame: Any) -> list[tuple[Any, list[Any]]]:
    """Each split that `train` uses, with the candidates that it fits there. The last is the final fit."""
    design = imported("leastwise.workflow.supervised.fitting.Design")
    made: dict[Any, list[Any]] = {}
    fit = design.fit

    def recorded(self: Any, candidate: Any, *rest: Any) -> Any:
        made.setdefault(self, []).append(candidate)
        return fit(self, candidate, *rest)

    with patch.object(design, "fit", recorded):
        imported("leastwise.train")(frame, "y")
    return list(made.items())


def encoder(encoding: str) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    flags = OneHotEncoder(drop="first" if encoding == "reference" else None, sparse_output=False)
    levels = OrdinalEncoder() if encoding == "native" else flags
    return make_column_transformer((StandardScaler(), NUMBERS), (levels, CATEGORIES))


def peer_estimator(candidate: Any, kinds: dict[str, Any]) -> Any:
    if candidate.estimator == "MixedNB":
        return kinds["GaussianNB"]()
    estimator = kinds[candidate.estimator](**candidate.settings)
    if candidate.settings.get("l1_ratio") and candidate.estimator == "LogisticRegression":
        estimator.set_params(solver="liblinear")
    if candidate.family.name in ("forest", "knn"):
        estimator.set_params(n_jobs=-1)
    return estimator.set_params(**{"random_state": 0} if "random_state" in estimator.get_params() else {})


def scores(estimator: Any, X: Any) -> Any:
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)[:, 1]
    return getattr(estimator, "decision_function", estimator.predict)(X)


def peer(data: Any) -> Any:
    frame, kinds = data[0], dict(imported("sklearn.utils.all_estimators")())
    splits = fits_of_train(frame)

    def search() -> Any:
        for design, candidates in splits:
            train, test, encoded = frame.iloc[design.train], frame.iloc[design.test], {}
            for candidate in candidates:
                if candidate.encoding not in encoded:
                    steps = encoder(candidate.encoding)
                    X = steps.fit_transform(train)
                    encoded[candidate.encoding] = steps, X, steps.transform(test) if len(test) else None
                steps, X, held_out = encoded[candidate.encoding]
                fitted = peer_estimator(candidate, kinds).fit(X, train["y"])
                if held_out is not None:
                    scores(fitted, held_out)
        return lambda rows: scores(fitted, steps.transform(rows))

    return search


def held_out_loss(predict: Any, data: Any) -> float:
    """RMSE, or 1 − AUC, which needs no calibration."""
    y, predicted = data[1]["y"].to_numpy(), predict(data[1])
    if y.dtype.kind == "i":
        return 1 - imported("sklearn.metrics.roc_auc_score")(y, predicted)
    return float(np.sqrt(np.mean(np.square(y - predicted))))


JOBS = [
    Job(
        f"train-{name}",
        "6k × 15, all families",
        partial(table, 6000, name == "classes"),
        {OURS: ours, REFERENCE: peer},
        held_out_loss,
        target=5,
        slack=0.03,
    )
    for name in ("number", "classes")
]
