"""`warmup`: compile the kernels now, so that an image or a cluster's workers never wait for them."""

import inspect
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

import leastwise
from leastwise.learners.estimator import Estimator
from leastwise.record import Floats
from leastwise.workflow.result import Progress, Result, unwatched
from leastwise.workflow.supervised.families import FAMILIES

# Solvers choose their method by size, so both a small and a larger input are fitted.
_SHAPES = (120, 4), (3000, 24)
_METHODS = ("predict", "predict_proba", "decision_function", "transform")


class Warmup(Result):
    """The seconds that each step took."""

    view = "warmup"

    seconds: dict[str, float]


def _forms(X: Floats, takes_sparse: bool, everything: bool) -> Iterator[Any]:
    yield X
    if everything:
        yield from (np.asfortranarray(X), X.astype(np.float32))
        if takes_sparse:
            yield sparse.csr_array(X)


def _exercise(kind: type[Estimator], everything: bool) -> None:
    random, tags = np.random.default_rng(0), get_tags(kind())
    for shape in _SHAPES:
        X = np.floor(random.exponential(1.5, shape))  # counts, which every estimator takes
        signal = X[:, 0] - X[:, 1] + random.normal(size=len(X))
        if is_classifier(kind()):
            targets = [signal > 0, np.digitize(signal, [-1, 1])]
        else:
            targets = [signal if is_regressor(kind()) else None]
        for rows in _forms(X, tags.input_tags.sparse, everything):
            for y in targets:
                fitted = kind().fit(rows, y)
                for method in filter(partial(hasattr, fitted), _METHODS):
                    getattr(fitted, method)(rows)
                    getattr(fitted, method)(rows[:1])


def _estimators() -> Iterator[type[Estimator]]:
    """Those that learn from a matrix. A wrapper has no kernels of its own."""
    for name in leastwise.__all__:
        kind = getattr(leastwise, name)
        if inspect.isclass(kind) and issubclass(kind, Estimator):
            is_wrapper = "estimator" in inspect.signature(kind).parameters
            if (
                not is_wrapper
                and "reinforcement" not in kind.__module__
                and get_tags(kind()).input_tags.two_d_array
            ):
                yield kind


def _train(family: str, regresses: bool) -> None:
    """`train` on a table of numbers, a category and gaps; and on the same with a text."""
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 300))
    words = np.array(["fine", "poor", "quick", "slow", "new", "old", "cheap", "dear"])
    columns = {"x": x, "z": np.where(z > 1.5, np.nan, z), "kind": random.choice(words[:3], len(x)).tolist()}
    text = {"note": [" ".join(random.choice(words, 7)) for _ in x]}
    y = x + z + random.normal(size=len(x))
    for target in [*[y] * regresses, 1 * (y > 0), np.digitize(y, [-1, 1])]:
        for table in columns, columns | text:
            leastwise.train(table | {"y": target}, "y", model=family)


def warmup(*, everything: bool = False, progress: Progress = unwatched) -> Warmup:
    """Run `train` and every estimator on small inputs, which leaves their kernels in the cache.

    Estimators get C-ordered float64 arrays; with `everything`, also Fortran-ordered, float32 and sparse ones.
    """
    steps: dict[str, Callable[[], None]] = {
        f"train --model {family.name}": partial(_train, family.name, bool(family.titles[0]))
        for family in FAMILIES
    }
    steps |= {kind.__name__: partial(_exercise, kind, everything) for kind in _estimators()}
    seconds = {}
    with warnings.catch_warnings(action="ignore"):  # nobody will use these fits
        for position, (name, step) in enumerate(steps.items()):
            progress(name, position / len(steps))
            start = time.monotonic()
            step()
            seconds[name] = time.monotonic() - start
    return Warmup(seconds)
