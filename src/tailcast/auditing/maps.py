"""Scores that are averages of the maps in results.nc. Their intervals' samples are not stored."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.auditing.plain import formulas
from tailcast.study.estimation.tabulate import KEYS, lead_label
from tailcast.study.results import Results
from tailcast.weather.regions import Region, parse_region
from tailcast.weather.space import Grid, Space, Stations, unwrapped

_FLOAT32 = 2e-6  # Of the largest value in a map.


def region_named(name: str, receipt: dict[str, Any]) -> Region:
    if boxes := receipt["settings"]["regions"].get(name):
        return Region(name, tuple(map(tuple, boxes)), land_only=name.endswith("-land"))
    return parse_region(name)


def weights_of(space: Space) -> np.ndarray:
    """Each point's area, with a mean of 1. Those of irregular cells are taken as given."""
    weights = space.weights
    if isinstance(space, Grid):
        lat, lon = space.latitudes, unwrapped(space.longitudes)
        rows = formulas.area_weights(np.sort(lat))[lat.argsort().argsort()]
        columns = np.diff(formulas.edges(np.sort(lon)))[lon.argsort().argsort()]
        weights = space.flatten(np.outer(rows, columns))
    return weights / weights.mean()


def map_scores(results: Results) -> pd.DataFrame:
    """Rows with a `value` and its `slack`, in each region that can be drawn without a land mask."""
    rows, seen = [], set()
    for ledger in results.ledger:
        variable, group = str(ledger["variable"]), str(ledger["group"])
        arrays = results.arrays_of(variable, group)
        if (variable, group) in seen or not (space := _space(arrays)):
            continue
        seen.add((variable, group))  # Its second ledger is by season or hour.
        about = next(
            c
            for c in results.receipt["comparisons"]
            if (c["variable"], c["group"]) == (variable, group)
        )
        hours = {lead_label(lead): lead for lead in [*ledger["lead_hours"], np.nan]}
        weights = weights_of(space)
        for name in ledger["regions"].tolist():
            region = region_named(name, results.receipt)
            if region.land_only or not (inside := weights * region.contains(space)).any():
                continue
            found = [*_tails(arrays, inside), *_stations(arrays, inside, about["reference"])]
            rows += [
                (model, variable, name, hours[lead], metric, event, group, value, _FLOAT32 * size)
                for model, lead, metric, event, value, size in found
            ]
    return pd.DataFrame(rows, columns=[*KEYS, "group", "value", "slack"])


def _space(arrays: xr.Dataset) -> Space | None:
    if "station" in arrays.coords:
        return Stations(arrays.station.values, arrays.lat.values, arrays.lon.values)
    return Grid(arrays.lat.values, arrays.lon.values) if "lat" in arrays.dims else None


def _tails(arrays: xr.Dataset, weights: np.ndarray) -> Iterator[tuple]:
    if "map_xi" not in arrays:
        return
    axes = (arrays[dim].values.tolist() for dim in ("model", "tail", "tail_lead"))
    for model, tail, lead in product(*axes):
        at = arrays.sel(model=model, tail=tail, tail_lead=lead)
        maps = [("xi", tail, at)] + [
            ("return_level", f"{tail} {years}-year", at.sel(return_years=years))
            for years in at.return_years.values
        ]
        for name, event, own in maps:
            ours, truth = (own[f"map_{name}{end}"].values.ravel() for end in ("", "_truth"))
            if not (kept := np.isfinite(ours - truth) & (weights > 0)).any():
                continue
            ours, truth, area = ours[kept].astype(float), truth[kept].astype(float), weights[kept]
            values = {"": ours, "_truth": truth, "_gap": ours - truth}
            found = {end: np.average(own, weights=area) for end, own in values.items()}
            if name == "xi":
                middle = [0.5 - 1e-9, 0.5 + 1e-9]
                ends = np.quantile(ours - truth, middle, method="inverted_cdf", weights=area)
                found["_gap_median"] = ends.mean()
            size = np.abs([ours, truth]).max()
            yield from ((model, lead, name + end, event, v, size) for end, v in found.items())


def _stations(arrays: xr.Dataset, weights: np.ndarray, reference: str | None) -> Iterator[tuple]:
    if "station" not in arrays.coords or "map_rmse" not in arrays:
        return
    means = arrays.map_rmse.astype(float).isel(point=weights > 0).mean("point").to_pandas()
    for model, lead in product(means.index, means.columns):
        if np.isnan(value := means.loc[model, lead]):
            continue
        yield model, lead, "station_mean_rmse", "", value, value
        if reference and model != reference and means.loc[reference, lead] > 0:
            ratio = value / means.loc[reference, lead]
            yield model, lead, "station_skill", "", 1 - ratio, ratio
