"""Timing, and the table of timings. Nothing here knows about weather."""
