"""Generalised Pareto fits to the tails of many series at once."""
