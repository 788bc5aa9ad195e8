"""A table read in pieces is the table read whole."""

import csv
import gzip
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import leastwise
from leastwise.errors import DataError, UsageError
from leastwise.rows.partitioned import Listed
from leastwise.tables.streaming.budget import Budget
from leastwise.tables.streaming.cuts import Cut, cuts_of
from leastwise.tables.streaming.joining import joined_tables
from leastwise.tables.streaming.sampling import Lottery, Sample
from leastwise.tables.streaming.source import opened
from leastwise.tables.strict import Dialect
from leastwise.tables.tokenise import records
from leastwise.tables.write import write_frames

ROWS = 6000


@pytest.fixture(scope="module")
def orders():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "n": np.arange(1, ROWS + 1),
            "price": random.gamma(2, 30, ROWS).round(2),
            "town": np.where(np.arange(ROWS) < ROWS - 9, random.choice(["Ayr", "Bath, Avon"], ROWS), "Zug"),
            "day": np.datetime64("2021-01-01") + np.arange(ROWS) // 10,
            "remark": random.choice(['two\nlines, "quoted"', "plain"], ROWS),
            "late": pl.Series([None] * (ROWS - 40) + ["yes"] * 5 + [None] * 35, dtype=pl.String),
        }
    )


def streamed(data, memory="1MB", **options):
    with opened(data, leastwise.ReadOptions(**options), memory=memory) as source:
        stream, _ = source.typed()
        tables, account = stream.survey(lambda _, table: Listed([table]))
        assert len(stream) > 3
        return joined_tables(tables), account.remarks()


def as_text(frame, **options):
    return frame.write_csv(**options)


FORMS = {
    "plain": lambda frame: as_text(frame).encode(),
    "european": lambda frame: as_text(
        frame, separator=";", decimal_comma=True, date_format="%d/%m/%Y"
    ).encode(),
    "windows": lambda frame: b"\xef\xbb\xbf" + as_text(frame, line_terminator="\r\n").encode(),
    "old mac": lambda frame: as_text(frame, line_terminator="\r").encode(),
    "title and gaps": lambda frame: b"Orders of 2021\n\n" + as_text(frame).replace("\n77", "\n\n77").encode(),
    "blank end": lambda frame: as_text(frame).encode() + b",,,,,\n" * 20_000,
    "totals": lambda frame: f"{as_text(frame)}Total,{frame['price'].sum():.2f},,,,\nSource: sales\n".encode(),
    "gzip": lambda frame: gzip.compress(as_text(frame).encode()),
    "no last line end": lambda frame: as_text(frame).encode()[:-1],
}


@pytest.mark.parametrize("form", FORMS)
def test_pieces_give_the_whole(form, orders, tmp_path):
    (path := tmp_path / "orders.csv").write_bytes(FORMS[form](orders))
    whole, (found, _) = leastwise.read_table(path), streamed(path)
    assert whole.shape == orders.shape
    assert_frame_equal(found.to_polars(), whole.to_polars())
    assert found.rows.tolist() == whole.rows.tolist()
    assert [(one.kind, one.identifier) for one in found.schema.types] == [
        (one.kind, one.identifier) for one in whole.schema.types
    ]


def test_parquet_encodings_and_pipes(orders, tmp_path):
    expected = leastwise.read_table(orders).to_polars()
    orders.write_parquet(parquet := tmp_path / "a[1].parquet", row_group_size=700)
    (wide := tmp_path / "wide.csv").write_text(orders.write_csv(), "utf-16")
    pipe = io.BytesIO(orders.write_csv().encode())
    for data, options in (parquet, {}), (wide, {"encoding": "utf-16"}), (pipe, {}):
        assert_frame_equal(streamed(data, **options)[0].to_polars(), expected)


CELLS = st.sampled_from(
    ["", "a", '5" disk', '"x,y"', '"two\nlines"', '"say ""hi""\r\n"', ' "padded\n" ', '""']
)


@given(
    st.lists(st.lists(CELLS, min_size=1, max_size=3), min_size=1, max_size=30),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 40),
)
def test_cuts_fall_between_rows(rows, ending, size):
    data = "".join(",".join(row) + ending for row in rows).encode()
    expected, found = list(records(data.decode(), Dialect())), []
    for cut in cuts_of(io.BytesIO(data), Cut(0, len(data), 1, 0), Dialect(), size):
        some = list(records(data[cut.start : cut.start + cut.size].decode(), Dialect()))
        assert (cut.first_row, cut.n_rows) == (len(found) + 1, len(some))
        found += some
    assert found == expected


def test_a_folder_of_files_in_other_orders_and_formats(orders, tmp_path):
    orders[:2500].write_csv(tmp_path / "part-2.csv")
    orders[2500:5000].select(reversed(orders.columns)).rename(str.upper).write_csv(tmp_path / "part-10.csv")
    orders[:0].write_csv(tmp_path / "part-11.csv")
    orders[5000:].write_parquet(tmp_path / "part-12.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").touch()
    expected = leastwise.read_table(orders).to_polars()
    found, remarks = streamed(tmp_path)
    assert_frame_equal(found.to_polars(), expected)
    assert any("README.md" in remark for remark in remarks)
    assert any("1 file with no rows" in remark for remark in remarks)
    with opened(tmp_path) as source:
        assert source.fits
        assert_frame_equal(source.table().to_polars(), expected)


def test_files_whose_columns_differ_are_named(orders, tmp_path):
    orders.write_csv(tmp_path / "a.csv")
    orders.rename({"price": "cost"}).write_csv(tmp_path / "b.csv")
    with pytest.raises(DataError, match=r"unlike .*a\.csv, .*b\.csv lacks 'price' and has 'cost'"):
        streamed(tmp_path)
    with pytest.raises(UsageError, match="twice"):
        streamed([tmp_path, tmp_path / "a.csv"])


def test_faults_deep_in_a_file_have_its_name_and_row(orders, tmp_path):
    rows = [orders.columns[:3], *map(list, orders[:, :3].rows())]

    def save(name):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)

    save("a.csv")
    rows[2000][1], rows[4321][1] = "unknown?", "free"
    save("b.csv")
    (note,) = (remark for remark in streamed(tmp_path)[1] if "no number" in remark)
    assert "2 cells" in note
    assert f"in row 2001 of {tmp_path / 'b.csv'} and more" in note
    rows[5555].append("extra")
    save("b.csv")
    with pytest.raises(DataError, match=r"b\.csv: Row 5,556 has 4 cells"):
        streamed(tmp_path)


def test_skipped_rows_are_all_counted(orders, tmp_path):
    (path := tmp_path / "gaps.csv").write_text(orders[:, :4].write_csv().replace("5\n", "5\n\n"))
    whole = [note.partition(" (")[0] for note in leastwise.read_table(path).notes]
    assert "empty rows" in whole[0]
    assert [note.partition(" (")[0] for note in streamed(path)[1] if "Skipped" in note] == whole


def test_the_sample_does_not_depend_on_the_pieces(orders, tmp_path):
    orders.write_csv(path := tmp_path / "orders.csv")

    def sampled(memory, seed):
        with opened(path, memory=memory) as source:
            stream, _ = source.typed()
            lottery = Lottery.of(stream, 0.2, seed)
            sample, _ = stream.survey(
                lambda number, table: Sample.of(table, lottery.drawn(number, table.rows))
            )
            return sample.table(stream).rows.tolist()

    assert sampled("1MB", 0) == sampled("20MB", 0) != sampled("1MB", 1)
    assert np.histogram(sampled("1MB", 0), 4)[0] == pytest.approx([ROWS / 20] * 4, rel=0.2)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet", "out.json", "out.jsonl"])
def test_frames_are_written_as_one_table_or_not_at_all(name, orders, tmp_path):
    frames = [orders[:10, :4], orders[:0, :4], orders[10:50, :4]]
    write_frames(frames, path := tmp_path / name)
    assert_frame_equal(
        leastwise.read_table(path).to_polars(), leastwise.read_table(orders[:50, :4]).to_polars()
    )

    def interrupted():
        yield orders
        raise KeyboardInterrupt

    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_frames(interrupted(), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_sizes_need_a_unit():
    assert Budget.of("1.5 GB") == Budget.of("1500M") == Budget.of(1_500_000_000)
    for wrong in "512", "lots", "0GB", "-1GB":
        with pytest.raises(UsageError, match="--memory"):
            Budget.of(wrong)
