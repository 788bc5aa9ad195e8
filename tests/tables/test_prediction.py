"""New rows are read by the model's types, however they are saved."""

import datetime
import gzip
import io
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leastwise import Recipe, read_table
from leastwise.errors import DataError


def sample(seed, n=25):
    rng = np.random.default_rng(seed)
    days = [12, *rng.integers(700, size=n - 1)]
    return pl.DataFrame(
        {
            "Sale date": [datetime.date(2023, 1, 1) + datetime.timedelta(int(day)) for day in days],
            "city": rng.choice(["Zürich", "São Paulo", 'The "Hub", East', "None"], n),
            "units": rng.integers(3000, size=n),
            "price": pl.Series(rng.normal(0, 3000, n).round(2)).scatter(int(rng.integers(1, n)), None),
        }
    )


def written(write):
    def save(frame):
        write(frame, out := io.BytesIO())
        return out.getvalue()

    return save


def text(frame, **options):
    return frame.write_csv(**options).encode()


def amounts(frame, spell):
    return frame.with_columns(pl.col("units", "price").map_elements(spell, return_dtype=pl.String))


FORMS = {
    "semicolons": lambda frame: text(frame, separator=";", decimal_comma=True),
    "tabs": lambda frame: text(frame, separator="\t", line_terminator="\r\n", include_bom=True),
    "bars": lambda frame: text(frame, separator="|", line_terminator="\r"),
    "spaces": lambda frame: text(frame, separator="\t", quote_style="non_numeric", null_value="?").replace(
        b"\t", b"   "
    ),
    "padded": lambda frame: text(frame, separator="\t", quote_style="always").replace(b"\t", b" , "),
    "gzip": lambda frame: gzip.compress(text(frame, null_value="NA")),
    "title": lambda frame: b"Sales, by city\n\n" + text(frame, null_value="#N/A") + b",,,\n",
    "totals": lambda frame: (
        text(frame) + f"Total,,{frame['units'].sum()},{frame['price'].sum():.2f}\n".encode()
    ),
    "trailing": lambda frame: text(frame, line_terminator=",\n"),
    "dollars": lambda frame: text(amounts(frame, lambda x: f"${x:,}")),
    "euros": lambda frame: text(
        amounts(frame, lambda x: f"{x:,} €".translate(str.maketrans(",.", ".,"))), separator=";"
    ),
    "day first": lambda frame: text(frame, date_format="%d/%m/%Y"),
    "month first": lambda frame: text(frame, date_format="%-m/%-d/%y"),
    "capitals": lambda frame: unicodedata.normalize("NFD", text(frame).decode().upper()).encode(),
    "parquet": written(pl.DataFrame.write_parquet),
    "excel": written(pl.DataFrame.write_excel),
    "json lines": written(pl.DataFrame.write_ndjson),
    "polars": lambda frame: frame,
    "pandas": pl.DataFrame.to_pandas,
    "arrow": pl.DataFrame.to_arrow,
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=4)
@given(st.integers(0, 10**6))
def test_every_form_gives_the_same_features(form, seed):
    frame = sample(seed)
    plain = read_table(text(frame))
    recipe = Recipe.fit(plain)
    expected, source = recipe.apply(plain), FORMS[form](frame)
    table = read_table(source)
    np.testing.assert_array_equal(Recipe.fit(table).apply(table), expected)
    np.testing.assert_array_equal(recipe.apply(read_table(source, schema=recipe.schema)), expected)


@pytest.mark.parametrize(
    "form", ["semicolons", "dollars", "euros", "day first", "month first", "spaces", "excel"]
)
def test_a_row_reads_alone_as_it_does_among_others(form):
    frame = sample(0, 12)
    table = read_table(FORMS[form](frame))
    recipe = Recipe.fit(table)
    alone = [recipe.apply(read_table(FORMS[form](frame[i]), schema=recipe.schema))[0] for i in range(12)]
    np.testing.assert_array_equal(alone, recipe.apply(table))


def schema_of(data, target=None):
    table = read_table(data, target=target)
    return Recipe.fit(table.without(target) if target else table).schema


def test_extra_reordered_and_missing_columns():
    schema = schema_of(b"kind,floor area\n1,5\nx,7\ny,2\n")
    table = read_table(b"Floor_Area,ref,KIND\n7,00123,1\n", schema=schema, keep="ref")
    assert (
        table.to_polars().to_dicts() == [{"kind": "1", "floor area": 7}] and table.kept["ref"][0] == "00123"
    )
    with pytest.raises(DataError, match=r"needs column 'floor area'.*Did you mean 'flor area'"):
        read_table(b"kind,flor area\nx,7\n", schema=schema)
    with pytest.raises(DataError, match="--header no"):
        read_table(b"x,7\n", schema=schema)
    assert read_table(b"x,7\n", schema=schema, header=False)["floor area"].values[0] == 7


def test_a_column_does_not_stand_in_for_its_twin():
    with pytest.raises(DataError, match="needs column 'T'"):
        read_table(b"t,u\n1,2\n", schema=schema_of(b"t,T,u\n1,2,3\n4,5,7\n"))


def test_no_header_with_or_without_the_target():
    schema = schema_of(b"a,1,5\nb,2,7\na,3,1\n", "column_1")
    for data in b"b,8,9\n", b"8,9\n", b",8,9\n", b"column_3,column_2\n9,8\n":
        assert read_table(data, schema=schema).to_polars().rows() == [(8, 9)]
    with pytest.raises(DataError, match="matched by position"):
        read_table(b"1,2,3,4\n", schema=schema)


def test_a_message_alone_is_not_split_at_its_commas():
    schema = schema_of(b"ham\tgo, now\nspam\twin, win\nham\tstay, now\n", "column_1")
    assert read_table(b"well, go, now\n", schema=schema).to_polars().rows() == [("well, go, now",)]


def test_a_file_that_contradicts_training_is_refused():
    schema = schema_of(b"d,x\n13/01/2024,1.5\n14/02/2024,2.5\n")
    with pytest.raises(DataError, match="day first in training"):
        read_table(b"d,x\n01/13/2024,1\n01/02/2024,1\n", schema=schema)
    with pytest.raises(DataError, match="--decimal"):
        read_table(b"d;x\n01/02/2024;1,234\n", schema=schema)
    with pytest.raises(DataError, match="where the model expects one"):
        read_table(b"d,x\n" + b"01/02/2024,high\n" * 5, schema=schema)
