"""Simulated ensembles, and a way to put plain arrays through `tailcast.verify`."""

import numpy as np
import pandas as pd
import xarray as xr

import tailcast

# Each keeps the order of values, so a calibrated ensemble stays calibrated.
SHAPES = {
    "normal": lambda z: z,
    "heavy": lambda z: np.exp(1.5 * z),
    "light": np.tanh,
    "rounded": lambda z: np.round(2 * z) / 2,
    "zero-inflated": lambda z: np.round(np.maximum(z - 0.5, 0) ** 2, 1),
}


def ensemble(members, correlation, cases, *, spread=1.0, seed=0):
    """Members first, then a truth that is exchangeable with them if `spread` is 1."""
    rng, cases = np.random.default_rng(seed), np.atleast_1d(cases)
    signal = correlation * rng.standard_normal(cases, np.float32)
    noise = (1 - correlation**2) ** 0.5 * rng.standard_normal((members + 1, *cases), np.float32)
    return signal + spread * noise[1:], signal + noise[0]


def with_gaps(values, share, seed=1):
    return np.where(np.random.default_rng(seed).random(values.shape) < share, np.nan, values)


def area(lat):
    """Of each row of an evenly spaced grid that stops short of the poles."""
    return np.cos(np.radians(lat))[:, None]


def labelled(values, lat=None, lon=None):
    """(member, day, lat, lon) as a forecast for the next day, or (day, lat, lon) as the truth."""
    days, rows, columns = values.shape[-3:]
    times = pd.date_range("2020-01-01", periods=days)
    space = {
        "lat": np.linspace(-1, 1, rows) if lat is None else lat,
        "lon": np.linspace(0, 2, columns) if lon is None else lon,
    }
    if values.ndim == 3:
        coords = {"time": times + pd.Timedelta("1D"), **space}
        return xr.DataArray(values, coords, list(coords), name="x")
    coords = {
        "member": np.arange(len(values)),
        "init": times,
        "lead": [pd.Timedelta("1D")],
        **space,
    }
    return xr.DataArray(values[:, :, None], coords, list(coords), name="x")


def verified(members, truth, metrics, event=None, *, lat=None, lon=None, **settings):
    forecasts = members if isinstance(members, dict) else {"model": members}
    return tailcast.verify(
        {name: labelled(values, lat, lon) for name, values in forecasts.items()},
        labelled(truth, lat, lon),
        metrics=[getattr(metric, "name", metric) for metric in metrics],
        events=event,
        **{"regions": ["all"], "resamples": 200} | settings,
    )


def rows(results, region="all", model="model"):
    scores = results.scores.query("region == @region and model == @model and lead_hours == 24")
    return scores.set_index("metric")


def curves(results, region="all", model="model"):
    return results.arrays.sel(region=region, model=model, lead="24h").squeeze()
