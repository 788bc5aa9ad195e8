"""Back-propagation against finite differences of a plain NumPy forward pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

from leastwise.learners.neural.landscape import costs_at
from leastwise.learners.neural.layout import Layout
from leastwise.learners.neural.normaliser import Normaliser
from leastwise.learners.neural.objective import POISSON, Objective
from leastwise.optimize import losses
from leastwise.rows.matrix import Sparse, readonly
from leastwise.rows.source import ArrayRows

ACTIVATIONS = {
    "identity": lambda x: x,
    "relu": lambda x: x * (x > 0),
    "tanh": np.tanh,
    "logistic": special.expit,
}
WIDTH = 0.6
LOSSES = {
    losses.SQUARED: lambda s, y: (s - y) ** 2 / 2,
    losses.HUBER: lambda s, y: special.huber(WIDTH, s - y),
    losses.EPSILON_INSENSITIVE: lambda s, y: np.maximum(abs(s - y) - WIDTH, 0),
    losses.SQUARED_EPSILON_INSENSITIVE: lambda s, y: np.maximum(abs(s - y) - WIDTH, 0) ** 2,
    POISSON: lambda s, y: special.kl_div(y, np.exp(s)),
    losses.LOGISTIC: lambda s, y: np.logaddexp(0, -s * y),
    losses.HINGE: lambda s, y: np.maximum(WIDTH - s * y, 0),
    losses.SQUARED_HINGE: lambda s, y: np.maximum(WIDTH - s * y, 0) ** 2,
    losses.MODIFIED_HUBER: lambda s, y: np.where(s * y < -1, -4 * s * y, np.maximum(1 - s * y, 0) ** 2),
    losses.SOFTMAX: lambda s, y: -special.log_softmax(s, axis=1) * (y > 0),
}


def check(sizes, activation, loss, dtype=np.float64, form=readonly, n=37):
    rng = np.random.default_rng(0)
    (p, *_, outputs), weight = sizes, readonly(rng.random(n))
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.6)
    if loss >= losses.LOGISTIC:
        y = readonly(rng.integers(outputs, size=n).astype(np.int32))
        wanted, count = np.where(y[:, None] == np.arange(outputs), 1, -1), 1
    else:
        y = wanted = readonly(rng.poisson(1.0, (n, outputs)) * 1.0)
        count = outputs
    origin, scale = rng.normal(size=p) * (rng.random(p) < 0.5), 0.5 + rng.random(p)
    normaliser = Normaliser(origin, scale, np.zeros(count), np.ones(count))
    objective = Objective(sizes, activation, loss, WIDTH, 0.0, 0.0, True, normaliser, is_linear=False)
    weights = rng.normal(size=objective.n_weights) / np.sqrt(max(sizes))

    def cost(weights):
        values = (X - origin) * scale
        for depth, layer in enumerate(objective.layers(weights)):
            values = (ACTIVATIONS[activation](values) if depth else values) @ layer[:-1] + layer[-1]
        return np.average(LOSSES[loss](values, wanted).sum(axis=1), weights=weight)

    layout, rows = Layout(objective, dtype, 16 if n < 100 else n), ArrayRows(form(X), y, weight)
    value, gradient = layout.mean_loss(rows, layout.pack(weights, layout.zeros(1)[0]))
    directions = rng.normal(size=(12, len(weights)))
    numeric = [(cost(weights + 1e-7 * d) - cost(weights - 1e-7 * d)) / 2e-7 for d in directions]
    tolerance = 1e-6 if dtype is np.float64 else 1e-4
    assert value == pytest.approx(cost(weights), rel=tolerance)
    assert_allclose(directions @ layout.unpack(gradient), numeric, rtol=tolerance, atol=tolerance)
    assert np.count_nonzero(gradient) == np.count_nonzero(layout.unpack(gradient)), "padding must stay zero"
    if dtype is np.float64 and form is readonly:
        drawn = costs_at(objective, rows.whole(), objective.to_raw(weights[None]))
        assert drawn == pytest.approx(cost(weights))


@pytest.mark.parametrize("hidden", [(), (7,)])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss(loss, hidden):
    check((5, *hidden, 3), "tanh", loss)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sizes", [(1, 1, 2), (16, 15, 16, 17, 2), (170, 100, 65, 20)])
@pytest.mark.parametrize(
    "form", [readonly, lambda X: Sparse.of(sparse.csr_array(X))], ids=["dense", "sparse"]
)
def test_every_activation_and_shape_in_single_precision(activation, sizes, form):
    check(sizes, activation, losses.SOFTMAX, np.float32, form, n=37 if sizes[0] < 100 else 203)
