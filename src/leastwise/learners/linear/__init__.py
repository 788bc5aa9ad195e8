"""Least squares, ridge, lasso, elastic net and logistic regression."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

RECORDS = {"Linear": "model", "Information": "information", "Summary": "summary", "GroupTest": "summary"}
