"""What a benchmark job is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

OURS = "leastwise"
REFERENCE = "scikit-learn"

# Takes the job's data, does any work that is not to be timed, and returns the call that is.
Contender = Callable[[Any], Callable[[], Any]]


@dataclass(frozen=True)
class Job:
    """One task, done by us and by each peer.

    `loss(result, data)` is the harness's own measure of quality, lower being better. A contender
    whose loss exceeds ours by more than the share `slack` does not count as a rival, and if ours
    exceeds the best peer's by as much, the job is missed. `target` is the speed-up wanted over the
    fastest peer that counts; jobs with a target of 1 only guard other shapes of input.
    `memory_share` limits our memory, as a share of the input's size.
    """

    name: str
    about: str
    data: Callable[[], Any]
    contenders: dict[str, Contender]
    loss: Callable[[Any, Any], float]
    target: float = 1.0
    slack: float = 1e-6
    memory_share: float | None = None


def imported(path: str) -> Any:
    """The object at a dotted path. Peers are imported only in their own process."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def fits(path: str, **parameters: Any) -> Contender:
    """A contender that fits the estimator at `path` to the data's first two items, X and y."""

    def prepare(data: Any) -> Callable[[], Any]:
        kind = imported(path)
        return lambda: kind(**parameters).fit(*data[:2])

    return prepare


def predicts(path: str, method: str = "predict", **parameters: Any) -> Contender:
    """A contender that fits untimed, and then applies `method` to the data's third item."""

    def prepare(data: Any) -> Callable[[], Any]:
        apply = getattr(fits(path, **parameters)(data)(), method)
        return lambda: apply(data[2])

    return prepare


def usual(
    module: str, name: str, *, intelex: bool = True, action: Any = fits, **parameters: Any
) -> dict[str, Contender]:
    """Ours, scikit-learn's and intelex's estimator of one name, with the same parameters."""
    paths = {OURS: f"leastwise.{name}", REFERENCE: f"sklearn.{module}.{name}"}
    if intelex:
        paths["intelex"] = f"sklearnex.{module}.{name}"
    return {contender: action(path, **parameters) for contender, path in paths.items()}
