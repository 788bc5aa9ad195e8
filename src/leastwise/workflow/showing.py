"""`show`: describe a saved model."""

import os

from leastwise.workflow.result import SavedModel, saved_model


def show(model: SavedModel | str | os.PathLike[str]) -> SavedModel:
    """The model in a file. Print it, or call its `to_text(full=True)`, `to_html()` or `to_dict()`."""
    return saved_model(model)
