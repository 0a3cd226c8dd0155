"""Decode CF time and duration arrays to whole seconds in UTC. Missing entries become NaT."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import Array
from tailcast.weather.times import DURATION, TIME, Periods, parse_duration, parse_moment

_SECONDS_BY_UNIT = {
    "nanoseconds?|ns": 1e-9,
    "microseconds?|us": 1e-6,
    "milliseconds?|ms|msecs?": 1e-3,
    "s|sec(ond)?s?": 1,
    "min(ute)?s?": 60,
    "h|h(ou)?rs?": 3600,
    "d|days?": 86_400,
    "w|weeks?": 604_800,
}
_REAL_CALENDARS = ("", "standard", "gregorian", "proleptic_gregorian")
_TIME_UNITS = re.compile(r"(\S+(?: [a-z]+)?)(?:\s+(?:since|after|from|ref)\s+|\s*@\s*)(.+)", re.I)
_EPOCH_DATE = re.compile(r"([+-]?\d{1,4}-\d\d?-\d\d?)(.*)")
_UTC_TIME_OF_DAY = re.compile(r"(?:[ T](\d\d?):(\d\d?)(?::(\d\d?)(?:\.0*)?)?)?(?:Z| UTC|\+00:00)?")
_EXACT_SECONDS = (3600, 10_800, 86_400)
_SNAP_SECONDS = (3600, 1800, 900, 600, 300, 60)
_MAX_SECONDS = 1e12  # Larger values are fill values or NaT.


@lru_cache(maxsize=256)
def split_time_units(units: str) -> tuple[str, str] | None:
    """Return the unit and the epoch of CF time units, or None for any other units."""
    match = _TIME_UNITS.fullmatch(units)
    is_time = match and (" since " in units.lower() or _get_unit_seconds(match[1]))
    return (match[1], match[2]) if match and is_time else None


def is_date(array: Array) -> bool:
    """Return whether `array` holds dates: native, as ISO text, or with CF time units."""
    if array.text("cf_role") == "timeseries_id":
        return False
    if array.dtype.kind in "OSU" and (array.dims == (array.name,) or array.name == "Times"):  # WRF.
        first = next(array.values.flat, None)
        return hasattr(first, "timetuple") or bool(re.match(r"\d{4}-\d\d-\d\d", str(first)))
    return array.dtype.kind == "M" or split_time_units(array.text("units")) is not None


def is_duration(array: Array) -> bool:
    """Return whether `array` holds durations: native, or with a fixed-length time unit."""
    return array.dtype.kind == "m" or _get_unit_seconds(array.text("units")) is not None


@lru_cache(maxsize=256)
def _get_unit_seconds(unit: str) -> float | None:
    lengths = (s for name, s in _SECONDS_BY_UNIT.items() if re.fullmatch(name, unit.lower()))
    return next(lengths, None)


def decode_durations(array: Array, units: str | None = None) -> np.ndarray:
    """Return `array` as timedelta64[s]. `units` replaces its units attribute."""
    values, declared = array.values, array.text("units")
    if values.dtype.kind == "m":
        seconds = values / np.timedelta64(1, "s")
    elif values.dtype.kind in "iuf" and (units or is_duration(array)):
        seconds = values.astype(float) * _parse_unit(units or declared)
    elif re.fullmatch(r"months?|years?|seasons?", declared.lower()):
        raise InputError(
            f"the leads in '{array.name}' are in {declared}, which have no fixed length. Replace "
            "them with a coordinate of valid times"
        )
    else:
        likely, other = ("d", "h for hours") if "day" in array.name else ("h", "d for days")
        cause = f"has the unknown units '{declared}'" if declared else "has no units"
        raise InputError(
            f"'{array.name}' looks like a lead but {cause}. Add "
            f"#lead={array.name},lead_units={likely} (or {other})"
        )
    return _to_durations(seconds)


def decode_dates(array: Array, notes: list[str] | None = None) -> np.ndarray:
    """Return `array` as datetime64[s] in UTC, and append any correction to `notes`."""
    values, notes = array.values, [] if notes is None else notes
    try:
        if values.dtype.kind in "iuf" and (units := split_time_units(array.text("units"))):
            epoch, unit_seconds = (
                parse_epoch(units[1], array.text("calendar")),
                _parse_unit(units[0]),
            )
            seconds = values.astype(float) * unit_seconds
            if array.dtype == np.float32:
                seconds = _snap_float32(seconds, unit_seconds, array.name, notes)
            return _apply_time_zone(np.asarray(epoch + _to_durations(seconds)), array, notes)
        if values.dtype.kind in "OU":
            values = np.array([parse_utc(date) for date in values.flat]).reshape(values.shape)
        if values.dtype.kind != "M":
            raise TypeError
        epoch, stored_units = np.datetime64(0, "s"), split_time_units(array.text("stored_units"))
        if is_float32 := stored_units and array.text("stored_dtype") == "float32":
            epoch = parse_epoch(stored_units[1], array.text("stored_calendar"))
        seconds = (values.astype("M8[ms]") - epoch) / np.timedelta64(1, "s")
        if is_float32 and stored_units:  # Decoded by xarray, which keeps the rounding error.
            seconds = _snap_float32(seconds, _parse_unit(stored_units[0]), array.name, notes)
        return _apply_time_zone(np.asarray(epoch + _to_durations(seconds)), array, notes)
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError, AttributeError):
        units_text = f" in units of '{array.text('units')}'" if array.text("units") else ""
        raise InputError(
            f"'{array.name}' does not hold dates{units_text}. Give it units such as "
            "'hours since 2024-01-31 00:00'"
        ) from None


@lru_cache(maxsize=256)
def parse_epoch(epoch: str, calendar: str = "") -> np.datetime64:
    """Return the epoch of CF time units as UDUNITS reads it.

    Raises:
        ValueError: If UDUNITS cannot parse it.
    """
    _validate_calendar(calendar)
    match = _EPOCH_DATE.fullmatch(epoch.replace("_", " "))  # WRF writes 2024-01-31_00:00:00.
    if not match:
        return np.datetime64(_parse_with_udunits(epoch), "s")
    # Loading UDUNITS's database takes longer than opening most files.
    if plain := _UTC_TIME_OF_DAY.fullmatch(match[2]):
        hours, minutes, seconds = (int(number or 0) for number in plain.groups())
        offset = 3600 * hours + 60 * minutes + seconds
    else:
        offset = _parse_with_udunits(f"1970-01-01{match[2]}")
    import cftime

    # UDUNITS knows only the mixed Julian and Gregorian calendar, so cftime reads the date.
    calendar = calendar.lower() or "standard"
    unix_epoch = cftime.datetime(1970, 1, 1, calendar=calendar)
    days = cftime.date2num(unix_epoch, f"days since {match[1]}", calendar)
    return np.datetime64(offset - 86_400 * int(days), "s")


def _parse_with_udunits(epoch: str) -> int:
    """Return `epoch` in seconds since 1970."""
    from cf_units import Unit

    unit = Unit(f"seconds since {epoch}")
    if not unit.is_time_reference():
        raise ValueError(epoch)
    return round(unit.convert(0.0, Unit("seconds since 1970-01-01")))


def _snap_float32(
    seconds: np.ndarray, unit_seconds: float, name: str, notes: list[str]
) -> np.ndarray:
    """Return the multiples of a common step that float32 would have rounded to `seconds`."""
    present = seconds[np.abs(seconds) < _MAX_SECONDS]
    largest = np.float32(np.abs(present).max(initial=0) / unit_seconds)
    resolution = float(np.spacing(largest)) * unit_seconds
    is_exact = any(step > resolution and not (present % step).any() for step in _EXACT_SECONDS)
    if resolution < 0.5 or is_exact:
        return seconds
    for step in _SNAP_SECONDS:
        error = np.abs(present - np.round(present / step) * step).max()
        if step > resolution and error <= 0.51 * resolution:
            if error >= 0.5:
                notes.append(
                    f"'{name}' is stored as float32, up to {error:.0f} s off; its times are "
                    f"rounded to multiples of {step // 60} min."
                )
            return np.round(seconds / step) * step
    if resolution >= 60:
        raise InputError(
            f"'{name}' is stored as float32, which resolves only {resolution:.0f} s in its units. "
            "Write it as float64, or with a later epoch"
        )
    return seconds


def _apply_time_zone(times: np.ndarray, array: Array, notes: list[str]) -> np.ndarray:
    zone = array.text("time_zone") or array.text("timezone")
    if zone.upper() in ("", "UTC", "GMT", "Z"):
        return times
    import pandas as pd

    try:
        if re.search(r"\d\s*(Z|UTC|[+-]\d\d?:?\d\d)$", array.text("units").partition(":")[2]):
            raise ValueError  # The epoch has a zone of its own.
        local = pd.DatetimeIndex(times.ravel()).tz_localize(zone, ambiguous="infer")
    except (ValueError, KeyError):
        raise InputError(
            f"'{array.name}' cannot be converted from its time zone, '{zone}'. Write it in UTC, "
            "without that attribute"
        ) from None
    notes.append(f"'{array.name}' is converted to UTC from {zone}, as its attribute says.")
    return local.tz_convert(None).to_numpy().astype(TIME).reshape(times.shape)


def parse_utc(date: Any) -> np.datetime64:
    """Return ISO text, a datetime or a cftime date as datetime64[s] in UTC."""
    if isinstance(date, str):
        date = datetime.fromisoformat(date)
    if getattr(date, "tzinfo", None):
        date = date.astimezone(UTC).replace(tzinfo=None)
    _validate_calendar(getattr(date, "calendar", ""))
    return np.datetime64(date.isoformat()).astype(TIME)


def parse_training_periods(attrs: Mapping[str, Any]) -> Periods:
    """Parse the global attribute `training_periods`: ISO 8601 intervals joined by commas."""
    text = str(attrs.get("training_periods", "")).strip()
    try:
        pairs = (period.split("/") for period in text.split(",") if text)
        periods = tuple((parse_moment(a), parse_moment(b, closing=True)) for a, b in pairs)
        if all(first <= last for first, last in periods):
            return periods
    except (ValueError, InputError):
        pass
    raise InputError(
        f"the file's training_periods, '{text[:80]}', are not periods. Write them as "
        "1950-01-01T00:00/1959-12-31T18:00, joined by commas"
    )


def _validate_calendar(calendar: str) -> None:
    if calendar.lower() not in _REAL_CALENDARS:
        raise InputError(
            f"its {calendar} calendar cannot be matched with real dates. Convert it first, "
            "as xarray's convert_calendar does"
        )


def _parse_unit(unit: str) -> float:
    """Return the seconds in a unit such as "hours" or "12h"."""
    if unit[:1].isdigit():
        return float(parse_duration(unit).astype(int))
    if (seconds := _get_unit_seconds(unit.strip())) is None:
        raise InputError(f"'{unit}' is not a fixed length of time. Use s, min, h or d")
    return seconds


def _to_durations(seconds: Any) -> np.ndarray:
    is_present = np.abs(seconds) < _MAX_SECONDS
    if is_present.all():
        return np.asarray(np.round(seconds)).astype(np.int64).view(DURATION)
    whole = np.round(np.where(is_present, seconds, 0)).astype(np.int64).astype(DURATION)
    return np.where(is_present, whole, np.timedelta64("NaT", "s"))
