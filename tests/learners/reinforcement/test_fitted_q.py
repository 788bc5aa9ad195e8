import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastwise
from leastwise import FittedQIteration, KNeighborsRegressor
from leastwise.errors import DataError

# Cashing in pays 1 in the first state and 4 in the second. Walking leads to the second, and costs nothing.
LOG = {
    "x": [0, 0, 1, 1],
    "y": [5, 5, 9, 9],
    "action": ["cash", "walk", "cash", "walk"],
    "reward": [1.0, 0.0, 4.0, 0.0],
    "next_y": [np.nan, 9, np.nan, 9],
    "next_x": [np.nan, 1, np.nan, 1],
    "done": [True, False, True, False],
}


def test_random_play_on_the_slippery_lake_gives_a_nearly_optimal_policy():
    worlds = pytest.importorskip("tests.learners.reinforcement.worlds", exc_type=ImportError)
    env = worlds.make("FrozenLake")
    model = FittedQIteration(random_state=0).fit(*worlds.random_play(env, 50_000))
    own, best = worlds.values_at_start(env, model.predict(np.arange(16)), model.gamma)
    assert own >= 0.95 * best


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_values_solve_bellmans_equation_and_columns_go_by_name(table):
    model = FittedQIteration(KNeighborsRegressor(1), gamma=0.5).fit(table(LOG))
    assert model.converged_
    assert_allclose(model.action_values(table({"y": [5, 9], "x": [0, 1]})), [[1, 2], [4, 2]])
    assert model.predict([[0, 5], [1, 9]]).tolist() == ["walk", "cash"]
    assert model.predict([0, 5]) == "walk"


def test_a_seed_repeats_and_the_model_can_be_saved(tmp_path):
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-1, 1, 400), rng.choice([-1, 1], 400)
    after = np.clip(states + 0.2 * actions, -1, 1)
    first, again = (
        FittedQIteration(max_iter=5, random_state=0).fit(
            states, actions, -np.abs(after), after, np.zeros(400)
        )
        for _ in range(2)
    )
    leastwise.save(first, tmp_path / "model.lw")
    assert_array_equal(
        leastwise.load(tmp_path / "model.lw").action_values(states), again.action_values(states)
    )
    assert first.predict([-0.7, 0.7]).tolist() == [1, -1]


def test_divergence_is_reported():
    with pytest.raises(DataError, match="diverge"):
        FittedQIteration(leastwise.LinearRegression()).fit([0, 1], [0, 0], [0, 1], [0, 3], [False, False])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"done": ["no"] * 4}, "true or false"),
        ({"done": None}, "no column named 'done'"),
        ({"next_x": None, "next_y": None}, "next_NAME"),
        ({"x": list("abcd")}, "must be numbers"),
        ({"reward": [0, np.nan, 0, 0]}, "NaN"),
    ],
)
def test_mistakes_are_explained(change, words):
    with pytest.raises(DataError, match=words):
        FittedQIteration().fit({name: column for name, column in (LOG | change).items() if column})
