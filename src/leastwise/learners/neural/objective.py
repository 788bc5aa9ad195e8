"""The cost that a descent minimises, and the conversion of its weights to and from the data's units."""

import itertools
import math

import numpy as np

from leastwise.learners.neural.normaliser import Normaliser
from leastwise.optimize.losses import LOGISTIC, SOFTMAX
from leastwise.record import Floats, Record, require

ACTIVATIONS = ("identity", "relu", "tanh", "logistic")
POISSON = -1  # exp(score) − y·score + y·ln y − y: half the deviance, which only networks use


class Objective(Record):
    """The weighted mean loss of a network, plus l1·Σ|w| + ½·l2·Σw² over all weights but the intercepts.

    `sizes` counts the inputs and each layer's units; a linear model has no hidden layer. Its penalty
    is on the weights in the data's units, so normalising leaves the optimum where it is. A network's
    is on the weights as they are trained. `width` is that of the loss.

    A flat vector of weights holds, for each layer, (inputs + 1) × outputs values, the intercepts last.
    """

    sizes: tuple[int, ...]
    activation: str
    loss: int
    width: float
    l1: float
    l2: float
    fit_intercept: bool
    normaliser: Normaliser
    is_linear: bool = True

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise(self.sizes)]

    @property
    def n_weights(self) -> int:
        return sum(map(math.prod, self.shapes))

    @property
    def classifies(self) -> bool:
        return self.loss >= LOGISTIC

    def layers(self, weights: Floats) -> list[Floats]:
        """Views of flat weights as each layer's matrix. Leading axes are kept."""
        layers, start = [], 0
        for shape in self.shapes:
            stop = start + math.prod(shape)
            layers.append(weights[..., start:stop].reshape(*weights.shape[:-1], *shape))
            start = stop
        return layers

    def to_raw(self, weights: Floats) -> Floats:
        """The weights that give the same predictions from columns and targets that are not normalised."""
        raw, normaliser = np.array(weights, np.float64), self.normaliser
        layers = self.layers(raw)
        first, last = layers[0], layers[-1]
        first[..., :-1, :] *= normaliser.scale[:, None]
        first[..., -1, :] -= normaliser.origin @ first[..., :-1, :]
        if self.loss == POISSON:
            last[..., -1, :] -= np.log(normaliser.target_scale)
        elif not self.classifies:
            last /= normaliser.target_scale
            last[..., -1, :] += normaliser.target_origin
        return raw

    def from_raw(self, raw: Floats) -> Floats:
        weights, normaliser = np.array(raw, np.float64), self.normaliser
        layers = self.layers(weights)
        first, last = layers[0], layers[-1]
        if self.loss == POISSON:
            last[..., -1, :] += np.log(normaliser.target_scale)
        elif not self.classifies:
            last[..., -1, :] -= normaliser.target_origin
            last *= normaliser.target_scale
        first[..., -1, :] += normaliser.origin @ first[..., :-1, :]
        first[..., :-1, :] /= normaliser.scale[:, None]
        return weights

    def column_penalties(self) -> tuple[Floats, Floats]:
        """l2 and l1 for each normalised weight u of a linear model, whose raw weight is scale·u."""
        scale = self.normaliser.scale
        return self.l2 * scale**2, self.l1 * scale

    def check(self) -> None:
        require(len(self.sizes) >= 2 and min(self.sizes) >= 1, "layers of at least one unit")
        require(len(self.sizes) == 2 or not self.is_linear, "one layer in a linear model")
        require(self.activation in ACTIVATIONS and POISSON <= self.loss <= SOFTMAX, "known functions")
        require(len(self.normaliser.origin) == self.sizes[0], "a scale for each input")
        targets = len(self.normaliser.target_origin)
        require(targets == self.sizes[-1] or (targets == 1 and self.classifies), "a scale for each target")
