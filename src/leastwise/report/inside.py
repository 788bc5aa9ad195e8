"""The inside of a model that can be read: its coefficients and their tests, its tree, or its descent."""

from functools import partial
from typing import Any

import numpy as np

import leastwise
from leastwise.learners.linear.summary import Summary
from leastwise.report.document import Block, Grid, Listing, Picture, Section, Text
from leastwise.report.numbers import figure, p_value, percent
from leastwise.report.scores import drawing
from leastwise.workflow.supervised.descent import Descent
from leastwise.workflow.supervised.explanation import Coefficients
from leastwise.workflow.supervised.model import TrainedModel

_BRIEF, _MOST_TERMS, _MOST_OUTPUTS = 20, 150, 10
_NO_TESTS = {
    "penalty": "A penalty pulls coefficients towards zero by an unknown amount, so there are no p-values. "
    "For those, use --model linear.",
    "descent": "Descent stops near the best fit, not at it, so there are no p-values. Use --model linear.",
    "linear": "There are no p-values: they need more rows than terms, classes that are not separated, no "
    "penalty, and no guessed labels.",
}
_STATISTICS = {
    "r_squared": "R²",
    "adjusted_r_squared": "adjusted R²",
    "residual_std_error": "residual standard error",
    "f_statistic": "F",
    "pseudo_r_squared": "McFadden's R²",
    "likelihood_ratio": "likelihood ratio",
    "aic": "AIC",
    "bic": "BIC",
}


def _meaning(model: TrainedModel) -> str:
    target = model.target
    if target.labels:
        of = f"the log-odds of “{target.labels[1]}”" if target.is_binary else "a class's log-odds"
    else:
        of = {None: "{}", 0.0: "log({})"}.get(target.log_shift, "log({} + 1)").format(target.name)
    said = f"Each is the change in {of} for one more unit of its term, all else equal."
    if references := [f"{column} = {level}" for (column, _), level in model.recipe.references.items()]:
        rest = " and so on" if references[12:] else ""
        said += f" Levels are compared with {', '.join(references[:12])}{rest}."
    return said


def _slopes(model: TrainedModel, coefficients: Coefficients) -> list[Block]:
    outputs, terms, slopes, intercepts, order = coefficients
    used = [j for j in order if slopes[:, j].any()]
    columns = slice(_MOST_OUTPUTS)
    rows = [[terms[j], *(figure(slope, 4) for slope in slopes[columns, j])] for j in used[:_BRIEF]]
    rows.append(["intercept", *(figure(intercept, 4) for intercept in intercepts[columns])])
    said = _meaning(model)
    if len(used) > _BRIEF or len(outputs) > _MOST_OUTPUTS:
        said += f" These are the strongest of {len(used):,} terms; --json gives them all."
    if len(used) < len(terms):
        said += f" The penalty set {len(terms) - len(used):,} to zero."
    blocks: list[Block] = [
        Grid(["Term", *(outputs[columns] if outputs[1:] else ["Coefficient"])], rows),
        Text(said, True),
    ]
    return [*blocks, Text(_NO_TESTS.get(model.family, _NO_TESTS["penalty"]), quiet=True)]


def _tests(model: TrainedModel, summary: Summary) -> list[Section]:
    odds, shown = summary.odds_ratio, range(min(len(summary.terms), _MOST_TERMS))
    level = percent(summary.confidence, 0)
    columns: dict[str, Any] = {
        "Estimate": (summary.estimate, lambda value: figure(value, 4)),
        "Std. error": (summary.standard_error, figure),
        summary.test: (summary.statistic, lambda value: "–" if np.isnan(value) else figure(round(value, 2))),
        "p": (summary.p_value, p_value),
        f"{level} low": (summary.low, figure),
        f"{level} high": (summary.high, figure),
        "Odds ratio": (odds, figure),
        "Robust error": (summary.robust_standard_error, figure),
        "Robust p": (summary.robust_p_value, p_value),
        "VIF": (summary.variance_inflation, lambda value: figure(value, 2)),
    }
    columns = {name: column for name, column in columns.items() if column[0] is not None}
    rows = [[summary.terms[j], *(form(values[j]) for values, form in columns.values())] for j in shown]
    statistics = summary.statistics
    overall = [
        f"{title} {figure(statistics[name], 4)}" for name, title in _STATISTICS.items() if name in statistics
    ]
    chance = statistics.get("f_p_value", statistics.get("likelihood_ratio_p_value", np.nan))
    said = [_meaning(model), "Robust errors allow for uneven spread. All tests take rows to be independent."]
    if len(model.target.labels) > 2:
        said.insert(1, f"Each class is compared with “{model.target.labels[0]}”.")
    if len(summary.terms) > len(shown):
        said.append(f"Only the first {_MOST_TERMS} terms are shown; --json gives them all.")
    blocks: list[Block] = [Grid(["Term", *columns], rows), Text(" ".join(said), quiet=True)]
    if summary.groups:
        tests = [
            [one.name, str(one.df), figure(one.statistic), p_value(one.p_value)] for one in summary.groups
        ]
        blocks.append(Grid(["Category as a whole", "df", "F" if summary.test == "t" else "χ²", "p"], tests))
    blocks.append(
        Text(f"On the training rows: {', '.join(overall)}. Against no terms at all, p is {p_value(chance)}.")
    )
    return [Section("Coefficients", blocks, detail=len(rows) > 2 * _BRIEF)]


def _tree(model: TrainedModel) -> list[Section]:
    names: dict[str, Any] = {
        "feature_names": [feature.name for feature in model.recipe.features],
        "class_names": model.target.labels or None,
        "level_names": model.recipe.code_labels,
    }

    def draw(ax: Any) -> None:
        from leastwise.plot.tree_diagram import tree

        tree(model.predictor.model, ax, **names)

    top = Picture(draw, "Its first questions", size="whole")
    rules = leastwise.export_text(model.predictor.model, **names)
    said = "Values are logarithms." if model.target.log_shift is not None else ""
    if model.target.labels:
        said = (
            "Shares are those of the training rows. Predictions calibrate them, and then apply the threshold."
        )
    return [
        Section(
            "The tree", [top, Listing(rules.rstrip()), *[Text(said, quiet=True)] * bool(said)], detail=True
        )
    ]


def _descent(descent: Descent | None) -> list[Section]:
    if descent is None:
        return []
    blocks: list[Block] = [
        Text(descent.verdict),
        Picture(
            partial(drawing, "descent_cost", descent), "Cost", "It falls, and levels off at the best fit."
        ),
    ]
    if descent.terms:
        caption = "The steps of the two strongest coefficients, ending at the star."
        blocks.append(Picture(partial(drawing, "descent_path", descent), "Error surface", caption))
    return [Section("The descent", blocks)]


def inside_sections(model: TrainedModel) -> list[Section]:
    if model.inference is not None:
        return _tests(model, model.inference)
    if (coefficients := model.coefficients) is not None:
        return [Section("Coefficients", _slopes(model, coefficients)), *_descent(model.descent)]
    return _tree(model) if getattr(model.predictor.model, "n_trees", 0) == 1 else []
