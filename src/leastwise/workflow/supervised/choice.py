"""Choosing among candidates by their predictions of held-out rows."""

import math
from collections.abc import Container, Iterable
from typing import NamedTuple

import numpy as np

from leastwise.record import Array, Floats, Integers
from leastwise.workflow.supervised.calibration import Calibration, Freedom, calibration_of
from leastwise.workflow.supervised.candidates import Candidate
from leastwise.workflow.supervised.folds import Plan
from leastwise.workflow.supervised.metrics import Estimate, Metric, Outcomes
from leastwise.workflow.supervised.problem import Problem

PRACTICALLY_EQUAL = 0.01  # a share of the least loss
WITHIN_NOISE = 0.02  # the most that is forgiven for being within one standard error
_NEGLIGIBLE = 1e-6  # as a share of the target's spread: all models this exact are equally good


class Standing(NamedTuple):
    candidate: Candidate
    calibration: Calibration
    loss: Estimate


class Judge:
    """Scores raw predictions of some held-out rows, after calibrating them there."""

    def __init__(self, problem: Problem, plan: Plan, metric: Metric, rows: Integers) -> None:
        self.target, self.metric = problem.target, metric
        self.truth, self.weight = problem.y[rows], problem.cases.weights[rows]
        self.cluster, self.distinct = plan.cluster[rows], int(np.count_nonzero(np.bincount(rows)))
        self.negligible = _NEGLIGIBLE * (1.0 if self.target.labels else float(np.std(self.truth)))

    def outcomes(self, predicted: Floats) -> Outcomes:
        return Outcomes(self.truth, predicted, self.weight, self.cluster)

    def calibration(self, raw: Floats, freedom: Freedom) -> Calibration:
        if self.metric.name == "mae":  # which is least at the median, where a log target already aims
            return Calibration.none(self.target)
        return calibration_of(raw, self.truth, self.weight, self.target, self.distinct, freedom)

    def standing(self, candidate: Candidate, raw: Floats, freedom: Freedom) -> Standing:
        calibration = self.calibration(raw, freedom)
        loss = self.metric.loss(self.outcomes(calibration.apply(raw, self.target)), self.target)
        value = math.inf if math.isnan(loss.value) else max(loss.value, self.negligible)
        return Standing(candidate, calibration, loss._replace(value=value))

    def trails(self, one: Standing, best: Standing, share: float, errors: float) -> bool:
        """Whether a loss exceeds the best by both this share of it and so many paired standard errors."""
        if math.isinf(one.loss.value):
            return math.isfinite(best.loss.value)
        gap = one.loss.minus(best.loss)
        return gap.value > share * best.loss.value and (
            not errors or gap.value > errors * gap.error(self.cluster)
        )

    def choose(self, standings: list[Standing]) -> Standing:
        """The simplest family whose loss is practically the least, at its best setting."""
        best = least(standings)
        return next(
            one
            for one in leaders(standings)
            if not (self.trails(one, best, PRACTICALLY_EQUAL, 1) or self.trails(one, best, WITHIN_NOISE, 0))
        )


def least(standings: Iterable[Standing]) -> Standing:
    return min(standings, key=lambda one: one.loss.value)


def leaders(standings: list[Standing]) -> list[Standing]:
    """The best of each family, in the order given."""
    families = dict.fromkeys(one.candidate.family for one in standings)
    return [least(one for one in standings if one.candidate.family is family) for family in families]


class Evidence:
    """Each candidate's raw predictions in the first so many trials."""

    def __init__(self, problem: Problem, plan: Plan, metric: Metric) -> None:
        self.problem, self.plan, self.metric = problem, plan, metric
        self.raw: dict[Candidate, list[Floats]] = {}
        self.separated: set[Candidate] = set()

    def is_unpenalised(self, candidate: Candidate) -> bool:
        return candidate.family.name == "linear" and candidate not in self.separated

    def freedom(self, candidate: Candidate) -> Freedom:
        """A linear model must stay one. With no penalty it is left as fitted, so as to match its tests."""
        if self.is_unpenalised(candidate):
            return "none"
        return "straight" if candidate.family.is_linear or candidate.estimator == "LinearSVC" else "bent"

    def judge(self, trials: list[int], allowed: Array | None = None) -> Judge:
        rows = np.concatenate([self.plan.trials[t].test for t in trials])
        return Judge(self.problem, self.plan, self.metric, rows if allowed is None else rows[allowed[rows]])

    def standings(
        self, trials: list[int], allowed: Array | None = None, among: Container[Candidate] | None = None
    ) -> tuple[Judge, list[Standing]]:
        """How those who ran these trials did on their held-out rows; only on `allowed` rows, if given."""
        judge, rows = self.judge(trials, allowed), np.concatenate([self.plan.trials[t].test for t in trials])
        used = slice(None) if allowed is None else allowed[rows]
        return judge, [
            judge.standing(candidate, np.concatenate([raw[t] for t in trials])[used], self.freedom(candidate))
            for candidate, raw in self.raw.items()
            if len(raw) > max(trials) and (among is None or candidate in among)
        ]

    @property
    def rounds(self) -> int:
        return max(map(len, self.raw.values()))

    def choice_without(self, test: Integers) -> Standing | None:
        """The choice made knowing nothing of these rows, nor of later ones; None if no trial serves."""
        allowed = np.ones(len(self.problem), bool)
        allowed[test] = False
        if (time := self.problem.cases.time) is not None:
            allowed &= time < time[test].min()
        trials = [
            t
            for t, trial in enumerate(self.plan.trials[: self.rounds])
            if allowed[trial.train].all() and allowed[trial.test].any()
        ]
        if not trials:
            return None
        judge, standings = self.standings(trials, allowed)
        return judge.choose(standings)
