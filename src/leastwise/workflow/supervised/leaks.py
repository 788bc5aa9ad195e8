"""Columns that give the target away, and columns that repeat each other."""

import shlex

import numpy as np
from scipy.stats import rankdata

from leastwise.record import Array, Floats
from leastwise.tables.findings import listed
from leastwise.tables.table import Column, Table
from leastwise.workflow.supervised.model import Concern

_MOST_ROWS, _MOST_NUMBERS = 20_000, 500
_DETERMINED = {"classes": 0.95, "number": 0.985}
_EXACT = 1e-5  # the share of variance that rounding might leave unexplained
_INFLATED = 10.0


def _determination(column: Column, y: Array, is_class: bool, random: np.random.Generator) -> float:
    """Near 1 if the target is any function of the column, and near 0 if it is independent of it.

    Rows are sorted by the column, and neighbours' targets are compared with those of random pairs, as in
    Chatterjee's coefficient. The rows are shuffled already, so ties fall at random.
    """
    keys = random.permutation(len(column.levels) + 1)[column.values] if column.coded else column.values
    ordered = y[np.argsort(keys, kind="stable")]
    if is_class:
        apart, by_chance = np.mean(ordered[1:] != ordered[:-1]), 1 - np.square(np.bincount(y) / len(y)).sum()
    else:
        apart, by_chance = np.mean(np.square(np.diff(ordered))), 2 * np.var(y)
    return float(1 - apart / by_chance) if by_chance > 0 else 0.0


def _standardised(columns: list[Array]) -> Floats:
    Z = np.column_stack(columns)
    Z = Z / np.nanmax(np.abs(Z), axis=0)
    Z = np.nan_to_num(Z - np.nanmean(Z, axis=0))
    return Z / np.linalg.norm(Z, axis=0)


def _formula(names: list[str], Z: Floats, y: Floats) -> list[str]:
    """The columns of which the target is an exact weighted sum, if there are any."""
    unit = _standardised([y])[:, 0]
    weights = np.linalg.lstsq(Z, unit, rcond=1e-8)[0]
    if np.square(unit - Z @ weights).sum() > _EXACT:
        return []
    return [name for name, weight in zip(names, weights, strict=True) if abs(weight) > 0.005]


def _inflated(names: list[str], Z: Floats) -> Concern | None:
    """A column's variance inflation factor is the diagonal of the inverse correlation matrix."""
    inflation = np.linalg.inv(Z.T @ Z + 1e-9 * np.eye(len(names))).diagonal()
    order = [j for j in np.argsort(-inflation, kind="stable") if inflation[j] > _INFLATED]
    if not order:
        return None
    found, worst = [names[j] for j in order], inflation[order[0]]
    degree = "exactly" if worst > 1e7 else f"closely (variance inflation up to {worst:,.0f})"
    return Concern(
        "collinearity",
        "caution",
        "Some columns repeat each other",
        f"{listed(found, 6)} can be worked out from other columns {degree}. Predictions do not suffer, "
        "but the credit that each of these gets is unreliable.",
        "To read effects one by one, keep one of each related set and --drop the rest.",
        tuple(found),
    )


def _leak(names: list[str], how: str) -> Concern:
    them, flag = "them" if len(names) > 1 else "it", shlex.quote(",".join(names[:8]))
    return Concern(
        "leak",
        "serious",
        f"{listed(names, 4)} may leak the target",
        f"{how} If that is because of how the data was recorded, the scores here will not hold in use.",
        f"Unless you will know {them} at the time of predicting, train again with --drop {flag}.",
        tuple(names),
    )


def column_concerns(features: Table, y: Array, is_class: bool, random: np.random.Generator) -> list[Concern]:
    """Leaks and collinearity among the columns that a model uses."""
    rows = random.permutation(len(y))[:_MOST_ROWS]
    features, y = features.take(rows), y[rows]
    if len(y) < 20 or y.min() == y.max():
        return []
    compared, enough = (y, _DETERMINED["classes"]) if is_class else (rankdata(y), _DETERMINED["number"])
    alone = [
        column.name
        for column in features.columns
        if column.kind != "text" and _determination(column, compared, is_class, random) > enough
    ]
    concerns = []
    if alone:
        concerns.append(_leak(alone, f"{'Each' if alone[1:] else 'It'} alone all but gives the answer."))
    numbers = [
        column
        for column in features.columns
        if column.kind == "number" and len(np.unique(column.values[~column.missing])) > 1
    ]
    if 1 < len(numbers) <= min(_MOST_NUMBERS, len(y) / 3):
        names, Z = [column.name for column in numbers], _standardised([column.values for column in numbers])
        parts = [] if is_class else _formula(names, Z, y)
        if set(parts) - set(alone):
            concerns.append(_leak(parts, "The target is exactly a weighted sum of these columns."))
        concerns += filter(None, [_inflated(names, Z)])
    return concerns
