"""Naive Bayes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

RECORDS = {
    "NaiveBayes": "model",
    "Gaussians": "gaussian",
    "Events": "counts",
    "ClassCounts": "counts",
    "Categories": "categories",
    "CategoryCounts": "categories",
    "MixedCounts": "mixed",
}
