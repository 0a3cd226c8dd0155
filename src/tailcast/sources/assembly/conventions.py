"""Infer how a source accumulates, and confirm it against a sample of its values.

A convention is "running", "step", a period such as "6h-restart", or a fixed window such as "1h".
"""

import numpy as np

from tailcast.sources.assembly.parts import Part
from tailcast.sources.decoded import peeking
from tailcast.sources.field import Field, spread_over
from tailcast.weather.space import Grid
from tailcast.weather.times import HOUR, parse_duration
from tailcast.weather.units import conversion, is_convertible
from tailcast.weather.variables import describe

_DAY, _ZERO = 24 * HOUR, 0 * HOUR
_FIRST = np.zeros(1, int)
_MIN_RISES = 30  # Too many, without a fall, to come by chance.
_MAX_FALL_RATIO = 0.02  # Of a total's rises. Amounts per step fall about as much as they rise.
_RESTART_HOURS = (24, 12, 6, 3)
_AMOUNT_UNITS_BY_RATE = {"W/m2": "J/m2", "kg/m2/s": "kg/m2"}


def parse_rate_units(units: str | None) -> tuple[str, float] | None:
    """Return the units of a rate's amount, and the amount that a rate of 1 gives in a second."""
    if units not in (None, "m", "mm", "kg/m2", "J/m2"):
        for rate, amount in _AMOUNT_UNITS_BY_RATE.items():
            if is_convertible(units, rate):
                return amount, conversion(units, rate).scale
    return None


def infer_convention(field: Field, stored: Part, *, is_amount: bool) -> str:
    """Return the convention of a field without windows, or "" if nothing confirms one.

    Values that only grow decide first, then the file's attributes, then the provider's practice.
    """
    declared, usual = stored.declared_convention, stored.usual_convention or ""
    if field.leads is None:
        if declared:  # The extreme of a step cannot be recovered from extremes since a restart.
            is_extreme = field.statistic in ("max", "min")
            return "" if is_extreme and declared.endswith("restart") else declared
        if usual != "era5" or (is_amount and parse_rate_units(field.units)):
            return ""
        return _infer_era5_convention(field, is_amount=is_amount)
    is_expected = usual == "ecmwf" or declared == "running"
    if is_amount and is_running_total(field, 1 if is_expected else _MIN_RISES):
        return "running"
    convention = declared or (usual if is_amount else "")
    is_noaa_flux = stored.name.lower().startswith(("dswrf", "sdswrf"))
    if is_noaa_flux and not declared and field.leads[0] == _ZERO:
        # NOAA's means restart every 6 h. Unlike its instant fluxes, they have no lead 0.
        convention = "6h-restart" if np.isnan(read_sample(field, _FIRST, _FIRST)).all() else ""
    if convention.endswith("step"):
        return "step" if _has_every_step(field.leads, convention.rpartition("-")[0]) else ""
    if is_amount and (convention == "noaa" or convention.endswith("-restart")):
        return _confirm_restarts(field, convention)
    return "" if convention in ("era5", "ecmwf") else convention


def _has_every_step(leads: np.ndarray, first_step: str) -> bool:
    """Return whether no lead seems cut out: a selection's gaps are not the provider's windows."""
    steps = np.diff(leads[leads > _ZERO], prepend=_ZERO)
    if not steps.size or (first_step and steps[0] != parse_duration(first_step)):
        return False
    return bool((np.diff(steps) >= _ZERO).all() and steps.max() <= 12 * HOUR)


def _confirm_restarts(field: Field, convention: str) -> str:
    """Return `convention` unless totals fall within its periods; for "noaa", the period shown."""
    assert field.leads is not None
    lead_index = np.flatnonzero(field.leads > _ZERO)[:13]
    leads, is_rate = field.leads[lead_index], parse_rate_units(field.units) is not None
    if leads.size < 2 or (is_rate and convention == "noaa"):
        return "" if convention == "noaa" else convention
    sample = read_sampled_starts(field, lead_index)

    def get_changes(period: np.timedelta64) -> tuple[np.ndarray, np.ndarray]:
        """Return the changes of the totals within periods, and those across restarts."""
        number, elapsed = np.divmod(leads - np.timedelta64(1, "s"), period)
        totals = sample * (elapsed / period)[:, None] if is_rate else np.abs(sample)
        changes, is_within = np.nan_to_num(np.diff(totals, axis=1)), np.diff(number) == 0
        return changes[:, is_within], changes[:, ~is_within]

    if convention != "noaa":
        within, _ = get_changes(parse_duration(convention.removesuffix("-restart")))
        return convention if _never_falls(within) else ""
    for hours in _RESTART_HOURS:
        within, across = get_changes(hours * HOUR)
        if _never_falls(within) and (within > 0).sum() >= _MIN_RISES and not _never_falls(across):
            return f"{hours}h-restart"
    return ""


def _never_falls(changes: np.ndarray) -> bool:
    return bool(-changes[changes < 0].sum() <= _MAX_FALL_RATIO * changes[changes > 0].sum())


def is_running_total(field: Field, min_rises: int = _MIN_RISES) -> bool:
    """Return whether a sample rises `min_rises` times from lead to lead, and never falls."""
    if field.leads is None or field.leads.size < 2 or parse_rate_units(field.units):
        return False
    if min_rises > 1 and field.variable != "total_precipitation" and np.ptp(field.leads) < _DAY:
        return False  # Sunshine rises through any morning.
    is_small = field.members * field.space.size < 10**6
    leads, rise_count = spread_over(field.leads.size, 13 if is_small else 4), 0
    for start in spread_over(field.times.size, 30 if is_small else 3):
        # A total of a flux that keeps its sign grows away from zero, in either direction.
        if (count := _count_rises(np.abs(read_sample(field, start[None], leads)[0]))) < 0:
            return False
        if (rise_count := rise_count + count) >= min_rises:
            return True
    return False


def is_cumulative_from_lead_0(field: Field) -> bool:
    """Return whether a sample of the first three leads is consistent with one running total."""
    assert field.leads is not None
    totals = np.abs(read_sampled_starts(field, np.arange(min(field.leads.size, 3)))).swapaxes(0, 1)
    return _count_rises(totals[:2]) >= 0 and _never_falls(np.diff(totals[1:], axis=0))


def _infer_era5_convention(field: Field, *, is_amount: bool) -> str:
    """ERA5 accumulates over an hour, its ensemble over three, and ERA5-Land since 00 UTC."""
    if field.times.size > 1 and np.diff(field.times).min() > 27 * _DAY:
        return ""  # Monthly means.
    fixed_window = "3h" if field.members > 1 else "1h"
    if not is_amount:
        return fixed_window
    rows = field.space.latitudes if isinstance(field.space, Grid) else np.zeros(1)
    on_land_grid = rows.size > 1 and abs(abs(rows[1] - rows[0]) - 0.1) < 1e-3
    # Either can be ordered on any grid, so whole days, from 01 to 00 UTC, decide.
    dates = (field.times - np.timedelta64(1, "s")).astype("datetime64[D]")
    days = np.split(np.arange(dates.size), np.flatnonzero(dates[1:] != dates[:-1]) + 1)
    days = [day for day in days if np.ptp(field.times[day]) >= 18 * HOUR]
    sampled_days = days[:: len(days) // 8 + 1]
    rises = [_count_rises(read_sample(field, day, _FIRST)[:, 0]) for day in sampled_days]
    if min(rises, default=0) >= 0 and (on_land_grid or sum(rises) >= _MIN_RISES):
        return "24h-restart"
    if on_land_grid and not describe(field.variable).accumulated:
        return ""  # A flux of either sign cannot show which it is.
    return fixed_window


def read_sample(field: Field, times: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Return (time, lead, point) of the first member, at a band of points across the middle."""
    start = max(field.space.size // 2 - 10_000, 0)
    points = slice(start, min(start + 20_000, field.space.size))
    with peeking():
        return field.read(times, leads, points)[:, :, 0].copy()


def read_sampled_starts(field: Field, leads: np.ndarray) -> np.ndarray:
    """Return `read_sample` at `leads` for a few init times, spread from the first to the last."""
    starts = spread_over(field.times.size, 8 if field.members * field.space.size < 10**6 else 2)
    return np.concatenate([read_sample(field, start[None], leads) for start in starts])


def _count_rises(series: np.ndarray) -> int:
    """Count the rises along the first axis; -1 if any value falls by more than packing explains."""
    steps = np.diff(series, axis=0)
    noise = 2e-3 * np.max(series, initial=0, where=np.isfinite(series))
    return -1 if (steps < -noise).any() else int((steps > noise).sum())
