"""The extremes of one data set alone: tail fits, return levels and records."""

from tailcast.study.extremes.run import extremes

__all__ = ["extremes"]
