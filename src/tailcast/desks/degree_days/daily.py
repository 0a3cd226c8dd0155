"""Daily temperatures at the sites, observed and forecast: the mean of each day's extremes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailcast.calibration import walk_forward
from tailcast.desks.clock import DATE, DAY, ONE_DATE, at_local, lead_indices, local_days, usual_step
from tailcast.desks.degree_days.temperatures import Weather, lead_step
from tailcast.desks.members import count_of, mean_of
from tailcast.desks.settings import DegreeDayDesk
from tailcast.desks.sites import require_size
from tailcast.pairing.plausibility import require_comparable, require_plausible
from tailcast.sources import Field
from tailcast.weather.times import HOUR, TIME, positions

_LONGEST_GAP = 3 * HOUR  # Between a station's reports, unless it reports less often.


@dataclass(frozen=True, eq=False)
class Observed:
    days: np.ndarray
    values: np.ndarray

    def on(self, days: np.ndarray) -> np.ndarray:
        """NaN where a day is missing."""
        return np.append(self.values, np.nan)[positions(days, self.days)]

    def in_season_of(self, other: "Observed") -> np.ndarray:
        ours, theirs = (own.days.astype("datetime64[M]").astype(int) % 12 for own in (self, other))
        return self.values[np.isin(ours, theirs)]


@dataclass(frozen=True, eq=False)
class Outlook:
    """One model's forecasts at one site: a row for each day of each run, by day and then run."""

    days: np.ndarray
    published: np.ndarray
    members: dict[str, np.ndarray]  # By strategy: (row, member).
    warming: np.ndarray  # Where the raw members stand in for calibrated ones.

    @property
    def means(self) -> Observed:
        return Observed(self.days, mean_of(self.members["mean"]))

    def newest(self, days: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(time, day): the row of the latest forecast published by then, or -1."""
        rows = np.searchsorted(self._keys, _key(days, times[:, None]), "right") - 1
        return np.where(rows >= np.searchsorted(self.days, days), rows, -1)

    @cached_property
    def _keys(self) -> np.ndarray:
        return _key(self.days, self.published)


def _key(days: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Integers that sort by day and then by time. 2**40 seconds outlast any record."""
    return days.astype(np.int64) * 2**40 + times.astype(TIME).astype(np.int64)


def require_alike(
    weather: Weather, field: Field, ours: list[Observed], truths: list[Observed]
) -> None:
    """Refuse a source whose guessed units put it on another scale than the truth."""
    pairs = [(a.in_season_of(b), b.in_season_of(a)) for a, b in zip(ours, truths, strict=True)]
    samples = map(np.concatenate, zip(*pairs, strict=True))
    truth = replace(weather.truth, variable="2m_temperature")
    require_comparable(field, truth, *samples, stated=weather.stated)


def _read(field: Field, leads: np.ndarray) -> np.ndarray:
    """(time, lead, member, site). One code for "missing" would spoil its month's index."""
    require_size(field, field.times.size * leads.size)
    values = field.read(np.arange(field.times.size), leads, slice(0, field.space.size))
    least, most = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    require_plausible(replace(field, variable="2m_temperature"), least, most)
    return values


def known_at(days: np.ndarray, desk: DegreeDayDesk) -> np.ndarray:
    """A day's temperature is known once the day is over."""
    return at_local(days + ONE_DATE, desk.timezone) + (desk.observation_delay or 0 * HOUR)


def observe(weather: Weather, desk: DegreeDayDesk) -> list[Observed]:
    """Each site's whole days. Where the history overlaps the truth, the truth counts."""
    parts: list[list[Observed]] = []
    for field in (weather.truth, *weather.history):
        values = _read(field, np.zeros(1, int))[:, 0]
        step = max(usual_step(field.times), _LONGEST_GAP)
        runs = np.zeros(field.times.size, int)
        sites = (_daily(field.times, runs, own, step, desk) for own in np.moveaxis(values, 2, 0))
        parts.append([Observed(days, means[:, 0]) for days, _, means in sites])
        if parts[1:]:
            require_alike(weather, field, parts[-1], parts[0])
    found = []
    for own in zip(*parts, strict=True):
        days, first = np.unique(np.concatenate([part.days for part in own]), return_index=True)
        found.append(Observed(days, np.concatenate([part.values for part in own])[first]))
    return found


def foresee(field: Field, observed: list[Observed], desk: DegreeDayDesk) -> list[Outlook]:
    """Each site's daily forecasts, raw and calibrated."""
    assert field.leads is not None
    leads = np.arange(field.leads.size)
    if desk.lead is not None:
        leads = np.flatnonzero(
            np.abs(field.leads - field.leads[lead_indices(field, desk.lead)]) < DAY
        )
    values = _read(field, leads)
    valid = (field.times[:, None] + field.leads[leads]).ravel()
    runs = np.repeat(np.arange(field.times.size), leads.size)
    step = lead_step(field.leads[leads])
    outlooks = []
    for site, past in enumerate(observed):
        days, run, raw = _daily(valid, runs, values[..., site].reshape(valid.size, -1), step, desk)
        starts = field.times[run]
        if desk.lead is not None:
            kept = days == _days(starts + desk.lead, step, desk)
            days, starts, raw = days[kept], starts[kept], raw[kept]
        published = starts + (desk.publication_delay if desk.lead is None else 0 * HOUR)
        corrected = _calibrated(raw, past, days, published, desk)
        warming = np.isnan(corrected).all(axis=1)
        corrected[warming] = np.tile(raw[warming], corrected.shape[1] // field.members)
        order = np.lexsort((published, days))
        members = {"mean": raw[order], "calibrated": corrected[order]}
        outlooks.append(Outlook(days[order], published[order], members, warming[order]))
    return outlooks


def _calibrated(
    raw: np.ndarray, past: Observed, days: np.ndarray, published: np.ndarray, desk: DegreeDayDesk
) -> np.ndarray:
    """Each day ahead is corrected apart."""
    truth, known = past.on(days), known_at(days, desk)
    ahead = days - local_days(published, desk.timezone)
    groups = [np.flatnonzero(ahead == one) for one in np.unique(ahead)]
    size = 51 if raw.shape[1] == 3 else None  # Whole copies of the members fill the warm-up.
    parts = [
        walk_forward(raw[g], truth[g], issued=published[g], known=known[g], size=size)
        for g in groups
    ]
    return np.concatenate(parts)[np.argsort(np.concatenate(groups))] if groups else raw.copy()


def _days(times: np.ndarray, step: np.timedelta64, desk: DegreeDayDesk) -> np.ndarray:
    dates = times.astype(DATE)
    if step >= DAY and (dates == times).all():  # Plain dates, which no time zone shifts.
        return dates
    return local_days(times, desk.timezone)


def _daily(
    times: np.ndarray,
    runs: np.ndarray,
    values: np.ndarray,
    step: np.timedelta64,
    desk: DegreeDayDesk,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The day, run and (row, member) temperature of each day that has no gap longer than `step`."""
    present = count_of(values) > 0
    times, runs, values = times[present], runs[present], values[present].astype(float)
    days = _days(times, step, desk)
    if not days.size:
        return days, runs, values
    opens = np.append(True, (days[1:] != days[:-1]) | (runs[1:] != runs[:-1]))
    first = np.flatnonzero(opens)
    means = (np.maximum.reduceat(values, first) + np.minimum.reduceat(values, first)) / 2
    whole = count_of(means) > 0
    if step < DAY:
        before = np.where(opens, at_local(days, desk.timezone), np.roll(times, 1))
        after = at_local(days[first] + ONE_DATE, desk.timezone) - times[np.roll(opens, -1)]
        whole &= (np.maximum.reduceat(times - before, first) <= step) & (after <= step)
    return days[first][whole], runs[first][whole], means[whole]
