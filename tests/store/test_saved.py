import json

import pytest
from numpy.testing import assert_allclose

import leastwise
from leastwise.store.file import FORMAT_VERSION
from leastwise.workflow.result import SavedModel
from tests.store.examples import MAKERS, SAVED, outputs


def test_every_kind_has_a_file_in_this_format():
    assert {path.stem for path in (SAVED / str(FORMAT_VERSION)).glob("*.lw")} >= set(MAKERS)


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.lw")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_released_file_opens_whole(path):
    model, record = leastwise.load(path), json.loads(path.with_suffix(".json").read_text())
    assert_allclose(outputs(model, record["inputs"]), record["outputs"], rtol=1e-5, atol=1e-6)
    if isinstance(model, SavedModel):
        assert model.to_text(full=True)
