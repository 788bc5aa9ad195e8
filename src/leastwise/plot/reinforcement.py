"""How a reinforcement learner improved."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from leastwise.errors import UsageError


def learning_curve(model: Any, ax: Axes | None = None) -> Axes:
    """QLearning's reward in each episode, or FittedQIteration's mean value in each round."""
    if not (hasattr(model, "episode_returns_") or hasattr(model, "mean_values_")):
        raise UsageError("learning_curve takes a fitted QLearning or FittedQIteration.")
    ax = ax or pyplot.subplots(layout="constrained")[1]
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if hasattr(model, "mean_values_"):
        rounds = np.arange(1, model.n_iter_ + 1)
        ax.plot(rounds, model.mean_values_, color="C0", linewidth=2, marker="o", markevery=[-1])
        ax.set(xlabel="Round (steps of look-ahead)", ylabel="Mean value of the logged actions")
        return ax

    returns = model.episode_returns_
    episodes, window = np.arange(1, len(returns) + 1), max(1, len(returns) // 25)
    means = np.convolve(returns, np.full(window, 1 / window), "valid")
    opacity = min(0.6, max(0.05, 400 / len(returns)))
    ax.scatter(episodes, returns, 6, color="C0", alpha=opacity, linewidths=0, rasterized=True)
    ax.plot(episodes[window - 1 :], means, color="C1", linewidth=2, label=f"Mean of the last {window:,}")
    ax.set(xlabel="Episode", ylabel="Reward in the episode, while exploring")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, frameon=False)
    return ax
