"""The table of inference for a linear or logistic model."""

from typing import Any

import numpy as np

from leastwise.record import Floats, Integers, Record, require_array


class GroupTest(Record):
    """A Wald test that several coefficients, such as those of one category, are all zero."""

    name: str
    df: int
    statistic: float
    p_value: float


class Summary(Record):
    """One entry for each term, the intercept first. What the data cannot determine is NaN.

    `test` is "t" for least squares and "z" for logistic regression. With more than two classes, each
    term is the log-odds of a class against the first. `low` and `high` bound the interval at
    `confidence`. The robust entries and the influential rows are known only if the rows were given.
    """

    test: str
    confidence: float
    terms: tuple[str, ...]
    estimate: Floats
    standard_error: Floats
    statistic: Floats
    p_value: Floats
    low: Floats
    high: Floats
    variance_inflation: Floats
    aliased: tuple[str, ...]
    statistics: dict[str, float]
    groups: tuple[GroupTest, ...]
    robust_standard_error: Floats | None = None
    robust_p_value: Floats | None = None
    influential_rows: Integers | None = None
    cooks_distance: Floats | None = None

    @property
    def odds_ratio(self) -> Floats | None:
        return np.exp(np.minimum(self.estimate, 709.0)) if self.test == "z" else None

    def columns(self) -> dict[str, Floats]:
        found = {
            "estimate": self.estimate,
            "std_error": self.standard_error,
            self.test: self.statistic,
            "p_value": self.p_value,
            "low": self.low,
            "high": self.high,
            "odds_ratio": self.odds_ratio,
            "robust_std_error": self.robust_standard_error,
            "robust_p_value": self.robust_p_value,
            "vif": self.variance_inflation,
        }
        return {name: values for name, values in found.items() if values is not None}

    def to_frame(self) -> Any:
        """The terms as a Polars data frame."""
        import polars as pl

        return pl.DataFrame({"term": self.terms, **self.columns()})

    def __repr__(self) -> str:
        names = ["term", *(term if term.isprintable() else repr(term) for term in self.terms)]
        table = [[name.ljust(max(map(len, names))) for name in names]]
        for heading, values in self.columns().items():
            cells = [heading, *("" if np.isnan(value) else f"{value:.5g}" for value in values)]
            table.append([cell.rjust(max(map(len, cells))) for cell in cells])
        lines = ["  ".join(row).rstrip() for row in zip(*table, strict=True)]
        lines += ["", f"low and high bound a {100 * self.confidence:g}% confidence interval."]
        lines.append(", ".join(f"{name} = {value:.6g}" for name, value in self.statistics.items()))
        lines += [
            f"{group.name!r} as a whole: p = {group.p_value:.3g} on {group.df} df" for group in self.groups
        ]
        if self.aliased:
            lines.append(f"Aliased, so that their separate effects are unknown: {list(self.aliased)}")
        return "\n".join(lines)

    def check(self) -> None:
        for values in self.columns().values():
            require_array(values, np.float64, len(self.terms))
