"""Map fields from their time support to a desk's delivery periods and calendar days."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tailcast.desks.clock import DAY, ONE_DATE, at_local, local_days, usual_step
from tailcast.errors import InputError
from tailcast.pairing import Entry, Options
from tailcast.pairing.coverage import make_inference
from tailcast.pairing.fields import select_times
from tailcast.pairing.temporal.aggregation import aggregate_to_window
from tailcast.pairing.temporal.schedule import NoSharedTimes
from tailcast.pairing.temporal.support import share_support_within_source
from tailcast.pairing.temporal.windows import aggregate_fields, choose_window
from tailcast.sources import Field
from tailcast.sources.time_support import (
    describe_time_support,
    get_time_step,
    label_by_day_end,
    shift_valid_times,
)
from tailcast.weather.times import HOUR, TIME, duration_text

_ZERO = 0 * HOUR
_MIN_RUN_LENGTH = 24  # Equal steps in a row that show a change of resolution, and not gaps.


def label_by_period_start(
    fields: Mapping[str, Field], period: np.timedelta64 | None, entries: list[Entry]
) -> tuple[dict[str, Field], np.timedelta64 | None]:
    """Label intervals by their start, as markets and the wind desk label delivery periods.

    Args:
        fields: By model, with the truth under "".
        period: The length of a delivery period, if the user gave one.
        entries: Receives a note for each inference.

    Returns:
        The fields, and the common length of their intervals; None if none declares one.
    """
    for field in fields.values():
        if field.statistic in ("max", "min"):
            raise InputError(
                f"{field.origin} holds the {describe_time_support(field)}, which does not "
                "determine a period's output. Give means, totals or instantaneous values."
            )
    fields = share_support_within_source(dict(fields), entries)
    bounded = {
        name: label_by_day_end(field) if field.day_boundary else field
        for name, field in fields.items()
        if field.day_boundary or field.windows is not None
    }
    if not bounded:
        return dict(fields), None
    try:
        window = choose_window(list(bounded.values()), Options(window=period))
    except NoSharedTimes as error:
        raise InputError(str(error).replace("--window", "--period")) from None
    bounded, _ = aggregate_fields(bounded, window, Options(), entries)
    result = {}
    for name, field in fields.items():
        if name in bounded:
            field = _drop_overlapping_periods(bounded[name], fields[name], window)
            field = replace(shift_valid_times(field, -window), windows=None, statistic=None)
        elif window > HOUR:
            raise InputError(
                f"{next(iter(bounded.values())).origin} holds intervals of "
                f"{duration_text(window)}, but {field.origin} declares none. If each value is "
                "the mean or total of the step before its timestamp, add #statistic=mean or sum, "
                f"with window={(get_time_step(field) or window) / HOUR:g}h."
            )
        result[name] = field
    note = f"Each period lasts {duration_text(window)}, and is labelled by its start."
    entries.append(make_inference(note))
    return result, window


def require_energy_per_period(field: Field, period: np.timedelta64, *, is_explicit: bool) -> None:
    """Raise InputError if energy without a declared interval has another step than `period`.

    A longer step may only sample the periods, so it is accepted if it exceeds 1 h or if the user
    set `period` (`is_explicit`).
    """
    if field.windows is not None or field.day_boundary:
        return
    axis = field.times
    if field.leads is not None and field.leads.size > 1:
        # `leads` is the union over all runs, which may be finer than any one run.
        run = np.array([field.times.size // 2])
        values = field.read(run, np.arange(field.leads.size), slice(0, field.space.size))
        axis = field.leads[~np.isnan(values).all(axis=(0, 2, 3))]
    steps = np.diff(axis)
    runs = np.cumsum(steps != np.roll(steps, 1))
    sustained = steps[np.bincount(runs)[runs] >= _MIN_RUN_LENGTH]
    for step in (usual_step(axis), *np.unique(sustained)) if steps.size else ():
        if step < period or (period < step <= HOUR and not is_explicit):
            length = f"{step // np.timedelta64(1, 'm')}min"
            raise InputError(
                f"{field.origin} gives energy every {duration_text(step)}, but a period lasts "
                f"{duration_text(period)}. If each value covers that step, add #window={length} "
                f"to its path, and shift={length} if its timestamps start their intervals."
            )


def _drop_overlapping_periods(aggregated: Field, stored: Field, window: np.timedelta64) -> Field:
    """Keep, of a series aggregated at every step, the windows that end on multiples of `window`."""
    if aggregated.leads is not None or stored.windows is None or stored.windows[0] == window:
        return aggregated
    is_aligned = aggregated.times.astype(int) % window.astype(int) == 0
    return select_times(aggregated, np.flatnonzero(is_aligned))


def interleave_extremes(maxima: Field, minima: Field) -> Field:
    """Return sub-daily maxima and minima as alternating samples, a quarter step from midpoints.

    The extremes of a day's samples are then the extremes of that day. Both fields have the same
    times and leads, which are the midpoints of their intervals.
    """
    offsets = np.array([-1, 1]) * (get_time_step(maxima) or _ZERO) // 4
    axis = 0 if maxima.leads is None else 1

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        request = [times, leads]
        request[axis], inverse = np.unique(request[axis] // 2, return_inverse=True)
        high, low = (
            field.read(request[0], request[1], points).take(inverse, axis)
            for field in (maxima, minima)
        )
        is_minimum = (times[:, None] if axis == 0 else leads[None]) % 2 == 1
        return np.where(is_minimum[..., None, None], low, high)

    if maxima.leads is None:
        return replace(maxima, times=(maxima.times[:, None] + offsets).ravel(), read=read)
    return replace(maxima, leads=(maxima.leads[:, None] + offsets).ravel(), read=read)


def label_by_local_day(field: Field, zone: str | None) -> tuple[Field, np.timedelta64]:
    """Label each interval by a time inside the local day that contains most of it.

    Returns:
        The field, without windows, and the maximum time by which an interval ends after that day.
    """
    if field.day_boundary == "utc":
        field = label_by_day_end(field)
    if field.windows is None:
        return field, _ZERO
    field = aggregate_to_window(field, window := choose_window([field], Options()))
    if window > DAY:
        raise InputError(
            f"{field.origin} holds the {describe_time_support(field)}, but degree days are "
            "counted daily. Give daily or sub-daily values."
        )
    ends = (field.times[:, None] + (_ZERO if field.leads is None else field.leads)).ravel()
    days = local_days(ends - (window // 2 if window == DAY else 3 * window // 4), zone)
    overrun = max((ends - at_local(days + ONE_DATE, zone)).max(), _ZERO)
    shifts = np.unique(days.astype(TIME) - ends) if window == DAY else [-(window // 2)]
    if len(shifts) == 1:
        field = shift_valid_times(field, shifts[0])
    elif field.leads is None and np.unique(days).size == days.size:
        field = replace(field, times=days.astype(TIME))  # Local days across a clock change.
    else:
        raise InputError(
            f"{field.origin} holds 24 h intervals that end at several times of day. Give one "
            "interval for each day."
        )
    return replace(field, windows=None), overrun
