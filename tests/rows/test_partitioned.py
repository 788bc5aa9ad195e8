import functools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from leastwise.rows.partitioned import PartitionedRows
from leastwise.rows.source import ArrayRows


class InMemory(list):
    def fold(self, summarise, which):
        return functools.reduce(lambda a, b: a.merge(b), (summarise(at, self[at]) for at in which))


def numbered_rows(sizes, most_held=2**20):
    parts = np.split(np.arange(sum(sizes), dtype=float)[:, None], np.cumsum(sizes)[:-1])
    return PartitionedRows(InMemory(parts), np.array(sizes), lambda _, X: ArrayRows(X), None, most_held)


SIZES = st.lists(st.integers(0, 30), min_size=1, max_size=50).filter(any)


@given(SIZES, st.integers(1, 40), st.none() | st.integers(0, 9), st.integers(1, 500))
def test_a_pass_gives_each_row_once_in_full_batches(sizes, size, seed, most_held):
    batches = [batch.X[:, 0] for batch in numbered_rows(sizes, most_held).batches(size, seed)]
    assert {len(batch) for batch in batches[:-1]} <= {size}
    seen = np.concatenate(batches).tolist()
    assert (seen if seed is None else sorted(seen)) == list(range(sum(sizes)))


def test_every_shuffled_batch_is_spread_over_the_whole():
    for batch in numbered_rows([100] * 160, most_held=500).batches(400, seed=0):
        assert np.histogram(batch.X, 4, (0, 16_000))[0].min() > 60


@given(SIZES, st.integers(1, 100))
def test_a_sample_and_the_rest_make_the_whole(sizes, count):
    rows = numbered_rows(sizes)
    parts = [rows.sample(count, 3).whole(), *rows.without_sample(count, 3).batches(7)]
    assert sorted(np.concatenate([part.X[:, 0] for part in parts])) == list(range(sum(sizes)))
