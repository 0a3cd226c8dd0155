"""Small simulated data sets, and a short way to score them."""

import numpy as np
import xarray as xr

import tailcast
from tailcast.sources import Field, Source
from tailcast.sources.field import Chunks, array_reader

HOUR = np.timedelta64(3600, "s")
START = np.datetime64("2022-01-01T00:00:00")


def hours(values):
    return np.asarray(values) * HOUR


def grid(lat, lon):
    return {"lat": np.asarray(lat), "lon": np.asarray(lon)}


def stations(lat, lon, ids=None, **more):
    ids = [f"S{i}" for i in range(len(lat))] if ids is None else ids
    columns = {"lat": lat, "lon": lon, **more}
    return {"station": ids} | {k: ("station", np.asarray(v, float)) for k, v in columns.items()}


def _dataset(values, axes, place, name, units):
    dims = [*axes, *(["station"] if "station" in place else ["lat", "lon"])]
    coords = axes | place
    values = np.broadcast_to(values, [len(coords[dim]) for dim in dims]).copy()
    return xr.Dataset({name: (dims, values, {"units": units} if units else {})}, coords)


def observed(values, place, *, at=(24,), name="t2m", units="K"):
    """`values` broadcast to (time, place)."""
    return _dataset(values, {"time": START + hours(at)}, place, name, units)


def forecast(values, place, *, starts=(0,), leads=(24,), members=0, name="t2m", units="K"):
    """`values` broadcast to (start, lead, [member,] place)."""
    axes = {"time": START + hours(starts), "step": hours(leads)}
    axes |= {"number": np.arange(members)} if members else {}
    return _dataset(values, axes, place, name, units)


def stating(data, **overrides):
    """As #key=value after a path."""
    return Source(data, overrides=overrides)


def verify(forecasts, truth, **settings):
    forecasts = forecasts if isinstance(forecasts, dict) else {"model": forecasts}
    defaults = {"metrics": ["rmse", "bias"], "resamples": 200, "workers": 1}
    return tailcast.verify(forecasts, truth, **defaults | settings)


def rows(results, metric, model=None, region="all"):
    scores = results.scores
    chosen = scores[(scores.metric == metric) & (scores.region == region)]
    return chosen[chosen.model == (model or chosen.model.iloc[0])]


def score(results, metric="rmse", model=None, region="all"):
    """Over all leads."""
    chosen = rows(results, metric, model, region)
    return chosen.sort_values("lead_hours").value.iloc[-1]


def by_lead(results, metric, model=None):
    chosen = rows(results, metric, model).dropna(subset="lead_hours")
    return dict(zip(chosen.lead_hours, chosen.value, strict=True))


def pairs(results):
    return results.coverage.query("status == 'scored'").pairs.sum()


def said(results, status=None):
    coverage = results.coverage
    return " ".join(coverage.reason[coverage.status == status] if status else coverage.reason)


def field(values, space, *, leads=None, chunks=None, **more):
    """(time, lead, member, point) values, a day apart."""
    described = {"variable": "x", "origin": "simulated", "units": None} | more
    return Field(
        times=START + hours(24 * np.arange(len(values))),
        leads=None if leads is None else hours(leads),
        members=values.shape[2],
        space=space,
        dtype=values.dtype,
        read=array_reader(values),
        chunks=chunks or Chunks(),
        **described,
    )
