import json
import os

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import leastwise
from leastwise.errors import DataError, UsageError
from leastwise.learners.linear.model import Linear
from leastwise.store.codec import decode, encode
from leastwise.store.file import FORMAT_VERSION, _checksum

X = np.random.default_rng(0).normal(size=(40, 3))
MODEL = Linear(np.asfortranarray(X[:2]), X[0, :2])

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.dates()
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(SCALARS, inner),
    max_leaves=12,
)


@given(VALUES)
def test_plain_values_come_back_equal(value):
    assert decode(json.loads(json.dumps(encode(value, {}), allow_nan=False)), {}) == value


def test_arrays_in_any_order_come_back_equal(tmp_path):
    leastwise.save(MODEL, tmp_path / "m.lw")
    assert_array_equal(leastwise.load(tmp_path / "m.lw").coef, X[:2])


@pytest.mark.parametrize(
    "labels", [["é", "b"], np.array(["é", "b"], object), [True, False], [2.0, 7.0], [-5, 2**40]]
)
def test_labels_keep_their_type(labels, tmp_path):
    model = leastwise.LogisticRegressionCV(Cs=2, cv=KFold(2)).fit(X, np.resize(labels, 40))
    leastwise.save(model, tmp_path / "m.lw")
    assert_array_equal(leastwise.load(tmp_path / "m.lw").predict(X), model.predict(X), strict=True)


def test_every_truncation_and_every_altered_byte_is_refused(tmp_path):
    path = tmp_path / "m.lw"
    leastwise.save(MODEL, path)
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(DataError, match=r"m\.lw"):
                leastwise.load(path)


def write(path, structure, arrays, version=FORMAT_VERSION):
    """A file with a valid checksum, as someone who meant harm could make."""
    text = json.dumps(structure)
    metadata = {"leastwise": str(version), "structure": text, "sha256": _checksum(str(version), text, arrays)}
    safetensors.numpy.save_file(arrays, path, metadata)
    return path


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(DataError, match="Upgrade leastwise"):
        leastwise.load(write(tmp_path / "m.lw", None, {}, FORMAT_VERSION + 1))


@pytest.mark.parametrize(
    "structure",
    [
        {"record": ["os.system", {}]},
        {"estimator": ["save", {}]},
        {"estimator": ["Ridge", {"predict": 1}]},
        {"record": ["Linear", {"coef": {"array": "0"}, "intercept": {"array": "0"}}]},
        {"record": ["Linear", {"coef": "text", "intercept": None}]},
        {"record": ["Linear", {"coef": {"array": "absent"}}]},
        {"pickle": "..."},
        [1, 2],
    ],
)
def test_a_well_formed_file_that_is_no_valid_model_is_refused(structure, tmp_path):
    with pytest.raises(DataError, match=r"valid model|no model"):
        leastwise.load(write(tmp_path / "m.lw", structure, {"0": X}))


def test_another_library_s_estimator_is_refused_in_words(tmp_path):
    with pytest.raises(UsageError, match=r"sklearn\.pipeline\.Pipeline"):
        leastwise.save(make_pipeline(leastwise.Ridge()), tmp_path / "m.lw")


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    leastwise.save(MODEL, tmp_path / "m.lw")

    def disk_is_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_is_full)
    with pytest.raises(OSError, match="No space"):
        leastwise.save(Linear(X, X[:, 0]), tmp_path / "m.lw")
    assert [path.name for path in tmp_path.iterdir()] == ["m.lw"]
    assert_array_equal(leastwise.load(tmp_path / "m.lw").coef, X[:2])
