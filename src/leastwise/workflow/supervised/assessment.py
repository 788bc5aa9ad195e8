"""Scoring the whole procedure, choice included, on rows that had no part in it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.record import Floats, Integers
from leastwise.workflow.result import Progress
from leastwise.workflow.supervised.calibration import Calibration
from leastwise.workflow.supervised.candidates import Candidate
from leastwise.workflow.supervised.choice import Evidence, Judge
from leastwise.workflow.supervised.clock import Clock
from leastwise.workflow.supervised.fitting import Design
from leastwise.workflow.supervised.importance import Shuffles
from leastwise.workflow.supervised.metrics import Outcomes


class _Fold(NamedTuple):
    rows: Integers
    predicted: Floats  # by the candidate that was chosen without this fold
    labelled_only: Floats  # by the same, with no unlabelled rows
    baseline: Floats
    raw: Floats  # by the candidate that is kept


class Assessment(NamedTuple):
    """Held-out predictions of `rows`, which lie in the folds `fold`.

    `outcomes` come from whichever candidate was chosen without each fold, so the choice cannot flatter
    them. `own` come from the candidate that is kept, and serve for its `calibration` and intervals.
    `calibrate` does for other raw predictions of these rows what was done for those.
    """

    rows: Integers
    fold: Integers
    outcomes: Outcomes
    labelled_only: Outcomes
    baseline: Outcomes
    own: Outcomes
    calibration: Calibration
    calibrate: Callable[[Floats], Calibration]


def assess(
    evidence: Evidence,
    kept: Candidate,
    shuffles: Shuffles,
    clock: Clock,
    seconds: float,
    seed: int,
    progress: Progress,
) -> Assessment:
    """Scores at least one fold, and all of them if time allows. `seconds` is how long one trial fit took."""
    problem, plan, target = evidence.problem, evidence.plan, evidence.problem.target
    folds: list[_Fold] = []

    def score(k: int) -> None:
        progress(f"Scoring the choice: fold {k + 1} of {len(plan.scored)}", k / len(plan.scored))
        train, test = plan.scored[k]
        choice = evidence.choice_without(test)
        if choice is None:
            return
        design, self_trains = Design(problem, train, test, seed), problem.self_trains
        fit, raw = design.held_out(kept, self_trains)
        chosen = raw if choice.candidate is kept else design.held_out(choice.candidate, self_trains)[1]
        plain = design.held_out(choice.candidate)[1] if self_trains else chosen
        predicted, labelled_only = (choice.calibration.apply(one, target) for one in (chosen, plain))
        if fit is not None:
            shuffles.add(fit, design.encoded(kept.encoding)[2], test)
        guess = np.broadcast_to(problem.baseline(train), predicted.shape)
        folds.append(_Fold(test, predicted, labelled_only, guess, raw))

    clock.insist(lambda: score(0))
    with clock.interruptible():
        for k in range(1, len(plan.scored)):
            if clock.allows(5 * seconds):
                score(k)

    joined = _Fold(*map(np.concatenate, zip(*folds, strict=True)))
    judge = Judge(problem, plan, evidence.metric, joined.rows)
    calibrate = partial(judge.calibration, freedom=evidence.freedom(kept))
    calibration = calibrate(joined.raw)
    return Assessment(
        rows=joined.rows,
        fold=np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds]),
        outcomes=judge.outcomes(joined.predicted),
        labelled_only=judge.outcomes(joined.labelled_only),
        baseline=judge.outcomes(joined.baseline),
        own=judge.outcomes(calibration.apply(joined.raw, target)),
        calibration=calibration,
        calibrate=calibrate,
    )
