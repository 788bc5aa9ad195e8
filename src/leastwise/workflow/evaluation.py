"""`evaluate`: score a saved model on labelled rows."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from leastwise.errors import DataError, UsageError
from leastwise.record import Floats
from leastwise.rows.source import Sums
from leastwise.tables.findings import Notes, counted, listed, quoted
from leastwise.tables.levels import MISSING, Levels
from leastwise.tables.options import ReadOptions
from leastwise.tables.recipe import Recipe
from leastwise.tables.schema import ColumnType, Schema
from leastwise.tables.streaming.sampling import Lottery
from leastwise.tables.streaming.source import Source, opened
from leastwise.tables.streaming.stream import Account
from leastwise.tables.table import Table
from leastwise.workflow.numbers import figure
from leastwise.workflow.result import Progress, Result, SavedModel, saved_model, unwatched
from leastwise.workflow.supervised.checks import score_concerns
from leastwise.workflow.supervised.intervals import USUAL_LEVEL
from leastwise.workflow.supervised.metrics import Outcomes
from leastwise.workflow.supervised.model import Concern, TrainedModel
from leastwise.workflow.supervised.problem import weights_in
from leastwise.workflow.supervised.scorecard import Scorecard, scorecard_of
from leastwise.workflow.supervised.target import Target
from leastwise.workflow.supervised.totals import made_exact, totals_of

LabelMap = Mapping[str, str] | Sequence[str]


class Evaluation(Result):
    """Scores on new rows, beside those that training `expected`.

    `coverage` is the share of true values inside their 90% intervals; NaN for classes.
    """

    view = "evaluate"

    source: str
    title: str
    target: Target
    scorecard: Scorecard
    expected: Scorecard
    coverage: float
    concerns: tuple[Concern, ...]
    notes: tuple[str, ...]

    def remarks(self) -> tuple[str, ...]:
        return self.notes


def parsed_label_map(given: LabelMap | None, target: Target) -> dict[str, str]:
    """A label may hold "=" itself, as in <=50K, so an item is cut where that leaves a known label."""
    if given and not target.labels:
        raise UsageError("--label-map applies only to a target with classes.")
    if isinstance(given, Mapping):
        return {str(old): str(new) for old, new in given.items()}
    found = {}
    for item in [given] if isinstance(given, str) else given or ():
        cuts = [(item[:at], item[at + 1 :]) for at, character in enumerate(item) if character == "="]
        known = Levels([new for _, new in cuts]).positions_in(target.labels) != MISSING
        if not known.any():
            raise UsageError(
                f"--label-map takes OLD=NEW, with NEW among {listed(target.labels, 30)}; not {quoted(item)}."
            )
        old, new = cuts[known.argmax()]
        found[old] = new
    return found


def labelled_schema(recipe: Recipe, target: Target, weight: ColumnType | None) -> Schema:
    return recipe.schema.including(target.type_to_read, *filter(None, [weight]))


def _outcomes_in(
    model: TrainedModel, table: Table, label_map: Mapping[str, str], weight: str | None
) -> tuple[Outcomes, Floats]:
    """For a piece's labelled rows: outcomes, which merge, and whether each 90% interval held (or NaN)."""
    target = model.target
    truth = target.values_in(table[target.name], label_map)
    weights = np.ones(len(table)) if weight is None else weights_in(table, weight)
    used = ~table[target.name].missing & (weights > 0)
    X, truth = model.recipe.apply(table.take(used)), truth[used]
    predicted, held = model.expected(X), np.full(len(truth), np.nan)
    if model.intervals is not None and np.isfinite(model.intervals.coverage):
        low, high = model.intervals.around(predicted, X, USUAL_LEVEL, target)
        held = 1.0 * ((low <= truth) & (truth <= high))
    return Outcomes(truth, predicted, weights[used], table.rows[used].astype(np.intp)), held


def scored(
    model: TrainedModel, source: Source, label_map: Mapping[str, str], weight: ColumnType | None
) -> tuple[Scorecard, float, Account]:
    """The scorecard, beside the guess that the training rows would have made, and the intervals' coverage."""
    target, guess = model.target, model.training.baseline
    stream = source.stream(labelled_schema(model.recipe, target, weight))
    stream.meter.begin("Scoring")
    most = stream.budget.sample_rows(len(target.labels))

    def tally(lottery: Lottery, number: int, table: Table) -> Sums:
        outcomes, held = _outcomes_in(model, table, label_map, weight.name if weight else None)
        drawn = outcomes.take(lottery.drawn(number, outcomes.cluster))
        return Sums([[drawn], held.sum(), *totals_of(outcomes, guess, target)])

    share = 1.0 if source.fits else most / stream.most_rows
    (drawn, held, *totals), account = stream.survey(
        partial(tally, Lottery.of(stream, share, 0)), model.surprises
    )
    if share < 1 and 0 < 2 * (n_rows := totals[0]) < stream.most_rows:  # few rows have a target
        drawn = stream.survey(partial(tally, Lottery.of(stream, most / n_rows, 0)))[0][0]
    if not (n_rows := totals[0]):
        raise DataError(f"{source.name} has no row with a value of {quoted(target.name)} to compare with.")
    outcomes = Outcomes(*map(np.concatenate, zip(*drawn, strict=True)))
    outcomes = outcomes._replace(cluster=np.arange(len(outcomes.truth)))
    baseline = outcomes._replace(predicted=np.broadcast_to(guess, outcomes.predicted.shape))
    card, notes = scorecard_of(outcomes, baseline, target), []
    if card.rows < n_rows:
        sampled = "AUC, the plots" if target.labels else "The plots"
        notes.append(f"{sampled} and the widths of intervals come from a random {card.rows:,} of the rows.")
        card = made_exact(card, Sums(totals), guess, target)
    if n_rows < account.n_rows:
        notes.append(f"Left out {counted(account.n_rows - n_rows, 'row')} with no target or no weight.")
    return card, float(held / n_rows), account._replace(notes=account.notes.merge(Notes.of(notes)))


def _decline(card: Scorecard, model: TrainedModel) -> list[Concern]:
    name, title = ("log_loss", "Log loss") if model.target.labels else ("rmse", "RMSE")
    now, then = card[name], model.scorecard[name]
    if not now.low > max(then.high, 1e-6 * then.baseline):
        return []
    text = f"{title} is {figure(now.value)} here and was {figure(then.value)} in training: more than chance."
    fix = "These rows differ from the training rows. Look at the notes on them, or train on rows like these."
    return [Concern("decline", "serious", "Worse than in training", text, fix)]


def evaluate(
    model: SavedModel | str | os.PathLike[str],
    data: Any,
    *,
    label_map: LabelMap | None = None,
    weight: str | None = None,
    threshold: float | None = None,
    cost: str | Mapping[str, float] | None = None,
    reading: ReadOptions | None = None,
    memory: str | float | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = unwatched,
) -> Evaluation:
    """Score a model from `train`, or the one in a file, on a table that has its target column.

    label_map: the model's label for each one that `data` spells differently.
    weight: a column of row weights.
    threshold, cost: for two classes, replace the saved rule for choosing between them.
    memory, scheduler, workers: a limit such as "2GB" within which to stream; the address of a Dask cluster
        to use; or a number of local workers to start.
    """
    found = saved_model(model)
    if not isinstance(found, TrainedModel):
        raise UsageError("Only a model made by `leastwise train` has a target to be scored against.")
    found = found.adjusted(threshold=threshold, cost=cost)
    labels = parsed_label_map(label_map, found.target)
    weight_type = None if weight is None else ColumnType(weight, "number")
    with opened(
        data, reading, memory=memory, scheduler=scheduler, workers=workers, progress=progress
    ) as source:
        card, coverage, account = scored(found, source, labels, weight_type)
    notes = list(account.remarks())
    if weight is None and found.training.weight is not None:
        notes.append(f"Rows count equally here. Training had --weight {quoted(found.training.weight.name)}.")
    concerns = (*_decline(card, found), *score_concerns(card, found.target))
    return Evaluation(
        source.name, found.title, found.target, card, found.scorecard, coverage, concerns, tuple(notes)
    )
