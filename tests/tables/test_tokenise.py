import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leastwise import read_table
from leastwise.errors import DataError
from leastwise.tables import hints, tokenise
from leastwise.tables.strict import Dialect


def tokens(data, width, block_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenise, "BLOCK_BYTES", block_bytes)
        blocks = list(tokenise.tokenise(data, Dialect(), width))
    rows = [row for block in blocks for row in block.cells.fill_null("").rows()]
    return [
        list(row[:length]) for row, length in zip(rows, [n for b in blocks for n in b.lengths], strict=True)
    ]


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.text('x^,"\n\r é\ufeff', max_size=4), max_size=3), max_size=8),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([1, 9, 1000]),
)
def test_written_rows_come_back_whatever_the_blocks(rows, ending, block_bytes):
    lines = []
    for row in rows:
        csv.writer(line := io.StringIO()).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + ending)
    assert tokens("".join(lines).encode(), 3, block_bytes) == rows


@settings(max_examples=300)
@given(st.text('a,"\n\r ', max_size=14), st.sampled_from([1, 1000]))
def test_any_text_reads_as_the_standard_library_reads_it(text, block_bytes):
    try:
        expected = list(tokenise.records(text, Dialect()))
    except DataError:
        with pytest.raises(DataError):
            tokens(text.encode(), 16, block_bytes)
    else:
        assert tokens(text.encode(), 16, block_bytes) == expected


@pytest.mark.parametrize("late", ["1.25", "NA", "", "oops", "1 234,5"])
def test_the_route_for_large_files_changes_nothing(monkeypatch, late):
    rng = np.random.default_rng(0)
    lines = [
        f'{i},{rng.normal():.2f},{rng.integers(9)},{rng.integers(2000):05},"a,{i % 3}"' for i in range(9000)
    ]
    lines[-5] = f'8995,"{late}",3,00001,b'
    data = "\n".join(["row_id,x,count,code,kind", *lines]).encode()
    expected = read_table(data, keep=["count"])
    monkeypatch.setattr(hints, "LARGE_BYTES", 0)
    monkeypatch.setattr(tokenise, "BLOCK_BYTES", 50_000)
    assert hints.plain_columns(data, Dialect(), expected.names, 5, ["count"]) == {0, 1}
    found = read_table(data, keep=["count"])
    assert found.to_polars().equals(expected.to_polars()) and found.kept.equals(expected.kept)
    assert found.notes == expected.notes
