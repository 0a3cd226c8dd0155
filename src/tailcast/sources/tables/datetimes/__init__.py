"""Conversion of dates, times of day, intervals and time zones to UTC."""
