"""Damaged input gives a result or a clear error. `FUZZ_ROUNDS=2000` makes a long run of it."""

import contextlib
import gzip
import io
import json
import os
import random
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy

import leastwise
from leastwise.errors import DataError, UsageError
from leastwise.rows.source import Sums
from leastwise.tables.streaming.source import opened
from leastwise.workflow.result import SavedModel
from tests.store.examples import SAVED, outputs
from tests.store.test_file import write

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 15))
PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
SCRAPS = [
    b'"',
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b" ",
    b"#",
    b"1e999",
    b"-",
    b"%",
    b"{",
    b"*",
    b"/1/",
]
SCRAPS += [b"Total", b"sep=;\n", b"9" * 400, b"2024-13-45", "€".encode(), b"\xef\xbb\xbf", b"\\", b"\n\n"]


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 5, 40])):
        at = chance.randrange(chance.choice([min(200, len(content)), len(content)]) + 1)
        content[at : at + chance.choice([0, 0, 1, 1, 7, 300, 10**6])] = chance.choice([b"", *SCRAPS])
    return bytes(content)


def penguins_as(form):
    frame, file = pl.read_csv(PENGUINS), io.BytesIO()
    frame = frame.with_columns(seen=pl.date("year", 3, 14).dt.to_string("%d/%m/%Y"))
    if form == "gzip":
        return gzip.compress(frame.write_csv().encode(), mtime=0)
    getattr(frame, f"write_{form}")(file)
    return file.getvalue()


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet", "excel", "gzip"])
def test_the_table_reader(form):
    content, outcomes = penguins_as(form), set()
    for seed in range(4 * ROUNDS):
        data = damaged(content, random.Random(seed))
        try:
            outcomes.add(len(leastwise.read_table(data)) > 0)
        except DataError as error:
            outcomes.add(len(str(error)) > 10)
        with contextlib.suppress(DataError), opened(data * 2, memory=1) as source:
            outcomes.add(source.typed()[0].survey(lambda _, table: Sums([len(table)]))[0][0] > 0)
    assert outcomes == {True}


def _leaves(node, path=()):
    items = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else None
    if items is None:
        yield path
    for key, inner in items or ():
        yield from _leaves(inner, (*path, key))


def tampered(structure, arrays, chance):
    """One value of the structure, or one array, is changed."""
    if arrays and chance.random() < 0.6:
        array = arrays[name := chance.choice(sorted(arrays))].copy()
        if array.size and chance.random() < 0.6:
            value = chance.choice([-1, 0, 1, 7, 10**4, 2**31 - 1, -(2**31), np.nan, np.inf])
            array.flat[chance.randrange(array.size)] = np.array(value).astype(array.dtype)
        else:
            others = [np.atleast_1d(array)[:-1], np.append(array, array), array.T, array.astype(np.int8)]
            array = np.ascontiguousarray(chance.choice(others))
        return structure, arrays | {name: array}
    *steps, last = chance.choice(list(_leaves(structure)))
    node = structure = json.loads(json.dumps(structure))
    for step in steps:
        node = node[step]
    node[last] = chance.choice([-1, 0, 1, 3, 10**6, 2**62, 0.5, None, True, "", "0", "x", []])
    return structure, arrays


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.lw")), ids=lambda path: path.stem)
def test_the_model_loader(path, tmp_path):
    """The checksum is put right each time. Compiled code checks no bounds, so a fault would be a crash."""
    with safetensors.safe_open(path, "numpy") as file:
        structure, arrays = json.loads(file.metadata()["structure"]), safetensors.numpy.load_file(path)
    inputs = json.loads(path.with_suffix(".json").read_text())["inputs"]
    assert outputs(leastwise.load(write(tmp_path / "m.lw", structure, arrays)), inputs).size
    with warnings.catch_warnings(action="ignore"):
        for seed in range(ROUNDS):
            try:
                model = leastwise.load(
                    write(tmp_path / "m.lw", *tampered(structure, arrays, random.Random(seed)))
                )
            except DataError:
                continue
            # A bare estimator's parameters and attributes are anyone's to change, and Python's errors follow.
            clear = (DataError, UsageError) if isinstance(model, SavedModel) else Exception
            with contextlib.suppress(clear):
                outputs(model, inputs)
