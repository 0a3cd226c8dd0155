"""The storm case study: what each model said at the points that a storm hit hardest."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.pairing import Entry, read_at
from tailcast.study.analyses.excerpts import (
    Excerpt,
    described,
    excerpt,
    exhibit,
    lead_labels,
    mean_and_range,
    scored_at,
)
from tailcast.study.analyses.storm_search import HARDEST_HIT, SIGNS, WEEK, Storm, find_storms
from tailcast.study.analysis import TRUTH, Context, Kept, Outcome, Seen, Slab
from tailcast.study.estimation.tabulate import EAST, NORTH
from tailcast.weather.space import Stations
from tailcast.weather.times import HOUR, positions, time_text
from tailcast.weather.variables import describe

MEASURES = (exhibit("storm", "Storm case study"),)


class _Case:
    """One storm's fortnight: the truth and every member at its points."""

    def __init__(self, context: Context, storm: Storm) -> None:
        self.storm, self._leads = storm, context.chosen_leads
        self.label = f"{storm.tail} {storm.peak}"  # Unlike its rank, this outlasts new starts.
        self._valid, scored = scored_at(context, self._leads)
        self._wanted = scored & (np.abs(self._valid - storm.peak) <= WEEK)
        self.times = np.unique(self._valid[self._wanted])
        self.peak = int(np.searchsorted(self.times, storm.peak))
        self._truth = np.full((self.times.size, storm.points.size), np.nan)
        self._members = {
            model: np.full((self._leads.size, *self._truth.shape, members), np.nan)
            for model, members in context.ledger.members.items()
        }
        self._offering = [m for m, has in context.ledger.offered.items() if has[self._leads[0]]]

    def within(self, slab: Slab) -> Excerpt | None:
        return excerpt(slab, self._wanted, self.storm.points)

    def add(self, part: Excerpt, kept: dict[str, np.ndarray]) -> None:
        times = positions(self._valid[part.starts, part.leads], self.times)[:, None]
        leads = positions(part.leads, self._leads)[:, None]
        self._truth[times, part.places] = kept[TRUTH]
        for model in kept.keys() - {TRUTH}:
            self._members[model][leads, times, part.places] = kept[model]

    def common(self) -> np.ndarray:
        """Which of the points every model has at the peak."""
        missing = [np.isnan(self._members[m][0, self.peak]).all(axis=1) for m in self._offering]
        return ~np.any(missing, axis=0)

    def averaged(self, used: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The truth as (time) and members as (lead, time, member); NaN if any point lacks one."""
        members = {m: values[:, :, used].mean(axis=2) for m, values in self._members.items()}
        return self._truth[:, used].mean(axis=1), members


class _CaseStudies:
    def __init__(self, context: Context) -> None:
        self._context, self._found = context, find_storms(context)
        self._cases = [_Case(context, storm) for storm in self._found.storms]

    def needs(self, block: Slab) -> Any:
        return sorted({label: p.needs for label, _, p in self._within(block)}.items()) or None

    def watch(self, seen: Seen, owner: str) -> Kept:
        return {
            label: part.take(seen.truth)
            if owner == TRUTH
            else part.take_members(seen.members[owner])
            for label, _, part in self._within(seen)
        }

    def add(self, slab: Slab, kept: dict[str, Kept]) -> None:
        for label, case, part in self._within(slab):
            case.add(part, {owner: own[label] for owner, own in kept.items()})

    def _within(self, slab: Slab) -> list[tuple[str, _Case, Excerpt]]:
        return [(case.label, case, part) for case in self._cases if (part := case.within(slab))]

    def finish(self) -> Outcome:
        outcome = Outcome(entries=list(self._found.entries))
        if not self._cases:
            return outcome
        rows, series, points = [], [], np.full((len(self._cases), HARDEST_HIT), -1)
        for number, case in enumerate(self._cases):
            used = _usable_points(case, outcome.entries)
            points[number, : used.sum()] = case.storm.points[used]
            series.append(case.averaged(used))
            rows += [
                {"storm": number + 1, "peak": case.storm.peak, "tail": case.storm.tail}
                | {"region": self._found.region, "points": int(used.sum())}
                | row
                for row in self._at_peak(case, *series[-1], outcome.entries)
            ]
        outcome.arrays = xr.Dataset(self._series(series) | self._places(points))
        if rows:
            outcome.tables["storms"] = pd.DataFrame(rows)
        return outcome

    def _at_peak(
        self, case: _Case, truth: np.ndarray, members: dict[str, np.ndarray], entries: list[Entry]
    ) -> Iterator[dict[str, Any]]:
        ledger, leads = self._context.ledger, self._context.chosen_leads
        observed, sign = truth[case.peak], SIGNS[case.storm.tail]
        # A percentage needs a scale that starts at nothing, as wind's and rain's do.
        known = describe(ledger.variable)
        has_zero = (known.accumulated or known.units == "m/s") and observed > 0
        for model, own in members.items():
            for hours, values in zip(ledger.lead_hours[leads], own[:, case.peak], strict=True):
                if not (values := values[~np.isnan(values)]).size:
                    reason = (
                        f"{model} has no forecast for the storm of {time_text(case.storm.peak)}."
                    )
                    lead = None if np.isnan(hours) else hours
                    entries.append(Entry("not available", reason, model=model, lead_hours=lead))
                    continue
                shortfall = sign * (observed - values.mean())
                yield {
                    "model": model,
                    "lead_hours": hours,
                    "observed": observed,
                    "forecast": values.mean(),
                    "lowest": values.min(),
                    "highest": values.max(),
                    "shortfall": shortfall,
                    "shortfall_percent": 100 * shortfall / observed if has_zero else np.nan,
                    "members": values.size,
                    "members_reaching": int((sign * values >= sign * observed).sum()),
                    "units": ledger.units or "",
                }

    def _series(self, series: list[tuple[np.ndarray, dict[str, np.ndarray]]]) -> dict[str, Any]:
        context, models = self._context, list(self._context.ledger.members)
        offsets = [(case.times - case.storm.peak) / HOUR for case in self._cases]
        hours = np.unique(np.concatenate(offsets))
        truth = np.full((len(series), hours.size), np.nan)
        shape = len(series), len(models), context.chosen_leads.size, hours.size
        forecasts = np.full((3, *shape), np.nan)
        for number, (observed, members) in enumerate(series):
            at = positions(offsets[number], hours)
            truth[number, at] = observed
            for row, model in enumerate(models):
                forecasts[:, number, row][..., at] = _summary(members[model])
        dims = "storm", "model", "storm_lead", "storm_hours"
        offset = {"long_name": "Time from the peak", "units": "h"}
        return {
            "model": models,
            "storm_lead": lead_labels(context, context.chosen_leads),
            "storm_hours": ("storm_hours", hours, offset),
            "storm_truth": (("storm", "storm_hours"), truth, described(context, "Truth")),
            **mean_and_range(context, "storm", dims, forecasts),
        }

    def _places(self, points: np.ndarray) -> dict[str, Any]:
        context, space, storms = self._context, self._context.pairing.space, self._found.storms
        peaks = np.array([storm.peak for storm in storms])
        maps = read_at(context.pairing.truth, peaks, slice(0, space.size))[:, 0].astype(np.float32)
        axes, dims = {"storm": np.arange(1, len(storms) + 1)}, ("storm", "storm_point")
        lat, lon = np.where(points < 0, np.nan, [space.lat[points], space.lon[points]])
        arrays = {
            "storm_peak": ("storm", peaks),
            "storm_tail": ("storm", [storm.tail for storm in storms]),
            "storm_lat": (dims, lat, NORTH),
            "storm_lon": (dims, lon, EAST),
            "storm_map": context.on_map(maps, axes, **described(context, "Truth at the peak")),
        }
        if isinstance(space, Stations):
            arrays["storm_station"] = dims, np.where(points < 0, "", space.ids[points].astype(str))
        return arrays


def _usable_points(case: _Case, entries: list[Entry]) -> np.ndarray:
    """Those that every model has. If there are none, the models that have them all are shown."""
    common = case.common()
    if common.any() and not common.all():
        reason = (
            f"The storm of {time_text(case.storm.peak)} uses {common.sum()} of its {common.size} "
            "hardest-hit points: a model has no value at the others."
        )
        entries.append(Entry("note", reason))
    return common if common.any() else ~common


def _summary(members: np.ndarray) -> np.ndarray:
    present = ~np.isnan(members)
    with np.errstate(invalid="ignore"):
        mean = members.sum(axis=-1, where=present) / present.sum(axis=-1)
    return np.array([mean, np.fmin.reduce(members, -1), np.fmax.reduce(members, -1)])


start = _CaseStudies
