"""The fitted network."""

import functools

import numpy as np
from scipy.special import expit

from leastwise.compute.simd import aligned_zeros
from leastwise.compute.threads import parallel_map, spans
from leastwise.errors import DataError
from leastwise.learners.linear.model import probabilities_from
from leastwise.learners.neural.backprop import forward
from leastwise.learners.neural.feed import Feed
from leastwise.learners.neural.layout import BLOCK_ROWS, Layout
from leastwise.learners.neural.objective import POISSON, Objective
from leastwise.optimize.losses import SOFTMAX
from leastwise.record import Floats, Record, require_array
from leastwise.rows.matrix import Matrix, entries_per_row, take_rows
from leastwise.rows.source import Batch


class Network(Record):
    """A multi-layer perceptron, with flat float32 weights that act on the normalised inputs."""

    objective: Objective
    weights: Floats

    @property
    def n_features(self) -> int:
        return self.objective.sizes[0]

    @property
    def layers(self) -> list[Floats]:
        """Each layer's (inputs + 1) × outputs weights in the data's units, the intercepts last."""
        return self.objective.layers(self.objective.to_raw(self.weights))

    @functools.cached_property
    def _packed(self) -> Floats:
        layout = Layout(self.objective, np.float32, 1)
        return layout.pack(self.weights, layout.zeros(1)[0])

    def scores(self, X: Matrix) -> Floats:
        """The last layer's values, of shape (rows, outputs)."""
        objective, packed, n = self.objective, self._packed, X.shape[0]
        scores = np.empty((n, objective.sizes[-1]))
        layout = Layout(objective, np.float32, min(n, BLOCK_ROWS))

        def fill(span: slice) -> None:
            values, feed = aligned_zeros(layout.n_values, np.float32), Feed(objective, np.float32)
            for start in range(span.start, span.stop, layout.capacity):
                block = take_rows(X, slice(start, min(start + layout.capacity, span.stop)))
                for chunk in feed.of_batch(Batch(block)):
                    rows = len(chunk.weight)
                    forward(chunk.X, 0, 0, rows, layout.wiring, packed, values)
                    scores[start : start + rows] = layout.outputs(values, rows)
                    start += rows

        first_layer = entries_per_row(X) * objective.sizes[1]
        parallel_map(
            fill, spans(n, (first_layer + len(self.weights) - self.n_features * objective.sizes[1]) / 16)
        )
        if not np.isfinite(scores).all():
            row = int(np.argmin(np.isfinite(scores).all(axis=1)))
            raise DataError(
                f"Row {row} is so far from the training data that the network overflows. Check it."
            )
        return scores

    def predict(self, X: Matrix) -> Floats:
        """Shape (rows,) for one target, and (rows, targets) for several."""
        scores, normaliser = self.scores(X), self.objective.normaliser
        values = np.exp(scores) if self.objective.loss == POISSON else scores
        values = values / normaliser.target_scale + normaliser.target_origin
        return values[:, 0] if values.shape[1] == 1 else values

    def probabilities(self, X: Matrix) -> Floats:
        """Shape (rows, classes) or, where a row may have several labels, (rows, labels)."""
        scores = self.scores(X)
        is_multilabel = self.objective.loss != SOFTMAX and scores.shape[1] > 1
        return expit(scores) if is_multilabel else probabilities_from(scores)

    def check(self) -> None:
        require_array(self.weights, np.float32, self.objective.n_weights)
