"""What a careful statistician would look for before trusting a model, each with its remedy."""

from collections.abc import Callable, Iterator

import numpy as np

from leastwise.learners.linear.summary import Summary
from leastwise.record import Integers
from leastwise.tables.findings import counted, listed, quoted, row_list
from leastwise.workflow.numbers import figure
from leastwise.workflow.supervised.copies import Copies
from leastwise.workflow.supervised.metrics import Outcomes, metric_named
from leastwise.workflow.supervised.model import Concern
from leastwise.workflow.supervised.problem import Problem
from leastwise.workflow.supervised.scorecard import Scorecard, improvement
from leastwise.workflow.supervised.target import Target

_FEW_ROWS, _FEW_OF_A_CLASS, _SMALL_SHARE = 50, 20, 0.1
_COOKS_DISTANCE = 0.5


def score_concerns(card: Scorecard, target: Target) -> Iterator[Concern]:
    """What can be told from scores alone, and so also of a saved model on new rows."""
    metric = metric_named(None, target)
    if not card.beats_baseline:
        guess = "each class's usual share" if target.labels else "the average"
        score = card[metric.name]
        yield Concern(
            "baseline",
            "serious",
            f"{'Not clearly' if score.value < 0.9 * score.baseline else 'No'} better than the baseline",
            f"{metric.title} is {figure(score.value)}, and guessing {guess} gives {figure(score.baseline)}. "
            "These rows do not show that the model knows anything more.",
            "Do not rely on it. Check the target, and look for more telling columns or more rows.",
        )
    elif target.is_binary and card["recall"].value < 0.5 and target.threshold >= 0.5:
        yield Concern(
            "threshold",
            "caution",
            f"Most {quoted(target.labels[1])} rows are missed",
            f"At a threshold of {target.threshold:g} the model finds {card['recall'].value:.0%} of them, "
            "however good its accuracy looks.",
            "If a miss costs more than a false alarm, say how much, as in --cost fn=5,fp=1.",
        )


def error_concerns(outcomes: Outcomes, rows: Integers, target: Target) -> Iterator[Concern]:
    """Patterns in the held-out errors of a regression. `rows` are their numbers in the file."""
    truth, predicted, weight, _ = outcomes
    if target.labels or len(truth) < _FEW_ROWS:
        return
    n, errors = len(truth), np.abs(truth - predicted)
    if errors.max() <= 1e-6 * np.std(truth):
        return
    lowest, _, highest = (one.mean() for one in np.array_split(errors[np.argsort(predicted)], 3))
    if highest > (1.8 + 8 / n**0.5) * lowest > 0 and target.log_shift is None:
        yield Concern(
            "growing errors",
            "caution",
            "Errors grow with the target",
            f"They are {highest / lowest:.1f} times as large in the top third of predictions as in the "
            "bottom third, so one overall figure overstates small errors and understates large ones.",
            "Use predict --interval 0.9, which allows for it"
            + (", and try --log-target." if truth.min() >= 0 else "."),
        )
    squares = weight * np.square(errors / errors.max())
    worst = np.argsort(-squares, kind="stable")[: int(np.clip(n // 100, 1, 5))]
    if (share := squares[worst].sum() / squares.sum()) > 0.3 + 5 / n:
        worst = worst[squares[worst] > squares[worst[0]] / 20]
        share = squares[worst].sum() / squares.sum()
        yield Concern(
            "influential rows",
            "caution",
            "A few rows dominate the error",
            f"{share:.0%} of the squared error comes from {row_list(rows[worst])}.",
            "Check for mistakes there. If there are none, MAE describes the usual error better than RMSE.",
        )


def _class_concerns(problem: Problem) -> Iterator[Concern]:
    labels = problem.target.labels
    counts = np.bincount(problem.y, minlength=len(labels))
    is_rare = (counts < _SMALL_SHARE * 2 * counts.mean()) | (
        (counts < _FEW_OF_A_CLASS) & (counts < counts.mean() / 2)
    )
    rare = [k for k in np.argsort(counts, kind="stable") if is_rare[k]]
    if rare:
        sizes = ", ".join(f"{quoted(labels[k])} has {counted(counts[k], 'row')}" for k in rare[:5])
        yield Concern(
            "rare classes",
            "caution",
            "Some classes are rare" if rare[1:] else "One class is rare",
            f"Of {len(problem):,} rows, {sizes}. Accuracy hardly notices mistakes on so few.",
            "Go by recall and precision. More rows of a rare class, or merging it with another, would help.",
        )


def _copy_concerns(problem: Problem, copies: Copies) -> Iterator[Concern]:
    if copies.repeats < 0.02 * len(problem) or problem.cases.time is not None:
        return
    share = copies.repeats / len(problem)
    repeat = f"An earlier row's columns are repeated in {counted(copies.repeats, 'row')} ({share:.0%})."
    if copies.sets is not None:
        text = f"{repeat} Copies were kept in one fold, so that they do not flatter the scores."
        fix = "If they are there by mistake, remove them: each counts again in the fit."
    else:
        text = (
            f"{repeat} With so few possible values that can be chance, so they may fall in different folds."
        )
        fix = "If they are the same cases recorded again, remove them, or name their identifier with --group."
    yield Concern("duplicates", "caution", "Some rows are duplicates", text, fix)


def data_concerns(problem: Problem, copies: Copies, dates: list[str]) -> Iterator[Concern]:
    yield from _copy_concerns(problem, copies)
    if problem.target.labels:
        yield from _class_concerns(problem)
    if len(problem) < _FEW_ROWS:
        yield Concern(
            "few rows",
            "caution",
            "There are few rows",
            f"With {len(problem)} rows the scores are rough, and their intervals may be too narrow.",
            "Treat the model as a first look, and gather more.",
        )
    if dates and problem.cases.time is None:
        yield Concern(
            "time",
            "caution",
            "Rows have dates, and folds ignored them",
            "Rows were scored by models that had seen later ones. That flatters a forecast.",
            f"If you will predict the future, train again with --time {quoted(dates[0])}.",
            tuple(dates),
        )


def inference_concerns(summary: Summary, row_numbers: Callable[[Integers], Integers]) -> Iterator[Concern]:
    if summary.aliased:
        yield Concern(
            "aliased",
            "caution",
            "Some effects cannot be told apart",
            f"{listed(summary.aliased, 6)} are exact combinations of each other, so they have no tests.",
            "Leave out one column of each such set with --drop.",
        )
    if summary.influential_rows is not None and summary.cooks_distance is not None:
        strong = summary.influential_rows[summary.cooks_distance > _COOKS_DISTANCE]
        if len(strong) and summary.statistics.get("r_squared", 0) < 1 - 1e-12:
            yield Concern(
                "influential rows",
                "caution",
                "A few rows steer the fit",
                f"The coefficients would move noticeably without {row_list(row_numbers(strong))} "
                f"(Cook's distance up to {summary.cooks_distance.max():,.1f}).",
                "Check for mistakes there, and see whether your conclusions hold without them.",
            )


def fit_concerns(separating: list[str], cautions: tuple[str, ...]) -> Iterator[Concern]:
    if separating:
        yield Concern(
            "separation",
            "serious",
            "Some terms separate the classes",
            f"{listed(separating, 5)} settle the class of some rows outright, so their coefficients have no "
            "finite best value, and there are no tests.",
            "Use --model ridge, or --drop those columns or merge their rare levels.",
        )
    else:
        for caution in cautions:
            yield Concern("fit", "caution", "The fit gave a warning", caution, "Change a setting with --set.")


def unlabelled_concern(with_them: Outcomes, without: Outcomes, problem: Problem) -> Concern:
    """Whether self-training helped, by the same held-out labelled rows."""
    metric, target = metric_named(None, problem.target), problem.target
    _, low, high = improvement(with_them, without, target)
    now, before = (metric.measure(outcomes, target).value for outcomes in (with_them, without))
    verdict = "helped" if low > 0 else "did harm" if high < 0 else "made no clear difference"
    return Concern(
        "unlabelled",
        "good" if low > 0 else "caution",
        f"The unlabelled rows {verdict}",
        f"On held-out labelled rows, {metric.title} is {figure(now, 4)} with the {len(problem.unlabelled):,} "
        f"unlabelled rows and {figure(before, 4)} without them.",
        "" if low > 0 else "Train without --use-unlabelled.",
    )
