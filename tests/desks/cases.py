"""Small simulated inputs for the desks."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter


def weather(rng, size, kept=0.9):
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(size))


def runs(truth, rng, starts, leads, members, error):
    """An ensemble around a truth with one axis, time."""
    leads = pd.to_timedelta(leads, "h")
    valid = starts.values[:, None] + leads.values
    centre = truth.sel(time=valid.ravel()).values.reshape(*valid.shape, 1)
    values = centre + error * rng.standard_normal(centre.shape)
    values = values + error * rng.standard_normal((*valid.shape, members))
    axes = {"init": starts, "lead": leads, "member": np.arange(members)}
    return xr.DataArray(values, axes, name=truth.name, attrs=truth.attrs)


def at_station(array, name="farm"):
    return array.expand_dims(station=[name], axis=-1)


def farm(seed=0, days=40, members=7, first="2021-03-10"):
    """Hourly capacity factors, and runs at 00 and 12 UTC that reach 60 h."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(first, periods=24 * (days + 3), freq="h")
    values = 1 / (1 + np.exp(-weather(rng, times.size)))
    truth = xr.DataArray(values, {"time": times}, name="power", attrs={"units": "1"})
    starts = pd.date_range(first, periods=2 * days, freq="12h")
    forecast = runs(truth, rng, starts, np.arange(1, 61), members, 0.08).clip(0, 1)
    return at_station(forecast), at_station(truth)


def prices(truth, seed=0):
    rng, size = np.random.default_rng(seed), truth.time.size
    spot = 40 + 30 * rng.standard_normal(size)
    return pd.DataFrame(
        {
            "time": truth.time.values,
            "spot": spot,
            "up": spot + rng.exponential(9, size),
            "down": spot - rng.exponential(3, size),
            "imbalance": spot + 10 * rng.standard_normal(size),
        }
    )


def city(seed=0, years=4, days=120, members=5):
    """Six-hourly temperatures until 2021, and daily runs from New Year that reach 5 days."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(f"{2021 - years}-01-01", "2021-12-31 18:00", freq="6h")
    values = 10 - 9 * np.cos(2 * np.pi * times.day_of_year / 365) + 4 * weather(rng, times.size)
    truth = xr.DataArray(np.array(values), {"time": times}, name="t2m", attrs={"units": "degC"})
    starts = pd.date_range("2021-01-01", periods=days)
    return at_station(runs(truth, rng, starts, np.arange(6, 121, 6), members, 1)), at_station(truth)


def score(results, metric, strategy, **keys):
    rows = results.scores
    for key, value in {"metric": metric, "event": strategy, "region": "all", **keys}.items():
        rows = rows[rows[key] == value]
    return rows.value.item()


def trades(results, strategy):
    table = results.tables["trades"]
    return table[table.strategy == strategy].reset_index(drop=True)
