import numpy as np
import pytest
from numpy.testing import assert_allclose

from leastwise.optimize.updates import RULES, Update, take_step


def by_hand(rule, weights, gradients, rate, l2, beta=0.8):
    velocity = second = 0
    for t, gradient in enumerate(gradients, 1):
        gradient = gradient + l2 * weights
        if rule == "adam":
            velocity, second = beta * velocity + (1 - beta) * gradient, 0.999 * second + 0.001 * gradient**2
            weights = weights - rate * velocity / (1 - beta**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        else:
            velocity = (rule != "plain") * beta * velocity - rate * gradient
            weights = weights + (beta * velocity - rate * gradient if rule == "nesterov" else velocity)
    return weights


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_follows_its_formula(rule):
    rng = np.random.default_rng(0)
    start, gradients, state, penalty = (
        rng.normal(size=32),
        rng.normal(size=(6, 32)),
        np.zeros((4, 32)),
        np.zeros((2, 32)),
    )
    state[0], penalty[0] = start, rng.random(32)
    for t, state[1] in enumerate(gradients, 1):
        take_step(Update(RULES[rule], 0.8), 0.1, t, state, 0, 32, penalty)
    assert_allclose(state[0], by_hand(rule, start, gradients, 0.1, penalty[0]), rtol=1e-12)


def test_l1_penalty_is_a_soft_threshold():
    state, penalty = np.zeros((4, 32)), np.zeros((2, 32))
    state[0] = start = np.linspace(-1, 1, 32)
    penalty[1] = 2.0
    _, charged = take_step(Update(), 0.25, 1, state, 0, 32, penalty)
    assert charged == pytest.approx(2 * np.abs(start).sum())
    assert_allclose(state[0], np.sign(start) * np.maximum(np.abs(start) - 0.5, 0), rtol=1e-15)
