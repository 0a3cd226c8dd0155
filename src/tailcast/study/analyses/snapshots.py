"""A bounded look at the forecasts themselves: time series at stations, or fields on a grid."""

import math
from itertools import count
from typing import Any

import numpy as np
import xarray as xr

from tailcast.pairing import Entry
from tailcast.study.analyses.excerpts import (
    NO_CHOSEN_LEAD,
    described,
    excerpt,
    exhibit,
    lead_labels,
    mean_and_range,
    scored_at,
)
from tailcast.study.analyses.storm_search import find_storms
from tailcast.study.analysis import TRUTH, Analysis, Context, Kept, Outcome, Seen, Slab
from tailcast.study.estimation.tabulate import EAST, NORTH
from tailcast.weather.space import Cells, Grid, Stations
from tailcast.weather.times import period_text, positions

MEASURES = (exhibit("snapshots", "Forecasts beside the truth"),)

_MOST_SERIES_VALUES = 500_000
_MOST_SERIES_TIMES = 20_000
_MOST_FIELD_POINTS = 30_000
_MOST_FIELD_LEADS = 3


def start(context: Context) -> Analysis:
    space = context.pairing.space
    return _Series(context, space) if isinstance(space, Stations) else _Fields(context, space)


class _Series:
    """The observations, and each model's mean and range at the chosen leads."""

    def __init__(self, context: Context, stations: Stations) -> None:
        self._context, self._stations, self._leads = context, stations, context.chosen_leads
        self._entries: list[Entry] = []
        self._valid, scored = scored_at(context, self._leads)
        times = np.unique(self._valid[scored])
        self._times = times[-_MOST_SERIES_TIMES:]
        if self._times.size < times.size:
            reason = f"Time series keep the last {self._times.size:,} times"
            self._entries.append(Entry("note", f"{reason}, {period_text(self._times)}."))
        self._wanted = scored & (positions(self._valid, self._times) >= 0)
        shape = 3, len(context.ledger.members), self._leads.size, self._times.size
        # Rounded up, so that the choice of stations seldom changes as starts are appended.
        room = min(1 << self._times.size.bit_length(), _MOST_SERIES_TIMES)
        self._points = self._choose((math.prod(shape[:3]) + 1) * room)
        self._truth = np.full((self._times.size, self._points.size), np.nan, np.float32)
        self._forecasts = np.full((*shape, self._points.size), np.nan, np.float32)

    def _choose(self, values_each: int) -> np.ndarray:
        context, size = self._context, self._stations.size
        room = max(1, _MOST_SERIES_VALUES // max(1, values_each))
        if size <= room:
            return np.arange(size)
        chosen = np.zeros(size, bool)
        for region in context.study.regions:
            if region.station is not None:
                chosen |= region.contains(self._stations)
        for storm in find_storms(context).storms:
            chosen[storm.points[: max(0, room - chosen.sum())]] = True
        rest = np.flatnonzero(~chosen)
        chosen[rest[np.linspace(0, rest.size - 1, max(0, room - chosen.sum()), dtype=int)]] = True
        reason = (
            f"Time series are kept for {chosen.sum():,} of {size:,} stations: those named, those "
            "hit by storms, then others evenly through the list. Add one with --region station:ID."
        )
        self._entries.append(Entry("note", reason))
        return np.flatnonzero(chosen)

    def needs(self, block: Slab) -> Any:
        return (part := excerpt(block, self._wanted, self._points)) and part.needs

    def watch(self, seen: Seen, owner: str) -> Kept:
        if (part := excerpt(seen, self._wanted, self._points)) is None:
            return {}
        if owner == TRUTH:
            return {"values": part.take(seen.truth)}
        pair = seen.pairs[owner]
        values = [part.take(own) for own in (pair.mean, pair.smallest, pair.largest)]
        return {"values": np.where(part.take(seen.common), values, np.nan).astype(np.float32)}

    def add(self, slab: Slab, kept: dict[str, Kept]) -> None:
        part = excerpt(slab, self._wanted, self._points)
        assert part
        times = positions(self._valid[part.starts, part.leads], self._times)[:, None]
        leads = positions(part.leads, self._leads)[:, None]
        self._truth[times, part.places] = kept[TRUTH]["values"]
        for row, model in enumerate(self._context.ledger.members):
            if model in kept:
                self._forecasts[:, row][:, leads, times, part.places] = kept[model]["values"]

    def finish(self) -> Outcome:
        context, stations = self._context, self._stations.take(self._points)
        if not self._times.size:
            return Outcome(entries=[Entry("not available", f"No time series: {NO_CHOSEN_LEAD}")])
        dims = "model", "series_lead", "series_time", "series_station"
        arrays = mean_and_range(context, "series", dims, self._forecasts)
        arrays["series_truth"] = dims[2:], self._truth, described(context, "Truth")
        coords = {
            "model": list(context.ledger.members),
            "series_lead": lead_labels(context, self._leads),
            "series_time": self._times,
            "series_station": stations.ids.astype(str),
            "series_lat": ("series_station", stations.lat, NORTH),
            "series_lon": ("series_station", stations.lon, EAST),
        }
        return Outcome(arrays=xr.Dataset(arrays, coords), entries=self._entries)


class _Fields:
    """The truth, and each model's first member and mean, at one valid time and a few leads."""

    def __init__(self, context: Context, space: Grid | Cells) -> None:
        self._context, self._space = context, space
        valid, scored = scored_at(context, np.arange(context.ledger.lead_hours.size))
        storms = find_storms(context).storms
        self._time = storms[0].peak if storms else valid[scored][0]
        reaching = np.flatnonzero((scored & (valid == self._time)).any(axis=0))
        chosen = np.intersect1d(context.chosen_leads, reaching)
        preferred = [*chosen, reaching[-1], reaching[reaching.size // 2], reaching[0]]
        self._leads = np.sort(list(dict.fromkeys(preferred))[:_MOST_FIELD_LEADS])
        self._wanted = scored_at(context, self._leads)[1] & (valid == self._time)
        self._step, self._points = _thinned(space)
        self._truth = np.full(self._points.size, np.nan, np.float32)
        shape = 2, len(context.ledger.members), self._leads.size, self._points.size
        self._forecasts = np.full(shape, np.nan, np.float32)

    def needs(self, block: Slab) -> Any:
        return (part := excerpt(block, self._wanted, self._points.ravel())) and part.needs

    def watch(self, seen: Seen, owner: str) -> Kept:
        if (part := excerpt(seen, self._wanted, self._points.ravel())) is None:
            return {}
        if owner == TRUTH:
            return {"values": part.take(seen.truth)[0]}
        first = seen.members[owner][:, :, 0][part.index]
        return {"values": np.array([first, part.take(seen.pairs[owner].mean)])}

    def add(self, slab: Slab, kept: dict[str, Kept]) -> None:
        part = excerpt(slab, self._wanted, self._points.ravel())
        assert part
        leads = positions(part.leads, self._leads)[:, None]
        self._truth[part.places] = kept[TRUTH]["values"]
        for row, model in enumerate(self._context.ledger.members):
            if model in kept:
                self._forecasts[:, row][:, leads, part.places] = kept[model]["values"]

    def finish(self) -> Outcome:
        context, space, points = self._context, self._space, self._points
        if isinstance(space, Grid):
            places: tuple[str, ...] = ("field_lat", "field_lon")
            lat, lon = space.lat[points[:, 0]], space.lon[points[0]]
        else:
            places, lat, lon = ("field_point",), space.lat[points], space.lon[points]
        coords = {
            "model": list(context.ledger.members),
            "field_lead": lead_labels(context, self._leads),
            "field_lat": (places[0], lat, NORTH),
            "field_lon": (places[-1], lon, EAST),
        }
        member, mean = self._forecasts.reshape(*self._forecasts.shape[:3], *points.shape)
        dims = "model", "field_lead", *places
        arrays = {
            "field_time": ((), self._time),
            "field_truth": (places, self._truth.reshape(points.shape), described(context, "Truth")),
            "field_member": (dims, member, described(context, "First member")),
            "field_mean": (dims, mean, described(context, "Members' mean")),
        }
        reason = (
            f"Forecast fields show {points.size:,} of the {space.size:,} points, evenly spaced."
        )
        entries = [Entry("note", reason)] if self._step > 1 else []
        return Outcome(arrays=xr.Dataset(arrays, coords), entries=entries)


def _thinned(space: Grid | Cells) -> tuple[int, np.ndarray]:
    """The step, and every nth point or row and column: averaging would blur every model alike."""
    points = np.arange(space.size)
    if isinstance(space, Grid):
        points = space.unflatten(points)
    elif space.shape:
        points = points.reshape(space.shape)
    for step in count(1):
        kept = points[(slice(None, None, step),) * points.ndim]
        if kept.size <= _MOST_FIELD_POINTS:
            break
    return step, kept.copy() if isinstance(space, Grid) else kept.ravel()
