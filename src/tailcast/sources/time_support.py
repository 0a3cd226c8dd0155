"""A field's time support: selector overrides, inference from its name, and its description."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import cast, get_args

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.field import DayBoundary, Field, Statistic
from tailcast.sources.source import Source
from tailcast.weather.times import DURATION, HOUR, duration_text, parse_duration
from tailcast.weather.units import is_convertible
from tailcast.weather.variables import describe

DAY = 24 * HOUR
STATISTIC_NOUNS = {
    "mean": "mean",
    "sum": "total",
    "max": "maximum",
    "min": "minimum",
    None: "value",
}

_ZERO = 0 * HOUR
_MAX_UTC_OFFSET = 12 * HOUR  # The last time zone ends its day this long after 24:00 UTC.
_LABEL = re.compile(r"point|(mean|sum|max|min)? ?(?:(\d[\d.]*[a-z]+)|(date)( utc)?)?")
# Words that denote a statistic over time in any name.
_TEMPORAL_WORDS: dict[Statistic, str] = {
    "max": "tmax|tasmax|tx|mxt|mx2t|maxtemp|daily_max",
    "min": "tmin|tasmin|tn|mnt|mn2t|mintemp|daily_min",
    "mean": "tavg|tmean|tg|daily_mean",
}
# In a selector these could denote a statistic over members, so they count only in a variable name.
_GENERIC_WORDS: dict[Statistic, str] = {
    "max": "max|maximum",
    "min": r"(?<!\d_)min|minimum",
    "mean": "(?<!ens_)(?<!ensemble_)mean|avg|average",
}
# ERA5's long names for a reference level, a wave spectrum or an hourly rate, at any sampling.
_NON_TEMPORAL_PHRASE = re.compile(
    r"mean_sea_|^(mean|maximum)_(?=\w*(wave|swell|flux|rate|stress|divergence|radiant))"
)


def apply_time_overrides(fields: Mapping[str, Field], source: Source) -> dict[str, Field]:
    """Return `fields` with `statistic=`, `window=` and `shift=` applied and the support completed.

    The readers have already applied `window=` to amounts.
    """
    statistic = source.overrides.get("statistic", "").lower()
    window, shift = source.overrides.get("window"), source.overrides.get("shift")
    targets = [name for name in fields if not describe(name).has_window]
    if statistic and fields:
        _validate_statistic(statistic, next(iter(fields.values())), window, bool(targets))
    elif len(targets) < len(fields):
        targets = []  # Without a statistic, `window=` refers to the amounts.
    selected = source.selector[0] if len(source.selector) == len(fields) == 1 else ""
    result = {}
    for name, field in fields.items():
        declared = _declare_support(field, statistic, window) if name in targets else field
        if window and declared.windows is not None:
            declared = replace(declared, day_boundary=None)
        is_declared_amount = bool(window or "accumulation" in source.overrides)
        declared = complete_time_support(declared, selected, assume_sum=is_declared_amount)
        result[name] = _apply_shift(declared, parse_duration(shift)) if shift else declared
    return result


def _validate_statistic(statistic: str, field: Field, window: str | None, has_target: bool) -> None:
    if statistic not in (*get_args(Statistic), "point"):
        raise InputError(
            f"{field.origin}: statistic={statistic} is unknown. Use mean, sum, max, min or point."
        )
    if statistic == "point" and window:
        raise InputError(f"{field.origin}: statistic=point has no interval. Remove window=.")
    if not has_target and statistic not in ("sum", "mean"):
        raise InputError(
            f"{field.origin}: statistic={statistic} cannot apply to {field.variable}, which is an "
            "amount. Remove it, or give the variable another name with variable=NAME."
        )


def _declare_support(field: Field, statistic: str, window: str | None) -> Field:
    if statistic == "point":
        return replace(field, windows=None, statistic=None, day_boundary=None, dating_stated=True)
    if window and field.windows is None:
        if (length := parse_duration(window)) == _ZERO:
            raise InputError(f"{field.origin}: a window cannot be {window}. Give one such as 6h.")
        field = replace(field, windows=np.full(get_lead_count(field), length))
    return replace(field, statistic=cast(Statistic, statistic)) if statistic else field


def complete_time_support(field: Field, selected: str = "", *, assume_sum: bool = False) -> Field:
    """Return `field` with the statistic and day boundary that its name and units imply.

    Args:
        field: Whatever it declares is kept.
        selected: The column or array name by which the user selected it.
        assume_sum: Whether an unknown variable with a window is an amount.
    """
    if field.statistic is None and field.windows is not None:
        statistic = parse_statistic(field.variable, selected)
        field = replace(field, statistic=statistic or _infer_statistic(field, assume_sum))
    elif field.statistic is None and not field.dating_stated:
        field = replace(field, statistic=parse_statistic(field.variable, selected))
    # Totals are left out: pairing determines their dating from the values.
    is_unbounded = field.statistic not in (None, "sum") and field.windows is None
    is_unbounded = is_unbounded and not field.day_boundary
    if is_unbounded and not field.dating_stated and has_daily_dates(field):
        return replace(field, day_boundary="unstated")
    return field


def parse_statistic(variable: str, selected: str = "") -> Statistic | None:
    """Return the statistic over time that a variable or column name denotes, if any."""
    if describe(variable).has_window:
        return None
    for statistic, words in _TEMPORAL_WORDS.items():
        for name, pattern in (
            (variable, f"{words}|{_GENERIC_WORDS[statistic]}"),
            (selected, words),
        ):
            tokens = _NON_TEMPORAL_PHRASE.sub("", re.sub(r"[\W_]+", "_", name.lower()))
            if re.search(f"(^|_)({pattern})(_|$)", tokens):
                return statistic
    return None


def _infer_statistic(field: Field, assume_sum: bool) -> Statistic | None:
    """Return the statistic of a field that declares only a window, or None if ambiguous."""
    variable, units = describe(field.variable), field.units or "1"
    if variable.has_window or is_convertible(units, "J"):
        return "sum"
    if is_convertible(units, "W"):
        return "mean"
    return "sum" if assume_sum and not variable.aliases else None


def _apply_shift(field: Field, shift: np.timedelta64) -> Field:
    """Move valid times later by `shift`, to the end of intervals labelled by start or midpoint."""
    field = replace(field, dating_stated=True)
    if not shift:
        return field
    if field.leads is not None and field.windows is not None and np.unique(field.windows).size > 1:
        raise InputError(f"{field.origin}: {field.variable} has several windows. Drop shift=.")
    note = f"{field.origin} is moved {duration_text(shift)} later."
    moved = (
        label_by_day_end(field, shift) if field.day_boundary else shift_valid_times(field, shift)
    )
    return replace(moved, notes=(*field.notes, note))


def shift_valid_times(field: Field, shift: np.timedelta64) -> Field:
    """Return `field` with `shift` added to its valid times. Init times are unchanged."""
    if field.leads is None:
        return replace(field, times=field.times + shift)
    return replace(field, leads=field.leads + shift)


def label_by_day_end(field: Field, day_end: np.timedelta64 = DAY) -> Field:
    """Convert date labels to 24 h intervals that end `day_end` after 00:00 UTC of each date."""
    windows = np.full(get_lead_count(field), DAY)
    return replace(shift_valid_times(field, day_end), windows=windows, day_boundary=None)


def get_lead_count(field: Field) -> int:
    """Return the required length of `field.windows`."""
    return 1 if field.leads is None else field.leads.size


def get_time_step(field: Field) -> np.timedelta64 | None:
    """Return the most frequent spacing of the leads, else of the times; None for one value."""
    axis = field.times if get_lead_count(field) == 1 else cast(np.ndarray, field.leads)
    steps, counts = np.unique(np.diff(axis), return_counts=True)
    return steps[counts.argmax()] if steps.size else None


def get_times_of_day(field: Field) -> np.ndarray:
    """Return the distinct offsets of the valid times from 00:00 UTC."""
    offsets = np.unique(field.times.astype(int) % DAY.astype(int)).astype(DURATION)
    return offsets if field.leads is None else np.unique((offsets[:, None] + field.leads) % DAY)


def has_daily_dates(field: Field) -> bool:
    """Return whether all valid times are 00:00 UTC, and closer together than months."""
    step = get_time_step(field)
    return bool(step is None or step < 28 * DAY) and not get_times_of_day(field).any()


def get_availability_delay(field: Field) -> np.timedelta64:
    """Return the maximum time from a value's valid time to the end of its interval."""
    if field.windows is not None:
        return _ZERO
    if field.day_boundary:
        return DAY if field.day_boundary == "utc" else DAY + _MAX_UTC_OFFSET
    if field.dating_stated:
        return _ZERO
    variable = describe(field.variable)
    if (field.statistic or variable.has_window) and has_daily_dates(field):
        return DAY + _MAX_UTC_OFFSET
    is_energy = field.units and not variable.aliases and is_convertible(field.units, "J")
    # The timestamp may start an interval of one step.
    return (get_time_step(field) or _ZERO) if field.statistic or is_energy else _ZERO


def describe_time_support(field: Field) -> str:
    """Return a phrase such as "mean over the previous 24 h"; "" for an instant."""
    noun = STATISTIC_NOUNS[field.statistic]
    if field.day_boundary:
        boundary = "00 to 24 UTC" if field.day_boundary == "utc" else "day boundary not stated"
        return f"daily {noun} by date ({boundary})"
    if field.windows is None:
        return f"{noun} over an unstated interval" if field.statistic else ""
    if get_lead_count(field) > 1 and (field.windows == field.leads).all():
        return f"running {noun} since the start"
    lengths = np.unique(field.windows[field.windows > _ZERO])
    return f"{noun} over the previous {' or '.join(map(duration_text, lengths)) or '0 h'}"


def get_support_attributes(
    statistic: Statistic | None, day_boundary: DayBoundary | None
) -> dict[str, str]:
    """Return the NetCDF and Zarr attributes that store the statistic and the day boundary."""
    method = "sum" if statistic == "sum" else STATISTIC_NOUNS[statistic]
    attributes = {"cell_methods": f"time: {method}"} if statistic else {}
    return attributes | ({"day_boundary": day_boundary} if day_boundary else {})


def format_support_label(field: Field) -> str:
    """Return a table's `time_support` cell, such as "max 6h" or "mean date utc"."""
    window = "" if field.windows is None else f"{field.windows[0] / HOUR:g}h"
    dates = field.day_boundary and ("date utc" if field.day_boundary == "utc" else "date")
    return " ".join(filter(None, [field.statistic, window, dates]))


def apply_support_label(field: Field, label: str) -> Field:
    """Return `field` with the support in a cell that `format_support_label` wrote."""
    if not (match := _LABEL.fullmatch(label.strip().lower())):
        raise InputError(
            f"{field.origin}: time_support '{label}' is not understood. Give one value for each "
            "variable, such as 'mean 6h', 'max date', 'max date utc' or 'point'."
        )
    statistic, window, date, utc = match.groups()
    return replace(
        field,
        statistic=cast(Statistic | None, statistic),
        windows=np.full(get_lead_count(field), parse_duration(window)) if window else None,
        day_boundary="utc" if utc else "unstated" if date else None,
    )
