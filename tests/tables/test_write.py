import csv

import polars as pl
import pytest

from leastwise import read_table, write_table
from leastwise.errors import UsageError
from leastwise.tables.write import beside, check_destination, printable

CELLS = {
    "=1+1": "'=1+1",
    " @SUM(A1)": "' @SUM(A1)",
    "-2+3": "'-2+3",
    "+cmd|' /C calc'!A0": "'+cmd|' /C calc'!A0",
    "\t=1": "'\t=1",
    "-5": "-5",
    "+1.5e3": "+1.5e3",
    "-": "-",
    "00123": "00123",
    "two\r\nlines": "two\r\nlines",
    "\x1b[2Jgone\rover": "\\x1b[2Jgone\\rover",
    "\u202egpj.exe": "\\u202egpj.exe",
}


def test_text_stays_text_in_csv(tmp_path):
    write_table({"=name": list(CELLS), "n": [-1.5] * len(CELLS)}, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [["'=name", "n"], *([cell, "-1.5"] for cell in CELLS.values())]


def test_parquet_is_exact(tmp_path):
    write_table({"t": list(CELLS)}, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["t"].to_list() == list(CELLS)


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.csv.gz", "a.jsonl", "a.json", "a.parquet"])
def test_what_is_written_reads_back(tmp_path, name):
    frame = pl.DataFrame({"kind": ["a,b", 'c "d"', None], "x": [1 / 3, None, -1e-20]})
    write_table(frame, tmp_path / name)
    assert read_table(tmp_path / name).to_polars().equals(frame)


def test_standard_output(capsysbinary):
    write_table({"é": ["\x07"]})
    assert capsysbinary.readouterr().out == "é\n\\x07\n".encode()


def test_destinations(tmp_path):
    (tmp_path / "in.csv").write_text("a\n1\n")
    (tmp_path / "link.csv").symlink_to("in.csv")
    for name, message in (
        ("link.csv", "is an input"),
        ("no/out.csv", "does not exist"),
        ("a.xlsx", "Use .csv"),
        (".", "folder"),
    ):
        with pytest.raises(UsageError, match=message):
            check_destination(tmp_path / name, [tmp_path / "in.csv"])


def test_kept_columns_give_way_to_results():
    assert beside(pl.DataFrame({"id": [1], "low": [2]}), {"low": [3]}).row(0, named=True) == {
        "id": 1,
        "input_low": 2,
        "low": 3,
    }


def test_printable():
    assert printable("é\x1b]0;x\x07\n") == "é\\x1b]0;x\\x07\\n"


@pytest.mark.parametrize("name", ["*", "^a.*$"])
@pytest.mark.parametrize("cells", [["1,5", "2"], ["a", "=b"], ["2024-01-31", "2024-02-01"], [1.5, 2.0]])
def test_names_are_never_patterns(tmp_path, name, cells):
    table = read_table({name: cells, "ab": ["x", "y"]}, keep=[name]).take(slice(2))
    assert table[name].as_category().values.tolist() in ([0, 1], [1, 0])
    for output in "out.csv", "out.parquet", "out.jsonl":
        write_table(beside(table.kept, table.to_polars()), tmp_path / output)
        assert read_table(tmp_path / output).names == [f"input_{name}", name, "ab"]
