"""Joining a Dask cluster, or starting one on this machine, for the length of a command."""

import contextlib
import logging
from collections.abc import Iterator

from leastwise.errors import DataError, UsageError

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_CONNECT = 20


@contextlib.contextmanager
def connected(scheduler: str | None, workers: int | None) -> Iterator[bool]:
    """Within this, Dask computes on the cluster that was asked for. It gives False if none was."""
    if scheduler is None and workers is None:
        yield False
        return
    if scheduler is not None and workers is not None:
        raise UsageError("Give --scheduler for a cluster that exists, or --workers to start one; not both.")
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise UsageError(f"--workers must be a whole number from 1, not {workers!r}.")
    try:
        import distributed
    except ImportError:
        raise UsageError("A cluster needs Dask. Install it with: pip install 'leastwise[dask]'") from None
    with contextlib.ExitStack() as stack:
        cluster = scheduler or stack.enter_context(
            distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},  # it serves health checks there
                env={"POLARS_MAX_THREADS": "1"},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(distributed.Client(cluster, timeout=_SECONDS_TO_CONNECT))
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError) as error:
            raise UsageError(f"No Dask cluster with a worker answers at {scheduler}: {error}") from None
        try:
            yield True
        except distributed.KilledWorker:
            raise DataError(
                "Workers kept dying, most likely for lack of memory. Give them more, or lower --memory."
            ) from None
