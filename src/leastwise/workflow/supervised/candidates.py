"""The models to try: the families that suit a table or were asked for, at each of their settings."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import leastwise
from leastwise.errors import UsageError
from leastwise.rows.matrix import Sparse, entries_per_row
from leastwise.tables.options import as_tuple
from leastwise.tables.recipe import Recipe
from leastwise.tables.steps import Encoding, TextStep
from leastwise.workflow.supervised.families import ALIASES, FAMILIES, Family, Settings, Shape
from leastwise.workflow.supervised.problem import Problem

_SLOW_SECONDS = 15.0
_USUAL_SLOWNESS = 30  # a family is too slow only if it is also this many times slower than the tree


@dataclass(frozen=True, eq=False)
class Candidate:
    """One estimator at one setting. `shown` names the settings that were tuned or given."""

    family: Family
    estimator: str
    settings: Settings
    shown: tuple[str, ...]
    encoding: Encoding
    seconds: float

    @property
    def description(self) -> str:
        return ", ".join(f"{name}={_spelled(self.settings[name])}" for name in self.shown)

    def streamed(self, rows: int, classifies: bool) -> "Candidate | None":
        """This candidate as it is fitted to rows that are not held, or None if it needs to hold them."""
        if self.estimator == "LinearSVC":  # which the kernel family turns to on sparse rows
            return self if self.settings.get("loss") != "hinge" else None
        if self.family.streamed is None:
            return None
        given = {name: self.settings[name] for name in self.shown}
        return replace(self, settings=self.settings | self.family.streamed(rows, classifies) | given)


def _spelled(value: Any) -> str:
    return str(value).removesuffix(".0").replace(" ", "")


def shape_of(problem: Problem, recipe: Recipe) -> Shape:
    """The shape of a problem, given its standard recipe."""
    n, target = len(problem), problem.target
    X = recipe.apply(problem.cases.features.take(slice(None, None, -(-n // 2000))))
    return Shape(
        rows=n,
        columns=sum(min(step.width, 300) if isinstance(step, TextStep) else 1 for step in recipe.steps),
        width=recipe.n_features,
        entries=entries_per_row(X),
        variance=1.0 if isinstance(X, Sparse) else float(X.var(axis=0).sum()) or 1.0,
        classes=len(target.labels),
        spread=float(np.std(target.to_fitted_scale(problem.y))),
        sparse=recipe.sparse,
        text=any(isinstance(step, TextStep) for step in recipe.steps),
    )


def _named(names: Sequence[str]) -> list[Family]:
    wanted = [part.strip().lower().replace("_", "-") for item in names for part in item.split(",")]
    wanted = [ALIASES.get(name, name) for name in wanted]
    known = [family.name for family in FAMILIES]
    for name in wanted:
        if name not in known:
            raise UsageError(f"There is no model {name!r}. Choose from {', '.join(known)}.")
    return [family for family in FAMILIES if family.name in wanted]


def parsed_settings(items: Sequence[str]) -> Settings:
    """KEY=VALUE items, with each value as the number, tuple or constant that it spells, or else as text."""
    words = {"true": True, "false": False, "none": None, "inf": float("inf")}
    settings = {}
    for item in items:
        key, is_pair, text = (part.strip() for part in item.partition("="))
        if not (key and is_pair):
            raise UsageError(f"--set takes KEY=VALUE, such as max_depth=5 or svm.C=10; not {item!r}.")
        try:
            settings[key] = words[text.lower()] if text.lower() in words else ast.literal_eval(text)
        except (ValueError, SyntaxError):
            settings[key] = text
    return settings


def parameters_of(estimator: str) -> Sequence[str]:
    return list(inspect.signature(getattr(leastwise, estimator)).parameters)


def _with_settings(candidates: list[Candidate], given: Mapping[str, Any]) -> list[Candidate]:
    """KEY sets that parameter wherever there is one, and FAMILY.KEY in one family. It is then not tuned."""
    for key, value in given.items():
        prefix, _, name = key.rpartition(".")
        among = [one for one in candidates if not prefix or one.family in _named([prefix])]
        if not among:
            raise UsageError(f"--set {key} is for a model that is not being tried. Add --model {prefix}.")
        having = [one for one in among if name in parameters_of(one.estimator)]
        if not having:
            names = sorted({name for one in among for name in parameters_of(one.estimator)})
            raise UsageError(f"No model being tried has a setting {name!r}. They have {', '.join(names)}.")
        candidates = [
            replace(
                one, settings=one.settings | {name: value}, shown=tuple(dict.fromkeys((*one.shown, name)))
            )
            if one in having
            else one
            for one in candidates
        ]
    return list({(one.family.name, repr(one.settings)): one for one in candidates}.values())


def candidates_for(
    shape: Shape, weighted: bool, models: str | Sequence[str] | None, settings: Mapping[str, Any]
) -> tuple[list[Candidate], dict[str, str]]:
    """The candidates, simplest first; and for each usual family that is left out, the reason."""
    asked = _named([name for name in as_tuple(models) if name != "auto"])
    slow = max(_SLOW_SECONDS, _USUAL_SLOWNESS * _named(["tree"])[0].seconds(shape))
    candidates, skipped = [], {}
    for family in asked or [family for family in FAMILIES if family.by_default]:
        if not family.titles[shape.classes > 0]:
            if asked:
                raise UsageError(f"--model {family.name} predicts classes, and this target is a number.")
            continue
        reason = "cannot weight its rows" if weighted and not family.takes_weights else ""
        if reason and asked:
            raise UsageError(f"--model {family.name} {reason}. Leave out --weight, or choose another model.")
        seconds = family.seconds(shape)
        reason = (
            reason or family.unsuited(shape) or ("too slow for so large a table" if seconds > slow else "")
        )
        if reason and not asked:
            skipped[family.name] = reason
            continue
        candidates += [
            Candidate(family, name, fixed | tuned, tuple(tuned), family.encoding(shape), seconds)
            for name, tuned, fixed in family.ladder(shape)
        ]
    return _with_settings(candidates, settings), skipped
