"""Figures of fitted models and of records. Each function draws on `ax`, returns it, and fits nothing."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
