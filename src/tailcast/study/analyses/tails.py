"""What needs each point's own distribution: the shape of its tail, and a forecast's reach."""

from typing import Any

import numpy as np
import xarray as xr

from tailcast.pairing import Entry
from tailcast.study.analyses import reach, tail_shape
from tailcast.study.analyses.excerpts import NO_CHOSEN_LEAD, described, lead_labels
from tailcast.study.analyses.tail_shape import FEWEST_STARTS, PERIODS, Shapes
from tailcast.study.analyses.tail_store import Store
from tailcast.study.analysis import Context, Kept, Outcome, Seen, Slab
from tailcast.weather.space import Grid

MEASURES = (*tail_shape.MEASURES, *reach.MEASURES)


class _Tails:
    def __init__(self, context: Context) -> None:
        self._context, self._outcome = context, Outcome()
        self._scopes = [scope for scope in context.scopes if scope.per == "tail"]
        self._reach = any(context.wants(measure.name) for measure in reach.MEASURES)
        self._fitted: list[int] = []
        if any(context.wants(measure.name) for measure in tail_shape.MEASURES):
            self._fitted = [lead for lead in context.chosen_leads if self._is_long(lead)]
        if not context.chosen_leads.size:
            reason = f"No tail fits or reach: {NO_CHOSEN_LEAD}"
            self._outcome.entries.append(Entry("not available", reason))
        leads = context.chosen_leads if self._reach else self._fitted
        stores = [Store(context, lead) for lead in leads if self._scopes]
        self._stores = [store for store in stores if store.members]

    def _is_long(self, lead: int) -> bool:
        starts = int(self._context.pairing.schedule.sample[:, lead].sum())
        if starts < FEWEST_STARTS:
            reason = f"No tail fits or return levels: they need {FEWEST_STARTS} starts."
            hours = self._context.ledger.lead_hours[lead]
            entry = Entry("not available", reason, lead_hours=hours, starts=starts)
            self._outcome.entries.append(entry)
        return starts >= FEWEST_STARTS

    def needs(self, block: Slab) -> Any:
        return [store.needs for store in self._stores if store.takes(block)] or None

    def watch(self, seen: Seen, owner: str) -> Kept:
        stores = (store for store in self._stores if store.takes(seen) and store.holds(owner))
        return {str(store.lead): store.extract(seen, owner) for store in stores}

    def add(self, slab: Slab, kept: dict[str, Kept]) -> None:
        for store in self._stores:
            if store.takes(slab):
                extracts = [own[str(store.lead)] for o, own in kept.items() if store.holds(o)]
                store.write(slab, extracts)

    def finish(self) -> Outcome:
        context, outcome, maps = self._context, self._outcome, []
        for store in self._stores:
            parts = [Outcome(entries=store.entries)]
            for scope in self._scopes:
                if self._reach:
                    parts.append(reach.reach(context, store, scope))
                if store.lead in self._fitted:
                    shapes = Shapes(context, store, scope.sign)
                    parts.append(shapes.outcome())
                    maps.append(_maps(context, store, shapes))
            store.spill.close()
            outcome.estimates += [found for part in parts for found in part.estimates]
            outcome.entries += [entry for part in parts for entry in part.entries]
        outcome.arrays = xr.merge(maps, join="outer", compat="no_conflicts")
        return outcome


def _maps(context: Context, store: Store, shapes: Shapes) -> xr.Dataset:
    places, models = store.places, list(context.ledger.members)
    truth = shapes.truth[0]
    own = np.array([shapes.models.get(model, [truth * np.nan])[0] for model in models])
    place = {"tail": [shapes.tail], "tail_lead": lead_labels(context, np.array([store.lead]))}
    arrays = {}
    for suffix, title, values, axes in (
        ("", "", own, {"model": models}),
        ("_truth", " of the truth", truth, {}),
        ("_gap", " less the truth's", own - truth, {"model": models}),
    ):
        spread = values[..., None, None, :, :].take(places.owners, axis=-1)
        if not isinstance(context.pairing.space, Grid):  # A patch of these has no shape to paint.
            spread[..., places.points[places.owners] != np.arange(places.owners.size)] = np.nan
        arrays[f"map_xi{suffix}"] = context.on_map(
            spread[..., 0, :], axes | place, long_name=f"Tail shape{title}", units="1"
        )
        if suffix != "_gap":
            arrays[f"map_return_level{suffix}"] = context.on_map(
                spread[..., 1:, :],
                axes | place | {"return_years": list(PERIODS)},
                **described(context, f"Return level{title}"),
            )
    return xr.Dataset(arrays)


start = _Tails
