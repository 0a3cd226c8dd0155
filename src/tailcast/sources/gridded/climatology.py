"""Climatologies by day of the year, such as WeatherBench 2's, read as a series of valid times."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import Array
from tailcast.sources.assembly.parts import Part, select_cases
from tailcast.sources.gridded.time_axes import TimeAxes
from tailcast.sources.source import Role
from tailcast.weather.times import HOUR, TIME

_DAY_DIM, _HOUR_DIM = "dayofyear", "hour"
_FIRST_YEAR, _LAST_YEAR = 1979, 2040
_LEAP_YEAR = np.datetime64("2000-01-01", "s")


def find_climatology_axes(labels: Mapping[str, Array], role: Role) -> TimeAxes | None:
    """Return a climatology's days and hours as times in a leap year; None for other data."""
    if _DAY_DIM not in labels or labels[_DAY_DIM].made_up or not labels[_DAY_DIM].dims:
        return None
    if role == "truth":
        raise InputError(
            "it is a climatology by day of the year, not observations. Give it as a forecast"
        )
    dims = tuple(dim for dim in (_DAY_DIM, _HOUR_DIM) if dim in labels and labels[dim].dims)
    days, hours = (
        labels[name].along(dims, labels[name].values.astype(int)) if name in labels else 0
        for name in (_DAY_DIM, _HOUR_DIM)
    )
    if np.min(days) < 1 or np.max(days) > 366 or np.min(hours) < 0 or np.max(hours) > 23:
        raise InputError(f"'{_DAY_DIM}' must lie in 1 to 366, and '{_HOUR_DIM}' in 0 to 23")
    note = f"A climatology by day of the year is repeated from {_FIRST_YEAR} to {_LAST_YEAR}."
    times = np.asarray(_LEAP_YEAR + (24 * (days - 1) + hours) * HOUR)
    return TimeAxes(dims, times, None, {"time": _DAY_DIM}, (note,))


def repeat_annually(part: Part) -> Part:
    """Return a climatology's `part` at the same days of the year and hours in every year."""
    years = np.arange(str(_FIRST_YEAR), str(_LAST_YEAR + 2), dtype="M8[Y]").astype(TIME)
    times = years[:-1, None] + (part.times - _LEAP_YEAR)
    exists = times < years[1:, None]  # Day 366 only in leap years.
    return replace(select_cases(part, time_index=np.nonzero(exists)[1]), times=times[exists])
