"""Scores on plain arrays, and the parts from which to make a metric of your own."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
