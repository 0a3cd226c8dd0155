"""What to calibrate: each variable's forecast, where it learns from, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tailcast.calibration.learner import WARM_UP, Bounds, Method, normal_quantiles
from tailcast.errors import InputError
from tailcast.pairing import Entry, Options, match_variables, pair
from tailcast.sources import Field
from tailcast.sources.field import even_levels
from tailcast.sources.time_support import DAY, get_availability_delay
from tailcast.weather.directions import is_direction
from tailcast.weather.times import HOUR, duration_text
from tailcast.weather.variables import describe

# For a forecast that does not state its lead: no medium-range forecast is older than this.
UNKNOWN_LEAD = 15 * 24 * HOUR
DIRECTION_REASON = "a direction has no quantiles, so calibrate its u and v components instead."


@dataclass(frozen=True, eq=False)
class Job:
    forecast: Field  # With leads and members, on the truth's points and in its units.
    truth: Field | None  # None when a saved fit is applied.
    method: Method
    starts: np.ndarray
    leads: np.ndarray
    lead_known: bool
    delay: np.timedelta64  # From the valid time until the observation may be used.
    notes: tuple[str, ...]

    @property
    def simulated(self) -> bool:
        return self.forecast.simulated or bool(self.truth and self.truth.simulated)

    def known(self, starts: np.ndarray, lead: np.timedelta64) -> np.ndarray:
        """When these forecasts' observations may be used, which is always after their start."""
        return starts + max(lead + self.delay, np.timedelta64(1, "s"))


@dataclass(frozen=True)
class Request:
    variables: Sequence[str]
    leads: Sequence[np.timedelta64]
    members: int | None
    bounds: Bounds | None
    warm_up: int
    delay: np.timedelta64


def plan(
    forecasts: Mapping[str, Field], truths: Mapping[str, Field], request: Request
) -> dict[str, Job]:
    name = "The forecast"
    matched, unmatched = match_variables(truths, {name: forecasts}, request.variables)
    directions = [
        variable
        for variable, (truth, fields) in matched.items()
        if any(is_direction(variable, field.units) for field in (truth, fields[name]))
    ]
    if directions and (request.variables or len(directions) == len(matched)):
        raise InputError(f"Cannot calibrate {directions[0]}: {DIRECTION_REASON}")
    unmatched += [Entry("left out", DIRECTION_REASON.capitalize(), each) for each in directions]
    matched = {variable: both for variable, both in matched.items() if variable not in directions}
    if request.bounds and len(matched) > 1:
        raise InputError("--bounds fit one variable. Choose it with --variable.")
    jobs = {}
    for variable, (truth, fields) in matched.items():
        pairing = pair(
            truth, {name: with_members(fields[name], request.members)}, Options(request.leads)
        )
        forecast, schedule = pairing.forecasts[name], pairing.schedule
        # A forecast without an observation is corrected all the same.
        entries = [entry for entry in pairing.entries if entry.starts is None]
        notes = [_sentence(entry) for entry in (*unmatched, *entries)]
        wanted = np.asarray(request.leads or forecast.leads)
        if idle := np.setdiff1d(
            np.intersect1d(wanted, np.asarray(forecast.leads)), schedule.leads
        ).size:
            notes.append(
                f"Left out {idle:,} of the leads of {variable}: the truth never covers them."
            )
        interval_delay = _get_interval_delay(truth, pairing.truth)
        delay = request.delay + interval_delay
        if interval_delay:
            notes.append(
                f"Each {variable} in {truth.origin} is used {duration_text(interval_delay)} after "
                "its timestamp, when its interval has certainly ended."
            )
        if not schedule.lead_known:
            delay = delay + UNKNOWN_LEAD
            notes.append(
                f"{forecast.origin} does not state its lead, so each forecast learns only from "
                "observations 15 days before it or earlier. Give --lead to use newer ones too."
            )
        bounds = request.bounds or natural_bounds(variable)
        method = Method.choose(
            forecast.members, size=request.members, bounds=bounds, warm_up=request.warm_up
        )
        jobs[variable] = Job(
            forecast,
            pairing.truth,
            method,
            forecast.times,
            schedule.leads,
            schedule.lead_known,
            delay,
            tuple(notes),
        )
    return jobs


def _get_interval_delay(truth: Field, paired_truth: Field) -> np.timedelta64:
    """Return the maximum time from a paired valid time to the end of the observed interval."""
    if truth.day_boundary == "unstated" and paired_truth.windows is not None:
        return DAY  # Pairing assumed the forecast's day boundary, and the actual one may be later.
    return get_availability_delay(paired_truth)


def natural_bounds(variable: str) -> Bounds | None:
    """None where the name does not tell."""
    known = describe(variable)
    if known.accumulated or any(word in known.name for word in ("wind_speed", "gust", "humidity")):
        return (0.0, None) if known.aliases else None
    return (None, None) if known.aliases else None


def with_members(field: Field, size: int | None) -> Field:
    """A mean and a standard deviation as quantiles. Other forecasts pass unchanged."""
    if not field.gaussian:
        return field
    size = Method.choose(1, size=size, bounds=None, warm_up=WARM_UP).size
    normal = normal_quantiles(size).astype(field.dtype)[:, None]

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        values = field.read(times, leads, points)
        return values[:, :, :1] + values[:, :, 1:] * normal

    return replace(field, members=size, gaussian=False, quantiles=even_levels(size), read=read)


def _sentence(entry: Entry) -> str:
    if entry.status == "note":
        return entry.reason
    lead = "" if entry.lead_hours is None else f" at {entry.lead_hours:g} h"
    return f"Left out of {entry.variable}{lead}: {entry.reason}"
