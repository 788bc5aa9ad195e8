"""The thread pool, and how many cores a call may use.

Kernels are serial and release the GIL; this module runs them side by side. Callers cut work into
tasks by the shape of the data alone, and results are combined in task order, so the number of
threads never changes an answer. BLAS is held to one thread meanwhile, for the same reason.
"""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
Total = TypeVar("Total")

_MOST_THREADS = 512
_allowance: ContextVar[int | None] = ContextVar("leastwise_threads", default=None)


@functools.cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@functools.cache
def _machine_cores() -> int:
    import joblib

    return joblib.cpu_count()  # knows of container quotas


class _Process:
    """The pool and the hold on BLAS, which all callers in a process share."""

    def __init__(self) -> None:
        self.holders = 0
        self.blas_threads: list[int] = []
        self.restart()

    def restart(self) -> None:
        """Begin afresh, as a forked child must: it has none of its parent's other threads."""
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="leastwise")
        self.generation = object()
        if self.holders:
            self.holders = 1
            self.release_blas(self.generation)

    def hold_blas(self) -> object:
        with self.lock:
            if self.holders == 0:
                self.blas_threads = [library.get_num_threads() for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self.holders += 1
            return self.generation

    def release_blas(self, generation: object) -> None:
        with self.lock:
            if generation is not self.generation:
                return
            self.holders -= 1
            if self.holders == 0:
                for library, count in zip(_blas_libraries(), self.blas_threads, strict=True):
                    library.set_num_threads(count)


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.restart)


def _usable_cores() -> int:
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else _MOST_THREADS
    return min(_machine_cores(), affinity)


def thread_count() -> int:
    """How many threads this call may use.

    Unless `using_threads` says otherwise, that is as many as BLAS was allowed: the limit that
    joblib's and Dask's workers, OMP_NUM_THREADS and threadpoolctl all set.
    """
    allowance = _allowance.get()
    if allowance is not None:
        return allowance
    with using_threads():
        return min([_usable_cores(), *_process.blas_threads])


class using_threads:
    """A context in which work runs on at most `n_jobs` threads, and BLAS on one.

    None keeps the present allowance; −1 means all of it, −2 all but one, and so on. An inner
    context can narrow an outer one, but not widen it.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def __enter__(self) -> None:
        count, outer = self.n_jobs, _allowance.get()
        if count is None:
            count = outer
        elif count < 0:
            count = max(1, thread_count() + 1 + count)
        else:
            count = min(count, outer or _MOST_THREADS)
        self.generation = _process.hold_blas()
        self.token = _allowance.set(count)

    def __exit__(self, *_: object) -> None:
        _allowance.reset(self.token)
        _process.release_blas(self.generation)


def parallel_fold(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    add: Callable[[Total, Result], Total],
    start: Total,
) -> Total:
    """Fold `function(task)` into `start` in task order, holding only results that wait for an earlier one.

    The caller works too. After an error or Ctrl-C no further task starts, so keep each under a second.
    Parallel calls made inside a task run serially.
    """
    workers = min(len(tasks), thread_count()) if len(tasks) > 1 else 1
    if workers == 1:
        return functools.reduce(add, map(function, tasks), start)

    upcoming = iter(range(len(tasks)))
    waiting: dict[int, Result] = {}
    total, folded, failed = start, 0, False
    lock = threading.Lock()

    def work() -> None:
        nonlocal total, folded, failed
        token = _allowance.set(1)
        try:
            while not failed and (index := next(upcoming, None)) is not None:
                waiting[index] = function(tasks[index])
                with lock:
                    while folded in waiting:
                        total = add(total, waiting.pop(folded))
                        folded += 1
        except BaseException:
            failed = True
            raise
        finally:
            _allowance.reset(token)

    with using_threads():
        helpers = [_process.pool.submit(work) for _ in range(workers - 1)]
        try:
            work()
        finally:
            errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return total


def parallel_map(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """`function(task)` for each task, in order."""

    def append(results: list[Result], result: Result) -> list[Result]:
        results.append(result)
        return results

    return parallel_fold(function, tasks, append, [])


# In simple operations on one element. A task must outweigh the waking of a thread (about 50 µs),
# and must end soon enough for Ctrl-C.
_LEAST_TASK_WORK = 1_000_000
_MOST_TASK_WORK = 500_000_000
_USUAL_TASKS = 32


def spans(count: int, work_each: float, *, least: int = 1, multiple: int = 1) -> list[slice]:
    """Cut range(count) into tasks, given the rough number of scalar operations for each item.

    Small work stays in one piece, and so on one thread. All spans but the last hold at least
    `least` items, and a multiple of `multiple`.
    """
    work = count * work_each
    if work < 2 * _LEAST_TASK_WORK:
        return [slice(0, count)]
    tasks = int(max(min(_USUAL_TASKS, work // _LEAST_TASK_WORK), work // _MOST_TASK_WORK))
    tasks = max(1, min(tasks, count // least))
    if tasks > 2:
        tasks -= tasks % 2  # an odd task out would leave all cores but one idle
    size = -(-count // (tasks * multiple)) * multiple
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
