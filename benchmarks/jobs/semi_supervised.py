"""Learning from a few labels."""

import numpy as np

from benchmarks import synthetic
from benchmarks.job import OURS, REFERENCE, Job, fits


def few_labels(n, p, labelled):
    X, y = synthetic.groups(n, p, 10)
    return X, np.where(np.arange(n) < labelled, y, -1), y


def error(model, data):
    return np.mean(model.transduction_ != data[2])


def on_graph(name, estimator, n, p, labelled, target=1.0):
    contenders = {
        OURS: fits(f"leastwise.{estimator}"),
        REFERENCE: fits(f"sklearn.semi_supervised.{estimator}", kernel="knn", n_jobs=-1),
    }
    about = f"{n:,} × {p}, {labelled:,} labels"
    return Job(name, about, lambda: few_labels(n, p, labelled), contenders, error, target, slack=0.02)


JOBS = [
    on_graph("label-spreading", "LabelSpreading", 100_000, 20, 1000, target=3),
    on_graph("label-spreading-narrow", "LabelSpreading", 100_000, 4, 1000),
    on_graph("label-propagation", "LabelPropagation", 20_000, 10, 200),
]
