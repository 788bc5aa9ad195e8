"""The closed set of classes that a model file may name."""

import functools
from importlib import import_module
from typing import Any


@functools.cache
def _packages() -> list[Any]:
    return [import_module(f"leastwise.{name}") for name in import_module("leastwise").PACKAGES]


@functools.cache
def _record_modules() -> dict[str, str]:
    return {
        name: f"{package.__name__}.{module}"
        for package in _packages()
        for name, module in getattr(package, "RECORDS", {}).items()
    }


def record_class(name: str) -> Any:
    """The record that some package lists under this name in its RECORDS, or None."""
    module = _record_modules().get(name)
    return None if module is None else getattr(import_module(module), name)


def estimator_class(name: str) -> Any:
    """The public estimator of this name, or None."""
    from leastwise.learners.estimator import Estimator

    for package in _packages():
        if name in getattr(package, "__all__", ()):
            found = getattr(package, name)
            return found if isinstance(found, type) and issubclass(found, Estimator) else None
    return None
