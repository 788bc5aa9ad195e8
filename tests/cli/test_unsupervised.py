import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from leastwise.cli.app import main

HOSTILE = "<script>alert(1)</script>$x$"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(120, 2)) + 9 * (np.arange(120) % 2)[:, None]
    lines = [f"{i:04},{x:.3f},{y:.2f}0" for i, (x, y) in enumerate(numbers)]
    Path("shop.csv").write_text("\n".join([f"id,{HOSTILE},size", *lines]))
    baskets = [f"=1+1,{HOSTILE}" if i % 4 == 0 else f"a{i % 7},b{i % 5}" for i in range(400)]
    Path("till.csv").write_text("\n".join(baskets))

    def command(words):
        with pytest.raises(SystemExit) as end:
            main(words.split())
        return end.value.code, *capsys.readouterr()

    return command


def test_cluster_writes_the_rows_as_they_were_with_a_model_that_predict_takes(run):
    status, out, err = run("cluster shop.csv")
    assert status == 0
    assert "2 clear clusters" in out
    assert "change with --k" in err
    written = Path("shop-clusters.csv").read_text().splitlines()
    assert [line.rsplit(",", 2)[0] for line in written] == Path("shop.csv").read_text().splitlines()
    predicted = run("predict shop-clusters.lw shop.csv")[1].splitlines()
    assert predicted == [",".join(line.split(",")[-2:]) for line in written]
    assert "The evidence" in run("show shop-clusters.lw")[1]


def test_reduce_prints_json_or_the_scores(run):
    found = json.loads(run("reduce shop.csv --components 2 --json --no-report")[1])
    assert sum(found["explained_variance_ratio"]) == pytest.approx(1)
    assert [row["feature"] for row in found["loadings"]] == [HOSTILE, "size"]
    assert run("reduce shop.csv --variance 0.5 -o - --no-report")[1].startswith("id,PC1\n0000,")


def test_rules_are_written_as_plain_text(run):
    assert run("rules till.csv -o out.parquet --no-report")[0] == 0
    sides = pl.read_parquet("out.parquet").select("antecedent", "consequent", "count", "confidence")
    assert sorted(sides.rows()) == [(HOSTILE, "=1+1", 100, 1.0), ("=1+1", HOSTILE, 100, 1.0)]
    found = json.loads(run("rules till.csv --json --no-report")[1])
    assert found["rules"][0]["lift"] == 4
    assert "'=1+1" in Path("till-rules.csv").read_text()


@pytest.mark.parametrize(
    ("words", "page"),
    [
        ("cluster shop.csv --k 2", "shop-clusters"),
        ("reduce shop.csv", "shop-scores"),
        ("rules till.csv --all", "till-rules"),
    ],
)
def test_reports_keep_names_as_text_and_a_second_run_replaces_them(run, words, page):
    assert run(words)[0] == run(words)[0] == 0
    html = Path(f"{page}.html").read_text()
    assert "&lt;script&gt;alert(1)" in html
    assert "<script" not in html


@pytest.mark.parametrize(
    "words",
    [
        "cluster shop.csv -o shop.csv",
        "cluster shop.csv --k 0",
        "cluster shop.csv -o groups.lw",
        "reduce shop.csv",
        "rules till.csv --report till.csv",
        "rules till.csv --min-support 2.5",
        "rules till.csv --item what",
    ],
)
def test_bad_usage_changes_no_file(run, words):
    Path("shop-scores.csv").write_text("name,score\nAnn,3\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(words)
    assert (status, out) == (2, "")
    assert err.startswith("Error: ")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
