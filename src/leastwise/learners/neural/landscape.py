"""An objective's value at any weights, for drawing its surface."""

import numpy as np

from leastwise.learners.neural.backprop import forward, output_deltas
from leastwise.learners.neural.feed import Feed
from leastwise.learners.neural.layout import Layout
from leastwise.learners.neural.objective import Objective
from leastwise.record import Floats
from leastwise.rows.source import Batch


def costs_at(objective: Objective, batch: Batch, raw_weights: Floats) -> Floats:
    """The cost on these rows at each row of `raw_weights`, which are in the data's units."""
    n = batch.X.shape[0]
    layout = Layout(objective, np.float64, n)
    (X, targets, weight), work = next(Feed(objective, np.float64).of_batch(batch, n)), layout.work()
    wiring, packed, (l2, l1) = layout.wiring, layout.zeros(1)[0], layout.penalties()
    share, costs = 1 / float(weight.sum()), np.empty(len(raw_weights))
    for index, weights in enumerate(objective.from_raw(raw_weights)):
        forward(X, 0, 0, n, wiring, layout.pack(weights, packed), work.values)
        loss = output_deltas(targets, weight, 0, n, share, wiring, work.values, work.deltas, work.scores)
        costs[index] = loss + 0.5 * (l2 * packed) @ packed + l1 @ np.abs(packed)
    return costs
