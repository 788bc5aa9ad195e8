import csv
import json
import logging
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import leastwise
from leastwise.cli.app import main
from leastwise.cli.options import READING
from leastwise.cli.train import _MODELS
from leastwise.workflow.supervised.families import FAMILIES

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAIN = "train", "penguins.csv", "--target", "body_mass_g", "--model", "linear"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that has the examples, and gives its status, output and notes."""
    for name in "penguins.csv", "new_penguins.csv":
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(arguments))
        return ended.value.code, *capfd.readouterr()

    return command


def test_train_predict_show_and_evaluate(run):
    status, out, notes = run(*TRAIN)
    assert status == 0
    assert "Baseline" in out
    assert "Guessed task: regression" in notes
    assert "Guessed" not in out
    assert "Predicting body_mass_g" in Path("penguins.html").read_text(encoding="utf-8")

    _, out, _ = run("predict", "penguins.lw", "new_penguins.csv", "--interval", "0.9", "--keep", "species")
    rows = list(csv.DictReader(out.splitlines()))
    assert [row["species"] for row in rows] == ["Adelie", "Adelie", "Chinstrap", "Gentoo", "Gentoo"]
    assert all(
        2500 < float(row["low"]) < float(row["prediction"]) < float(row["high"]) < 6500 for row in rows
    )
    assert run("predict", "penguins.lw", "new_penguins.csv", "-o", "out.csv")[:2] == (0, "")
    assert len(Path("out.csv").read_text().splitlines()) == 6

    assert "No training row" in run("show", "penguins.lw")[1]
    assert "In training" in run("evaluate", "penguins.lw", "penguins.csv")[1]


def test_json_is_all_that_goes_to_standard_output(run):
    trained = json.loads(run(*TRAIN, "--json", "--no-report", "--drop", "year,island")[1])
    assert "year" not in trained["columns"]
    assert not Path("penguins.html").exists()
    assert json.loads(run("show", "penguins.lw", "--json")[1]) == trained
    assert len(json.loads(run("predict", "penguins.lw", "new_penguins.csv", "--json")[1])["predictions"]) == 5
    assert json.loads(run("evaluate", "penguins.lw", "penguins.csv", "--json")[1])["scored_rows"] == 342


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("train", "nowhere.csv", "--target", "y"), 1, "nowhere.csv"),
        (("train", "penguins.csv", "--target", "body_mas"), 2, "Did you mean 'body_mass_g'"),
        (("train", "penguins.csv"), 2, "Missing option"),
        (("train", "penguins.csv", "--target", "sex", "--task", "regression"), 1, "needs numbers"),
        ((*TRAIN, "--separator", "many"), 2, "--separator"),
        ((*TRAIN, "-o", "penguins.csv"), 2, "is an input"),
        ((*TRAIN, "--report", "penguins.csv"), 2, "is an input"),
        ((*TRAIN, "-o", "new_penguins.csv"), 2, "names the model file"),
        ((*TRAIN, "-o", "no/such/m.lw"), 2, "folder does not exist"),
        (("show", "penguins.csv"), 1, "not a leastwise model"),
    ],
)
def test_a_mistake_gets_a_message_and_a_status_and_writes_nothing(run, arguments, status, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    found, out, notes = run(*arguments)
    assert (found, out) == (status, "")
    assert message in notes
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_only_its_own_report_is_replaced_unasked(run):
    assert run(*TRAIN)[0] == run(*TRAIN)[0] == 0
    Path("penguins.html").write_text("my page")
    assert run(*TRAIN)[0] == 2
    assert Path("penguins.html").read_text() == "my page"


def test_compiling_is_explained_once(run, monkeypatch):
    def show(model):
        for _ in range(3):
            logging.getLogger("leastwise.compute").info("Compiling")
        raise KeyboardInterrupt

    monkeypatch.setattr(leastwise.workflow, "show", show)
    status, _, notes = run("show", "m.lw")
    assert status == 130
    assert notes.count("This happens once") == 1


def test_the_flags_cover_the_reader_and_the_families():
    assert list(READING) == [field.name for field in fields(leastwise.ReadOptions)]
    assert _MODELS.split(", ") == [family.name for family in FAMILIES]


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "leastwise", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_help_and_predict_import_nothing_slow(run):
    assert not imported_by("--help") & {"numpy", "polars", "numba", "sklearn"}
    run(*TRAIN, "--no-report")
    assert not imported_by("predict", "penguins.lw", "new_penguins.csv") & {"sklearn", "matplotlib"}
