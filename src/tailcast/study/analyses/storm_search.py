"""Find storms in the truth alone: when each peaked, and the points that it hit hardest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tailcast.pairing import Entry, read_at
from tailcast.sources.tracing import digest
from tailcast.study.analyses.excerpts import NO_CHOSEN_LEAD, scored_at
from tailcast.study.analysis import Context
from tailcast.study.climate.series import identify_at, in_reads
from tailcast.weather.space import Grid, Stations
from tailcast.weather.times import HOUR, time_text
from tailcast.weather.variables import Tail, describe

HARDEST_HIT = 5
WEEK = 7 * 24 * HOUR  # Shown on either side of a peak, and kept between peaks.
SIGNS: dict[Tail, int] = {"upper": 1, "lower": -1}

_DAY = 24 * HOUR
_RADIUS_DEGREES = 4.5  # 500 km.
_USUAL_DEVIATIONS = 2  # A seasonal cycle alone reaches 1.4 standard deviations.
_FEWEST_TIMES = 20  # For a point's own mean and standard deviation.
_READ_BYTES = 2**22


@dataclass(frozen=True, eq=False)
class Storm:
    peak: np.datetime64
    tail: Tail
    points: np.ndarray  # Hardest hit first.
    severity: float


@dataclass(eq=False)
class Found:
    storms: list[Storm] = field(default_factory=list)
    region: str = "all"
    entries: list[Entry] = field(default_factory=list)


def find_storms(context: Context) -> Found:
    """The study's named storms, else the strongest. Several analyses ask; the search runs once."""
    if "storms" not in context.known:
        context.known["storms"] = _search(context)
    return context.known["storms"]


def _search(context: Context) -> Found:
    valid, scored = scored_at(context, context.chosen_leads[:1])
    times = valid[scored]
    if not times.size:
        return Found(entries=[Entry("not available", f"No storm: {NO_CHOSEN_LEAD}")])
    found = Found()
    gauge = _Gauge(context, _candidates(context, found), times)
    dates = context.study.storms_of(context.ledger.variable)
    for date in dates:
        if storms := gauge.strongest(_times_on(date, times), 1):
            found.storms.append(max(storms, key=lambda storm: storm.severity))
        else:
            reason = (
                f"No storm for {time_text(date)}: nothing in the region {found.region} is scored "
                "then at the chosen lead. Give another --storm or --tail-lead."
            )
            found.entries.append(Entry("not available", reason))
    if not dates:
        storms = gauge.strongest(times, 3 if len(gauge.tails) == 1 else 2)
        found.storms = sorted(storms, key=lambda storm: -storm.severity)
        if not storms:
            reason = f"No storm: the truth has no value in the region {found.region}."
            found.entries.append(Entry("not available", reason))
    return found


def _times_on(date: np.datetime64, times: np.ndarray) -> np.ndarray:
    """A date stands for its whole day; a time of day, for the nearest time within 12 h."""
    if date == date.astype("datetime64[D]"):
        return times[(times >= date) & (times < date + _DAY)]
    nearest = times[np.abs(times - date).argmin(keepdims=True)]
    return nearest[np.abs(nearest - date) <= _DAY / 2]


def _candidates(context: Context, found: Found) -> np.ndarray:
    """The points that a storm may hit: stations or land, in the first named region."""
    areas, space = context.areas, context.pairing.space
    named = (region.name for region in context.study.regions if region.name in areas.names[1:])
    found.region = next(named, "all")
    inside = areas.contains(areas.names.index(found.region))
    if isinstance(space, Stations):
        return np.flatnonzero(inside)
    land = inside & context.land()
    # Antarctica's standing winds and lows would outrank most storms.
    for mask in (land & (space.lat > -60), land):
        if mask.any():
            return np.flatnonzero(mask)
    reason = f"The region {found.region} has no land, so storms are sought at all its points."
    found.entries.append(Entry("note", reason))
    return np.flatnonzero(inside)


class _Gauge:
    """Measures how hard each time's worst weather hits a set of points."""

    def __init__(self, context: Context, points: np.ndarray, times: np.ndarray) -> None:
        self._truth, self._each, self._points = context.pairing.truth, context.each, points
        space, variable = self._truth.space, self._truth.variable
        self.tails = describe(variable).tails
        lat, lon = np.radians(space.lat[points]), np.radians(space.lon[points])
        self._xyz = np.array(
            [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], np.float32
        )
        steps = np.diff(np.sort(space.latitudes)) if isinstance(space, Grid) else np.zeros(0)
        self._near = np.cos(np.radians(max(_RADIUS_DEGREES, 1.5 * steps.max(initial=0))))
        # Wind, rain and sea-level pressure mean the same everywhere. These follow the place.
        by_place = len(self.tails) > 1 or variable == "surface_pressure"
        self._journal, self._settings = context.journal, digest([points, self._near])
        climate = np.zeros((2, 1))
        if by_place:
            (climate,) = self._remembered(times, lambda times: [self._climate(times)])
        self._settings = digest([self._settings, climate])
        self._mean, self._spread = climate[0], climate[1]

    def strongest(self, times: np.ndarray, count: int) -> list[Storm]:
        """Up to `count` storms for each tail, over a week apart."""
        if not times.size:
            return []
        measure = partial(self._remembered, compute=self._measure)
        severity, points = (
            np.concatenate(part, axis=1)
            for part in zip(*self._each(measure, self._runs(times)), strict=True)
        )
        return [
            Storm(times[at], tail, hit[at][hit[at] >= 0], float(own[at]))
            for tail, own, hit in zip(self.tails, severity, points, strict=True)
            for at in _peaks(own, times, count)
        ]

    def _runs(self, times: np.ndarray) -> list[np.ndarray]:
        return in_reads(self._truth, times, _READ_BYTES)

    def _remembered(self, times: np.ndarray, compute: Callable) -> list[np.ndarray]:
        return self._journal.remembered(
            lambda: ["storms", self._settings, identify_at(self._truth, times)],
            lambda: compute(times),
        )

    def _read(self, times: np.ndarray) -> np.ndarray:
        first, last = self._points[[0, -1]].tolist()
        values = read_at(self._truth, times, slice(first, last + 1))[:, 0]
        return values.take(self._points - first, axis=1)

    def _climate(self, times: np.ndarray) -> np.ndarray:
        """Each point's mean and standard deviation; with few times, one mean for all."""

        def moments(run: np.ndarray) -> np.ndarray:
            values = self._read(run).astype(float)
            present = np.isfinite(values)
            values[~present] = 0
            return np.array([present.sum(0), values.sum(0), np.einsum("tp,tp->p", values, values)])

        count, total, squares = sum(self._each(moments, self._runs(times)), np.zeros((3, 1)))
        if times.size < _FEWEST_TIMES:
            return np.array([[total.sum() / max(count.sum(), 1)], [0]])
        mean = total / np.maximum(count, 1)
        return np.array([mean, np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))])

    def _measure(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The severity as (tail, time), and the points behind it, padded with -1."""
        values = self._read(times)
        anomaly = values - self._mean.astype(values.dtype)
        usual = (_USUAL_DEVIATIONS * self._spread).astype(values.dtype)
        severity, points = zip(
            *(self._hardest_hit(SIGNS[tail] * anomaly - usual) for tail in self.tails), strict=True
        )
        return np.array(severity), np.array(points)

    def _hardest_hit(self, excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each time: the worst point and the next worst near it, and their mean excess."""
        rows = np.arange(len(excess))
        excess[~np.isfinite(excess)] = -np.inf
        worst = excess.argmax(axis=1)
        near = self._xyz[:, worst].T @ self._xyz >= self._near
        near[rows, worst] = True  # A station without a position stands alone.
        excess[~near] = -np.inf
        points = np.empty((rows.size, HARDEST_HIT), int)
        values = np.empty(points.shape)
        for rank in range(HARDEST_HIT):
            points[:, rank] = worst = excess.argmax(axis=1)
            values[:, rank], excess[rows, worst] = excess[rows, worst], -np.inf
        hit = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            severity = values.sum(axis=1, where=hit) / hit.sum(axis=1)
        return severity, np.where(hit, self._points[points], -1)


def _peaks(severity: np.ndarray, times: np.ndarray, count: int) -> Iterator[int]:
    """The highest, then the next highest that are apart from those and above the median."""
    left = ~np.isnan(severity)
    median = np.median(severity[left]) if left.any() else np.nan
    for _ in range(count):
        if not left.any():
            return
        yield (at := int(np.where(left, severity, -np.inf).argmax()))
        left &= (np.abs(times - times[at]) > WEEK) & (severity > median)
