"""Any family's fitted model, behind one way of asking for predictions."""

from typing import Any

import numpy as np

from leastwise.errors import DataError
from leastwise.record import Floats, Integers, Record, require, require_array, require_indices
from leastwise.rows.matrix import Matrix, Sparse, readonly

_LEAST_LOG = -200.0
_UNSEEN_LOG = -12.0  # for a class that the training rows lacked


class Predictor(Record):
    """A model that was trained on `classes` out of `n_classes`; a regression has none.

    `floor` is added to probabilities that are shares of votes, where 0 means few rather than impossible.
    """

    model: Record
    classes: Integers
    n_classes: int
    floor: float = 0.0

    def raw(self, X: Matrix) -> Floats:
        """Values on the fitted scale, or (rows, classes) log-probabilities; both before calibration."""
        model: Any = self.model
        n, X = X.shape[0], X if isinstance(X, Sparse) else readonly(X)
        shape = (n, len(self.classes)) if self.n_classes else (n,)
        if n == 0:
            found = np.empty(shape)
        elif not self.n_classes:
            found = model.predict(X)
        elif hasattr(model, "log_probabilities") and not self.floor:
            found = np.maximum(model.log_probabilities(X), _LEAST_LOG)
        else:
            found = np.log(model.probabilities(X).astype(np.float64) + (self.floor or np.exp(_LEAST_LOG)))
        if found.shape != shape:
            raise DataError("The model does not match its target. Train it again.")
        if len(self.classes) == self.n_classes:
            return found.astype(np.float64, copy=False)
        widened = np.full((n, self.n_classes), _UNSEEN_LOG)
        widened[:, self.classes] = found
        return widened

    def check(self) -> None:
        require_array(self.classes, np.int64, None)
        require_indices(self.classes, self.n_classes)
        require((np.diff(self.classes) > 0).all() and 0 <= self.floor < 1, "classes in order, and a floor")
        method = "probabilities" if self.n_classes else "predict"
        require(hasattr(self.model, method) and hasattr(self.model, "n_features"), "a model that can predict")
