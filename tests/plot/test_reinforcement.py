import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from leastwise import FittedQIteration, KNeighborsRegressor, QLearning
from leastwise.errors import UsageError
from leastwise.plot.reinforcement import learning_curve


def test_the_curve_of_q_learning_is_a_running_mean_of_the_episodes():
    pytest.importorskip("gymnasium")
    model = QLearning(100, random_state=0).fit("Blackjack-v1")
    ax = learning_curve(model, Figure().subplots())
    assert_allclose(ax.collections[0].get_offsets()[:, 1], model.episode_returns_)
    assert_allclose(ax.lines[0].get_xydata()[-1], [100, model.episode_returns_[-4:].mean()])


def test_the_curve_of_fitted_q_iteration_sums_the_discounted_rewards():
    model = FittedQIteration(KNeighborsRegressor(1), gamma=0.5, max_iter=3).fit([0], [0], [1], [0], [False])
    assert_allclose(learning_curve(model, Figure().subplots()).lines[0].get_ydata(), [1.5, 1.75, 1.875])
    with pytest.raises(UsageError, match="fitted"):
        learning_curve(QLearning())
