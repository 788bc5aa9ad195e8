"""Classical machine learning that is right by default and fast on a CPU.

Names are flat and imported on first use: `from leastwise import Ridge`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leastwise.learners.bayes import *  # noqa: F403
    from leastwise.learners.cluster import *  # noqa: F403
    from leastwise.learners.decomposition import *  # noqa: F403
    from leastwise.learners.linear import *  # noqa: F403
    from leastwise.learners.neighbors import *  # noqa: F403
    from leastwise.learners.neural import *  # noqa: F403
    from leastwise.learners.reinforcement import *  # noqa: F403
    from leastwise.learners.rules import *  # noqa: F403
    from leastwise.learners.scaling import *  # noqa: F403
    from leastwise.learners.semi_supervised import *  # noqa: F403
    from leastwise.learners.svm import *  # noqa: F403
    from leastwise.learners.trees import *  # noqa: F403
    from leastwise.store import *  # noqa: F403
    from leastwise.tables import *  # noqa: F403
    from leastwise.workflow import *  # noqa: F403

# Each of these lists its public names in its __init__.pyi, and what it can save in its RECORDS.
PACKAGES = (
    "learners.linear",
    "learners.trees",
    "learners.svm",
    "learners.neighbors",
    "learners.bayes",
    "learners.neural",
    "learners.cluster",
    "learners.decomposition",
    "learners.rules",
    "learners.scaling",
    "learners.semi_supervised",
    "learners.reinforcement",
    "optimize",
    "rows",
    "store",
    "tables",
    "workflow",
)

_packages = [import_module(f"leastwise.{name}") for name in PACKAGES]
_homes = {name: package for package in _packages for name in getattr(package, "__all__", ())}
__all__ = sorted(_homes)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("leastwise.plot")
    if name == "__version__":
        return import_module("importlib.metadata").version("leastwise")
    if name not in _homes:
        raise AttributeError(f"module 'leastwise' has no attribute {name!r}")
    value = globals()[name] = getattr(_homes[name], name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "plot"]
