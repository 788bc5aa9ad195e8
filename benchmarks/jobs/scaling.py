"""Scalers: fitting and transforming in one call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks import synthetic
from benchmarks.job import Contender, Job, imported, usual


def fit_transforms(path: str) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        kind = imported(path)
        return lambda: kind().fit_transform(data[0])

    return prepare


def distance_from_standard(scaled: Any, data: Any) -> float:
    """1 plus the worst error in a column's mean or deviation."""
    scaled = scaled.astype(np.float64)
    return 1 + max(np.abs(scaled.mean(axis=0)).max(), np.abs(scaled.std(axis=0) - 1).max())


def distance_from_unit_range(scaled: Any, data: Any) -> float:
    return 1 + float(max(np.abs(scaled.min(axis=0)).max(), np.abs(scaled.max(axis=0) - 1).max()))


def jobs(suffix: str, n: int, p: int, target: float = 1, **layout: Any) -> list[Job]:
    def data() -> tuple[Any]:
        return (np.asarray(synthetic.unscaled(synthetic.linear(n, p)[0]), **layout),)

    about = " ".join([f"{n:,} × {p:,}", *map(str, layout.values())])
    kinds = [
        ("standard", "StandardScaler", distance_from_standard),
        ("minmax", "MinMaxScaler", distance_from_unit_range),
    ]
    return [
        Job(
            f"scale-{name}{suffix}",
            about,
            data,
            usual("preprocessing", kind, intelex=False, action=fit_transforms),
            loss,
            target,
        )
        for name, kind, loss in kinds
    ]


JOBS = [
    *jobs("", 500_000, 50, 3),
    *jobs("-columns", 500_000, 20, order="F", dtype="float32"),
    *jobs("-small", 100, 10),
]
