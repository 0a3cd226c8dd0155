"""Matching places: the same points, another grid, or stations."""
