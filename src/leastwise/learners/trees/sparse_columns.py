"""Reading a sparse column at a node, in time that follows its stored entries and not the node's size."""

from leastwise.compute.kernel import inline
from leastwise.learners.trees.workspace import Entries, Gaps, Sweeps
from leastwise.record import Integers


@inline
def gather_stored(
    all_ranks: Integers, column: int, rows: Integers, size: int, gaps: Gaps, ranks: Integers
) -> tuple[int, int, int]:
    """List the node's rows that the column stores, and then the rank of zero.

    Returns how many there are, and the node's lowest and highest rank.
    """
    start, end = gaps.starts[column], gaps.starts[column + 1]
    found = 0
    if end - start <= 16 * size:
        for at in range(start, end):
            place = gaps.place[gaps.rows[at]]
            gaps.found[found], ranks[found] = place - 1, all_ranks[at]
            found += place > 0
    else:
        for i in range(size):
            length = end - start
            while length > 1:
                half = length >> 1
                start += half * (gaps.rows[start + half] <= rows[i])
                length -= half
            gaps.found[found], ranks[found] = i, all_ranks[start]
            found += gaps.rows[start] == rows[i]
    ranks[found] = gaps.zero_rank[column]
    low = high = ranks[0]
    for i in range(found + (found < size)):
        low, high = min(low, ranks[i]), max(high, ranks[i])
    return found, low, high


@inline
def expand(values: Integers, found: int, size: int, gaps: Gaps) -> None:
    """Turn values listed as by `gather_stored` into one for each of the node's rows."""
    zero = values[found]
    for i in range(found):
        gaps.spare[i] = values[i]
    for i in range(size):
        values[i] = zero
    for i in range(found):
        values[gaps.found[i]] = gaps.spare[i]


@inline
def pool_zeros(
    found: int,
    totals: tuple[int, float, float],
    present: int,
    every: Entries,
    gaps: Gaps,
    sweeps: Sweeps | None,
    ranks: Integers,
) -> int:
    """Fill `gaps.entries` with the stored rows, then one entry for the zeros of each channel. Counts them."""
    rows, weight, amount = totals
    entries = gaps.entries
    least = weight * 2.0**-52  # the zeros' weight is a difference, which rounding could cancel
    for i in range(found):
        row = gaps.found[i]
        entries.weight[i], entries.amount[i] = every.weight[row], every.amount[row]
        entries.channel[i], entries.rows[i] = every.channel[row], 1.0
        weight -= every.weight[row]
        amount -= every.amount[row]
    if sweeps is None:
        entries.weight[found], entries.amount[found] = max(weight, least), amount
        entries.rows[found] = rows - found
        return found + (found < rows)
    if sweeps is not None:
        for k in range(present):
            channel = sweeps.present[k]
            sweeps.sums[channel], sweeps.terms[channel] = sweeps.totals[channel], sweeps.counts[channel]
        for i in range(found):
            sweeps.sums[entries.channel[i]] -= entries.amount[i]
            sweeps.terms[entries.channel[i]] -= 1
        zero = ranks[found]
        for k in range(present):
            channel = sweeps.present[k]
            if sweeps.terms[channel] > 0:
                amount = sweeps.sums[channel]
                entries.amount[found] = amount if present == 1 else max(amount, least)
                entries.weight[found] = max(weight if present == 1 else amount, least)
                entries.channel[found], entries.rows[found] = channel, sweeps.terms[channel]
                ranks[found] = zero
                found += 1
    return found
