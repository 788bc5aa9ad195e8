"""The table of how each family did in the search."""

import math

import numpy as np

from leastwise.workflow.supervised.choice import Evidence, Standing, leaders, least
from leastwise.workflow.supervised.model import Entry


def comparison_of(evidence: Evidence, kept: Standing, reasons: dict[str, str]) -> tuple[Entry, ...]:
    """Finishers from the best down, then those that were dropped or never tried, then the baseline.

    A family that was dropped has its score from the trials that it ran.
    """
    problem, metric, trials = evidence.problem, evidence.metric, evidence.plan.trials[: evidence.rounds]
    entries: dict[str, Entry] = {}
    for rounds in sorted({len(raw) for raw in evidence.raw.values()}, reverse=True):
        others = [one for one in evidence.raw if one.family.name not in entries]
        judge, standings = evidence.standings(list(range(rounds)), among=others)
        for one in sorted(leaders(standings), key=lambda one: one.loss.value):
            name, raw = one.candidate.family.name, np.concatenate(evidence.raw[one.candidate][:rounds])
            score = metric.measure(judge.outcomes(one.calibration.apply(raw, problem.target)), problem.target)
            outcome = reasons.get(name, "") if rounds < evidence.rounds else ""
            if one.candidate is kept.candidate:
                outcome = "kept" if one is least(standings) else "kept: simpler, and practically as good"
            entries[name] = Entry(name, one.candidate.description, score.value, outcome)
    untried = [Entry(name, "", math.nan, why) for name, why in reasons.items() if name not in entries]
    guesses = [np.stack([problem.baseline(train)]).repeat(len(test), axis=0) for train, test in trials]
    outcomes = evidence.judge(list(range(len(trials)))).outcomes(np.concatenate(guesses))
    chance = 0.5 if metric.name == "auc" else metric.measure(outcomes, problem.target).value
    return *entries.values(), *untried, Entry("baseline", "", chance, "ignores every column")
