"""Exact values in Gymnasium's toy environments, from their tables of transitions."""

import gymnasium
import numpy as np


def values_at_start(env, policy, gamma):
    """The discounted value of a policy, and the optimum by value iteration."""
    world, n, m = env.unwrapped, env.observation_space.n, env.action_space.n
    rewards, moves = np.zeros((n, m)), np.zeros((n, m, n))
    for state in range(n):
        for action in range(m):
            for chance, following, reward, terminated in world.P[state][action]:
                rewards[state, action] += chance * reward
                moves[state, action, following] += chance * (not terminated)
    best, before = np.zeros(n), np.ones(n)
    while np.abs(best - before).max() > 1e-10:
        best, before = (rewards + gamma * (moves @ best)).max(axis=1), best
    chosen = np.arange(n), policy
    own = np.linalg.solve(np.eye(n) - gamma * moves[chosen], rewards[chosen])
    return world.initial_state_distrib @ own, world.initial_state_distrib @ best


def make(name):
    """The newest version of an environment."""
    return gymnasium.make(max(key for key in gymnasium.registry if key.startswith(f"{name}-v")))


def random_play(env, steps, seed=0):
    env.action_space.seed(seed)
    log, (state, _) = [], env.reset(seed=seed)
    for _ in range(steps):
        action = env.action_space.sample()
        following, reward, terminated, truncated, _ = env.step(action)
        log.append((state, action, reward, following, terminated))
        state = env.reset()[0] if terminated or truncated else following
    return tuple(map(np.array, zip(*log, strict=True)))
