"""Fitted Q-iteration (Ernst, Geurts and Wehenkel, 2005): a policy from logged transitions."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from leastwise.errors import DataError
from leastwise.learners import inputs, trees
from leastwise.learners.estimator import Estimator, fitting
from leastwise.learners.parameters import FRACTION, NONE, Rule, integer, seed_from
from leastwise.learners.reinforcement.transitions import as_states, column_names, done_flags, split_table
from leastwise.record import Array, Floats, require


def _values(estimators: list[Any], states: Floats) -> Floats:
    return np.column_stack([estimator.predict(states) for estimator in estimators])


class FittedQIteration(Estimator):
    """Learns Q(s, a) by repeated regression, with one `estimator` (by default a forest) for each action.

    Each round fits to the targets r + γ·max Q(s′, ·), or r alone where the episode is done, and so looks
    one step further ahead. It ends when no target moves by more than `tol` times the largest, or after
    `max_iter` rounds. Every round has the same seed, so that the regressor's noise does not keep it going.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": NONE
        | Rule(lambda value: hasattr(value, "predict") and not is_classifier(value), "a regressor"),
        "gamma": FRACTION,
        "max_iter": integer(1),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        gamma: float = 0.99,
        max_iter: int = 200,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.gamma = gamma
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return "estimators_" in self.__dict__

    def _seeded_regressor(self) -> Any:
        given = (
            trees.RandomForestRegressor(20, min_samples_leaf=5) if self.estimator is None else self.estimator
        )
        seed, parameters = seed_from(self.random_state), given.get_params()
        unseeded = [name for name in parameters if name.endswith("random_state") and parameters[name] is None]
        return clone(given).set_params(**dict.fromkeys(unseeded, seed))

    @fitting
    def fit(
        self, states: Any, actions: Any = None, rewards: Any = None, next_states: Any = None, done: Any = None
    ) -> Self:
        """Learn from five arrays with a row for each transition, or from one table that holds them.

        A state is a number or a row of numbers, and an action any label. `done` marks termination; it
        must be false where an episode was merely cut short. The table's columns are `action`, `reward`,
        `done`, and `NAME` with `next_NAME` for each part of the state.
        """
        names = column_names(states)
        if actions is None:
            names, (states, actions, rewards, next_states, done) = split_table(states)
        elif rewards is None or next_states is None or done is None:
            raise DataError("Pass all of states, actions, rewards, next_states and done, or one table.")
        twins = names if set(names) == set(column_names(next_states)) else None
        X, after = (
            np.atleast_1d(as_states(states, names, "states")),
            as_states(next_states, twins, "next states"),
        )
        if X.shape != after.shape or X.size == 0:
            raise DataError(
                f"states and next_states must have one shape, and rows. Got {X.shape} and {after.shape}."
            )
        X, after = X.reshape(len(X), -1), after.reshape(len(X), -1)
        self.actions_, codes = inputs.class_codes(self, actions, len(X))
        rewards, going = inputs.numeric_targets(self, rewards, len(X)), ~done_flags(done, len(X))
        self.state_names_, self.n_features_in_ = names, X.shape[1]
        self._iterate(X, codes, rewards, after[going], going)
        return self

    def _iterate(self, X: Floats, codes: Array, rewards: Floats, after: Floats, going: Array) -> None:
        regressor, targets, history = self._seeded_regressor(), rewards, []
        groups = [np.flatnonzero(codes == code) for code in range(len(self.actions_))]
        tables = [X[rows] for rows in groups]
        distinct, place = np.unique(after, axis=0, return_inverse=True)
        for _ in range(self.max_iter):
            self.estimators_ = [
                clone(regressor).fit(table, targets[rows]) for table, rows in zip(tables, groups, strict=True)
            ]
            before, targets = targets, rewards.copy()
            if len(distinct):
                targets[going] += self.gamma * _values(self.estimators_, distinct).max(axis=1)[place]
            change, size = np.abs(targets - before).max(), np.abs(targets).max()
            history.append((targets.mean(), change))
            # Within n steps nobody can earn more than n of the largest reward.
            if not size <= 1000 * (len(history) + 1) * np.abs(rewards).max():
                raise DataError(
                    "The values diverge, as they can with a regressor that extrapolates. "
                    "Use one that averages, such as a forest or nearest neighbours, or lower gamma."
                )
            self.converged_ = bool(change <= self.tol * size)
            if self._progress() or self.converged_:
                break
        self.mean_values_, self.changes_ = map(np.array, zip(*history, strict=True))
        self.n_iter_ = len(history)

    def action_values(self, states: Any) -> Floats:
        """Q(s, ·) for one state or several, with `actions_` along the last axis."""
        check_is_fitted(self)
        X, p = as_states(states, self.state_names_, "states"), self.n_features_in_
        X = X[..., None] if p == 1 and X.ndim < 2 else X
        if X.shape[-1:] != (p,):
            raise DataError(f"Each state must have {p} values, but these have shape {X.shape}.")
        return _values(self.estimators_, X.reshape(-1, p)).reshape(*X.shape[:-1], -1)

    def predict(self, states: Any) -> Any:
        """The best action in one state, or an array of them for several states."""
        best = self.action_values(states).argmax(axis=-1)
        return self.actions_[best]

    def _check_loaded(self) -> None:
        if "estimators_" in self.__dict__:
            require(len(self.estimators_) == len(self.actions_), "a regressor for each action")
