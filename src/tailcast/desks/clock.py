"""A market's days, gates and leads. Times are UTC; days are local dates."""

from datetime import time

import numpy as np
import pandas as pd

from tailcast.errors import InputError
from tailcast.sources import Field
from tailcast.weather.times import HOUR, TIME, duration_text

DATE = np.dtype("datetime64[D]")
DAY = 24 * HOUR
ONE_DATE = np.timedelta64(1, "D")  # Unlike `DAY`, it keeps a date a date.


def local_days(times: np.ndarray, zone: str | None) -> np.ndarray:
    if zone in (None, "UTC"):  # Called for each month, where pandas would be most of the work.
        return times.astype(DATE)
    local = pd.DatetimeIndex(times, tz="UTC").tz_convert(zone or "UTC").tz_localize(None)
    return local.to_numpy().astype(DATE)


def at_local(days: np.ndarray, zone: str | None, clock: time = time(0)) -> np.ndarray:
    """When local clocks first show `clock` on each day, or jump past it."""
    distinct, back = np.unique(days, return_inverse=True)
    seconds = np.timedelta64(3600 * clock.hour + 60 * clock.minute + clock.second, "s")
    local = pd.DatetimeIndex(distinct.astype(TIME) + seconds).tz_localize(
        zone or "UTC", ambiguous=np.ones(distinct.size, bool), nonexistent="shift_forward"
    )
    return local.tz_convert(None).to_numpy().astype(TIME)[back]


def usual_step(times: np.ndarray) -> np.timedelta64:
    """The commonest gap between sorted times; an hour for a single one."""
    gaps, counts = np.unique(np.diff(times), return_counts=True)
    return gaps[counts.argmax()] if gaps.size else HOUR


def lead_indices(field: Field, lead: np.timedelta64 | None) -> np.ndarray:
    if field.leads is None:
        return np.zeros(1, int)
    if lead is not None and lead not in field.leads:
        raise InputError(
            f"{field.origin} has no lead of {duration_text(lead)}. Choose --lead from "
            f"{', '.join(map(duration_text, field.leads[:12]))}."
        )
    return np.arange(field.leads.size) if lead is None else np.flatnonzero(field.leads == lead)
