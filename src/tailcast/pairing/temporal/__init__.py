"""Matching times: starts, leads, and the windows of amounts."""
