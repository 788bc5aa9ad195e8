import multiprocessing
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from leastwise import Ridge
from leastwise.compute.threads import parallel_fold, parallel_map, spans, thread_count, using_threads


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@given(st.integers(1, 10**7), st.floats(0, 1e5), st.integers(1, 5000), st.integers(1, 64))
def test_spans_cover_the_range_once(count, work, least, multiple):
    parts = spans(count, work, least=least, multiple=multiple)
    assert [part.start for part in parts] == [0, *(part.stop for part in parts[:-1])]
    assert parts[-1].stop == count
    assert all((size := part.stop - part.start) >= least and size % multiple == 0 for part in parts[:-1])


def test_results_fold_in_task_order_though_they_end_out_of_order():
    second_has_ended = threading.Event()

    def task(index):
        if index == 0:
            assert second_has_ended.wait(30)
        if index == 2:
            second_has_ended.set()
        return str(index)

    with using_threads(2):
        assert parallel_fold(task, range(5), str.__add__, "") == "01234"


def test_an_error_in_any_thread_reaches_the_caller_and_stops_the_rest():
    both_started, started = threading.Barrier(2, timeout=30), []

    def task(index):
        started.append(index)
        both_started.wait()
        raise KeyboardInterrupt

    with using_threads(2), pytest.raises(KeyboardInterrupt):
        parallel_map(task, range(100))
    assert sorted(started) == [0, 1]


def test_allowances_narrow_and_tasks_do_not_spawn_more():
    with using_threads(3):
        with using_threads(8):
            assert thread_count() == 3
        with using_threads(-2):
            assert thread_count() == 2
        assert parallel_map(lambda _: thread_count(), range(4)) == [1] * 4


def test_blas_is_held_to_one_thread_then_restored_and_its_limit_is_ours():
    thread_count()
    with threadpool_limits(2):
        with using_threads():
            assert blas_threads() == {1}
        assert blas_threads() == {2}
    with threadpool_limits(1):
        assert thread_count() == 1


def fit_on_two_threads(answers=None):
    X = np.random.default_rng(0).random((40_000, 60))
    with using_threads(2):
        coef = Ridge().fit(X, X.sum(axis=1)).coef_.tolist()
    return answers.put(coef) if answers else coef


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_the_pool_of_a_parent_that_did():
    expected, context = fit_on_two_threads(), multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=fit_on_two_threads, args=(answers,), daemon=True)
    child.start()
    assert answers.get(timeout=120) == expected
    child.join()
