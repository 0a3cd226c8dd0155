"""Conversion of files and DataFrames to named columns."""
