"""Lay estimates out as the tables and arrays of a results folder."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.scores.metric import Measure
from tailcast.study.estimation.estimates import Estimate
from tailcast.study.ledger import Ledger
from tailcast.weather.space import Grid, Space, Stations

KEYS = ["model", "variable", "region", "lead_hours", "metric", "event"]
SCORE_COLUMNS = [*KEYS, "value", "low", "high", "n", "units"]
DIFFERENCE_COLUMNS = [*SCORE_COLUMNS, "reference", "p_value"]
_LAYOUTS = {
    "scores": SCORE_COLUMNS,
    "differences": DIFFERENCE_COLUMNS,
    "head_to_head": DIFFERENCE_COLUMNS,
}
_MEASURED = ("lead_hours", "value", "low", "high", "p_value")
NORTH, EAST = {"units": "degrees_north"}, {"units": "degrees_east"}

Estimates = Sequence[tuple[Ledger, Sequence[Estimate]]]


def score_tables(estimates: Estimates, metrics: Sequence[Measure]) -> dict[str, pd.DataFrame]:
    """scores, differences from the reference, and the other pairs as head_to_head."""
    order = {metric.name: number for number, metric in enumerate(metrics)}
    # Texts stand as numbers until the rows are in order: pandas is slow to take in many strings.
    codes: dict[str, int] = defaultdict(count().__next__)
    parts: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in _LAYOUTS}
    for number, (ledger, found) in enumerate(estimates):
        regions = np.array([codes[name] for name in ledger.regions])
        for estimate in (estimate for estimate in found if estimate.metric.axis is None):
            rows = _rows(ledger, estimate, codes)
            scope = ["", *ledger.scopes, estimate.scope].index(estimate.scope)
            model = list(ledger.members).index(estimate.model)
            rows["order"] = (number << 40) + (model << 24) + rows["region"]
            rows["within"] = np.full(rows["n"].size, (order[estimate.metric.name] << 16) + scope)
            rows["region"] = regions[rows["region"]]
            parts[_table_of(ledger, estimate)].append(rows)
    texts = pd.Index(list(codes), dtype=str).array
    group = ["group"] if any(ledger.group for ledger, _ in estimates) else []
    return {name: _table(parts[name], layout + group, texts) for name, layout in _LAYOUTS.items()}


def _table_of(ledger: Ledger, estimate: Estimate) -> str:
    if estimate.reference is None:
        return "scores"
    return "differences" if estimate.reference == ledger.reference else "head_to_head"


def _rows(ledger: Ledger, estimate: Estimate, codes: dict[str, int]) -> dict[str, np.ndarray]:
    metric = estimate.metric
    events = metric.bins(estimate.scope) if metric.bins else [estimate.scope]
    cells, bins = estimate.regions.size, len(events)
    if estimate.value.size != cells * bins:
        raise TypeError(f"the score of {metric.name} must work element by element on its sums")
    unitless = "{units}" in metric.units and not ledger.units
    texts = {
        "model": estimate.model,
        "variable": ledger.variable,
        "metric": metric.name,
        "units": "" if unitless else metric.units.replace("{units}", ledger.units or ""),
        "reference": estimate.reference or "",
        "group": ledger.group,
    }
    p_value = np.full(cells * bins, np.nan) if estimate.p_value is None else estimate.p_value
    return {name: np.full(cells * bins, codes[text]) for name, text in texts.items()} | {
        "region": estimate.regions.repeat(bins),
        "lead_hours": estimate.lead_hours.repeat(bins),
        "event": np.array([codes[event] for event in events] * cells),
        "value": estimate.value.ravel(),
        "low": estimate.low.ravel(),
        "high": estimate.high.ravel(),
        "n": estimate.count.ravel().repeat(cells * bins // estimate.count.size).astype(int),
        "p_value": p_value.ravel(),
    }


def _table(parts: list[dict[str, np.ndarray]], names: list[str], texts: Any) -> pd.DataFrame:
    def column(name: str) -> np.ndarray:
        none = np.empty(0, float if name in _MEASURED else int)
        return np.concatenate([none, *(rows[name] for rows in parts)])

    rows = np.lexsort([column(name) for name in ("within", "lead_hours", "order")])
    # A score that is undefined, such as a ratio of nothing to nothing, stays as an empty value.
    rows = rows[((column("n") > 0) | ~np.isnan(column("value")))[rows]]
    columns = {name: column(name)[rows] for name in names}
    columns |= {name: texts.take(columns[name]) for name in names if name not in (*_MEASURED, "n")}
    return pd.DataFrame(columns, copy=False)


def lead_label(hours: float) -> str:
    return "all" if np.isnan(hours) else f"{hours:g}h"


def curves(estimates: Estimates) -> xr.Dataset:
    """One array for each curve, over every model, variable, region and lead; NaN where none."""
    found = [(ledger, e) for ledger, own in estimates for e in own if e.metric.axis]
    hours = np.unique(np.concatenate([[], *(e.lead_hours for _, e in found)]))
    labels: dict[str, list[Any]] = {
        "group": _distinct([ledger.group for ledger, _ in found if ledger.group]),
        "model": _distinct([model for ledger, _ in found for model in ledger.members]),
        "variable": _distinct([ledger.variable for ledger, _ in found]),
        "event": _distinct([e.scope for _, e in found if e.scope]),
        "region": _distinct([region for ledger, _ in found for region in ledger.regions]),
        "lead": [lead_label(lead) for lead in hours],
    }
    labels = {dim: values for dim, values in labels.items() if values}
    coords: dict[str, Any] = dict(labels)
    if found:
        coords["lead_hours"] = "lead", hours, {"standard_name": "forecast_period", "units": "h"}
    by_metric, arrays = defaultdict(list), {}
    for ledger, estimate in found:
        by_metric[estimate.metric.name].append((ledger, estimate))
    for name, own in by_metric.items():
        metric = own[0][1].metric
        axes = {dim: labels[dim] for dim in labels if dim != "event" or metric.per != "variable"}
        values = _curve(own, axes, hours)
        ticks = np.arange(1, values.shape[-1] + 1) if metric.ticks is None else metric.ticks
        coords[str(metric.axis)] = np.array(ticks)
        attrs = {"long_name": metric.title or name, "units": metric.units}
        for suffix, part in zip(("", "_low", "_high"), values, strict=False):
            arrays[name + suffix] = (*axes, metric.axis), part, attrs
    return xr.Dataset(arrays, coords)


def _curve(
    found: list[tuple[Ledger, Estimate]], axes: dict[str, list[str]], hours: np.ndarray
) -> np.ndarray:
    """The value and any interval's ends, along the `axes` and then the curve's own."""
    length, parts = max(e.value.shape[1] for _, e in found), 1 + 2 * found[0][1].metric.intervals
    values = np.full((parts, *map(len, axes.values()), length), np.nan)
    places = {region: number for number, region in enumerate(axes["region"])}
    for ledger, e in found:
        keys = {"group": ledger.group, "model": e.model, "variable": ledger.variable}
        at = tuple(axes[dim].index(keys.get(dim, e.scope)) for dim in list(axes)[:-2])
        regions = [places[ledger.regions[region]] for region in e.regions.tolist()]
        for part, source in zip(values, (e.value, e.low, e.high), strict=False):
            part[at][regions, np.searchsorted(hours, e.lead_hours), : source.shape[1]] = source
    return values


def on_map(space: Space, values: np.ndarray, axes: dict[str, Any], **attrs: str) -> xr.DataArray:
    """Label (*axes, point) values with their places: (lat, lon), else point."""
    if isinstance(space, Grid):
        places = {"lat": ("lat", space.latitudes, NORTH), "lon": ("lon", space.longitudes, EAST)}
        return xr.DataArray(space.unflatten(values), axes | places, [*axes, *places], attrs=attrs)
    coords = axes | {"lat": ("point", space.lat, NORTH), "lon": ("point", space.lon, EAST)}
    if isinstance(space, Stations):
        coords["station"] = "point", space.ids.astype(str)
    return xr.DataArray(values, coords, [*axes, "point"], attrs=attrs)


def _distinct(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))
