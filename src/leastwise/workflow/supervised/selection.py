"""Choosing a model and scoring that choice. Nothing here fits the model that is saved."""

from typing import NamedTuple

import numpy as np

from leastwise.tables.findings import counted
from leastwise.workflow.result import Progress
from leastwise.workflow.supervised.assessment import Assessment, assess
from leastwise.workflow.supervised.candidates import Candidate
from leastwise.workflow.supervised.choice import Evidence
from leastwise.workflow.supervised.clock import Clock
from leastwise.workflow.supervised.comparison import comparison_of
from leastwise.workflow.supervised.copies import Copies, copies_in
from leastwise.workflow.supervised.explanation import Importance
from leastwise.workflow.supervised.folds import plan_of
from leastwise.workflow.supervised.importance import Shuffles
from leastwise.workflow.supervised.metrics import Metric
from leastwise.workflow.supervised.model import Entry
from leastwise.workflow.supervised.problem import Problem
from leastwise.workflow.supervised.race import Race


class Selection(NamedTuple):
    """The candidate to fit, and what held-out rows say of it. `testable` means that it has p-values."""

    kept: Candidate
    testable: bool
    held_out: Assessment
    importances: tuple[Importance, ...]
    comparison: tuple[Entry, ...]
    trial_rows: int
    validation: str
    copies: Copies


def _stage(progress: Progress, start: float, end: float) -> Progress:
    return lambda doing, done: progress(doing, start + (end - start) * (done or 0.0))


def select(
    problem: Problem,
    candidates: list[Candidate],
    skipped: dict[str, str],
    metric: Metric,
    *,
    columns: list[str],
    clock: Clock,
    seed: int,
    progress: Progress,
) -> Selection:
    """`columns` are those that a model can use, and `skipped` says why some families are not candidates."""
    random = np.random.default_rng(seed)
    copies = copies_in(problem.cases.features.select(*columns), random)
    plan = plan_of(problem, copies, random)
    evidence = Evidence(problem, plan, metric)
    race = Race(evidence, candidates, clock, seed)
    race.run(_stage(progress, 0.0, 0.65))
    judge, standings = evidence.standings(list(range(evidence.rounds)))
    chosen = judge.choose(standings)
    kept, shuffles = chosen.candidate, Shuffles(problem, plan, random)
    held_out = assess(evidence, kept, shuffles, clock, race.seconds[kept], seed, _stage(progress, 0.65, 0.9))
    validation, folds = plan.description, int(held_out.fold.max()) + 1
    if folds < len(plan.scored):
        validation += f" (stopped after {counted(folds, 'fold')})"
    return Selection(
        kept=kept,
        testable=evidence.is_unpenalised(kept) and not problem.self_trains,
        held_out=held_out,
        importances=shuffles.importances(held_out.calibration),
        comparison=comparison_of(evidence, chosen, race.dropped | skipped),
        trial_rows=int(np.mean([len(trial.train) for trial in plan.trials[: evidence.rounds]])),
        validation=validation,
        copies=copies,
    )
