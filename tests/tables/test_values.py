"""Typing columns, and reading their cells."""

import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leastwise import read_table
from leastwise.errors import DataError
from leastwise.tables.dates import read_dates
from leastwise.tables.numbers import read_numbers


def saved(cells, name="x", separator=","):
    frame = pl.DataFrame({"other": ["ab"[i % 2] for i in range(len(cells))], name: list(map(str, cells))})
    return frame.write_csv(separator=separator).encode()


def read(cells, name="x", separator=",", **options):
    return read_table(saved(cells, name, separator), **options)


def values(cells, name="x", **options):
    return read(cells, name, **options)[name].to_polars().to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "1.234", "1.234,5"], [1.5, 1234, 1234.5]),
        (["1.5", "1,234", "12,34,567"], [1.5, 1234, 1234567]),
        (["1 234,5", "1\u00a0000", "2'000"], [1234.5, 1000, 2000]),
        (["$1,200", "-$5", "$-6", "($7.50)", "$(8)"], [1200, -5, -6, -7.5, -8]),
        (["12,50 €", "EUR 3", "−4 €", "5-"], [12.5, 3, -4, -5]),
        (["12%", "0.7 %", "-110%"], [0.12, 0.007, -1.1]),
        (["3504.", ".5", "+1e3", " 7 ", "１２"], [3504, 0.5, 1000, 7, 12]),
        (["1", "?", "NA", " ", "#DIV/0!", "null", "None", "-", "inf", "2"], [1, *[None] * 8, 2]),
        ([f"{n} kg" for n in range(8)], list(range(8))),
        (["1", "2", "3", "5²"], [1, 2, 3, None]),
    ],
)
def test_numbers(cells, expected):
    assert values(cells) == expected


@given(
    st.integers(-(10**12), 10**12), st.sampled_from([".,", ",.", ", ", ".'"]), st.sampled_from(["{}", "{} €"])
)
def test_any_amount_in_any_convention(cents, marks, form):
    text = form.format(f"{cents / 100:,.2f}".translate(str.maketrans(".,", marks)))
    assert read_numbers(pl.Series([text]))[marks[0]][0] == cents / 100


@pytest.mark.parametrize(
    ("cells", "separator"), [(["1,234", "950"], ";"), (["1.234", "950"], ";"), (["1,234", "950"], "\t")]
)
def test_a_doubtful_mark_stops_the_read(cells, separator):
    with pytest.raises(DataError, match=r"\(row 2\) could be .* --decimal"):
        read(cells, separator=separator)
    assert {values(cells, separator=separator, decimal=mark)[0] for mark in ".,"} == {1.234, 1234}


def test_other_columns_settle_the_mark():
    assert read_table(b"a;b\n1.234;0,5\n950;1,25\n")["a"].values.tolist() == [1234, 950]
    assert read_table(b"a;b\n1.234;0.5\n950;1.25\n")["a"].values.tolist() == [1.234, 950]


def test_a_stray_word_is_reported_with_its_row():
    table = read([*range(500), "twelve", 1.5])
    assert table["x"].kind == "number" and table["x"].values[-1] == 1.5
    assert "'twelve' in row 502" in table.notes[0]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "identifier"),
    [
        ("children", ["0", "1", "2", "3+"] * 30, "category", False),
        ("x", [*range(300), *(f"A{n % 50}" for n in range(300))], "category", False),
        ("x", ["00123", "10115", "02134"] * 9, "category", False),
        ("age", [*range(18, 80), "025"], "number", False),
        ("month", ["01", "02", "11"] * 9, "number", False),
        ("x", [10**18 + n for n in range(30)], "category", True),
        ("customerID", range(500, 530), "number", True),
        ("store_id", [3, 17, 40] * 9, "category", False),
        ("area", range(500, 600), "number", False),
        ("Reynolds number", range(500, 50_000, 700), "number", False),
        ("x", [f"K{n}Z" for n in range(30)], "category", True),
        ("x", [f"I liked part {n} of the film a lot" for n in range(30)], "text", False),
        ("x", [f"这部电影我看了{n}次非常喜欢" for n in range(30)], "text", False),
        ("x", ["Strongly agree with it", "Do not agree at all"] * 20, "category", False),
        ("x", ["1.2.10", "1.3.11", "2.0.12"] * 9, "category", False),
        ("x", ["10-14", "15-19", "5-9"] * 9, "category", False),
        ("x", ["None", "None", "unknown"], "category", False),
        ("sales to date", [30_000, 41_000, 52_000], "number", False),
    ],
)
def test_types(name, cells, kind, identifier):
    found = read(list(cells), name)[name].type
    assert (found.kind, found.identifier) == (kind, identifier)


def test_flags_and_the_target_override_types():
    keys = range(500, 530)
    assert not read(keys, "id", numeric="id")["id"].type.identifier
    assert not read(keys, "id", target="ID")["id"].type.identifier
    assert read(keys, categorical="x")["x"].levels.to_list() == list(map(str, keys))
    assert read(["a", "b"], text="x")["x"].kind == "text"


def test_spellings_of_one_level_are_merged():
    cells = [
        "São Paulo",
        "São Paulo",
        "sa\u0303o  paulo ",
        "SÃO\u00a0PAULO",
        "L’Aquila",
        "L'Aquila",
        "None",
        "?",
        "NA",
    ]
    assert values(cells) == [*["São Paulo"] * 4, *["L'Aquila"] * 2, "None", None, None]


def test_missing_markers():
    assert values(["NA", "FR", "DE", ""]) == ["NA", "FR", "DE", None]
    assert values(["a", "?", "b", "NA"], na=["b"]) == ["a", None, None, None]
    assert values(["a", "?", "b", "NA"], na=[""]) == ["a", "?", "b", "NA"]
    assert values(["-200,0", "1,5", "-200"], na=["-200"]) == [None, 1.5, None]
    table = read_table(b"a,b\n0,0\n1,2\n", na=["A=0"])
    assert table.to_polars().rows() == [(None, 0), (1, 2)]


SPELLINGS = [
    *(
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d-%b-%Y",
        "%d-%b-%y",
        "%d %B %Y",
        "%b %d, %Y",
    ),
    *("%A, %B %d, %Y", "%Y年%m月%d日", "%Y%m%d", "%d/%m/%y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+02:00"),
    *("%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S"),
]


@given(
    st.lists(
        st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2060, 1, 1)), min_size=1, max_size=5
    )
)
def test_dates_in_any_spelling(moments):
    cells, expected = [], []
    for spelling in SPELLINGS:
        for moment in moments:
            cells.append(moment.strftime(spelling))
            since = moment - datetime.datetime(1970, 1, 1)
            expected.append(
                (spelling.startswith("%m"), since.days + ("%M" in spelling) * since.seconds / 86400)
            )
    found = [
        row[month_first]
        for row, (month_first, _) in zip(read_dates(pl.Series(cells)).rows(), expected, strict=True)
    ]
    np.testing.assert_allclose(found, [days for _, days in expected], rtol=0, atol=1e-9)


def test_day_and_month():
    february, january = datetime.date(2024, 2, 1), datetime.date(2024, 1, 2)
    assert values(["01/02/2024", "13/02/2024"])[0] == february
    assert values(["01/02/2024", "02/13/2024"])[0] == january
    assert values(["01/02/2024", "03/04/2024"], day_first=False)[0] == january
    assert (
        values(["20240201", "20240102"], "start_date")
        == values([45323, 45293], "Date")
        == [february, january]
    )
    with pytest.raises(DataError, match=r"'01/02/2024' \(row 2\).*--day-first"):
        read(["01/02/2024", "03/04/2024"])
    with pytest.raises(DataError, match=r"day first in '13/02/2024'.*month first in '02/13/2024'"):
        read(["13/02/2024", "02/13/2024"])


def test_an_impossible_date_is_reported():
    table = read([f"2023-02-{day}" for day in range(10, 30)])
    assert table["x"].missing.sum() == 1 and "'2023-02-29' in row 21" in table.notes[0]


def test_times():
    assert [str(time) for time in values(["18.00.00", "7:05", "12:30 am"])] == [
        "18:00:00",
        "07:05:00",
        "00:30:00",
    ]


def test_numbers_as_labels():
    labels = read([10, 2, 2.5, "", 2])["x"].as_category()
    assert labels.levels.to_list() == ["2", "2.5", "10"] and labels.values.tolist() == [2, 0, 1, -1, 0]
