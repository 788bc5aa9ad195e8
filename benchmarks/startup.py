"""Start-up: the time to compile with an empty kernel cache, and to launch with a full one."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import leastwise

EXAMPLES = Path(__file__).parents[1] / "examples"
COMPILE_BUDGET = 8.0

# Prints the seconds of a first fit and use, after imports, and how many functions that compiled.
FIRST_FIT = """
import sys, time
from numba.core import event
from tests.learners.estimators import make, output, table_for
estimator = make(sys.argv[1])
X, y = table_for(estimator)
with event.install_recorder("numba:compile") as compiled:
    start = time.perf_counter()
    output(estimator.fit(X, y), X)
print(time.perf_counter() - start, len(compiled.buffer))
"""


def python(*arguments: object, cache: str | None = None) -> str:
    environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


def launch_seconds(*arguments: object) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        python(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def row(what: str, seconds: float, budget: float, fault: str = "") -> None:
    verdict = f"MISSED: {fault or 'time'}" if fault or seconds > budget else "met"
    print(f"| {what} | {seconds:.2f} s | {budget:g} s | {verdict} |", flush=True)


def main(names: list[str]) -> None:
    print("| Start-up | Time | Budget | Result |\n| --- | --- | --- | --- |")
    if not names:
        row("`import leastwise`", launch_seconds("-c", "import leastwise"), 0.1)
        row("`leastwise --help`", launch_seconds("-m", "leastwise", "--help"), 0.4)
        for family in ("ridge", "forest"):
            with tempfile.TemporaryDirectory() as folder:
                saved = Path(folder) / "model.lw"
                leastwise.save(
                    leastwise.train(EXAMPLES / "penguins.csv", target="body_mass_g", model=family), saved
                )
                seconds = launch_seconds("-m", "leastwise", "predict", saved, EXAMPLES / "new_penguins.csv")
            row(f"`leastwise predict`, {family}", seconds, 1.2)
        names = python("-c", "from tests.learners.estimators import NAMES; print(*NAMES)").split()
    for name in names:
        with tempfile.TemporaryDirectory() as cache:
            first, second = (python("-c", FIRST_FIT, name, cache=cache).split() for _ in range(2))
        row(f"First `{name}`", float(first[0]), COMPILE_BUDGET, "compiled again" if int(second[1]) else "")


if __name__ == "__main__":
    main(sys.argv[1:])
