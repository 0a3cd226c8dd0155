"""Times and durations, always in whole seconds and UTC."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from tailcast.errors import InputError

TIME = np.dtype("datetime64[s]")
DURATION = np.dtype("timedelta64[s]")
HOUR = np.timedelta64(3600, "s")

Periods = tuple[tuple[np.datetime64, np.datetime64], ...]  # The first and last moment of each.

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(
    r"\+?(\d+(?:\.\d+)?)\s*(?:(s)(?:ec(?:ond)?s?)?|(min)(?:ute)?s?|(h)(?:(?:ou)?rs?)?"
    r"|(d)(?:ays?)?|(w)(?:eeks?)?)"
)


def parse_duration(text: str | timedelta | np.timedelta64) -> np.timedelta64:
    """Read "24h", "5d" or "90min". A bare number is refused: it could be hours or days."""
    if isinstance(text, timedelta | np.timedelta64):
        return np.timedelta64(text).astype(DURATION)
    match = _DURATION.fullmatch(str(text).strip().lower())
    if not match or float(match[1]) > 1e9:
        raise InputError(f"'{text}' is not a duration. Write it with a unit, such as 24h or 5d.")
    unit = next(group for group in match.groups()[1:] if group)
    return np.timedelta64(round(float(match[1]) * _SECONDS[unit]), "s")


def duration_text(duration: np.timedelta64) -> str:
    return f"{duration / HOUR:g} h"


def time_text(time: np.datetime64) -> str:
    return str(time.astype("datetime64[m]")).replace("T", " ")


def period_text(times: np.ndarray) -> str:
    first, last = time_text(times.min()), time_text(times.max())
    return first if first == last else f"{first} to {last}"


def positions(wanted: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Where each wanted value lies in the sorted `available`, or -1."""
    if not available.size:
        return np.full(np.shape(wanted), -1)
    index = np.minimum(np.searchsorted(available, wanted), available.size - 1)
    return np.where(available[index] == wanted, index, -1)


def parse_moment(moment: object, *, closing: bool = False) -> np.datetime64:
    """An ISO date or time, in UTC. With `closing`, the last second of a year, month or day."""
    text = str(moment).strip()
    try:
        if re.fullmatch(r"\d{4}(-\d\d){0,2}|\d{8}", text):
            whole = np.datetime64(date.fromisoformat(text) if len(text) == 8 else text)
            unit: Any = np.datetime_data(whole.dtype)
            after = (whole + np.timedelta64(1, unit)).astype(TIME)
            return after - np.timedelta64(1, "s") if closing else whole.astype(TIME)
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"'{moment}' is not a date. Write it as 2022-02-18 or 2022-02-18T12:00."
        ) from None
    utc = parsed.astimezone(UTC).replace(tzinfo=None) if parsed.tzinfo else parsed
    return np.datetime64(utc, "s")
