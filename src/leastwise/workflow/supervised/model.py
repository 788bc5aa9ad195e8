"""What `train` returns and saves: the model, and all that is known of how far to trust it."""

from dataclasses import replace
from typing import Any, Literal

from leastwise.errors import UsageError
from leastwise.learners.linear.summary import Summary
from leastwise.record import Floats, Record, require, require_array
from leastwise.rows.matrix import Matrix
from leastwise.tables.schema import ColumnType
from leastwise.tables.table import Table
from leastwise.workflow.result import SavedModel
from leastwise.workflow.supervised.calibration import Calibration
from leastwise.workflow.supervised.descent import Descent
from leastwise.workflow.supervised.explanation import Coefficients, Effect, Importance, coefficients_of
from leastwise.workflow.supervised.intervals import Intervals
from leastwise.workflow.supervised.metrics import metric_named
from leastwise.workflow.supervised.predictor import Predictor
from leastwise.workflow.supervised.scorecard import Scorecard
from leastwise.workflow.supervised.target import Target

_TAKE_GAPS = ("Trees", "NaiveBayes")  # the models whose kernels are safe with NaN


class Concern(Record):
    """The finding of one check, in plain words. `kind` names the check, and `columns` those involved."""

    kind: str
    level: Literal["serious", "caution", "good"]
    title: str
    text: str
    fix: str = ""
    columns: tuple[str, ...] = ()


class Entry(Record):
    """One family in the comparison, at its best setting. Its `score` is NaN if it was never fitted."""

    family: str
    setting: str
    score: float
    outcome: str


class Training(Record):
    """How a model came about.

    `validation` says which rows the scorecard is of. The `comparison` is by `metric`, from fits to about
    `trial_rows` rows, and ends with the baseline. `baseline` is the mean target or the classes' shares.
    """

    source: str
    rows: int
    seed: int
    metric: str
    validation: str
    comparison: tuple[Entry, ...]
    trial_rows: int
    baseline: Floats
    weight: ColumnType | None
    remarks: tuple[str, ...]


class TrainedModel(SavedModel):
    """A recipe, a fitted model and its calibration, with scores, explanations and concerns.

    `inference` is there for a linear model with no penalty, and `descent` for one fitted by gradient
    descent. `interval` is the level that `predict` was asked for.
    """

    view = "train"

    target: Target
    family: str
    title: str
    setting: str
    predictor: Predictor
    calibration: Calibration
    training: Training
    scorecard: Scorecard
    concerns: tuple[Concern, ...] = ()
    importances: tuple[Importance, ...] = ()
    effects: tuple[Effect, ...] = ()
    intervals: Intervals | None = None
    inference: Summary | None = None
    descent: Descent | None = None
    interval: float | None = None

    @property
    def coefficients(self) -> Coefficients | None:
        """Those of a linear model, in the units of the table."""
        return coefficients_of(self.recipe, self.predictor, self.calibration, self.target)

    @property
    def stored_rows(self) -> int:
        """How many training rows the model is made of, and so gives away to whoever has its file."""
        model = self.predictor.model
        return (
            len(model.support) if hasattr(model, "support") else self.training.rows * (self.family == "knn")
        )

    def expected(self, X: Matrix) -> Floats:
        """Predicted values, or calibrated (rows, classes) probabilities, for rows from the recipe."""
        return self.calibration.apply(self.predictor.raw(X), self.target)

    def outputs(self, table: Table) -> dict[str, Any]:
        X, target = self.recipe.apply(table), self.target
        expected = self.expected(X)
        if target.labels:
            by_class = {f"probability_{label}": expected[:, k] for k, label in enumerate(target.labels)}
            return {"prediction": target.spell(target.decide(expected)), **by_class}
        if self.interval is None or self.intervals is None:
            return {"prediction": expected}
        low, high = self.intervals.around(expected, X, self.interval, target)
        return {"prediction": expected, "low": low, "high": high}

    def adjusted(self, **options: Any) -> "TrainedModel":
        if (level := options.get("interval")) is not None:
            if self.intervals is None:
                raise UsageError("--interval is for a number. For classes, see the probability columns.")
            self.intervals.score_at(level)
        target = self.target.deciding(options.get("threshold"), options.get("cost"))
        return replace(self, target=target, interval=level)

    def remarks(self) -> tuple[str, ...]:
        return self.training.remarks

    def check(self) -> None:
        model: Any = self.predictor.model
        recipe, classes = self.recipe, len(self.target.labels)
        require(model.n_features == recipe.n_features, "a model for the recipe's features")
        require(recipe.encoding != "native" or type(model).__name__ in _TAKE_GAPS, "a model that takes gaps")
        require(self.predictor.n_classes == classes == len(self.predictor.classes), "a model for the classes")
        require_array(self.calibration.offsets, float, max(1, classes))
        require_array(self.training.baseline, float, max(1, classes))
        require(self.scorecard.suits(self.target), "scores for this target")
        require(
            self.intervals is None or self.intervals.suits(recipe.n_features, recipe.sparse),
            "intervals that fit",
        )
        outputs = classes if classes > 2 else 1
        require(type(model).__name__ != "Linear" or len(model.coef) == outputs, "coefficients for each class")
        require(self.inference is None or type(model).__name__ == "Linear", "inference for a linear model")
        metric_named(self.training.metric, self.target)
