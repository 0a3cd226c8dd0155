"""When and where records fell, and what chance each model gave them."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from tailcast.scores.metric import Measure
from tailcast.scores.pair import Threshold
from tailcast.study.analysis import TRUTH, Context, Kept, Outcome, Seen, Slab
from tailcast.weather.space import Stations

MEASURES = (Measure("records_broken", title="Records that fell", per="record", better=None),)

_COLUMNS = "event time lead_hours points margin value old_record lat lon station"


class _Records:
    """At the first chosen lead, so that each valid time is met once."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._lead = context.chosen_leads[0] if context.chosen_leads.size else -1
        self._scopes = [scope for scope in context.scopes if scope.record]
        self._found: dict[str, list[Kept]] = defaultdict(list)

    def needs(self, block: Slab) -> Any:
        lead = block.leads == self._lead
        return lead if self._scopes and lead.any() else None

    def watch(self, seen: Seen, owner: str) -> Kept:
        """For each time: the point with the widest margin, or a model's total chance at all."""
        counted = (seen.common & (seen.leads == self._lead)[:, None]).ravel()
        valid = self._context.pairing.schedule.valid(seen.starts, seen.leads).ravel()
        truth, kept = seen.truth.ravel(), Kept()
        for scope in self._scopes if counted.any() else ():
            record = Threshold(scope.layers[0].at(valid, seen.points)[0], scope.sign)
            if not (at := np.flatnonzero(record.passed_by(truth) & counted)).size:
                continue
            row, point = np.divmod(at, seen.shape[2])
            rows, first, count = np.unique(row, return_index=True, return_counts=True)
            if owner == TRUTH:
                widest = np.lexsort((-np.abs(truth[at] - record.limit[at]), row))[first]
                columns = {"time": valid[rows], "point": point[widest] + seen.points.start}
                columns |= {"value": truth[at[widest]], "old_record": record.limit[at[widest]]}
                columns["points"] = count
            else:
                pair = seen.pairs[owner]
                chance = pair.beyond(record.limit, record.sign)[0][at] / pair.count[at]
                columns = {f"chance:{owner}": np.add.reduceat(chance, first, dtype=float)}
            kept |= {f"{scope.label}|{name}": values for name, values in columns.items()}
        return kept

    def add(self, slab: Slab, kept: dict[str, Kept]) -> None:
        by_event: dict[str, Kept] = defaultdict(dict)
        for own in kept.values():
            for label, values in own.items():
                event, _, name = label.partition("|")
                by_event[event][name] = values
        for event, columns in by_event.items():
            self._found[event].append(columns)

    def finish(self) -> Outcome:
        if not self._found:
            return Outcome()
        space = self._context.pairing.space
        tables = [_by_time(parts).assign(event=event) for event, parts in self._found.items()]
        table = pd.concat(tables, ignore_index=True)
        chances = [name for name in table if name.startswith("chance:")]
        table[chances] = table[chances].div(table.points, axis=0)
        point = table.pop("point").to_numpy()
        table = table.assign(
            lat=space.lat[point],
            lon=space.lon[point],
            margin=(table.value - table.old_record).abs(),
        )
        table["station"] = space.ids[point] if isinstance(space, Stations) else ""
        table["lead_hours"] = self._context.ledger.lead_hours[self._lead]
        table = table[_COLUMNS.split() + chances]
        ranked = table.sort_values(["event", "margin"], ascending=False, kind="stable")
        return Outcome(tables={"records": ranked})


def _by_time(parts: list[Kept]) -> pd.DataFrame:
    """One row for each time: the point with the widest margin, and totals over all its points."""
    table = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
    widest = (table.value - table.old_record).abs().groupby(table.time).idxmax()
    summed = [name for name in table if name == "points" or name.startswith("chance:")]
    totals = table.groupby("time")[summed].sum()
    return table.loc[widest].drop(columns=summed).join(totals, on="time")


start = _Records
