"""Follow storms through gridded forecasts and analyses."""

from tailcast.cyclones.tracker.run import track

__all__ = ["track"]
