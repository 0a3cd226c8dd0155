"""Rain and radiation as amounts over known windows, however the provider stored them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.assembly.conventions import (
    infer_convention,
    is_cumulative_from_lead_0,
    is_running_total,
    parse_rate_units,
    read_sample,
    read_sampled_starts,
)
from tailcast.sources.assembly.parts import Part
from tailcast.sources.decoded import peeking
from tailcast.sources.field import Field, spread_over
from tailcast.sources.tracing import Traced
from tailcast.weather.times import DURATION, HOUR, duration_text, parse_duration, positions
from tailcast.weather.units import conversion, is_convertible
from tailcast.weather.variables import describe

_ZERO = 0 * HOUR
_FIRST = np.zeros(1, int)
_PACKING_ERRORS = {"mm": 1.0, "J/m2": 3e5}
_SPEED_UNITS = ("m/s", "km/h", "knot", "mile/h")  # These convert to rates of rain too.
_MAX_COUNTED_VALUES = 2**22  # Of more, a sample is counted.
_DESCRIPTIONS = {"running": "since the start", "step": "since the step before"}


def accumulate(field: Field, stored: Part, overrides: Mapping[str, str]) -> Field:
    """Return `field` with its windows, and a mean rate of rain or radiation as an amount.

    Args:
        field: As stored.
        stored: Its first part, which holds what the file says about its convention.
        overrides: `window=` and `accumulation=`, if they are meant for this field.
    """
    is_amount = describe(field.variable).has_window or (
        field.statistic == "sum" and stored.usual_convention is not None
    )
    convention = _parse_overrides(field, stored, overrides)
    # A window given for a variable that we do not know makes it an amount too, unless a speed.
    is_declared_amount = bool(convention) and not (
        field.statistic or "statistic" in overrides or field.units in _SPEED_UNITS
    )
    is_declared_running = (convention or stored.declared_convention) == "running"
    is_unstated = not convention and field.windows is None and not field.day_boundary
    if is_unstated and (convention := infer_convention(field, stored, is_amount=is_amount)):
        note = _describe_inference(field, convention, is_amount=is_amount)
        field = replace(field, notes=(*field.notes, note))
    field = _assign_windows(field, convention) if convention else field
    if field.windows is None:
        is_undated_amount = describe(field.variable).has_window and not field.day_boundary
        return replace(field, statistic=None) if is_undated_amount else field
    if not (is_amount or is_declared_amount):
        return field
    if parse_rate_units(field.units):
        return _convert_rate(field)
    field = replace(field, statistic="sum") if is_amount else field
    return _subtract_initial_total(field, is_declared_running=is_declared_running)


def _parse_overrides(field: Field, stored: Part, overrides: Mapping[str, str]) -> str:
    convention, window = overrides.get("accumulation", "").lower(), overrides.get("window")
    if convention and not re.fullmatch(r"running|step|\d+\w+-restart", convention):
        raise InputError(
            f"{field.origin}: accumulation={convention} is unknown. Use running, step or a period "
            "such as 6h-restart; or window=6h for a fixed window."
        )
    if window and convention not in ("", "step"):
        raise InputError(
            f"{field.origin}: accumulation={convention} sets the windows. Drop window=."
        )
    # Someone who wants 6 h amounts from running totals would otherwise relabel them.
    if window and not convention and _contradicts(field, stored, _parse_period(field, window)):
        raise InputError(
            f"{field.origin}: {field.variable} is not stored as amounts over {window}. Drop "
            "window=, which describes the file; or add accumulation=step if the file is wrong."
        )
    return window or convention


def _contradicts(field: Field, stored: Part, window: np.timedelta64) -> bool:
    windows = field.windows
    if windows is None and stored.declared_convention not in ("", "step"):
        windows = _assign_windows(field, stored.declared_convention).windows
    if windows is None:
        return describe(field.variable).has_window and is_running_total(field)
    return bool((windows[windows > _ZERO] != window).any())


def _describe_inference(field: Field, convention: str, *, is_amount: bool) -> str:
    period = convention.removesuffix("-restart")
    interval = (
        f"restarting every {period}" if period != convention else f"over the previous {period}"
    )
    noun = "totals" if convention == "running" else "amounts"
    override = "window" if convention.endswith("h") else "accumulation"
    return (
        f"{field.variable} is taken for {noun if is_amount else f'the {field.statistic}'} "
        f"{_DESCRIPTIONS.get(convention, interval)}, as #{override}={convention} would say."
    )


def _subtract_initial_total(field: Field, *, is_declared_running: bool) -> Field:
    """Subtract each init time's total at lead 0, which a restarted model carries over."""
    leads = field.leads
    if leads is None or leads[0] != _ZERO or not np.array_equal(leads, field.windows):  # type: ignore[arg-type]
        return field
    if leads.size < (2 if is_declared_running else 3):
        return field  # Amounts per step have the same first two windows.
    notes = field.notes
    if (np.abs(read_sampled_starts(field, _FIRST)) > 0).any():
        if not is_cumulative_from_lead_0(field):
            return field  # Lead 0 holds something else, such as the rain in the initial state.
        notes += (
            f"{field.variable} is not 0 at lead 0; that initial total is subtracted at every lead.",
        )

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        initial_totals = np.nan_to_num(field.read(times, _FIRST, points))
        return field.read(times, leads, points) - initial_totals

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> tuple[Any, ...]:
        return "from lead 0", leads, *field.trace(times, np.union1d(leads, _FIRST), points)

    return replace(field, read=Traced(read, trace), notes=notes)


def _assign_windows(field: Field, convention: str) -> Field:
    axis = field.times if field.leads is None else field.leads
    steps = np.diff(axis)
    if convention not in _DESCRIPTIONS and not convention.endswith("-restart"):
        count = 1 if field.leads is None else axis.size
        return replace(field, windows=np.full(count, _parse_period(field, convention)))
    if convention == "running" and field.leads is None:
        raise InputError(f"{field.origin}: running totals need a start. Add #init=2024-01-31T00.")
    if convention == "step" and field.leads is None and not steps.size:
        raise InputError(
            f"{field.origin}: one time has no step. Give its window, as in #window=6h."
        )
    if convention == "running":
        return replace(field, windows=field.leads)
    if convention == "step":
        if field.leads is None:
            return replace(field, windows=steps.min(keepdims=True))
        return replace(field, windows=np.concatenate([[min([axis[0], *steps[:1]])], steps]))
    period = _parse_period(field, convention.removesuffix("-restart"))
    elapsed = (axis.astype(int) - 1) % period.astype(int) + 1
    if field.leads is None:
        return _undo_restarts(field, elapsed.astype(DURATION), period)
    return replace(field, windows=np.minimum(elapsed.astype(DURATION), field.leads))


def _parse_period(field: Field, text: str) -> np.timedelta64:
    if (period := parse_duration(text)) == _ZERO:
        raise InputError(f"{field.origin}: a window cannot be {text}. Give one such as 6h.")
    return period


def _undo_restarts(field: Field, elapsed: np.ndarray, period: np.timedelta64) -> Field:
    """A series without leads has one window, so its restarting totals are differenced here."""
    if (elapsed == elapsed[0]).all():
        return replace(field, windows=elapsed[:1])
    step = np.diff(field.times).min()
    if (elapsed % step != _ZERO).any():
        raise InputError(
            f"{field.origin}: {field.variable} restarts every {duration_text(period)}, between "
            "its times. Download times that include each restart."
        )
    before = positions(field.times - step, field.times)
    # A mean is weighted by the time elapsed.
    is_mean = field.statistic == "mean" or is_rate(field.units)
    weight = elapsed / step if is_mean else np.ones(elapsed.size)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        earlier = np.where(before[times] < 0, times, before[times])
        needed = np.union1d(times, earlier)
        totals = field.read(needed, leads, points) * weight[needed, None, None, None]
        previous = totals[np.searchsorted(needed, earlier)]
        previous[before[times] < 0] = np.nan
        previous[elapsed[times] == step] = 0
        return (totals[np.searchsorted(needed, times)] - previous).astype(field.dtype)

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> tuple[Any, ...]:
        needed = np.union1d(times, before[times][before[times] >= 0])
        return "restarts", period, *field.trace(needed, leads, points)

    steps = replace(field, windows=np.array([step]), read=Traced(read, trace))
    return _remove_falls(steps, step) if describe(field.variable).accumulated else steps


def _remove_falls(steps: Field, step: np.timedelta64) -> Field:
    """Rain and sunshine are never negative: 0 where packing explains a fall, else missing."""
    rate = parse_rate_units(steps.units)
    limit = packing_error(steps.variable, rate[0] if rate else steps.units)
    limit /= rate[1] * float(step.astype(int)) if rate else 1

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        amounts = steps.read(times, leads, points)
        return np.where(amounts < -limit, np.nan, np.maximum(amounts, 0))

    notes = (*steps.notes, *_count_falls(steps, limit))
    return replace(steps, read=steps.derived(read, "falls", limit), notes=notes)


def _count_falls(steps: Field, limit: float) -> list[str]:
    """Counted on opening, so that every command reports them, and a resumed run the same."""
    count, size = steps.times.size, steps.space.size
    if is_whole := count * steps.members * size <= _MAX_COUNTED_VALUES:
        with peeking():
            amounts = steps.read(np.arange(count), _FIRST, slice(0, size))
    else:
        days = np.array_split(np.arange(count), -(-count // 24))
        amounts = np.concatenate(
            [read_sample(steps, days[i], _FIRST) for i in spread_over(len(days), 4)]
        )
    large, units = amounts < -limit, steps.units or "units"
    if -amounts[large].sum() > 0.1 * amounts[amounts > 0].sum():
        raise InputError(
            f"{steps.origin}: {steps.variable} is read as a total that restarts, but it falls by "
            f"up to {-amounts[large].min():.3g} {units} in between. If each value "
            "covers one step, add #accumulation=step."
        )
    if is_whole and not (amounts < 0).any():
        return []
    return [
        f"Of {'all' if is_whole else 'a sample of'} {np.isfinite(amounts).sum():,} differences of "
        f"{steps.variable}, {((amounts < 0) & ~large).sum():,} are slightly negative, as those of "
        f"packed totals can be, and {large.sum():,} are below {-limit:.3g} {units}. "
        "Everywhere, the first kind is set to 0 and the second counts as missing."
    ]


def packing_error(variable: str, units: str | None) -> float:
    """The most that coarse packing takes off a total of rain or radiation, in `units`."""
    usual = describe(variable).units or ""
    known = units and is_convertible(usual, units)
    return _PACKING_ERRORS[usual] * (conversion(usual, units).scale if known else 1)


def is_rate(units: str | None) -> bool:
    """Return whether `units` are those of a rate of rain or radiation."""
    return parse_rate_units(units) is not None


def _convert_rate(field: Field) -> Field:
    if field.windows is None or (rate := parse_rate_units(field.units)) is None:
        return field
    factors = (field.windows.astype(int) * rate[1]).astype(field.dtype)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        amounts = field.read(times, leads, points) * factors[leads, None, None]
        amounts[:, factors[leads] == 0] = 0
        return amounts

    note = f"{field.variable} is stored as a mean rate in {field.units}, and read in {rate[0]}."
    reader, notes = field.derived(read, rate), (*field.notes, note)
    return replace(field, units=rate[0], statistic="sum", read=reader, notes=notes)
