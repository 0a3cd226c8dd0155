"""The wind desk's bids, each made from what was known at its decision."""

from dataclasses import dataclass

import numpy as np

from tailcast.calibration import WARM_UP, walk_forward
from tailcast.desks.clock import DATE, DAY, ONE_DATE, at_local, lead_indices, local_days, usual_step
from tailcast.desks.members import count_of, mean_of, quantile_of
from tailcast.desks.settings import WindDesk
from tailcast.desks.sites import require_size
from tailcast.sources import Field
from tailcast.weather.times import HOUR, positions

CLIMATE_MEMORY = 365 * DAY
_SHORTEST_WARM_UP = 7 * DAY  # Twenty half-hours are one spell of weather.

Bounds = tuple[float, float | None]


@dataclass(frozen=True, eq=False)
class Timetable:
    """When each delivery period is decided, and when its outcome becomes known."""

    times: np.ndarray
    decided: np.ndarray
    delay: np.timedelta64  # From a period's time stamp until its output and prices are known.


def make_timetable(
    forecasts: list[Field], truth: Field, desk: WindDesk, zone: str | None, span: np.timedelta64
) -> Timetable:
    """Each value of the truth covers `span` from its time stamp, and is not known any sooner."""
    times = np.unique(np.concatenate([_valid(field, desk).ravel() for field in forecasts]))
    if desk.lead is not None:
        return Timetable(times, times - desk.lead, max(desk.observation_delay or span, span))
    # Periods that no forecast covers belong in the account of what was left out.
    times = np.union1d(times, truth.times[(truth.times > times[0]) & (truth.times < times[-1])])
    usual = max(HOUR, usual_step(truth.times))  # A value may be the mean until the next.
    delay = max(usual if desk.observation_delay is None else desk.observation_delay, span)
    return Timetable(
        times, at_local(local_days(times, zone) - ONE_DATE, zone, desk.gate_closure), delay
    )


def _valid(field: Field, desk: WindDesk) -> np.ndarray:
    leads = lead_indices(field, desk.lead)
    return field.times[:, None] + (0 * HOUR if field.leads is None else field.leads[leads])


def freshest(
    field: Field, timetable: Timetable, desk: WindDesk
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The newest forecast of each period that was published by its decision.

    Returns the periods that have one, as indices; its start, as (period, site); and its members,
    as (period, member, site). Where a run is blank, the one before it stands in.
    """
    leads = lead_indices(field, desk.lead)
    period = positions(_valid(field, desk), timetable.times)
    usable = np.ones(period.shape, bool)
    if field.leads is not None and desk.lead is None:
        usable = field.times[:, None] + desk.publication_delay <= timetable.decided[period]
    run, lead = (index[::-1] for index in np.nonzero(usable))
    periods, row = np.unique(period[run, lead], return_inverse=True)
    require_size(field, periods.size)
    members = np.full((periods.size, field.members, field.space.size), np.nan, field.dtype)
    starts = np.full((periods.size, field.space.size), np.datetime64("NaT", "s"))
    while row.size:
        rows, newest = np.unique(row, return_index=True)
        values = _read(field, run[newest], leads[lead[newest]])
        at, site = np.nonzero(np.isnat(starts[rows]) & (count_of(values) > 0))
        members[rows[at], :, site] = values[at, :, site]
        starts[rows[at], site] = field.times[run[newest[at]]]
        waiting = np.isnat(starts).sum(axis=1)[row] > 0
        waiting[newest] = False
        run, lead, row = run[waiting], lead[waiting], row[waiting]
    if field.leads is None:
        starts[:] = np.datetime64("NaT", "s")
    return periods, starts, members


def _read(field: Field, runs: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """(case, member, site) for pairs of run and lead, a few hundred runs at a time."""
    values = np.empty((runs.size, field.members, field.space.size), field.dtype)
    order = np.argsort(runs, kind="stable")
    for part in np.split(order, np.flatnonzero(np.diff(runs[order] // 256)) + 1):
        (times, time), (steps, step) = (
            np.unique(a[part], return_inverse=True) for a in (runs, leads)
        )
        values[part] = field.read(times, steps, slice(0, field.space.size))[time, step]
    return values


def warm_up_length(times: np.ndarray) -> int:
    """How many observations a strategy that learns must have seen."""
    return max(WARM_UP, int((times < times[:1] + _SHORTEST_WARM_UP).sum()))


def calibrated(
    members: np.ndarray, actual: np.ndarray, timetable: Timetable, bounds: list[Bounds | None]
) -> np.ndarray:
    """(period, quantile, site), learnt from each site's earlier periods; NaN in the warm-up."""
    sites = [
        walk_forward(
            members[..., site],
            actual[:, site],
            issued=timetable.decided,
            known=timetable.times + timetable.delay,
            bounds=limits,
            warm_up=warm_up_length(timetable.times),
        )
        for site, limits in enumerate(bounds)
    ]
    return np.stack(sites, axis=-1)


def climatology(
    times: np.ndarray, output: np.ndarray, timetable: Timetable, levels: np.ndarray | None
) -> np.ndarray:
    """A quantile, or else the mean, of the past year's output; NaN until enough is known."""
    age = (timetable.decided.astype(DATE) - timetable.decided[0].astype(DATE)).astype(int)
    renewed = np.where(age < 28, age, age // 7 * 7)  # Daily at first, then weekly.
    _, first, renewal = np.unique(renewed, return_index=True, return_inverse=True)
    latest = timetable.decided[first] - timetable.delay
    windows = np.searchsorted(times, np.array([latest - CLIMATE_MEMORY, latest]), "right").T
    bids = np.full((first.size, output.shape[1]), np.nan)
    seen = np.pad(np.cumsum(~np.isnan(output), axis=0), ((1, 0), (0, 0)))
    for at, (start, stop) in enumerate(windows):
        if stop > start:
            past = output[None, start:stop]
            bid = mean_of(past) if levels is None else quantile_of(past, levels[first[at]])
            bids[at] = np.where(seen[stop] >= warm_up_length(times[:2000]), bid[0], np.nan)
    return bids[renewal]
