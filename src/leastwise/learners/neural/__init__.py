"""Gradient descent on linear models and networks."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

RECORDS = {
    "History": "shell",
    "Memory": "minibatch",
    "Network": "network",
    "Normaliser": "normaliser",
    "Objective": "objective",
}
