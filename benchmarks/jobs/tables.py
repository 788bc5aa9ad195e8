"""Reading and typing a CSV file, beside Polars' own reader."""

from pathlib import Path

import numpy as np

from benchmarks.job import OURS, Job, imported

FOLDER = Path(__file__).parents[2] / "build" / "benchmarks"


def orders(n_rows, rng):
    """A table as a database exports it: a key, a date, categories, counts and measurements, some missing."""
    import polars as pl

    def category(levels):
        return pl.Series(levels).gather(rng.integers(len(levels), size=n_rows))

    columns = {
        "order_id": np.arange(n_rows),
        "day": np.datetime64("2020-01-01") + rng.integers(1500, size=n_rows),
        "region": category(["north", "south", "east", "west"]),
        "product": category([f"product {number}" for number in range(500)]),
        "channel": category(["web", "shop", "phone, by agent"]),
    }
    columns |= {f"count_{j}": rng.integers(10 ** (j + 1), size=n_rows) for j in range(4)}
    columns |= {f"amount_{j}": rng.normal(50, 10**j, n_rows).round(2 + j % 4) for j in range(8)}
    columns["rating"] = pl.Series(
        np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows)), nan_to_null=True
    )
    return pl.DataFrame(columns)


def events(n_rows, rng):
    """A log: a key in letters and a time to the second, both different in every row."""
    import polars as pl

    keys = pl.Series(rng.permutation(n_rows)).cast(pl.String).str.zfill(9)
    times = pl.Series(1_600_000_000_000 + 7000 * np.arange(n_rows)).cast(pl.Datetime("ms"))
    columns = {"event": "event-" + keys, "time": times.dt.to_string("%F %T")}
    return pl.DataFrame(columns | {f"reading_{j}": rng.normal(size=n_rows).round(4) for j in range(10)})


def measurements(n_rows, rng):
    import polars as pl

    return pl.DataFrame(rng.normal(size=(n_rows, 50)).round(6))


def saved(make, megabytes):
    """The path of a file of about this size, which is written once."""

    def data():
        path = FOLDER / f"{make.__name__}-{megabytes}.csv"
        rng = np.random.default_rng(0)
        if not path.exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            row_bytes = len(make(1000, rng).write_csv()) / 1000
            make(int(megabytes * 1e6 / row_bytes), rng).write_csv(path)
        return (str(path),)

    return data


def reads(path):
    def prepare(data):
        read = imported(path)
        return lambda: read(data[0])

    return prepare


def cells_misread(table, data):
    """How many cells of the last column differ from Polars' reading."""
    expected = imported("polars.read_csv")(data[0])[:, -1]
    found = table[expected.name]
    found = found.to_polars() if hasattr(found, "to_polars") else found
    return found.ne_missing(expected).sum()


def job(name, about, make, megabytes, target=0.5):
    contenders = {OURS: reads("leastwise.read_table"), "polars": reads("polars.read_csv")}
    return Job(
        name, f"{megabytes} MB, {about}", saved(make, megabytes), contenders, cells_misread, target=target
    )


JOBS = [
    job("read-csv", "18 mixed columns", orders, 500),
    # This one shows how time and memory grow. Finding the layout is a fixed cost, which weighs more here.
    job("read-csv-tenth", "18 mixed columns", orders, 50, target=0.35),
    job("read-csv-events", "a text key, a time and 10 decimals", events, 200),
    job("read-csv-numbers", "50 columns of decimals", measurements, 200),
]
