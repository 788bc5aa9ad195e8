"""Time one contender on one job, in a process of its own: `python -m benchmarks.measure JOB NAME DATA`."""

import ctypes
import gc
import json
import pickle
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.jobs import all_jobs

RUNS = 5
SECONDS_FOR_RUNS = 3.0
SHORTEST_RUN = 0.05  # quicker calls are repeated, and their mean counts as one run
LINUX = sys.platform == "linux"


def resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(found[1])


def with_peak_memory(call: Callable[[], Any]) -> tuple[Any, float, int | None]:
    """A call's result, its time, and how far resident memory rose during it (known on Linux only)."""
    gc.collect()
    if LINUX:
        ctypes.CDLL(None).malloc_trim(0)  # or memory that the warm-up freed would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")
        before = resident_bytes("VmRSS")
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    return result, seconds, resident_bytes("VmHWM") - before if LINUX else None


def input_bytes(data: Any) -> int:
    X = data[0]
    if sparse.issparse(X):
        return X.data.nbytes + X.indices.nbytes
    return X.nbytes if isinstance(X, np.ndarray) else 0


def measure(job_name: str, contender: str, data_path: str) -> dict[str, Any]:
    job = all_jobs()[job_name]
    with Path(data_path).open("rb") as file:
        data = pickle.load(file)
    try:
        call = job.contenders[contender](data)
    except ImportError:
        return {"absent": "not installed"}
    call()
    result, first, memory = with_peak_memory(call)
    repeats = max(1, int(SHORTEST_RUN / first))
    times = [first] if repeats == 1 else []
    while len(times) < RUNS and sum(times) < SECONDS_FOR_RUNS:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        times.append((time.perf_counter() - start) / repeats)
    loss = float(job.loss(result, data))
    return {"seconds": statistics.median(times), "memory": memory, "loss": loss, "input": input_bytes(data)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("\n" + json.dumps(measure(*sys.argv[1:])))
