"""Each point's own RMSE, bias and CRPS, and at stations the scores that are built on those."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.pairing import Entry
from tailcast.scores.metric import Measure
from tailcast.sources.field import as_slice
from tailcast.study.analyses.excerpts import NO_CHOSEN_LEAD, described, lead_labels
from tailcast.study.analyses.station_scores import MEAN_RMSE, SKILL, StationScores, skill
from tailcast.study.analysis import TRUTH, Context, Kept, Outcome, Seen, Slab
from tailcast.study.estimation.estimates import shared_leads
from tailcast.study.plan.blocks import MANY_STARTS
from tailcast.weather.space import Stations
from tailcast.weather.times import positions

MAPS = Measure("error_maps", title="Error maps", better=None, intervals=False, also=("gaussian",))
MEASURES = (MAPS, MEAN_RMSE, SKILL)

_TITLES = {"rmse": "RMSE", "bias": "Bias", "crps": "CRPS"}


class _ErrorMaps:
    def __init__(self, context: Context) -> None:
        self._context, ledger, space = context, context.ledger, context.pairing.space
        self._models = list(ledger.members)
        self._stations = space if isinstance(space, Stations) else None
        self._leads = context.chosen_leads if context.wants(MAPS.name) else np.zeros(0, int)
        if self._stations:
            self._leads = np.arange(ledger.lead_hours.size)
        self._slots = positions(np.arange(ledger.lead_hours.size), self._leads)
        self._count = np.zeros((self._leads.size, space.size), np.int32)
        # The squared error, the error and the CRPS.
        self._sums = {model: np.zeros((3, *self._count.shape)) for model in self._models}
        averaged = context.wants(MEAN_RMSE.name) or context.wants(SKILL.name)
        self._scores = StationScores(context) if self._stations and averaged else None
        self._entries = []
        if averaged and not self._stations:
            reason = f"{MEAN_RMSE.name} and {SKILL.name} need a truth at stations."
            self._entries.append(Entry("not available", reason))

    def needs(self, block: Slab) -> Any:
        mapped = self._slots[block.leads] >= 0
        return (mapped, bool(self._scores and self._scores.periods)) if mapped.any() else None

    def watch(self, seen: Seen, owner: str) -> Kept:
        columns = np.flatnonzero(self._slots[seen.leads] >= 0)
        if not columns.size:
            return {}
        leads = as_slice(columns)
        common = seen.common[:, leads]
        kept = {"common": common}
        if owner != TRUTH:
            pair = seen.pairs[owner]
            kept = {"error": pair.error}
            if self._context.ledger.forms[owner] != "single":
                kept["crps"] = pair.crps()[0 if pair.fair else 1]
            kept = {
                n: np.where(common, v.reshape(seen.shape)[:, leads], 0) for n, v in kept.items()
            }
        # The values of a few starts take less room than their float64 sums.
        return self._summed(seen, kept) if seen.starts.size >= MANY_STARTS else kept

    def _summed(self, slab: Slab, kept: Kept) -> Kept:
        """The pairs, or a model's three sums, over the starts; and the first of those by period."""
        if "common" in kept:
            values = [kept["common"]]
        else:
            error = kept["error"]
            values = [error**2, error, kept["crps"] if "crps" in kept else abs(error)]
        dtype = np.int32 if "common" in kept else float
        sums = {
            "sums": np.array([v.sum(axis=0, dtype=dtype) if v[1:].size else v[0] for v in values])
        }
        if self._scores and self._scores.periods:
            sums["by_period"] = self._scores.by_unit(slab, values[0])
        return sums

    def add(self, slab: Slab, kept: dict[str, Kept]) -> None:
        slots = self._slots[slab.leads]
        where = as_slice(slots[slots >= 0]), slab.points
        for owner, own in kept.items():
            own = own if "sums" in own else self._summed(slab, own)
            totals = self._count[None] if owner == TRUTH else self._sums[owner]
            totals[:, *where] += own["sums"]
            if self._scores and self._scores.periods:
                self._scores.add(slab, owner, own["by_period"])

    def finish(self) -> Outcome:
        outcome = Outcome(entries=self._entries)
        if self._scores:
            squares = {model: sums[0] for model, sums in self._sums.items()}
            self._scores.finish(squares, self._count, outcome)
        if self._context.wants(MAPS.name):
            self._add_maps(outcome)
        return outcome

    def _add_maps(self, outcome: Outcome) -> None:
        context, ledger = self._context, self._context.ledger
        pools = [np.array([lead]) for lead in context.chosen_leads]
        labels = lead_labels(context, context.chosen_leads)
        hours = ledger.lead_hours[context.chosen_leads]
        if self._stations and self._leads.size > 1 and (shared := shared_leads(ledger)).any():
            pools.append(np.flatnonzero(shared))
            labels, hours = [*labels, "all"], np.append(hours, np.nan)
        if not pools:
            outcome.entries.append(Entry("not available", f"No error maps: {NO_CHOSEN_LEAD}"))
            return
        count = np.array([self._count[self._slots[leads]].sum(axis=0) for leads in pools], np.int32)
        maps = np.full((3, len(self._models), *count.shape), np.nan)
        with np.errstate(invalid="ignore"):
            for row, model in enumerate(self._models):
                for column, leads in enumerate(pools):
                    if ledger.offered[model][leads].all() and MAPS.suits(ledger.forms[model]):
                        sums = self._sums[model][:, self._slots[leads]].sum(axis=1)
                        maps[:, row, column] = sums / count[column]
        np.sqrt(maps[0], out=maps[0])

        axes = {"model": self._models, "map_lead": labels}
        arrays = {
            f"map_{name}": context.on_map(own.astype(np.float32), axes, **described(context, title))
            for (name, title), own in zip(_TITLES.items(), maps, strict=True)
        }
        pairs = context.on_map(count, {"map_lead": labels}, long_name="Pairs scored", units="1")
        outcome.arrays = xr.Dataset(arrays | {"map_count": pairs})
        if self._stations:
            outcome.tables["stations"] = self._table(self._stations, maps, count, hours)

    def _table(
        self, stations: Stations, maps: np.ndarray, count: np.ndarray, hours: np.ndarray
    ) -> pd.DataFrame:
        ledger = self._context.ledger
        model, lead, point = index = np.nonzero(~np.isnan(maps[0]))
        against = maps[0, self._models.index(ledger.reference)] if ledger.reference else np.nan
        columns = {
            "model": np.array(self._models, object)[model],
            "station": stations.ids[point],
            "name": "" if stations.names is None else stations.names[point],
            "lat": stations.lat[point],
            "lon": stations.lon[point],
            "elevation": np.nan if stations.elevation is None else stations.elevation[point],
            "lead_hours": hours[lead],
            **{name: own[index] for name, own in zip(_TITLES, maps, strict=True)},
            "skill": skill(maps[0], against)[index],
            "n": count[lead, point],
            "units": ledger.units or "",
        }
        return pd.DataFrame(columns)


start = _ErrorMaps
