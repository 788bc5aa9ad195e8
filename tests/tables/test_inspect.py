import json

import pytest

from leastwise import inspect
from leastwise.cli.app import main

TEXT = "Stock\nday;kind;size\n" + "".join(
    f"{day}/01/2024;{kind};{size}\n"
    for day, kind, size in zip(
        range(11, 17), ["[red]a", "\x1b[2J"] * 3, ["1,5", "", 2, 3, -999, -999], strict=True
    )
)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["inspect", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "stock.csv").write_text(TEXT)
    return tmp_path / "stock.csv"


def test_the_record(path):
    day, kind, size = inspect(path).columns
    assert (day.low, day.high) == ("2024-01-11", "2024-01-16")
    assert kind.levels == {"[red]a": 3, "\x1b[2J": 3}
    assert (size.missing, size.distinct, size.low, size.high) == (1, 4, -999, 3)


def test_each_guess_is_shown_with_its_flag(path, capsys):
    status, out, _ = run(capsys, path)
    assert status == 0 and "6 rows, 3 columns" in out
    assert all(flag in out for flag in ("--separator", "--header", "--decimal", "--month-first", "--na=-999"))
    assert "[red]a (3)" in out and "\x1b" not in out


def test_json_and_flags(path, capsys):
    _, out, _ = run(capsys, path, "--json", "--na=-999", "--drop", "day,kind")
    (size,) = json.loads(out)["columns"]
    assert (size["missing"], size["low"]) == (3, 1.5)


def test_mistakes_get_a_message_and_a_status(path, capsys):
    status, _, err = run(capsys, path, "--drop", "sise")
    assert status == 2 and "Did you mean 'size'" in err
    path.write_bytes(TEXT.encode("utf-16"))
    status, _, err = run(capsys, path)
    assert status == 1 and "--encoding" in err
    assert run(capsys, path, "--encoding", "utf-16")[0] == 0
