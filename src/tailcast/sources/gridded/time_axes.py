"""Identify the arrays of init times, leads and valid times: by type and attributes, then name."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.arrays import Array, Store
from tailcast.sources.gridded.cf_time import (
    decode_dates,
    decode_durations,
    is_date,
    is_duration,
    parse_epoch,
    parse_utc,
    split_time_units,
)
from tailcast.sources.gridded.coordinates import get_overridden_label
from tailcast.sources.gridded.layouts import Layout
from tailcast.sources.source import Role
from tailcast.weather.times import HOUR, parse_duration, time_text

_INIT = re.compile(r"init.*|(forecast_)?ref(erence)?_?time|(start|issue|base|run)(_?(time|date))?")
_VALID = re.compile(r"valid.*|datetime|verif.*|target_?(time|date)")
_LEAD = re.compile(
    r"lead.*|steps?|prediction_timedelta|forecast_(period|hour|step|day)s?|f(cst_?)?h(ou)?r|days?"
    r"|horizon|tau"
)
# WRF's START_DATE changes on a restart, unlike its SIMULATION_START_DATE.
_INIT_ATTRIBUTE = re.compile(
    r"(model_|forecast_)?init(ial|iali[sz]ation)?_?(time|date|datetime)|forecast_reference_time"
    r"|simulation_start_date",
    re.IGNORECASE,
)
_NCL_TIME = re.compile(r"(\d\d)/(\d\d)/(\d{4}) \((\d\d:\d\d)\)")  # The month comes first.


@dataclass(frozen=True)
class TimeAxes:
    """The times of one variable. `times` and `leads` broadcast over `dims`."""

    dims: tuple[str, ...]
    times: np.ndarray  # Init times if there are leads, else valid times.
    leads: np.ndarray | None
    roles: Mapping[str, str]  # The name of the array used as each of init, lead and time.
    notes: tuple[str, ...] = ()

    @property
    def valid_times(self) -> np.ndarray:
        return self.times if self.leads is None else self.times + self.leads


def is_lead(array: Array) -> bool:
    """Return whether `array` holds lead times."""
    is_named = _LEAD.fullmatch(array.name.lower()) and is_duration(array)
    return bool(is_named) or array.text("standard_name") == "forecast_period"


def is_init(array: Array) -> bool:
    """Return whether the name or the standard name of `array` denotes init times."""
    is_named = _INIT.fullmatch(array.name.lower())
    return bool(is_named) or array.text("standard_name") == "forecast_reference_time"


def _is_valid_time(array: Array) -> bool:
    is_described = re.match(r"valid|verif", array.text("long_name").lower())
    return bool(is_described or _VALID.fullmatch(array.name.lower()))


def find_time_axes(
    store: Store,
    array: Array,
    labels: Mapping[str, Array],
    layout: Layout,
    overrides: Mapping[str, str],
    role: Role,
) -> TimeAxes | None:
    """Return the times that the coordinates `labels` give to `array`, or None if they give none."""
    notes: list[str] = []
    lead = _find_lead(labels, overrides)
    init, valid = _find_dates(store, labels, overrides, lead)
    uses_valid_time = role == "truth" and not {"init", "lead"} & {*overrides}
    if valid and not (init or lead or uses_valid_time):
        init, lead = _infer_from_layout(store, valid, layout, notes)
    lacks_init = not init and (not valid if lead else valid and not uses_valid_time)
    if lacks_init and "time" not in overrides:
        attribute = find_init_attribute(array.attrs) or find_init_attribute(store.attrs)
        if attribute:
            init = _make_scalar(*attribute)
            notes.append(f"The start is {time_text(attribute[1])}, from the attribute {init.name}.")
    if not lead and not (init and valid) and overrides.get("lead", "")[:1].isdigit():
        lead = _make_scalar(overrides["lead"], parse_duration(overrides["lead"]))
    if not (init or valid):
        if "time" in labels and (not lead or lead.name != "time"):
            raise InputError(
                "'time' holds no dates. If it counts hours from a start, add "
                "#lead=time,lead_units=h,init=2024-01-31T00"
            )
        if lead and lead.name in labels:
            raise InputError(f"its leads ('{lead.name}') have no start. Add #init=2024-01-31T00")
        return None
    forecast_dims = {dim for axis in (init, lead) if axis for dim in axis.dims}
    if uses_valid_time and valid and (init or lead) and set(valid.dims) >= forecast_dims:
        times = decode_dates(valid)
        init, lead = (None, None) if np.unique(times).size == times.size else (init, lead)
    axes = _decode_axes(init, lead, valid, overrides.get("lead_units"), notes)
    if init and lead and not {"init", "time", "lead", "lead_units"} & {*overrides}:
        _validate_valid_times(axes, labels)
    return axes


def _validate_valid_times(axes: TimeAxes, labels: Mapping[str, Array]) -> None:
    """Refuse a coordinate of valid times that contradicts the init times and leads."""
    for label in labels.values():
        is_valid_time = _is_valid_time(label) or label.text("standard_name") == "time"
        is_unused = label.name not in axes.roles.values() and set(label.dims) == set(axes.dims)
        if not (is_valid_time and is_unused and is_date(label)):
            continue
        try:
            errors = np.abs(label.along(axes.dims, decode_dates(label)) - axes.valid_times)
        except InputError:
            continue  # It is redundant, so it need not be readable.
        if (errors > HOUR / 60).any():
            init, lead = axes.roles["init"], axes.roles["lead"]
            raise InputError(
                f"'{label.name}' is not '{init}' plus '{lead}'. Add #init={init} or "
                f"#time={label.name}, whichever is right"
            )


def _find_lead(labels: Mapping[str, Array], overrides: Mapping[str, str]) -> Array | None:
    override = overrides.get("lead", "")
    if override and not override[0].isdigit():
        return get_overridden_label("lead", labels, overrides)
    arrays = [array for array in labels.values() if not is_date(array)]
    axes = [a for a in arrays if a.dims == (a.name,) or (a.name == "time" and not a.dims)]
    unitless = [a for a in axes if _LEAD.fullmatch(a.name.lower())]
    unitless += [a for a in arrays if a.name.startswith("lead") and not a.dims]
    unitless = [a for a in unitless if not override or a.size > 1]
    return next(iter([*filter(is_lead, arrays), *filter(is_duration, axes), *unitless]), None)


def _find_dates(
    store: Store, labels: Mapping[str, Array], overrides: Mapping[str, str], lead: Array | None
) -> tuple[Array | None, Array | None]:
    """Return the init times and the valid times. With a lead, one of them is enough."""
    init, valid = (_get_overridden_date(key, labels, overrides) for key in ("init", "time"))
    rest = [array for array in labels.values() if is_date(array) and array not in (init, valid)]
    rest.sort(key=lambda array: (array.dims != (array.name,), -len(array.dims)))
    if not init and not (valid and lead):
        init = next(filter(is_init, rest), None)
    rest = [array for array in rest if not is_init(array)]
    if lead and not (init or valid) and "valid" not in str(store.attrs.get("time_is")):
        init = next((array for array in rest if _could_be_init(array, lead)), None)
    if not valid and rest and not (init and lead):
        valid = next(filter(_is_valid_time, rest), rest[0])
    return init, valid


def _could_be_init(dates: Array, lead: Array) -> bool:
    """Dates beside a lead axis are init times. Beside a scalar lead, CF's `time` is valid time."""
    is_cf_time = not lead.dims and dates.text("standard_name") == "time"
    return not (_is_valid_time(dates) or {*dates.dims} & {*lead.dims} or is_cf_time)


def _get_overridden_date(
    key: str, labels: Mapping[str, Array], overrides: Mapping[str, str]
) -> Array | None:
    if key not in overrides:
        return None
    try:
        return _make_scalar(overrides[key], parse_utc(overrides[key]))
    except ValueError:
        return get_overridden_label(key, labels, overrides)


def _make_scalar(name: str, value: np.generic) -> Array:
    return Array(name, (), (), value.dtype, {}, np.array(value))


def find_init_attribute(attrs: Mapping[str, Any]) -> tuple[str, np.datetime64] | None:
    """Return the name and the value of an attribute that holds the init time, if there is one."""
    for key in filter(_INIT_ATTRIBUTE.fullmatch, map(str, attrs)):
        text = str(attrs[key]).strip().removesuffix(" UTC")
        text = re.sub(r"(?<=^\d{8})(?=\d\d)|_", "T", _NCL_TIME.sub(r"\3-\1-\2T\4", text))
        with suppress(ValueError):
            if len(text) > 10:  # A date alone may have its hour in another attribute.
                return key, parse_utc(text)
    return None


def _infer_from_layout(
    store: Store, valid: Array, layout: Layout, notes: list[str]
) -> tuple[Array | None, Array | None]:
    """Return the init time or the lead that a provider's own convention implies."""
    if valid.attrs.get("reference_time_type") == 3:  # wgrib2: the forecasts of one run.
        init_time = np.datetime64(int(valid.attrs["reference_time"]), "s")
        return _make_scalar("reference_time", init_time), None
    if hours := store.attrs.get("lead_time_hours"):
        return None, _make_scalar("lead_time_hours", parse_duration(f"{hours}h"))
    unit, epoch = split_time_units(valid.text("units") or valid.text("stored_units")) or ("", "")
    if layout.init_in_epoch and unit == "seconds" and not epoch.startswith(("1970-", "1900-")):
        init_time = _infer_anemoi_init(decode_dates(valid).ravel(), parse_epoch(epoch), notes)
        return _make_scalar(f"the units of {valid.name}", init_time), None
    return None, None


def _infer_anemoi_init(times: np.ndarray, epoch: np.datetime64, notes: list[str]) -> np.datetime64:
    """Without the initial state, anemoi-inference may set the epoch one step before the init."""
    first_offset, steps = times[0] - epoch, np.unique(np.diff(times))
    if first_offset == 0 * HOUR or (steps.size == 1 and first_offset == steps[0]):
        return epoch
    if steps.size != 1 or first_offset != 2 * steps[0]:
        raise InputError(
            f"anemoi-inference counts its times from the start or from one step before it, here "
            f"{time_text(epoch)}. Add #init= with the true start"
        )
    notes.append(
        f"The start is taken as {time_text(epoch + steps[0])}, one step after the epoch of the "
        "time axis, as anemoi-inference writes it without the initial state; #init= sets another."
    )
    return epoch + steps[0]


def _decode_axes(
    init: Array | None, lead: Array | None, valid: Array | None, units: str | None, notes: list[str]
) -> TimeAxes:
    used = {role: a for role, a in {"init": init, "lead": lead, "time": valid}.items() if a}
    dims = tuple(dict.fromkeys(dim for array in used.values() for dim in array.dims))
    roles = {role: array.name for role, array in used.items()}
    values = {
        role: a.along(
            dims, decode_durations(a, units) if role == "lead" else decode_dates(a, notes)
        )
        for role, a in used.items()
    }
    if len(used) == 1:
        (only,) = used
        return TimeAxes(dims, values[only], None, {"time": roles[only]}, tuple(notes))
    times = values["init"] if init else values["time"] - values["lead"]
    leads = values["lead"] if lead else values["time"] - values["init"]
    if not lead and (leads < 0 * HOUR).any():
        raise InputError(
            f"some of its times come before its start ('{roles['init']}'). Add #init= with the "
            "true start" + (f", or #time={roles['time']} if it has none" if notes else "")
        )
    return TimeAxes(dims, collapse_constant(times), collapse_constant(leads), roles, tuple(notes))


def collapse_constant(values: np.ndarray) -> np.ndarray:
    """Return `values` with length 1 along each axis on which they do not vary."""
    values = np.asarray(values)
    for axis in range(values.ndim):
        if values.shape[axis] > 1 and (values == (first := values.take([0], axis))).all():
            values = first
    return values
