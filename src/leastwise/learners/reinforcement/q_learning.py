"""The estimator that learns by playing a Gymnasium environment."""

import contextlib
from importlib.util import find_spec
from typing import Any, ClassVar, Self

import numpy as np

from leastwise.errors import UsageError
from leastwise.learners.estimator import Estimator, fitting, from_model
from leastwise.learners.parameters import BOOLEAN, FRACTION, NONE, Rule, integer, number, seed_from
from leastwise.learners.reinforcement.q_table import Learner, QTable
from leastwise.learners.reinforcement.spaces import Numbering
from leastwise.record import Floats

MOST_VALUES = 100_000_000
_REPLAYS = 25


def _opened(env: Any) -> Any:
    """A context for the environment, which closes it only if it was made here."""
    if find_spec("gymnasium") is None:
        raise UsageError("QLearning needs Gymnasium. Install leastwise with its 'gym' extra.")
    import gymnasium

    if isinstance(env, gymnasium.Env):
        return contextlib.nullcontext(env)
    if isinstance(env, str):
        return gymnasium.make(env)
    raise UsageError(
        f"QLearning.fit takes a Gymnasium environment or its name, not a {type(env).__name__}. "
        "For a table of logged transitions, use FittedQIteration."
    )


class QLearning(Estimator):
    """Learns the value Q(s, a) of each action in each state, for rewards discounted by `gamma` a step.

    After each step, Q(s, a) moves towards r + γ·max Q(s′, ·), or r alone on termination, by the share
    `learning_rate` (None: n^−0.6 at its nth try). The chance of a random action falls in a straight line
    from `epsilon` to `final_epsilon`. With `replay`, the update is also repeated over all experience
    from time to time, until it settles. An episode is truncated after `max_steps`.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_episodes": integer(1),
        "gamma": FRACTION,
        "learning_rate": NONE | number(0, 1, "(]"),
        "epsilon": FRACTION,
        "final_epsilon": FRACTION,
        "replay": BOOLEAN,
        "max_steps": integer(1),
    }

    model_: QTable
    q_table_ = from_model("values")

    def __init__(
        self,
        n_episodes: int = 5000,
        *,
        gamma: float = 0.99,
        learning_rate: float | None = None,
        epsilon: float = 1.0,
        final_epsilon: float = 0.02,
        replay: bool = True,
        max_steps: int = 1000,
        random_state: Any = None,
    ) -> None:
        self.n_episodes = n_episodes
        self.gamma = gamma
        self.learning_rate = learning_rate
        self.epsilon = epsilon
        self.final_epsilon = final_epsilon
        self.replay = replay
        self.max_steps = max_steps
        self.random_state = random_state

    @fitting
    def fit(self, env: Any) -> Self:
        """Play an environment with discrete states and actions, or the one registered under a name."""
        with _opened(env) as world:
            states, actions = (
                Numbering.of(world.observation_space, "states"),
                Numbering.of(world.action_space, "actions"),
            )
            if states.count * actions.count > MOST_VALUES:
                raise UsageError(
                    f"A table of {states.count:,} states by {actions.count:,} actions is over the limit of "
                    f"{MOST_VALUES:,} values. Log transitions for FittedQIteration instead."
                )
            seed, moves = seed_from(self.random_state), actions.item(np.arange(actions.count))
            moves = moves if actions.shape else moves.tolist()
            learner, episodes = Learner(states, actions, self.gamma, self.learning_rate, seed), []
            for episode, epsilon in enumerate(
                np.linspace(self.epsilon, self.final_epsilon, self.n_episodes).tolist()
            ):
                start, _ = world.reset(seed=None if episode else seed)
                episodes.append(
                    learner.play(lambda action: world.step(moves[action]), start, epsilon, self.max_steps)
                )
                if self.replay and (episode + 1) % (self.n_episodes // _REPLAYS + 1) == 0:
                    learner.replay(exploring=True)
                if self._progress(learner.table):
                    break
        if self.replay:
            learner.replay(exploring=False)
        self.model_ = learner.table()
        self.episode_returns_, self.episode_lengths_ = map(np.array, zip(*episodes, strict=True))
        return self

    def predict(self, states: Any) -> Any:
        """The best action in one state, ready for `env.step`, or an array of them for several states."""
        return self._fitted().predict(states)

    def action_values(self, states: Any) -> Floats:
        """Q(s, ·) for one state or several, with the actions along the last axis."""
        return self._fitted().action_values(states)
