"""Commands that stream give what they give in memory."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import leastwise
from leastwise.errors import DataError, UsageError
from tests.learners.linear.nist import NIST, nist_problem

ROWS, SMALL = 9000, "4MB"


def sales(rows, seed):
    """Sorted by class, with one town and one class that appear only at the end."""
    random = np.random.default_rng(seed)
    size, age = random.normal(1e5, 30, rows), random.gamma(3, 5, rows)
    town = random.choice(["Ayr", "Bath", "Cork"], rows)
    price = size - 1e5 - 2 * age + 20 * (town == "Bath") + random.normal(0, 20, rows)
    frame = pl.DataFrame({"size": size, "age": age, "town": town, "price": price}).sort("price")
    last = pl.int_range(rows) >= rows - 20
    return frame.with_columns(
        town=pl.when(last).then(pl.lit("Zug")).otherwise("town"),
        age=pl.when(pl.int_range(rows) % 50 == 7).then(None).otherwise("age"),
        dear=pl.col("price") > -10,
        band=pl.when(pl.int_range(rows) == rows - 1)
        .then(pl.lit("top"))
        .otherwise((pl.col("price") > 0).cast(str)),
        weight=pl.int_range(rows) % 3,
    )


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    for name, seed in ("train", 0), ("test", 1):
        sales(ROWS, seed).write_csv(folder / f"{name}.csv")
    return folder / "train.csv", folder / "test.csv"


def trained(path, target, model, memory, **options):
    others = {"price", "dear", "band", "weight"} - {target, options.get("weight")}
    reading = leastwise.ReadOptions(drop=sorted(others))
    return leastwise.train(path, target, model=model, memory=memory, reading=reading, **options)


@pytest.mark.parametrize(
    ("target", "model", "options", "tolerance"),
    [
        ("price", "linear", {}, 1e-9),
        ("price", "linear", {"weight": "weight"}, 1e-9),
        ("price", "ridge", {"settings": {"alpha": 30}}, 1e-9),
        ("price", "lasso", {"settings": {"alpha": 0.5}}, 1e-9),
        ("price", "elastic-net", {"settings": {"alpha": 0.5, "l1_ratio": 0.5}}, 1e-9),
        ("price", "descent", {}, 1e-6),
        ("price", "linear-svm", {"settings": {"C": 0.1, "epsilon": 3}}, 1e-2),
        ("dear", "bayes", {}, 1e-9),
        ("dear", "ridge", {"settings": {"C": 1}}, 1e-3),
        ("band", "ridge", {"settings": {"C": 1}}, 1e-2),
        ("dear", "linear-svm", {"settings": {"C": 1}}, 1e-3),
    ],
)
def test_the_streamed_fit_is_the_fit_in_memory(files, target, model, options, tolerance):
    def raw(memory):
        found = trained(files[0], target, model, memory, **options)
        assert any("Streamed" in remark for remark in found.remarks()) == (memory is not None)
        assert found.training.rows == (ROWS * 2 // 3 if "weight" in options else ROWS)
        table = leastwise.read_table(files[1], schema=found.recipe.schema)
        return found.predictor.raw(found.recipe.apply(table))

    expected = raw(None)
    for memory in "1MB", SMALL:
        assert_allclose(raw(memory), expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(("target", "model"), [("dear", "descent"), ("dear", "mlp"), ("price", "mlp")])
def test_shuffled_batches_reach_the_same_loss(files, target, model):
    held, streamed = (
        next(
            iter(
                leastwise.evaluate(
                    trained(files[0], target, model, memory, settings={"alpha": 1e-3}), files[1]
                ).scorecard.scores.values()
            )
        )
        for memory in (None, "30MB")
    )
    assert streamed.value < 1.02 * held.value


def test_tests_and_influential_rows_are_of_all_rows(tmp_path):
    frame = sales(ROWS, 0).drop("dear", "band", "weight")
    frame[7000, "size"] = 1.05e5
    frame[3, "price"] = None
    frame.write_csv(path := tmp_path / "sales.csv")
    held, streamed = (leastwise.train(path, "price", model="linear", memory=one) for one in (None, SMALL))
    assert_allclose(streamed.inference.robust_standard_error, held.inference.robust_standard_error, rtol=1e-7)
    assert any("without row 7002 " in concern.text for concern in streamed.concerns)
    assert "Left out 1 row with no target (learn from them with --use-unlabelled)." in streamed.remarks()


@pytest.mark.parametrize("name", [name for name in NIST if not name.startswith("NoInt")])
def test_nist_keeps_its_digits_in_pieces(name, public_data, tmp_path):
    problem = nist_problem(public_data, name)
    frame = pl.DataFrame(problem.X).with_columns(y=problem.y).cast(pl.Float64)
    for number, part in enumerate(frame.iter_slices(len(frame) // 3)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    reading = leastwise.ReadOptions(numeric=frame.columns)
    model = leastwise.train(tmp_path, "y", model="linear", task="regression", memory=1, reading=reading)
    assert_allclose(model.inference.estimate, problem.estimate, rtol=1e-7 if name == "Filip" else 1e-12)


def test_a_model_that_holds_its_rows_says_that_it_had_a_sample(files):
    model = trained(files[0], "band", "tree", SMALL)
    assert 1500 < model.training.rows < 2500
    assert any(
        f"random sample of {model.training.rows:,} of the 9,000" in remark for remark in model.remarks()
    )
    assert "top" in model.target.labels


def test_few_labelled_rows_all_reach_the_sample(tmp_path):
    frame = sales(ROWS, 0).select("size", price=pl.when(pl.int_range(ROWS) % 100 == 0).then("price"))
    frame.write_csv(path := tmp_path / "sales.csv")
    assert leastwise.train(path, "price", model="tree", memory="1MB").training.rows == 90


@pytest.mark.parametrize("target", ["price", "dear", "band"])
def test_predictions_and_scores_do_not_depend_on_the_pieces(files, target, tmp_path):
    model = trained(files[0], target, "ridge", None)
    options = {"keep": ["size"], "interval": 0.9 if target == "price" else None}
    found = model.predict(files[1], output=tmp_path / "out.parquet", memory="1MB", **options)
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), model.predict(files[1], **options).frame)
    assert len(found) == ROWS
    with pytest.raises(AttributeError, match="output file"):
        _ = found.frame

    held, streamed = (
        leastwise.evaluate(model, files[1], weight="weight", memory=one) for one in (None, "1MB")
    )
    assert streamed.scorecard.rows == held.scorecard.rows
    assert_allclose(streamed.coverage, held.coverage)
    for name, score in held.scorecard.scores.items():
        other = streamed.scorecard[name]
        assert (other.value, other.baseline) == pytest.approx(
            (score.value, score.baseline), abs=0.05 if name == "auc" else 1e-9, nan_ok=True
        )
        if target != "band" and name != "auc":
            assert other.high - other.low == pytest.approx(score.high - score.low, rel=0.3)


def test_reduce_and_cluster(tmp_path):
    random = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], [4000, 3000, 2000])
    X = 9 * np.eye(3)[group] + random.normal(size=(ROWS, 3)) * [1, 1.1, 1.2]
    pl.DataFrame(X.round(6)).with_columns(id=np.arange(ROWS)).write_csv(path := tmp_path / "points.csv")
    out = tmp_path / "out.parquet"

    leastwise.reduce(path, 2, output=out, memory="1MB")
    assert_frame_equal(pl.read_parquet(out), leastwise.reduce(path, 2).frame, abs_tol=1e-9, rel_tol=0)
    streamed, held = leastwise.cluster(path, output=out, memory="1MB"), leastwise.cluster(path)
    assert [one.size for one in streamed.groups] == [4000, 3000, 2000]
    assert streamed.explained == pytest.approx(held.explained)
    assert_frame_equal(pl.read_parquet(out), held.frame)


def test_progress_counts_rows_and_time_left(files):
    said = []
    trained(files[0], "price", "ridge", "1MB", progress=lambda doing, done: said.append(doing))
    assert any(doing.startswith("Fitting ridge") and "9,000 rows, about 0 s left" in doing for doing in said)


def test_a_late_fault_keeps_the_earlier_output(files, tmp_path):
    model, out = trained(files[0], "price", "linear", None), tmp_path / "out.csv"
    (broken := tmp_path / "broken.csv").write_text(files[1].read_text() + '1,2,"Ayr\n')
    out.write_text("earlier")
    with pytest.raises(DataError, match=r"broken\.csv: Row 9,002 has a quotation mark"):
        model.predict(broken, output=out, memory="1MB")
    assert out.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken.csv", "out.csv"]
    with pytest.raises(UsageError, match="input folder"):
        model.predict(tmp_path, output=tmp_path / "more.csv")


def test_without_dask_the_message_says_how_to_get_it(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UsageError, match=r"pip install 'leastwise\[dask\]'"):
        leastwise.train(files[0], "price", workers=2)


def test_the_command_line_starts_workers(files, tmp_path):
    pytest.importorskip("distributed")
    flags = "--target price --drop dear,band,weight --model linear --workers 2 --memory 4MB -o both.lw"
    command = [sys.executable, "-m", "leastwise", "train", *files, *flags.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    expected = trained(list(files), "price", "linear", None)
    assert_allclose(
        leastwise.load(tmp_path / "both.lw").inference.estimate, expected.inference.estimate, rtol=1e-9
    )
