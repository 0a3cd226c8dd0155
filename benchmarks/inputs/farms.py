"""Half-hourly wind at a farm's hub, each day's forecast of the next, and two-price settlement."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr


def wind_farm(folder: Path, days: int, members: int) -> None:
    from scipy.signal import lfilter

    rng = np.random.default_rng(0)
    times = pd.date_range("2015-01-02", periods=48 * days, freq="30min")
    wind = np.abs(9 + lfilter([0.64], [1, -0.99], rng.standard_normal(times.size)))
    errors = rng.standard_normal((days, 48, 1)) + rng.standard_normal((days, 48, members))
    axes = {
        "init": pd.date_range("2015-01-01", periods=days),
        "lead": pd.timedelta_range("24h", periods=48, freq="30min"),
        "member": np.arange(members),
    }
    about = {"name": "100m_wind_speed", "attrs": {"units": "m/s", "simulated": "true"}}
    forecast = xr.DataArray(np.abs(wind.reshape(days, 48, 1) + errors).astype("f4"), axes, **about)
    truth = xr.DataArray(wind, {"time": times}, **about)
    spot = rng.normal(50, 30, times.size)
    prices = pd.DataFrame({"time": times, "spot": spot, "up": spot + 20, "down": spot - 10})
    prices.round({"spot": 2, "up": 2, "down": 2}).to_csv(folder / "prices.csv", index=False)
    for name, array in {"forecast.nc": forecast, "truth.nc": truth}.items():
        array.expand_dims(station=["farm"], axis=-1).to_netcdf(folder / name)
