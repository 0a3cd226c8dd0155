"""Small simulated studies whose truth is known."""

import numpy as np
import pandas as pd
import xarray as xr

import tailcast

MARKUP = '<img src=x onerror="console.error(1)"></script><b>%{y}'


def world(seed=0, starts=400, leads=2, stations=6, members=10, names=None):
    """The truth, and a function that makes forecasts of it. By default they are perfect."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2020-01-01", periods=starts + leads)
    places = {
        "station": names or [f"S{n}" for n in range(stations)],
        "lat": ("station", np.linspace(48, 56, stations)),
        "lon": ("station", np.linspace(-4, 12, stations)),
    }
    signal = rng.normal(size=(days.size, stations))
    attrs = {"units": "degC"}
    values = 10 + 4 * signal + 2 * rng.normal(size=signal.shape)
    truth = xr.DataArray(values, {"time": days} | places, ("time", "station"), "t2m", attrs)
    known = signal[np.arange(starts)[:, None] + np.arange(1, leads + 1)][:, :, None]
    axes = {"init": days[:starts], "lead": pd.to_timedelta(np.arange(1, leads + 1), "D")}

    def forecast(*, scale=1.0, spread=1.0, error=0.0, size=members):
        shape = starts, leads, size, stations
        noise = 2 * spread * rng.normal(size=shape) + error * rng.normal(size=known.shape)
        dims = "init", "lead", "member", "station"
        return xr.DataArray(10 + scale * (4 * known + noise), axes | places, dims, "t2m", attrs)

    return truth, forecast


def study(models, *, seed=0, starts=400, leads=2, stations=6, names=None, **settings):
    """`models` gives each one's departures from perfection."""
    truth, forecast = world(seed, starts, leads, stations, names=names)
    forecasts = {name: forecast(**faults) for name, faults in models.items()}
    return tailcast.verify(forecasts, truth, **{"resamples": 300} | settings)
