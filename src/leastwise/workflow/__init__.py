"""The commands, as plain functions that return records."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

RECORDS = {
    "Calibration": "supervised.calibration",
    "Candidate": "unsupervised.groups",
    "Clustering": "unsupervised.groups",
    "Concern": "supervised.model",
    "Descent": "supervised.descent",
    "Effect": "supervised.explanation",
    "Entry": "supervised.model",
    "Group": "unsupervised.groups",
    "Importance": "supervised.explanation",
    "Intervals": "supervised.intervals",
    "Predictor": "supervised.predictor",
    "Reduction": "unsupervised.components",
    "Score": "supervised.scorecard",
    "Scorecard": "supervised.scorecard",
    "Target": "supervised.target",
    "TrainedModel": "supervised.model",
    "Training": "supervised.model",
    "Trait": "unsupervised.groups",
}
