"""How a gradient moves the weights (plain, momentum, Nesterov, Adam), and how the rate decays."""

import math
from typing import NamedTuple

from leastwise.compute.kernel import inline, kernel
from leastwise.compute.simd import absolute, lanes, load, maximum, minimum, sqrt, store, where_less, zeros
from leastwise.compute.simd_reduce import total
from leastwise.record import Floats

PLAIN, MOMENTUM, NESTEROV, ADAM = range(4)
RULES = {"plain": PLAIN, "momentum": MOMENTUM, "nesterov": NESTEROV, "adam": ADAM}

# The rows of a state: the weights, their gradient, and what the rule remembers of earlier gradients.
WEIGHTS, GRADIENT, VELOCITY, SQUARES = range(4)


class Update(NamedTuple):
    """A rule and its settings. `momentum` is also Adam's β₁."""

    rule: int = PLAIN
    momentum: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8


class Schedule(NamedTuple):
    """The rate at time t = 0, 1, … is rate / (1 + t / offset)^power."""

    rate: float
    power: float = 0.0
    offset: float = 1.0


@inline
def rate_at(schedule: Schedule, time: float) -> float:
    if schedule.power == 0:
        return schedule.rate
    growth = 1.0 + time / schedule.offset
    if schedule.power in (0.25, 0.5):  # the usual ones, for which roots are far quicker than a power
        return schedule.rate / math.sqrt(math.sqrt(growth) if schedule.power == 0.25 else growth)
    return schedule.rate / (growth if schedule.power == 1 else growth**schedule.power)


@kernel
def take_step(
    update: Update, rate: float, steps: int, state: Floats, start: int, stop: int, penalty: Floats
) -> tuple[float, float]:
    """Move state[WEIGHTS, start:stop] against the loss's gradient g, as step number `steps` (from 1).

    The rows of `penalty` are l2 and l1, for each weight or as one register for all. With g ← g + l2·w:

        plain      w ← shrink(w − rate·g)
        momentum   w ← shrink(w − rate·g + β·v), where v is the last move
        Nesterov   x ← shrink(w − rate·g), and w ← x + β·(x − the last x)
        Adam       w ← shrink(w − rate·m̂ / (√v̂ + ε))   (Kingma and Ba, 2015)

    where shrink is the proximal step of the L1 penalty: soft thresholding at l1 times the rate.
    Returns ‖g‖² and the penalty, both as they were before the step.
    """
    size, each = state.shape[1], penalty.shape[1] > lanes(state)
    rule, beta, beta_2 = update.rule, update.momentum, update.beta_2
    unbias = 1.0 / (1.0 - beta ** float(steps)) if rule == ADAM else 1.0
    unbias_2 = 1.0 / (1.0 - beta_2 ** float(steps)) if rule == ADAM else 1.0
    # Smaller numbers are dropped, since their squares would be subnormal, which is slow on many processors.
    tiny = 1e-17 if state.itemsize == 4 else 1e-150
    squares = charged = zeros(state, 1, 1)
    for at in range(start, stop, lanes(state)):
        l2, l1 = load(penalty, at * each), load(penalty, penalty.shape[1] + at * each)
        old = load(state, at)
        gradient = load(state, GRADIENT * size + at) + l2 * old
        gradient = where_less(absolute(gradient), tiny, 0.0, gradient)
        squares += gradient * gradient
        charged += 0.5 * l2 * old * old + l1 * absolute(old)
        step = zeros(state, 1, 1) + rate
        velocity = zeros(state, 1, 1) if rule == PLAIN else load(state, VELOCITY * size + at)
        if rule == ADAM:
            velocity = beta * velocity + (1.0 - beta) * gradient
            second = beta_2 * load(state, SQUARES * size + at) + (1.0 - beta_2) * gradient * gradient
            store(state, SQUARES * size + at, where_less(second, tiny * tiny, 0.0, second))
            step = step / (sqrt(unbias_2 * second) + update.epsilon)
            new = old - step * (unbias * velocity)
        else:
            new = old - step * gradient + (beta if rule == MOMENTUM else 0.0) * velocity
        new -= maximum(minimum(new, step * l1), -1.0 * step * l1)
        if rule == MOMENTUM:
            velocity = new - old
        elif rule == NESTEROV:
            velocity = beta * (velocity + (new - old))
            new += velocity
        if rule != PLAIN:
            store(state, VELOCITY * size + at, where_less(absolute(velocity), tiny, 0.0, velocity))
        store(state, at, where_less(absolute(new), tiny, 0.0, new))
    return float(total(squares)), float(total(charged))
