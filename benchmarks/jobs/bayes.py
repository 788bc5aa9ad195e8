"""Naive Bayes."""

import numpy as np

from benchmarks import synthetic
from benchmarks.job import Job, predicts, usual


def log_loss(model, data):
    X, y = data[0][:5000], data[1][:5000]
    return -model.predict_log_proba(X)[np.arange(len(y)), y].mean()


def error(predicted, data):
    return np.mean(predicted != data[1])


def pixels(n=20_000, p=784, classes=26):
    """Small whole numbers whose rates depend a little on the class."""
    rng = np.random.default_rng(15)
    y = rng.integers(classes, size=n)
    return rng.poisson(rng.uniform(0.9, 1.1, (classes, p))[y]).astype(np.float64), y


def fit(name, about, estimator, data, **settings):
    return Job(name, about, data, usual("naive_bayes", estimator, intelex=False), log_loss, **settings)


def predict(name, about, estimator, data):
    def queried():
        X, y = data()
        return X, y, X

    return Job(name, about, queried, usual("naive_bayes", estimator, intelex=False, action=predicts), error)


JOBS = [
    fit(
        "bayes-gaussian",
        "1M × 60",
        "GaussianNB",
        lambda: synthetic.linear(1_000_000, 60, classes=3),
        target=10,
        memory_share=0.6,
    ),
    fit(
        "bayes-multinomial",
        "400k × 60k, sparse",
        "MultinomialNB",
        lambda: synthetic.documents(400_000, 60_000, counts=True),
        target=3,
    ),
    fit("bayes-gaussian-wide", "20k × 784, 26 classes", "GaussianNB", pixels, memory_share=0.6),
    fit("bayes-multinomial-wide", "20k × 784, 26 classes", "MultinomialNB", pixels, memory_share=0.6),
    fit(
        "bayes-bernoulli",
        "20k × 60k, sparse, 26 classes",
        "BernoulliNB",
        lambda: synthetic.documents(20_000, 60_000, classes=26),
    ),
    fit("bayes-categorical", "200k × 20, 26 classes", "CategoricalNB", lambda: pixels(200_000, 20)),
    predict("bayes-gaussian-predict", "5k × 784, 26 classes", "GaussianNB", lambda: pixels(5000)),
    predict(
        "bayes-multinomial-predict",
        "50k × 60k, sparse",
        "MultinomialNB",
        lambda: synthetic.documents(50_000, 60_000),
    ),
]
