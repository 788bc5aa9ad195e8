"""Conformal prediction intervals: a quantile of held-out errors, each scaled by how large it was expected."""

import math

import numpy as np

import leastwise
from leastwise.errors import UsageError
from leastwise.record import Array, Floats, Integers, Record, require, require_array
from leastwise.rows.matrix import Matrix, Sparse, readonly
from leastwise.workflow.supervised.predictor import Predictor
from leastwise.workflow.supervised.target import Target

USUAL_LEVEL = 0.9
_MOST_SCORES = 2000
_MOST_DRAWS = 20_000  # for each of the sizer's trees
_FEWEST_TO_SCALE = 150
_WIDEST = 300  # features; with more, the size of an error is learned from the prediction alone


def _inputs(X: Matrix, centre: Floats) -> Floats:
    if isinstance(X, Sparse) or X.shape[1] > _WIDEST:
        return readonly(centre[:, None].copy())
    return readonly(np.column_stack([X, centre]))


class Intervals(Record):
    """prediction ± score·(least + expected error), on the scale that the model was fitted on.

    `sizer` is a small forest that gives the expected error; few rows get none. `scores` are held-out
    errors in those units, in rising order, and `ranks` their positions (from 1) among all of them.
    `coverage` and `width` describe intervals at the usual level, on rows that did not set them.
    """

    sizer: Predictor | None
    least: float
    scores: Floats
    ranks: Integers
    never_negative: bool
    coverage: float
    width: float

    def score_at(self, level: float) -> float:
        if not 0 < level < 1:
            raise UsageError(f"--interval is a share between 0 and 1, such as 0.9; not {level:g}.")
        n = int(self.ranks[-1])
        if _rank(n, level) > n:
            raise UsageError(
                f"The model was checked on {n:,} rows, too few to vouch for --interval {level:g}. "
                f"The most that they allow is {math.floor(1e4 * n / (n + 1)) / 1e4:g}."
            )
        return float(self.scores[np.searchsorted(self.ranks, _rank(n, level))])

    def around(self, predicted: Floats, X: Matrix, level: float, target: Target) -> tuple[Floats, Floats]:
        centre = target.to_fitted_scale(predicted)
        size = self.least + (0.0 if self.sizer is None else self.sizer.raw(_inputs(X, centre)))
        low, high = _bounds(centre, self.score_at(level) * size, target, self.never_negative)
        return np.minimum(low, predicted), np.maximum(high, predicted)

    def suits(self, n_features: int, sparse: bool) -> bool:
        width = 1 if sparse or n_features > _WIDEST else n_features + 1
        return self.sizer is None or getattr(self.sizer.model, "n_features", None) == width

    def check(self) -> None:
        require_array(self.scores, np.float64, None)
        require_array(self.ranks, np.int64, len(self.scores))
        require(len(self.ranks) and (np.diff(self.ranks, prepend=0) > 0).all(), "rising ranks")
        require(self.sizer is None or type(self.sizer.model).__name__ == "Trees", "a forest to size errors")


def _rank(n: int, level: float) -> int:
    """A new score is at most the one of this rank among n, with probability `level` or more."""
    return max(1, math.ceil((n + 1) * level - 1e-9))


def _bounds(
    centre: Floats, reach: Array | float, target: Target, never_negative: bool
) -> tuple[Floats, Floats]:
    low, high = target.from_fitted_scale(centre - reach), target.from_fitted_scale(centre + reach)
    return np.where(never_negative & (centre >= 0), np.maximum(low, 0.0), low), high


def _sizer(inputs: Floats, errors: Floats, seed: int) -> Predictor:
    # Large leaves, since one error says little about the usual error; and a cap, so none speaks for all.
    draws = min(len(errors), _MOST_DRAWS)
    forest = leastwise.RandomForestRegressor(
        30, min_samples_leaf=max(20, draws // 250), max_features=0.5, max_samples=draws, random_state=seed
    )
    forest.fit(inputs, np.minimum(errors, np.quantile(errors, 0.99)))
    return Predictor(forest.model_, np.empty(0, np.int64), 0)


def intervals_of(
    truth: Floats, predicted: Floats, X: Matrix, fold: Integers, target: Target, seed: int
) -> Intervals:
    """From held-out predictions. Each error is scaled by a sizer that did not see its fold."""
    n, centre = len(truth), target.to_fitted_scale(predicted)
    errors, inputs = np.abs(target.to_fitted_scale(truth) - centre), _inputs(X, centre)
    parts = fold % 3 if fold.max() > 0 else np.arange(n) % 3
    # The fewer the rows, the noisier the sizer, and the more of each interval is a constant.
    least, sizer = (0.1 + 500 / n) * float(np.median(errors) or errors.mean() or 1.0), None
    sizes = np.full(n, least)
    if n >= _FEWEST_TO_SCALE:
        for part in np.unique(parts):
            held = parts == part
            sizes[held] += _sizer(inputs[~held], errors[~held], seed).raw(inputs[held])
        sizer = _sizer(inputs, errors, seed)
    scores, reach = errors / sizes, np.full(n, np.nan)
    for part in np.unique(parts):
        others = np.sort(scores[parts != part])
        if (rank := _rank(len(others), USUAL_LEVEL)) <= len(others):
            reach[parts == part] = others[rank - 1] * sizes[parts == part]
    never_negative = bool(truth.min() >= 0)
    low, high = _bounds(centre, reach, target, never_negative)
    coverage = math.nan if np.isnan(reach).any() else float(np.mean(errors <= reach))
    ranks = np.unique(np.ceil(np.linspace(1, n, min(n, _MOST_SCORES))).astype(np.int64))
    width = float(np.median(high - low))
    return Intervals(sizer, least, np.sort(scores)[ranks - 1], ranks, never_negative, coverage, width)
