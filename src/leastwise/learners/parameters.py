"""Rules for the values of estimators' parameters."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from leastwise.errors import UsageError

# The built-in types come first, since the test for an abstract one is slow.
_REALS: Any = (float, int, Real)
_INTEGERS: Any = (int, Integral)


class Rule(NamedTuple):
    """A test of a value, with the words for what passes it. `a | b` allows either."""

    allows: Callable[[Any], Any]
    wanted: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.allows(value) or other.allows(value), f"{self.wanted} or {other.wanted}"
        )

    def enforce(self, owner: str, name: str, value: Any) -> None:
        if not self.allows(value):
            raise UsageError(
                f"The {name!r} parameter of {owner} must be {self.wanted}. Got {value!r} instead."
            )


def number(low: float = -math.inf, high: float = math.inf, ends: str = "[)") -> Rule:
    """A real number in an interval, whose `ends` are written as in mathematics."""

    def allows(value: Any) -> bool:
        if not isinstance(value, _REALS):
            return False
        above = value >= low if ends[0] == "[" else value > low
        return above and (value <= high if ends[1] == "]" else value < high)

    return Rule(allows, f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}")


def integer(low: int) -> Rule:
    return Rule(lambda value: isinstance(value, _INTEGERS) and value >= low, f"an integer of at least {low}")


def numbers(each: Rule) -> Rule:
    """A list or array that is not empty, and whose every item passes `each`."""

    def allows(value: Any) -> bool:
        return ARRAY.allows(value) and np.size(value) > 0 and all(map(each.allows, np.ravel(value).tolist()))

    return Rule(allows, f"a list of which each is {each.wanted}")


def one_of(*choices: str | None) -> Rule:
    wanted = " or ".join(map(repr, choices))
    return Rule(lambda value: (value is None or isinstance(value, str)) and value in choices, wanted)


def instance(kind: Any, wanted: str) -> Rule:
    return Rule(lambda value: isinstance(value, kind), wanted)


NONE = one_of(None)
BOOLEAN = instance((bool, np.bool_), "True or False")
POSITIVE = number(0, ends="()")
NON_NEGATIVE = number(0)
FRACTION = number(0, 1, "[]")
ARRAY = Rule(lambda value: hasattr(value, "__len__") and not isinstance(value, str | dict), "an array")
CLASS_WEIGHT = one_of(None, "balanced") | instance(dict, "a dict")

# Rules that hold for every estimator with a parameter of this name, unless it states its own.
COMMON = {
    "class_weight": CLASS_WEIGHT,
    "fit_intercept": BOOLEAN,
    "n_jobs": NONE
    | Rule(lambda value: isinstance(value, Integral) and value != 0, "an integer other than 0"),
    "random_state": NONE | integer(0) | instance((np.random.RandomState, np.random.Generator), "a generator"),
    "tol": NON_NEGATIVE,
    "warm_start": BOOLEAN,
}


def seed_from(random_state: Any) -> int:
    """One seed for a whole fit. As in scikit-learn, None draws from NumPy's global generator."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int((random_state or np.random).randint(2**31 - 1))
