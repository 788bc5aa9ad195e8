"""The best Gini cut for several classes, from a histogram whose vectors run across the classes.

Gini's gain is the sum over classes of the single channel's, so only the excess differs: it becomes the
length of the vector of each class's s_L − w_L·s/w.
"""

from leastwise.compute.kernel import inline
from leastwise.compute.simd import LANES64, round_up, sqrt, zeros
from leastwise.compute.simd_reduce import total
from leastwise.compute.unchecked import fetch, put
from leastwise.learners.trees.histogram import choose_cut, sum_by_bins
from leastwise.learners.trees.keys import bin_scale, last_key
from leastwise.learners.trees.workspace import GINI, TABLE_SIZE, Cuts, Entries, Settings, Sweeps
from leastwise.record import Integers


@inline
def suits_histogram(size: int, span: int, present: int, settings: Settings) -> bool:
    """Whether the table of bins × classes is small enough to beat a sweep through the entries."""
    cells = (((span - 1) * bin_scale(span, size >> 1, settings.exact) >> 32) + 1) * round_up(present, 8)
    plain = settings.criterion == GINI and settings.n_outputs == 1 and not settings.constrained
    return plain and cells <= min(TABLE_SIZE, 64 * size)


@inline
def best_class_cut(
    keys: Integers,
    size: int,
    low: int,
    high: int,
    entries: Entries,
    totals: tuple[int, float, int],
    to_beat: float,
    tie: float,
    settings: Settings,
    cuts: Cuts,
    sweeps: Sweeps,
) -> tuple[float, int]:
    """The gain and key of the best cut, given the node's rows, weight and number of classes as `totals`."""
    rows, weight, present = totals
    scale = bin_scale(high - low + 1, size >> 1, settings.exact)  # these bins cost more
    last, width = (high - low) * scale >> 32, round_up(present, LANES64)
    for i in range(size):
        cell = ((keys[i] - low) * scale >> 32) * width + sweeps.slot[entries.channel[i]]
        sweeps.table[cell] += entries.weight[i]
    sum_by_bins(keys, size, low, scale, last, entries.weight, entries.rows, cuts, cuts.rows)
    nothing = zeros(cuts.amount, 1, 1)
    for first in range(0, width, LANES64):
        means, left = fetch(sweeps.means, first, 1), nothing
        for b in range(last + 1):
            left += fetch(sweeps.table, b * width + first, 1)
            put(sweeps.table, b * width + first, nothing)
            excess = left - means * cuts.weight[b]
            cuts.amount[b] = total(excess * excess) + (cuts.amount[b] if first else 0.0)
    for b in range(0, last, LANES64):
        put(cuts.amount, b, sqrt(fetch(cuts.amount, b, 1)))
    gain, cut = choose_cut(last, cuts.steps, (rows, weight, 0.0), to_beat, tie, settings, cuts)
    return gain, last_key(cut, low, scale)
