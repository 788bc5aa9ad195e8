"""The commands, as plain functions that return records."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

RECORDS = {
    "Calibration": "supervised.calibration",
    "Concern": "supervised.model",
    "Effect": "supervised.explanation",
    "Entry": "supervised.model",
    "Importance": "supervised.explanation",
    "Intervals": "supervised.intervals",
    "Predictor": "supervised.predictor",
    "Score": "supervised.scorecard",
    "Scorecard": "supervised.scorecard",
    "Target": "supervised.target",
    "TrainedModel": "supervised.model",
    "Training": "supervised.model",
}
