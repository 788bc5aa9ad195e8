import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastwise
from leastwise import QLearning
from leastwise.errors import DataError, UsageError

gymnasium = pytest.importorskip("gymnasium")
worlds = pytest.importorskip("tests.learners.reinforcement.worlds")


@pytest.mark.parametrize(("name", "episodes"), [("CliffWalking", 100), ("Taxi", 1500), ("FrozenLake", 5000)])
def test_the_policy_is_within_five_percent_of_the_optimum(name, episodes):
    env = worlds.make(name)
    model = QLearning(episodes, random_state=0).fit(env)
    own, best = worlds.values_at_start(env, model.predict(np.arange(env.observation_space.n)), model.gamma)
    assert own >= best - 0.05 * abs(best)


class OneStep(gymnasium.Env):
    """One state, whose every episode pays the action and then ends in the given way."""

    observation_space = gymnasium.spaces.Discrete(1, start=7)
    action_space = gymnasium.spaces.Discrete(2, start=1)

    def __init__(self, terminates):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        return 7, {}

    def step(self, action):
        return 7, action, self.terminates, not self.terminates, {}


@pytest.mark.parametrize("replay", [True, False])
@pytest.mark.parametrize(("terminates", "expected"), [(True, [1, 2]), (False, [3, 4])])
def test_truncation_looks_ahead_and_termination_does_not(terminates, expected, replay):
    model = QLearning(1000, gamma=0.5, replay=replay, random_state=0).fit(OneStep(terminates))
    assert_allclose(model.action_values(7), expected, atol=1e-4)
    assert model.predict(7) == 2


def test_a_seed_repeats_and_a_saved_model_plays_on_with_compound_states(tmp_path):
    first, again, other = (QLearning(1500, random_state=seed).fit("Blackjack-v1") for seed in (0, 0, 1))
    assert_array_equal(first.q_table_, again.q_table_)
    assert not np.array_equal(first.episode_returns_, other.episode_returns_)
    leastwise.save(first, tmp_path / "model.lw")
    loaded = leastwise.load(tmp_path / "model.lw")
    assert_array_equal(loaded.q_table_, first.q_table_)
    assert loaded.predict((20, 10, 0)) == 0  # stick on 20
    assert loaded.predict([(20, 10, 0), (20, 10, 0)]).tolist() == [0, 0]


def test_mistakes_are_explained():
    with pytest.raises(UsageError, match="discrete states"):
        QLearning().fit("CartPole-v1")
    with pytest.raises(UsageError, match="FittedQIteration"):
        QLearning().fit(np.eye(3))
    model = QLearning(2).fit(OneStep(True))
    for state in (6, 8, 7.5, "7", np.nan):
        with pytest.raises(DataError, match="from 7 to 7"):
            model.predict(state)
