"""Data that is not held: a streamed file beside a chunked pandas loop, and a cluster beside dask-ml."""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.job import OURS, Job, imported
from benchmarks.jobs.tables import saved

NUMBERS, PLANS = [f"x{j}" for j in range(18)], ["basic", "plus", "pro", "team", "trial"]
CHUNK_ROWS = 200_000


def customers(n_rows, rng):
    """Correlated, unscaled numbers and a category, with a number and a class to predict."""
    Z = rng.normal(size=(n_rows, 18)) + 0.7 * rng.normal(size=(n_rows, 1))
    plan = rng.integers(5, size=n_rows)
    signal = Z @ np.cos(np.arange(18)) / 2 + plan / 3 - 1
    columns = dict(zip(NUMBERS, (Z * np.logspace(0, 3, 18) + 50).round(4).T, strict=True))
    columns["plan"] = np.array(PLANS)[plan]
    columns["spend"] = (signal + rng.normal(size=n_rows)).round(4)
    columns["left"] = (signal + rng.logistic(size=n_rows) > 0).astype(int)
    return imported("polars.DataFrame")(columns)


def streams(target, data):
    reading = imported("leastwise.ReadOptions")(drop=list({"spend", "left"} - {target}))

    def run():
        model = imported("leastwise.train")(data[0], target, model="ridge", memory="1GB", reading=reading)
        return lambda rows: model.predict(rows)["probability_1" if target == "left" else "prediction"]

    return run


def loops(target, data):
    """One pass to scale, and one of stochastic descent. It chooses, scores and explains nothing."""
    chunks = partial(imported("pandas.read_csv"), data[0], chunksize=CHUNK_ROWS, dtype={"plan": "category"})

    def run():
        scaler = imported("sklearn.preprocessing.StandardScaler")()
        for chunk in chunks():
            scaler.partial_fit(chunk[NUMBERS])

        def encoded(rows):
            return np.column_stack([scaler.transform(rows[NUMBERS]), *(rows["plan"] == one for one in PLANS)])

        if target == "left":
            model, extra = imported("sklearn.linear_model.SGDClassifier")("log_loss"), {"classes": [0, 1]}
        else:
            model, extra = imported("sklearn.linear_model.SGDRegressor")(), {}
        for chunk in chunks():
            model.partial_fit(encoded(chunk), chunk[target], **extra)
        if target == "left":
            return lambda rows: model.predict_proba(encoded(rows))[:, 1]
        return lambda rows: model.predict(encoded(rows))

    return run


def held_out_loss(target, predict, data):
    rows = imported("pandas.DataFrame")(customers(200_000, np.random.default_rng(1)).to_dict(as_series=False))
    measure = imported(f"sklearn.metrics.{'log_loss' if target == 'left' else 'mean_squared_error'}")
    return measure(rows[target], predict(rows))


def labelled_array():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(2_000_000, 50)) + 0.7 * rng.normal(size=(2_000_000, 1))) * np.logspace(
        -0.5, 0.5, 50
    )
    return X, (X @ np.cos(np.arange(50)) / 5 + rng.logistic(size=len(X)) > 0).astype(float)


def on_cluster(path, data, **parameters):
    """The rows are already on two worker processes when the clock starts."""
    kind, distributed = imported(path), import_module("distributed")
    client = distributed.Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    array = imported("dask.array.from_array")
    X, y = client.persist([array(data[0], (125_000, -1)), array(data[1], 125_000)])
    distributed.wait([X, y])
    return lambda: client and kind(**parameters).fit(X, y)


def penalised_loss(model, data):
    coef = np.ravel(model.coef_)
    scores = data[0] @ coef + np.ravel(model.intercept_)[0]
    return np.logaddexp(0, scores).sum() - scores @ data[1] + coef @ coef / 2


JOBS = [
    *(
        Job(
            f"stream-{name}",
            "2 GB CSV, 12M × 19, in 1 GB",
            saved(customers, 2000),
            {OURS: partial(streams, target), "pandas and SGD": partial(loops, target)},
            partial(held_out_loss, target),
            target=2,
        )
        for name, target in (("ridge", "spend"), ("logistic", "left"))
    ),
    Job(
        "dask-logistic",
        "2M × 50, two workers",
        labelled_array,
        {
            OURS: partial(on_cluster, "leastwise.LogisticRegression"),
            "dask-ml lbfgs": partial(on_cluster, "dask_ml.linear_model.LogisticRegression", solver="lbfgs"),
        },
        penalised_loss,
        target=2,
    ),
]
