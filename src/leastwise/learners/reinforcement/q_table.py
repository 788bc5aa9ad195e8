"""Tabular Q-learning (Watkins, 1989), with replay of all experience."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from leastwise.errors import DataError
from leastwise.learners.reinforcement.spaces import Numbering
from leastwise.record import Floats, Record, require_array

_REPLAY_SWEEPS = 2000
_REPLAY_TOLERANCE = 1e-9
_END = -1  # in place of the next state, when an episode has terminated


class QTable(Record):
    """The value of each action in each state. An action that was never tried in a visited state has −∞."""

    states: Numbering
    actions: Numbering
    values: Floats

    def action_values(self, states: Any) -> Floats:
        return self.values[self.states.numbers(states)]

    def predict(self, states: Any) -> Any:
        return self.actions.item(self.action_values(states).argmax(axis=-1))

    def check(self) -> None:
        require_array(self.values, np.float64, self.states.count, self.actions.count)


class Learner:
    """Values and experience for the states seen so far, in plain lists, which are quickest one at a time."""

    def __init__(
        self, states: Numbering, actions: Numbering, gamma: float, rate: float | None, seed: int
    ) -> None:
        self.states, self.actions, self.gamma, self.rate = states, actions, gamma, rate
        self.random = random.Random(seed)
        self.slots: dict[int, int] = {}  # each state's place in the two tables, in order of first sight
        self.values: list[list[float]] = []
        self.tries: list[list[int]] = []
        self.seen: dict[tuple[int, int, int], list[float]] = {}  # (slot, action, next slot): count, reward

    def _slot(self, observation: Any) -> int:
        slot = self.slots.setdefault(self.states.number(observation), len(self.slots))
        if slot == len(self.values):
            self.values.append([0.0] * self.actions.count)
            self.tries.append([0] * self.actions.count)
        return slot

    def _choose(self, slot: int, epsilon: float) -> int:
        """An untried action first, and then any with chance ε, and otherwise one of the best."""
        values, tries = self.values[slot], self.tries[slot]
        if 0 in tries:
            return self.random.choice([action for action, count in enumerate(tries) if not count])
        if self.random.random() < epsilon:
            return self.random.randrange(len(values))
        best = max(values)
        return self.random.choice([action for action, value in enumerate(values) if value == best])

    def play(
        self, step: Callable[[int], Any], observation: Any, epsilon: float, most_steps: int
    ) -> tuple[float, int]:
        """Learn from one episode, and return its total reward and length."""
        slot, earned, steps, over = self._slot(observation), 0.0, 0, False
        while not over:
            action = self._choose(slot, epsilon)
            observation, reward, terminated, truncated, _ = step(action)
            # Termination ends the rewards. Truncation only ends our view of them, so it still looks ahead.
            following, reward = _END if terminated else self._slot(observation), float(reward)
            target = reward if terminated else reward + self.gamma * max(self.values[following])
            self.tries[slot][action] += 1
            rate = self.rate or self.tries[slot][action] ** -0.6
            self.values[slot][action] += rate * (target - self.values[slot][action])
            tally = self.seen.setdefault((slot, action, following), [0.0, 0.0])
            tally[0] += 1
            tally[1] += reward
            slot, earned, steps = following, earned + reward, steps + 1
            over = terminated or truncated or steps == most_steps
        if not np.isfinite(earned):
            raise DataError("The environment gave a reward that is NaN or infinite. Rewards must be finite.")
        return earned, steps

    def replay(self, *, exploring: bool) -> None:
        """Repeat the update, averaged over all experience, until the values settle.

        While exploring, an untried action counts at its initial value; at the end, not at all.
        """
        slots, actions, following = np.array(list(self.seen)).T
        counts, rewards = np.array(list(self.seen.values())).T
        values, tries = np.array(self.values), np.array(self.tries)
        cells, tried = slots * self.actions.count + actions, tries > 0
        eligible = tried | exploring | ~tried.any(axis=1, keepdims=True)
        ahead = self.gamma * counts * (following != _END)
        for _ in range(_REPLAY_SWEEPS):
            best = np.where(eligible, values, -np.inf).max(axis=1)
            sums = np.bincount(cells, rewards + ahead * best[following], values.size).reshape(values.shape)
            values, before = sums / np.maximum(tries, 1), values
            if np.abs(values - before).max() <= _REPLAY_TOLERANCE * np.abs(values).max():
                break
        self.values = values.tolist()

    def table(self) -> QTable:
        tried = np.array(self.tries) > 0
        values = np.zeros((self.states.count, self.actions.count))
        values[list(self.slots)] = np.where(tried | ~tried.any(axis=1, keepdims=True), self.values, -np.inf)
        return QTable(self.states, self.actions, values)
