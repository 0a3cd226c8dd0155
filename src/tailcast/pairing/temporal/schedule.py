"""The starts and leads at which the truth and every model can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.coverage import CoverageCode, Entry
from tailcast.pairing.fields import distinct
from tailcast.sources.field import Field
from tailcast.weather.times import DURATION, HOUR, duration_text, period_text, positions


class NoSharedTimes(InputError):
    """No valid time or window is shared. Fatal for a study only if so for every variable."""


@dataclass(frozen=True, eq=False)
class Schedule:
    starts: np.ndarray
    leads: np.ndarray
    lead_known: bool  # If not, `starts` are valid times and the one lead is 0.
    offered: dict[str, np.ndarray]  # By model: whether it has each lead.
    sample: np.ndarray  # (start, lead): the truth and every model that offers the lead have it.

    @property
    def lead_hours(self) -> np.ndarray:
        return self.leads / HOUR if self.lead_known else np.full(1, np.nan)

    def valid(self, starts: np.ndarray, leads: np.ndarray) -> np.ndarray:
        return self.starts[starts, None] + self.leads[leads]

    @cached_property
    def valid_times(self) -> np.ndarray:
        return distinct((self.starts[:, None] + self.leads)[self.sample])

    @cached_property
    def most_at_one_time(self) -> int:
        """The most cases that share a valid time."""
        valid = (self.starts[:, None] + self.leads)[self.sample]
        return int(np.unique(valid, return_counts=True)[1].max(initial=1))


def make_schedule(
    truth: Field,
    forecasts: Mapping[str, Field],
    wanted: Sequence[np.timedelta64],
    period: tuple[np.datetime64 | None, np.datetime64 | None],
    *,
    lead_known: bool,
) -> tuple[Schedule, list[Entry]]:
    starts = _starts(forecasts, period)
    held = {name: field.leads for name, field in forecasts.items() if field.leads is not None}
    leads = np.unique(np.concatenate(list(held.values())))
    entries = [
        Entry("not available", "No model has this lead.", lead_hours=lead / HOUR)
        for lead in wanted
        if lead not in leads
    ]
    if wanted and len(entries) == len(wanted):
        some = ", ".join(duration_text(lead) for lead in leads[:12])
        raise NoSharedTimes(
            f"No forecast of {truth.variable} has the lead {duration_text(wanted[0])}. "
            f"Choose --lead from {some}{', ...' if leads.size > 12 else ''}."
        )
    if wanted:
        leads = np.intersect1d(leads, np.array(wanted, DURATION))
    before = "It lies before the start, so it is an input, not a forecast."
    entries += [
        Entry("left out", before, lead_hours=lead / HOUR) for lead in leads[leads < 0 * HOUR]
    ]
    if not (leads := leads[leads >= 0 * HOUR]).size:
        raise NoSharedTimes(
            f"Every lead of {truth.variable} is negative. Check that the start and the valid "
            "time are not swapped; `tailcast inspect` shows how they were read."
        )

    offered = {name: np.isin(leads, own) for name, own in held.items()}
    has_start = {name: positions(starts, f.times)[:, None] >= 0 for name, f in forecasts.items()}
    made = np.any([has_start[name] & offered[name] for name in forecasts], axis=0)
    observed = made & (positions(starts[:, None] + leads, truth.times) >= 0)
    lacking = {name: observed & offered[name] & ~has_start[name] for name in forecasts}
    sample = observed & ~np.any(list(lacking.values()), axis=0)
    for name, field in forecasts.items():
        if offered[name].any() and not (sample & offered[name]).any():
            own = observed & has_start[name] & offered[name]
            raise _disjoint_models(forecasts) if own.any() else _no_truth(name, field, truth)

    hours = (leads / HOUR).tolist() if lead_known else [None]
    gaps = [("", "The truth does not cover the valid time.", made & ~observed)]
    gaps += [(name, f"{name} lacks the start.", lacking[name]) for name in forecasts]
    for model, reason, gap in gaps:
        code: CoverageCode = "forecast_missing" if model else "truth_missing"
        entries += [
            Entry("left out", reason, "", model, lead, count, count * truth.space.size, code=code)
            for lead, count in zip(hours, gap.sum(axis=0).tolist(), strict=True)
            if count
        ]
    entries += [
        Entry("not available", f"{name} does not have this lead.", "", name, hours[lead])
        for name in forecasts
        for lead in np.flatnonzero(~offered[name])
    ]
    rows, columns = sample.any(axis=1), sample.any(axis=0)
    offered = {name: mask[columns] for name, mask in offered.items()}
    sample = sample[rows][:, columns]
    return Schedule(starts[rows], leads[columns], lead_known, offered, sample), entries


def seen_in_training(name: str, field: Field, schedule: Schedule) -> list[Entry]:
    """A note if the model is scored at times that it was trained on."""
    scored = schedule.sample & schedule.offered[name]
    valid = distinct((schedule.starts[:, None] + schedule.leads)[scored])
    seen = np.zeros(valid.size, bool)
    for first, last in field.trained_on:
        seen |= (first <= valid) & (valid <= last)
    if not seen.any():
        return []
    reason = (
        f"{name} was trained on {seen.sum():,} of the {valid.size:,} valid times scored "
        f"({period_text(valid[seen])}), so its scores are not a fair test. "
        "Choose others with --start and --end."
    )
    return [Entry("note", reason, model=name, code="seen_in_training")]


def _starts(
    forecasts: Mapping[str, Field], period: tuple[np.datetime64 | None, np.datetime64 | None]
) -> np.ndarray:
    every = distinct(np.concatenate([field.times for field in forecasts.values()]))
    first, last = (
        every[0] if period[0] is None else period[0],
        every[-1] if period[1] is None else period[1],
    )
    starts = every[(every >= first) & (every <= last)]
    if not starts.size:
        raise NoSharedTimes(
            f"No forecast starts between --start and --end. They run from {period_text(every)}."
        )
    return starts


def _disjoint_models(forecasts: Mapping[str, Field]) -> NoSharedTimes:
    periods = "; ".join(f"{name}: {period_text(field.times)}" for name, field in forecasts.items())
    return NoSharedTimes(
        f"The models share no start times that the truth covers ({periods}). Verify them apart, "
        "or put them in separate groups of a study file."
    )


def _no_truth(name: str, forecast: Field, truth: Field) -> NoSharedTimes:
    assert forecast.leads is not None
    valid = distinct(forecast.times[:, None] + forecast.leads)
    after = np.searchsorted(truth.times, valid).clip(max=truth.times.size - 1)
    offset = np.abs(truth.times[np.array([np.maximum(after - 1, 0), after])] - valid).min()
    remedy = "Give a truth that covers the forecasts, or check --start, --end and --lead."
    if (
        0 * HOUR < offset < 24 * HOUR
        and valid[0] <= truth.times[-1] + offset
        and truth.times[0] <= valid[-1] + offset
    ):
        gap = (
            f"{offset / np.timedelta64(60, 's'):g} minutes"
            if offset < HOUR
            else duration_text(offset)
        )
        remedy = (
            f"The nearest are {gap} apart, and times are never rounded. Check the time zones, and "
            "whether a time marks the middle or the end of a period."
        )
    return NoSharedTimes(
        f"{name} and the truth share no times for {truth.variable}: {forecast.origin} is valid "
        f"{period_text(valid)}, and {truth.origin} covers {period_text(truth.times)}. {remedy}"
    )
