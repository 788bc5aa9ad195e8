import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import leastwise
from leastwise.report import terminal
from leastwise.report.document import Document, Grid, Section
from leastwise.report.numbers import figure, percent

SCRIPT = "<script>document.title='run'</script>"
IMAGE = '"><img src=x.png onerror=alert(1)>'
ODD = "$\\bad{$ [red]{{7*7}}[/] \x1b[2J\u202e 价格"
LONG = "w" * 150

# Loaded round the report, which allows no script of its own, to measure it at a phone's width.
PROBE = """<iframe style="width:360px;height:600px" srcdoc="{page}" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({{
  title: page.title, text: page.body.innerText, overflow: page.documentElement.scrollWidth - 360,
  active: page.querySelectorAll('script, a, form, iframe, [onerror]').length,
  drawn: [...page.images].map(image => image.naturalWidth > 0),
  fetched: this.contentWindow.performance.getEntriesByType('resource').length,
}})"></iframe>"""


@pytest.fixture(scope="module", params=["linear", "tree", "descent"])
def hostile(request):
    random = np.random.default_rng(0)
    x, z, level = random.normal(size=200), random.normal(size=200), random.integers(0, 3, 200)
    signal = x + z + level + random.normal(size=200)
    labels = np.array([IMAGE, ODD, SCRIPT])
    y = {"linear": labels[1 * (signal > 1)], "tree": labels[np.digitize(signal, [0, 2])], "descent": signal}
    table = {IMAGE: x, LONG: z, ODD: labels[level].tolist(), SCRIPT: y[request.param].tolist()}
    model = leastwise.train(table, SCRIPT, model=request.param)
    return model, model.to_html()


def test_a_page_holds_user_text_only_as_text(hostile):
    _, page = hostile
    assert "<script" not in page
    assert "\x1b" not in page
    assert "\u202e" not in page
    sources = re.findall(r'<[^>]*\b(?:src|href)="([^"]*)"', page)
    assert all(source.startswith("data:") for source in sources)
    pictures = [ElementTree.fromstring(base64.b64decode(one.partition(",")[2])) for one in sources[1:]]
    assert len(pictures) >= 4
    assert not any(element.tag.endswith("script") for picture in pictures for element in picture.iter())


def test_a_terminal_gets_no_control_code_and_no_markup(hostile):
    text = hostile[0].to_text(full=True)
    assert "[red]{{7*7}}[/]" in text
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_shows_the_page_at_a_phones_width_and_runs_nothing(hostile, tmp_path):
    probe = tmp_path / "probe.html"
    probe.write_text('<meta charset="utf-8">' + PROBE.format(page=html.escape(hostile[1])), encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium refuses to start as root otherwise
    done = subprocess.run(
        ["chromium", *flags, "--dump-dom", probe.as_uri()], capture_output=True, timeout=120, check=True
    )
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout.decode(), re.DOTALL)[1]))
    assert seen["title"] == f"Predicting {SCRIPT}"
    assert IMAGE in seen["text"]
    assert (seen["active"], seen["fetched"]) == (0, 0)
    assert seen["overflow"] <= 0
    assert seen["drawn"]
    assert all(seen["drawn"])


def test_a_wide_table_continues_below_and_loses_no_digit():
    cells = [f"{j}23,456.789" for j in range(1, 25)]
    text = terminal.text(Document("", "", [Section("", [Grid(["term", *cells], [["x", *cells]])])]))
    assert all(text.count(f" {cell}") == 2 for cell in cells)
    assert max(map(len, text.splitlines())) <= terminal.PROSE_WIDTH


def test_numbers_keep_the_digits_that_matter():
    values = 49517.9, 0.000123456, 99.96, -2.5e20, float("nan")
    assert [figure(value) for value in values] == ["49,518", "0.000123", "100", "-2.50e+20", "–"]
    assert [percent(share) for share in (0.5, 0.99996, 1.0)] == ["50.0%", "99.996%", "100.0%"]
