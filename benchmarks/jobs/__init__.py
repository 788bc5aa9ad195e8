"""Each module here lists one family's benchmark jobs in JOBS."""

import pkgutil
from importlib import import_module

from benchmarks.job import Job


def all_jobs() -> dict[str, Job]:
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    return {job.name: job for module in modules for job in module.JOBS}
