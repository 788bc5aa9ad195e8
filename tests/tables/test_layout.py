"""Finding the table in a file: separator, header, and what is not data."""

import gzip
import io
import sys
import zipfile

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from leastwise import read_table
from leastwise.errors import DataError, UsageError
from leastwise.tables import limits

BODY = "a,1.5,10\nb,2.5,20\na,4.5,70\nb,1.5,30\n"
PLAIN = "kind,size,price\n" + BODY
ROWS = [("a", 1.5, 10), ("b", 2.5, 20), ("a", 4.5, 70), ("b", 1.5, 30)]


def read(content, **options):
    return read_table(content.encode(), **options)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Sales report\n\n" + PLAIN, "2 rows above"),
        ("Sales report,,\n,,\n" + PLAIN, "2 rows above"),
        ("Exported by,Ann\nYear,2024\n" + PLAIN, "2 rows above"),
        ("# made by hand, in May, twice\n" + PLAIN, "1 row above"),
        ("sep=;\n" + PLAIN.replace(",", ";"), "1 row above"),
        ("Group,Values,\n" + PLAIN, "1 row above"),
        (PLAIN.replace("\n", ",,\n"), "2 empty columns"),
        ("kind,size,price\n" + BODY.replace("\n", ",\n"), "1 empty column"),
        ("".join(f",{line}\n" for line in PLAIN.split()), "1 empty column"),
        (PLAIN.replace("20\n", "20\n\n , ,\n"), "2 empty rows (rows 4, 5)"),
        (PLAIN.replace("20\n", "20\n# checked, up, to, here\n"), "1 comment row (row 4)"),
        (PLAIN.replace("20\n", "20\nkind,size,price\n"), "1 repeated header (row 4)"),
        ("kind,size,price\n,kg,$\n" + BODY, "row 2, which gives units"),
        (PLAIN + "Total,10,130\n", "1 totals row (row 6)"),
        (PLAIN + ",10,130\n", "1 totals row (row 6)"),
        (PLAIN + "Average,2.5,32.5\n", "1 totals row (row 6)"),
        (PLAIN + "\nSource: the shop's books\n", "row 7, a note"),
    ],
)
def test_what_is_not_data_is_skipped_and_counted(text, note):
    table = read(text)
    assert (table.names, table.to_polars().rows()) == (["kind", "size", "price"], ROWS)
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    "last", ["Total,3.5,17", "mean,2.5,5", ",2.5,20", "c,,", "#b,1.5,3", "?,?,?", "a,10,130"]
)
def test_an_odd_last_row_is_still_data(last):
    assert len(read(PLAIN + last)) == 5


def test_a_level_named_like_a_total_is_data():
    assert len(read("grade,size\naverage,2\ngood,1\npoor,3\naverage,2\n")) == 4


def test_unlabelled_messages_are_not_a_footer():
    assert len(read("message,label,extra\nhello you,,\nsee you,,\nRe: hello,,\n")) == 3


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 4),
        ("a,?,10\n" + BODY, ["column_1", "column_2", "column_3"], 5),
        ("x,y\nx,z\nw,y\n", ["column_1", "column_2"], 3),
        ("colour,shape\nred,round\nred,flat\n", ["colour", "shape"], 2),
        ("country,2019,2020\nPeru,5,7\nChad,3,1\n", ["country", "2019", "2020"], 2),
        ("0,1,2\n5,3,9\n2,2,7\n", ["0", "1", "2"], 2),
        (",x\n0,5\n1,7\n", ["column_1", "x"], 2),
        ("x,y\nr1,5,6\nr2,7,8\n", ["row", "x", "y"], 2),
        ("# x y\n1 2\n3 4\n5 6\n7 8\n", ["column_1", "column_2"], 4),
        ("# x,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("#,y\n1,2\n3,4\n", ["#", "y"], 2),
        ("x,x,x_2,X\n1,2,3,4\n", ["x", "x_3", "x_2", "X"], 1),
        ("tag\n#one\n#two\n#one\n", ["tag"], 3),
        ("colour,n\n#ff0000,1\n#aa00bb,2\n", ["colour", "n"], 2),
        ("city\nNew York\nSan Jose\nNew York\n", ["city"], 3),
        ("price\n1,5\n2,25\n3,75\n", ["price"], 3),
        ("review\nwell, good\nso, so, so\nbad, sadly\n", ["review"], 3),
        ("sex,smoker\n" + "f,smoker\nm,never\n" * 5, ["sex", "smoker"], 10),
        ("| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n", ["a", "b"], 2),
        ("x^2,y\n1,2\n", ["x^2", "y"], 1),
        ("x   y\n1   2\n 3\t4 \n", ["x", "y"], 2),
        ("*,^a.*$\n1,a\n2,b\n", ["*", "^a.*$"], 2),
    ],
)
def test_header(text, names, count):
    table = read(text)
    assert (table.names, len(table)) == (names, count)


def test_flags_override_guesses():
    assert read(PLAIN, header="no").shape == (5, 3)
    assert read(BODY, header="yes").names == ["a", "1.5", "10"]
    assert read("a,b\nx,y\nq,r\nq,s\n", header=2).names == ["x", "y"]
    assert read(PLAIN, separator="none").shape == (4, 1)
    assert read("a:b\n1:2\n", separator=":").names == ["a", "b"]
    assert read(PLAIN, drop="Size,PRICE").names == ["kind"]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('n,t\n1, "x, y" \n2,z\n', ["x, y", "z"]),
        ('n,t\n1,5" nail\n2,"x,y"\n3,6" nail\n', ['5" nail', "x,y", '6" nail']),
        ('n,t\n1,"say \\"hi\\", Bo"\n2,z\n', ['say "hi", Bo', "z"]),
        ("n,t\n1,'x, y'\n2,'z'\n3,'u, v'\n", ["x, y", "z", "u, v"]),
        ('n,t\n1,"Hi" said Bo\n2,"open\n3,z\n', ['"Hi" said Bo', '"open', "z"]),
        ('n\tt\n1\t"open\n2\tz\n3\tshut"\n', ['"open', "z", 'shut"']),
    ],
)
def test_loose_quoting(text, cells):
    assert read(text, keep="t").kept["t"].to_list() == cells


def test_plain_quotes_are_announced():
    assert "ordinary characters" in read('n,t\n1,"Hi" said Bo\n2,z\n').notes[0]


def test_short_rows_are_named():
    table = read(PLAIN + "b,7.5\na,1.5,\n")
    assert table["price"].missing.sum() == 2
    assert "1 row with fewer than 3 cells (row 6)" in table.notes[0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (PLAIN.encode() + b"a,1,2,3\n", "Row 6 has 4 cells"),
        (PLAIN.encode() + b'"a,b,1,2\nb,1,2\n', "Row 6 has a quotation mark"),
        ((PLAIN + "é,1,2\n").encode("cp1252"), "Line 6 .* --encoding"),
        (PLAIN.encode("utf-16"), "--encoding"),
        (PLAIN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(PLAIN.encode())[:-9], "cut short"),
        (b"x,y\n7,5,1\n2,25,3\n4,5,1\n", "header has 2 names"),
        (b"PAR1\x15\x00junk", "Parquet file is damaged"),
        (b"PK\x03\x04junk", "not a workbook"),
        (b'{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        (b'{"a": 1}\n[2]\n', "Row 2 is not a JSON object"),
        (b"a," * 100_001 + b"\n1\n", "limit is 100,000"),
        (b"a,b\n1," + b"x" * 10_000_001 + b"\n", "Row 2 has a cell of more than"),
        (
            b",".join(b"c%d" % i for i in range(5000))
            + b"\n"
            + (b"1," * 4999 + b"1\n") * 20
            + b"1\n" * 50_000,
            "far more",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(data, message):
    with pytest.raises(DataError, match=message):
        read_table(data)


def test_a_decompression_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "FREELY_UNPACKED_BYTES", 10_000)
    content = b"a,b\n" + b"1,2\n" * 500_000
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", content)
    for packed in gzip.compress(content), archive.getvalue():
        with pytest.raises(DataError, match="unpacks to more"):
            read_table(packed)


@pytest.mark.parametrize(
    "options",
    [
        {"separator": "ab"},
        {"decimal": ";"},
        {"header": "0"},
        {"encoding": "rot13"},
        {"drop": "cost"},
        {"target": "cost"},
        {"text": "kind", "numeric": "kind"},
        {"target": "price", "drop": "price"},
    ],
)
def test_bad_options(options):
    with pytest.raises(UsageError):
        read(PLAIN, **options)


def test_paths_are_not_patterns(tmp_path, monkeypatch):
    (tmp_path / "x[1].csv").write_text(PLAIN)
    (tmp_path / "x1.csv").write_text("a\n1\n")
    assert read_table(tmp_path / "x[1].csv").shape == (4, 3)
    with pytest.raises(DataError, match=r"x2\.csv: No such file"):
        read_table(tmp_path / "x2.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(PLAIN.encode()))))
    assert read_table("-").to_polars().rows() == ROWS


def workbook(cells, **sheets):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        for name, content in (sheets | {"data": cells}).items():
            sheet = book.add_worksheet(name)
            for (row, column), value in content.items():
                sheet.write(row, column, value)
    return out.getvalue()


def test_workbook_with_a_cover_sheet_and_an_offset_table():
    grid = [["code", "x"], *(["00123", x] for x in (1 / 3, 1.5e-12, 2.0, 123456.789012345))]
    cells = {(3 + i, 2 + j): value for i, row in enumerate(grid) for j, value in enumerate(row)}
    data = workbook({(0, 0): "Title"} | cells, notes={(0, 0): "Read me"})
    table = read_table(data, keep="code")
    assert table["x"].values.tolist() == pytest.approx([row[1] for row in grid[1:]], rel=1e-15, abs=0)
    assert table.kept["code"][0] == "00123" and table.rows.tolist() == [5, 6, 7, 8]
    assert read_table(data, sheet="2").shape == (4, 2)
    with pytest.raises(UsageError, match="'notes', 'data'"):
        read_table(data, sheet="sales")


def test_a_far_off_cell_is_refused_before_loading():
    with pytest.raises(DataError, match="XFD1048576"):
        read_table(workbook({(0, 0): "a", (1048575, 16383): 1}))


def test_json_with_nested_mixed_and_absent_fields():
    text = '{"a": 1, "b": {"c": "x"}, "d": ["p", "q"]}\n\n{"a": "2", "e": NaN}\n{"a": 3.5, "e": 1}\n'
    table = read(text)
    assert table.names == ["a", "b.c", "d", "e"] and table.rows.tolist() == [1, 3, 4]
    assert table.to_polars().rows() == [(1, "x", "p, q", None), (2, None, None, None), (3.5, None, None, 1)]


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "mixed": [1, "2", 3.5],
            "nullable": pd.array([1, None, 3], dtype="Int64"),
            "coded": pd.Categorical([10, 20, None]),
            "when": pd.to_datetime(["2024-01-31 23:00", None, "2024-02-01 01:00"]).tz_localize("Asia/Tokyo"),
            7: [True, False, True],
        },
        index=pd.Index(["p", "q", "p"], name="site"),
    )
    table = read_table(frame)
    assert [column.kind[0] for column in table.columns] == list("cnncdc")
    assert [str(cell) for cell in table.to_polars().row(0)] == [
        "p",
        "1.0",
        "1.0",
        "10",
        "2024-01-31 23:00:00",
        "true",
    ]
    assert [column.missing.sum() for column in table.columns] == [0, 0, 1, 1, 1, 0]


def test_a_frame_keeps_its_empty_rows():
    assert len(read_table(pl.DataFrame({"a": [1, None, 3]}))) == 3
