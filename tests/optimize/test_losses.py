import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import huber, log_softmax

from leastwise.optimize import losses

WIDTH = 0.7
DEFINITIONS = {
    losses.SQUARED: lambda s, y: (s[0] - y) ** 2 / 2,
    losses.HUBER: lambda s, y: huber(WIDTH, s[0] - y),
    losses.EPSILON_INSENSITIVE: lambda s, y: np.maximum(0, abs(s[0] - y) - WIDTH),
    losses.SQUARED_EPSILON_INSENSITIVE: lambda s, y: np.maximum(0, abs(s[0] - y) - WIDTH) ** 2,
    losses.LOGISTIC: lambda s, y: np.logaddexp(0, -y * s[0]),
    losses.HINGE: lambda s, y: np.maximum(0, WIDTH - y * s[0]),
    losses.SQUARED_HINGE: lambda s, y: np.maximum(0, WIDTH - y * s[0]) ** 2,
    losses.MODIFIED_HUBER: lambda s, y: np.where(
        y * s[0] < -1, -4 * y * s[0], np.maximum(0, 1 - y * s[0]) ** 2
    ),
    losses.SOFTMAX: lambda s, y: -log_softmax(s, axis=0)[y.astype(int), np.arange(len(y))],
}


@pytest.mark.parametrize("loss", DEFINITIONS)
def test_value_and_derivatives_match_the_definition(loss):
    rng = np.random.default_rng(0)
    outputs = 4 if loss == losses.SOFTMAX else 1
    scores, weight = rng.normal(0, 2, (outputs, 64)), rng.random(64)
    target = rng.choice([0.0, 1, 2, 3] if outputs > 1 else [-1.0, 1], 64)
    slope, curvature = scores.copy(), np.empty_like(scores)
    value = losses.apply_loss(loss, WIDTH, slope, target, weight, 64, curvature)

    here, step = weight * DEFINITIONS[loss](scores, target), 1e-4
    assert value == pytest.approx(here.sum(), rel=1e-14)
    for k, nudge in enumerate(step * np.eye(outputs)[:, :, None]):
        up, down = (weight * DEFINITIONS[loss](scores + sign * nudge, target) for sign in (1, -1))
        assert_allclose(slope[k], (up - down) / (2 * step), atol=1e-7)
        assert_allclose(curvature[k], (up - 2 * here + down) / step**2, atol=1e-5)
