"""Running several solvers side by side, while progress and Ctrl-C stay with the thread that called."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from leastwise.compute.threads import parallel_map
from leastwise.optimize.certificate import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")


def solve_each(
    solve: Callable[[Task, Progress], Result], tasks: Sequence[Task], progress: Progress, *, together: bool
) -> list[Result]:
    """`solve` for each task: one to a thread if `together`, and otherwise in turn, each on all threads."""
    caller, ending = threading.get_ident(), False

    def shared(model: Callable[[], Any] | None = None) -> bool:
        nonlocal ending
        if not ending and threading.get_ident() == caller and progress():
            ending = True
        return ending

    def guarded(task: Task) -> Result:
        nonlocal ending
        try:
            return solve(task, shared)
        except BaseException:
            ending = True
            raise

    try:
        return parallel_map(guarded, tasks) if together else [guarded(task) for task in tasks]
    finally:
        ending = True
