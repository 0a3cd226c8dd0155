"""Arrangement of the selected cells by time, lead, member and station."""
