"""Forecast tracks and best tracks, from decks and tables."""
