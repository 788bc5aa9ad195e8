import dataclasses
import datetime
import functools
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from leastwise import Recipe, load, read_table, save
from leastwise.errors import DataError
from leastwise.rows.matrix import Sparse, to_dense
from leastwise.tables.profile import Profile, Spread

ENCODINGS = ["standard", "reference", "native"]


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 600
    words = np.array(["good", "bad", "film", "plot", "very", "not", "long", "fun"])
    return pl.DataFrame(
        {
            "id": np.arange(n),
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(1e6, 3, n)),
            "colour": [*rng.choice(["red", "green", "blue", "", "red"], n - 3), "teal", "plum", "plum"],
            "sold": rng.choice(["yes", "no", "no"], n),
            "when": np.datetime64("2023-01-01", "ms") + 3_600_000 * rng.integers(9000, size=n),
            "review": [" ".join(rng.choice(words, 7)) for _ in range(n)],
            "same": np.full(n, 0.1),
            "blank": [None] * n,
        }
    )


@pytest.fixture(scope="module")
def table(frame):
    return read_table(frame)


def named(recipe, table):
    return dict(
        zip((feature.name for feature in recipe.features), to_dense(recipe.apply(table)).T, strict=True)
    )


def test_standard_features(frame, table):
    recipe = Recipe.fit(table)
    assert recipe.left_out == {"id": "an identifier", "same": "constant", "blank": "empty"}
    recipe.apply(table).check()
    found, size = named(recipe, table), frame["size"].to_numpy()
    np.testing.assert_allclose(
        found["size"], np.nan_to_num((size - np.nanmean(size)) / np.nanstd(size)), atol=1e-9
    )
    expected = {
        "size is missing": np.isnan(size),
        "colour = red": frame["colour"] == "red",
        "colour = (other)": frame["colour"].is_in(["teal", "plum"]),
        "colour = (missing)": frame["colour"] == "",
        "sold = yes": frame["sold"] == "yes",
        "when (month) = Mar": frame["when"].dt.month() == 3,
        "when (weekday) = Sun": frame["when"].dt.weekday() == 7,
        "when (hour) = 07": frame["when"].dt.hour() == 7,
    }
    for name, flags in expected.items():
        np.testing.assert_array_equal(found[name], flags)
    assert "sold = no" not in found
    assert all(
        {feature.column for feature in recipe.features[span]} == {name} for name, span in recipe.spans.items()
    )


def test_text_is_scikit_learns_tfidf_of_the_training_rows(frame, table):
    reviews = table.select("review")
    recipe = Recipe.fit(reviews.take(slice(40)))
    peer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(frame["review"][:40])
    assert [feature.level for feature in recipe.features] == peer.get_feature_names_out().tolist()
    np.testing.assert_allclose(to_dense(recipe.apply(reviews)), peer.transform(frame["review"]).toarray())


def test_centres_and_scales_give_the_users_units(table):
    table = table.without("review")
    standard, plain = Recipe.fit(table), Recipe.fit(table, "reference")
    restored = standard.apply(table) * standard.scales + standard.centres
    columns = dict(zip((feature.name for feature in standard.features), restored.T, strict=True))
    for name, values in named(plain, table).items():
        np.testing.assert_allclose(columns[name], values, rtol=1e-14)


def test_the_reference_encoding_has_full_rank(table):
    recipe = Recipe.fit(table.without("review"), "reference")
    X = recipe.apply(table)
    assert recipe.references["colour", ""] == "red"
    assert np.linalg.matrix_rank(X - X.mean(0)) == recipe.n_features


def test_native_codes(frame, table):
    recipe = Recipe.fit(table.select("size", "colour"), "native")
    X = recipe.apply(table)
    np.testing.assert_array_equal(X[:, 0], frame["size"])
    assert recipe.categorical == [1]
    pooled = frame["colour"].replace({"": "(missing)", "teal": "(other)", "plum": "(other)"})
    assert [recipe.code_labels[1][int(code)] for code in X[:, 1]] == pooled.to_list()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_held_out_rows_teach_nothing(frame, table, encoding):
    from_a_fold, from_those_rows = (
        Recipe.fit(table.take(slice(200)), encoding),
        Recipe.fit(read_table(frame[:200]), encoding),
    )
    np.testing.assert_array_equal(to_dense(from_a_fold.apply(table)), to_dense(from_those_rows.apply(table)))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_chunks_merge_to_the_whole(frame, table, encoding):
    chunks = [
        read_table(frame[a:b], schema=table.schema) for a, b in [(0, 1), (1, 250), (250, 598), (598, 600)]
    ]
    merged = Recipe.of(functools.reduce(Profile.merge, map(Profile.of, chunks)), encoding)
    whole = Recipe.fit(table, encoding)
    assert [feature.name for feature in merged.features] == [feature.name for feature in whole.features]
    np.testing.assert_allclose(to_dense(merged.apply(table)), to_dense(whole.apply(table)), atol=1e-9)


@given(st.lists(st.integers(-99, 99), min_size=2, max_size=9), st.sampled_from([1e-300, 1.0, 1e300]))
def test_spread_at_any_scale(integers, scale):
    values = np.array(integers, float)
    merged = Spread.of(values[:1] * scale).merge(Spread.of(values[1:] * scale))
    assert [merged.mean / scale, merged.deviation / scale] == pytest.approx([values.mean(), values.std()])


def test_new_levels_and_far_values_are_handled_and_noted():
    training = read_table({"kind": list("abcabc"), "x": [1, 2, 3, 4, 5, 6]})
    recipe = Recipe.fit(training, "reference")
    new = read_table({"kind": ["B ", "z", None], "x": [2, 99, None]}, schema=recipe.schema)
    assert recipe.apply(new).tolist() == [[1, 0, 2], [0, 0, 99], [0, 0, 3.5]]
    assert np.isnan(Recipe.fit(training, "native").apply(new)[1:, 0]).all()
    level, far, gap = recipe.surprises(new)
    assert "'z'" in level and "(row 2)" in far and "(row 3)" in gap
    assert recipe.surprises(training) == []


def test_many_levels_stay_sparse_and_bounded():
    codes = pl.Series(np.arange(150_000) % 30_000).cast(pl.String)
    table = read_table({"shop": "s" + codes})
    X = Recipe.fit(table).apply(table)
    assert isinstance(X, Sparse) and X.shape == (150_000, 10_001) and len(X.values) == 150_000
    assert Recipe.fit(table, "native").apply(table).max() == 250


def test_a_lone_counting_column_is_used():
    table = read_table({"dose": range(100)})
    assert table["dose"].type.identifier and Recipe.fit(table).n_features == 1
    with pytest.raises(DataError, match="'a' is constant"):
        Recipe.fit(read_table({"a": [1, 1], "d": [datetime.date(2024, 1, 1)] * 2}))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_saving(table, tmp_path, encoding):
    recipe = Recipe.fit(table, encoding)
    save(recipe, tmp_path / "recipe.lw")
    np.testing.assert_array_equal(
        to_dense(load(tmp_path / "recipe.lw").apply(table)), to_dense(recipe.apply(table))
    )
    step = dataclasses.replace(recipe.steps[0], column="colour")
    with pytest.raises(ValueError, match="suit"):
        dataclasses.replace(recipe, steps=(step,)).check()


def test_reading_and_applying_import_nothing_heavy():
    script = """if True:
        import sys, leastwise
        table = leastwise.read_table(b"a,b,c\\n1,x,2024-01-01\\n2,y,2024-02-02\\n")
        leastwise.Recipe.fit(table).apply(table)
        print({"sklearn", "numba", "scipy", "pandas"} & set(sys.modules))"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        == "set()\n"
    )
