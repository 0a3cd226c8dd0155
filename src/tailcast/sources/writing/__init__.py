"""Forecasts, streamed to files."""
