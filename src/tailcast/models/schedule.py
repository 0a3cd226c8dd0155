"""Which times a forecast or a training run covers, given its data and the user's options."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce

import numpy as np

from tailcast.errors import InputError
from tailcast.sources import Field
from tailcast.sources.writing.writer import Layout
from tailcast.weather.times import (
    DURATION,
    duration_text,
    parse_duration,
    parse_moment,
    period_text,
    time_text,
)
from tailcast.wording import counted

Duration = str | timedelta | np.timedelta64
Moment = str | date | np.datetime64

MAX_LEADS = 10_000
_NAMED = 8  # More variables than this are only counted.


@dataclass(frozen=True)
class Timing:
    """The options that choose leads and starts."""

    lead: Duration
    step: Duration | None
    start: Moment | None
    end: Moment | None
    every: Duration | None

    def leads(self, times: np.ndarray, origin: str) -> np.ndarray:
        """One step to `lead`. The step defaults to the commonest gap between `times`."""
        if self.step is not None:
            return self._steps_of(positive_duration(self.step, "--step"))
        if times.size < 2:
            raise InputError(
                f"{origin} holds one time, so it has no step. Give one, as in --step 6h."
            )
        return self._steps_of(commonest_gap(times), f", which is the spacing of {origin}")

    def model_leads(self, own_step: np.timedelta64, *, any_lead: bool) -> np.ndarray:
        """As `leads`, with a model's own step as the default."""
        own_step = own_step.astype(DURATION)
        gap = own_step if self.step is None else positive_duration(self.step, "--step")
        for option, duration in (
            ("--step", gap),
            ("--lead", positive_duration(self.lead, "--lead")),
        ):
            if duration % own_step and not any_lead:
                raise InputError(
                    f"The model moves in steps of {duration_text(own_step)}, and cannot stop at "
                    f"{duration_text(duration)}. Make {option} a whole number of them."
                )
        return self._steps_of(gap, ", which is the model's default" * (self.step is None))

    def _steps_of(self, gap: np.timedelta64, whose: str = "") -> np.ndarray:
        longest = positive_duration(self.lead, "--lead")
        if longest % gap:
            raise InputError(
                f"A lead of {duration_text(longest)} is not a whole number of steps of "
                f"{duration_text(gap)}{whose}. Change --lead or --step."
            )
        if longest // gap > MAX_LEADS:
            raise InputError(
                f"That makes {longest // gap:,} leads, and the limit is {MAX_LEADS:,}. "
                "Shorten --lead or lengthen --step."
            )
        return gap * np.arange(1, longest // gap + 1)

    def starts(self, times: np.ndarray, origin: str) -> np.ndarray:
        """The `times` from `start` to `end`.

        `every` counts from `start`, else from 00 UTC. Where midnight meets none of the times, as
        with daily data stamped at noon, it counts from the first.
        """
        starts = within(times, self.start, self.end, origin)
        if self.every is None:
            return starts
        gap = positive_duration(self.every, "--every")
        first = times[0].astype("datetime64[D]") if self.start is None else parse_moment(self.start)
        lags = (starts - first) % gap
        if not lags.astype(bool).all():
            return starts[~lags.astype(bool)]
        if first != first.astype("datetime64[D]"):
            raise InputError(
                f"No time in {origin} falls every {duration_text(gap)} from {time_text(first)}. "
                f"Count from one of its times, as in --start '{time_text(starts[0])}'."
            )
        return starts[lags == lags[0]]


def all_times(fields: Iterable[Field]) -> np.ndarray:
    return reduce(np.union1d, (field.times for field in fields))


def commonest_gap(times: np.ndarray) -> np.timedelta64:
    gaps, counts = np.unique(np.diff(times), return_counts=True)
    return gaps[counts.argmax()]


def within(times: np.ndarray, start: Moment | None, end: Moment | None, origin: str) -> np.ndarray:
    first = times[0] if start is None else parse_moment(start)
    last = times[-1] if end is None else parse_moment(end, closing=True)
    if not (chosen := times[(times >= first) & (times <= last)]).size:
        raise InputError(
            f"{origin} covers {period_text(times)}, with no time from --start to --end. "
            "Choose dates within it."
        )
    return chosen


def positive_duration(duration: Duration, option: str) -> np.timedelta64:
    parsed = parse_duration(duration)
    if parsed <= np.timedelta64(0, "s"):
        raise InputError(f"{option} must be longer than zero, as in {option} 24h.")
    return parsed


def summary(layout: Layout, variables: list[str]) -> str:
    parts = [
        f"{counted(layout.starts.size, 'start')} ({period_text(layout.starts)})",
        f"{counted(layout.leads.size, 'lead')} to {duration_text(layout.leads[-1])}",
        counted(layout.members, "member") if layout.members else "",
        str(layout.space),
        ", ".join(variables) if len(variables) <= _NAMED else counted(len(variables), "variable"),
    ]
    return "; ".join(filter(None, parts))
