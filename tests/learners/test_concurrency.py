"""Every estimator among other threads, and after a fork."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from tests.learners.estimators import NAMES, make, output, table_for

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def on_threads(monkeypatch):
    """Cuts even small work into tasks, so that the pool is used."""
    monkeypatch.setattr("leastwise.compute.threads._LEAST_TASK_WORK", 300)


def result_of(estimator):
    X, y = table_for(estimator)
    return output(clone(estimator).fit(X, y), X)


@pytest.mark.parametrize("name", NAMES)
def test_eight_threads_fit_at_once(name, on_threads):
    expected = result_of(estimator := make(name))
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(result_of, [estimator] * 8):
            assert_array_equal(found, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.parametrize("name", NAMES)
def test_a_child_forked_after_a_fit_fits_too(name, on_threads):
    expected = result_of(estimator := make(name))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(result_of, [estimator]).get(timeout=120), expected)
