"""Tropical cyclones: read tracks, and score forecasts of them against a best track."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
