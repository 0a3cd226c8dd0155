"""The time support that a NetCDF, Zarr or xarray variable declares.

In order of precedence: our `window` attribute, CF bounds, the variable's name, and its `comment`
or `long_name`. The statistic comes from `cell_methods`, the name or a GRIB step type.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import Array, Store
from tailcast.sources.assembly.amounts import is_rate
from tailcast.sources.field import Statistic
from tailcast.sources.gridded.cf_time import decode_dates, decode_durations, is_date
from tailcast.sources.gridded.time_axes import TimeAxes, collapse_constant, is_init
from tailcast.weather.times import DURATION, HOUR, duration_text, parse_duration
from tailcast.weather.units import tidy
from tailcast.weather.variables import canonical_name, describe

STATISTIC_BY_STEP_TYPE: dict[str, Statistic] = {
    "accum": "sum",
    "avg": "mean",
    "max": "max",
    "min": "min",
}
OTHER_STEP_TYPES = ("diff", "rms", "sd", "cov", "ratio")  # These make it another quantity.
_STATISTIC_BY_METHOD: dict[str, Statistic] = {
    "sum": "sum",
    "mean": "mean",
    "maximum": "max",
    "minimum": "min",
}
_PRODUCT_BY_DATA_TYPE = {"es": "spread", "ses": "spread", "ep": "probability", "fp": "probability"}
_METHOD_SPELLINGS = {
    "max": "maximum",
    "min": "minimum",
    **dict.fromkeys(("average", "avg"), "mean"),
    **dict.fromkeys(("accumulation", "accumulated", "accum", "total"), "sum"),
    **dict.fromkeys(("instant", "instantaneous"), "point"),
}
_DAILY_EXTREME_TEXT = re.compile(r"\bdaily[ _-](max|min)(imum)?\b", re.IGNORECASE)
_CELL_METHOD = re.compile(r"((?:\w+\s*:\s*)+)(\w+)")
_TEMPORAL_NAME = re.compile(r".*time.*|t|hour|day|month|season|year|step|forecast_period")
_ZERO, _HALF_HOUR = 0 * HOUR, HOUR // 2
_INCLUSIVE_END_GAPS = np.array([1, 60], DURATION)
_SHORTEST_MONTH = 28 * 24 * HOUR

_NUMBER_WORDS = {"one": 1, "three": 3, "six": 6, "twelve": 12}
_LENGTH = rf"(?:(\d+|{'|'.join(_NUMBER_WORDS)})[- ]?)?(h(?:ou)?r|minute)s?\b"
_RESTART_TEXT = re.compile(
    r"resets? every (\d+)[- ]hour|(?:preceding|previous) 1-(\d+) hours"
    r"|last (\d+) hour period \(.*\) or \d+ hour period"
)
_RUNNING_TEXT = re.compile(r"(since|from) (the )?(forecast |model )?(initiali[sz]ation|start)")
_STEP_TEXT = re.compile(r"since the (previous|preceding|last) (forecast |time )?step")
_FIXED_TEXTS = (
    re.compile(rf"\b(?:previous|preceding|past|last|over a) {_LENGTH}"),
    re.compile(rf"\b(?=\d|{'|'.join(_NUMBER_WORDS)}){_LENGTH} accumulat"),
)
_FORWARD_TEXT = re.compile(rf"over the {_LENGTH} starting at the time")
# As in dynamical.org's "Forecast step 0-144 hours: 3 hourly, 144-360 hours: 6 hourly".
_RESOLUTION = re.compile(r"(?:\d+-(\d+) hours: )?(?:(\d+) )?(hourly|minute)")


@dataclass(frozen=True)
class CellMethods:
    """What the CF attribute `cell_methods` says about one variable."""

    statistic: Statistic | None = None  # Over time.
    is_instant: bool = False  # It says "time: point".
    other_methods: tuple[str, ...] = ()  # These make it another quantity, such as a variance.


@dataclass(frozen=True)
class Intervals:
    """A variable's time support. Its arrays broadcast over `axes.dims`."""

    axes: TimeAxes  # With each valid time at the end of its interval.
    statistic: Statistic | None = None
    windows: np.ndarray | None = None
    convention: str = ""  # An accumulation convention that its description declares.
    has_moved_times: bool = False


def parse_cell_methods(array: Array) -> CellMethods:
    """Parse the attribute `cell_methods` of `array`, or else its GRIB step type or long name."""
    extreme = _DAILY_EXTREME_TEXT.search(array.text("long_name"))
    described = STATISTIC_BY_STEP_TYPE[extreme[1].lower()] if extreme else None
    if not array.attrs.keys() & {"cell_methods", "GRIB_stepType", "step_type", "GRIB_dataType"}:
        return CellMethods(described)
    temporal, others = [], []
    for names, spelling in _CELL_METHOD.findall(re.sub(r"\(.*?\)", "", array.text("cell_methods"))):
        method = _METHOD_SPELLINGS.get(spelling.lower(), spelling.lower())
        if any(map(_TEMPORAL_NAME.fullmatch, re.findall(r"\w+", names.lower()))):
            temporal.append(method)
        elif method not in ("mean", "median", "point"):
            others.append(method)
    if product := _PRODUCT_BY_DATA_TYPE.get(array.text("GRIB_dataType")):
        others.append(product)
    methods = list(dict.fromkeys(method for method in temporal if method != "point"))
    statistic = _STATISTIC_BY_METHOD.get(methods[-1]) if methods else None
    if temporal:
        others += methods[:-1] if statistic else methods
        return CellMethods(statistic, not methods, tuple(others))
    step_type = get_step_type(array)
    if step_type in OTHER_STEP_TYPES:
        others.append(step_type)
    # ECMWF's monthly means have types such as avgua and avgad.
    statistic = "mean" if step_type.startswith("avg") else STATISTIC_BY_STEP_TYPE.get(step_type)
    return CellMethods(statistic or described, False, tuple(others))


def get_step_type(array: Array) -> str:
    """Return the GRIB step type that cfgrib or dynamical.org kept as an attribute."""
    return array.text("GRIB_stepType") or array.text("step_type")


def find_intervals(
    store: Store,
    array: Array,
    labels: Mapping[str, Array],
    axes: TimeAxes,
    overrides: Mapping[str, str],
    *,
    statistic: Statistic | None,
    offsets: tuple[np.timedelta64, np.timedelta64] | None,
    is_amount: bool,
) -> Intervals:
    """Return the time support of `array`.

    Args:
        store: Holds the bounds.
        array: The variable.
        labels: Its coordinates.
        axes: Its times as stored.
        overrides: `shift=` and `statistic=point` are respected.
        statistic: As its name or attributes declare.
        offsets: The start and end of each interval from its valid time, if its name gives them.
        is_amount: Whether it is rain or radiation, which implies an interval.
    """
    if overrides.get("statistic") == "point" and not is_amount:
        return Intervals(axes)
    if window_array := store.arrays.get(array.text("window") or "no window"):
        windows = window_array.along(axes.dims, decode_durations(window_array))
        return Intervals(axes, statistic, windows)
    convention, stored_bounds = "", None
    if not parse_cell_methods(array).is_instant:
        stored_bounds = _read_bounds(store, labels, axes)
    if stored_bounds and not (statistic or offsets):
        is_claimed = _claims_bounds(store, array, stored_bounds, overrides, is_amount=is_amount)
        stored_bounds = stored_bounds if is_claimed else None
    bounds = stored_bounds and _widen_inclusive_bounds(stored_bounds, axes, store)
    if bounds and offsets and (bounds[1] - bounds[0] != offsets[1] - offsets[0]).any():
        bounds = None  # The name is specific to this variable, and the bounds are shared.
    if bounds and is_amount and statistic == "mean" and not offsets:
        _require_rate_or_override(array, bounds[1] - bounds[0], overrides)
    span: Any = bounds or offsets
    if span is None and (statistic or is_amount):
        convention, span = _parse_description(store, array, axes)
    if span is None:
        return Intervals(axes, statistic, convention=convention)
    shape = (1,) * len(axes.dims)
    start, end = (np.reshape(edge, shape) if np.ndim(edge) == 0 else edge for edge in span)
    moved_axes, windows = _move_to_interval_ends(axes, end, overrides), end - start
    has_moved_times, axes = moved_axes is not axes, moved_axes
    if bounds and bounds is not stored_bounds:
        note = "The time bounds are read as the first and last times included in each interval."
        axes = replace(axes, notes=(*axes.notes, note))
    is_series = axes.leads is None or not axes.leads.any()
    is_calendar_month = is_series and (windows >= _SHORTEST_MONTH).any()
    return Intervals(
        axes, statistic, None if is_calendar_month else windows, has_moved_times=has_moved_times
    )


def _claims_bounds(
    store: Store,
    array: Array,
    bounds: tuple[np.ndarray, np.ndarray],
    overrides: Mapping[str, str],
    *,
    is_amount: bool,
) -> bool:
    """Return whether `bounds` apply to `array`, which declares no statistic."""
    # CF's default is a sum for an amount, and else a point.
    if is_amount and not is_rate(tidy(array.text("units"))):
        return True
    # Tools such as xCDAT put bounds midway between any timestamps, also those of instants.
    is_midway = (bounds[0] == -bounds[1]).all() and (bounds[1] <= 3 * HOUR).all()
    if is_midway and not is_amount and "statistic" not in overrides:
        return False
    return not _has_interval_variable(store, array)


def _require_rate_or_override(
    array: Array, windows: np.ndarray, overrides: Mapping[str, str]
) -> None:
    """Refuse a mean in the units of an amount, as CDO's daymean makes of hourly amounts."""
    units = tidy(overrides.get("units") or array.text("units"))
    is_declared = overrides.get("statistic") == "sum" or {"window", "accumulation"} & {*overrides}
    if units and not (is_rate(units) or is_declared or (windows >= _SHORTEST_MONTH).any()):
        raise InputError(
            f"it is a mean over time, but {units} is not a rate. For a mean of hourly amounts, "
            f"add #units={units}/h; if each value is its interval's total, add #statistic=sum"
        )


def _has_interval_variable(store: Store, excluded: Array) -> bool:
    return any(
        parse_cell_methods(array).statistic
        or (describe(canonical_name(name)).has_window and not is_rate(tidy(array.text("units"))))
        for name, array in store.arrays.items()
        if name != excluded.name
    )


def _read_bounds(
    store: Store, labels: Mapping[str, Array], axes: TimeAxes
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the start and the end of each interval, as offsets from its valid time."""
    for label in labels.values():
        names = label.text("bounds"), f"{label.name}_bnds", f"{label.name}_bounds"
        bounds = next((store.arrays[name] for name in names if name and name in store.arrays), None)
        if bounds is None or not set(label.dims) <= set(axes.dims):
            continue
        if label.name == axes.roles.get("lead"):
            decode: Any = decode_durations
        elif is_date(label) and not is_init(label) and label.name != axes.roles.get("init"):
            decode = decode_dates
        else:
            continue
        vertex_dims = [dim for dim in bounds.dims if dim not in axes.dims]
        if [bounds.sizes[dim] for dim in vertex_dims] != [2]:
            raise InputError(f"'{bounds.name}' does not hold two bounds for each '{label.name}'")
        edges = decode(replace(bounds, attrs={**label.attrs, "stored_dtype": "", **bounds.attrs}))
        edges = bounds.along((*axes.dims, *vertex_dims), edges)
        timestamps = axes.leads if decode is decode_durations else axes.valid_times
        start, end = edges.min(axis=-1) - timestamps, edges.max(axis=-1) - timestamps
        if (np.isnat(start) & ~np.isnat(axes.valid_times)).any():
            raise InputError(f"'{bounds.name}' has missing entries. Write the file again")
        if (end > start).any():
            return np.asarray(start), np.asarray(end)
    return None


def _widen_inclusive_bounds(
    bounds: tuple[np.ndarray, np.ndarray], axes: TimeAxes, store: Store
) -> tuple[np.ndarray, np.ndarray]:
    """Return whole intervals if `bounds` are their first and last included times, else `bounds`.

    Some providers end a day at 23:59:59. CDO bounds a statistic by its first and last inputs, such
    as 00:00 and 23:00, each of which stands for the step before it.
    """
    start, end = bounds
    lengths = (end - start)[~np.isnat(end - start)]
    for gap in _INCLUSIVE_END_GAPS:
        if not ((lengths + gap) % _HALF_HOUR).any():
            return start, end + gap
    starts, length = np.unique(axes.valid_times + start), lengths.max()
    if "CDO" in store.attrs and starts.size > 1 and length < _SHORTEST_MONTH:
        gap = np.diff(starts).min() - length
        if _ZERO < gap <= length / 2 and length % gap == _ZERO:
            return start - gap, end
    return bounds


def _move_to_interval_ends(
    axes: TimeAxes, end_offsets: np.ndarray, overrides: Mapping[str, str]
) -> TimeAxes:
    offsets = end_offsets[~np.isnat(end_offsets)]
    if not offsets.any():
        return axes
    if shift := parse_duration(overrides.get("shift", "0h")):
        if (offsets != shift).any():
            raise InputError(
                f"the file says that its intervals end {duration_text(offsets[0])} after their "
                "timestamps. Remove shift="
            )
        return axes  # The override makes the same move later.
    notes = (*axes.notes, "Each timestamp is moved to the end of the interval that the file gives.")
    # Iris gives a series of analyses a lead of 0.
    if axes.leads is None or (axes.times.size > 1 and not axes.leads.any()):
        return replace(axes, times=axes.times + end_offsets, notes=notes)
    return replace(axes, leads=collapse_constant(axes.leads + end_offsets), notes=notes)


def _parse_description(store: Store, array: Array, axes: TimeAxes) -> tuple[str, Any]:
    """Return an accumulation convention, or interval offsets, from free-text attributes."""
    text = " ".join(array.text(key) for key in ("comment", "long_name", "description")).lower()
    if restart := _RESTART_TEXT.search(text):
        return f"{next(filter(None, restart.groups()))}h-restart", None
    if forward := _FORWARD_TEXT.search(text):
        return "", (_ZERO, _parse_length(forward))
    lengths = {_parse_length(match) for pattern in _FIXED_TEXTS for match in pattern.finditer(text)}
    conventions = [f"{length / HOUR:g}h" for length in lengths]
    conventions += ["running"] if _RUNNING_TEXT.search(text) and axes.leads is not None else []
    conventions += ["step"] if _STEP_TEXT.search(text) else []
    if conventions == ["step"] and (steps := _get_native_steps(store, axes)) is not None:
        return "", (-steps, 0 * steps)
    return conventions[0] if len(conventions) == 1 else "", None


def _parse_length(match: re.Match) -> np.timedelta64:
    count = _NUMBER_WORDS.get(match[1]) or int(match[1] or 1)
    return np.timedelta64(count * (60 if match[2] == "minute" else 3600), "s")


def _get_native_steps(store: Store, axes: TimeAxes) -> np.ndarray | None:
    """Return the provider's step before each time, which selecting times does not widen."""
    if axes.leads is None:
        try:
            return np.asarray(parse_duration(str(store.attrs.get("time_resolution"))))
        except InputError:
            return None
    segments = _RESOLUTION.findall(str(store.attrs.get("forecast_resolution", "")).lower())
    if not segments:
        return None
    steps = np.zeros(axes.leads.shape, DURATION)
    for last_hour, count, unit in reversed(segments):
        seconds = int(count or 1) * (60 if unit == "minute" else 3600)
        steps[axes.leads <= int(last_hour or 10**6) * HOUR] = np.timedelta64(seconds, "s")
    return np.minimum(steps, axes.leads)
