"""Small simulated studies, as plain xarray objects that a test can also score by itself."""

import numpy as np
import xarray as xr

import tailcast

FIRST = np.datetime64("2021-01-01T00", "ns")
DAY = np.timedelta64(24, "h").astype("timedelta64[ns]")
WIND = "10m_wind_speed"
FRANCE = {"lat": np.arange(44.0, 50), "lon": np.arange(-6.0, 7)}  # With the Bay of Biscay.


def stations(lat, lon):
    ids = [f"s{number}" for number in range(len(lat))]
    return {"station": ids, "lat": ("station", lat), "lon": ("station", lon)}


def observed(places, days=60, *, name=WIND, units="m/s", level=8.0, seed=0):
    dims = ["station"] if "station" in places else ["lat", "lon"]
    shape = days, *(len(places[dim]) for dim in dims)
    values = level + np.random.default_rng(seed).normal(size=shape)
    coords = {"time": FIRST + DAY * np.arange(days)} | places
    return xr.DataArray(values, coords, ["time", *dims], name, {"units": units})


def at_valid_times(truth, like):
    return truth.sel(time=like.init + like.lead).drop_vars("time")


def predicted(truth, *, leads=(1, 2), members=4, noise=0.5, seed=1):
    """The truth plus noise, from every start that leaves room for three days."""
    axes = xr.Dataset(coords={"init": truth.time.values[:-3], "lead": DAY * np.array(leads)})
    exact = at_valid_times(truth, axes).expand_dims(member=np.arange(members), axis=2)
    return exact.copy(data=exact.values + np.random.default_rng(seed).normal(0, noise, exact.shape))


def verify(forecasts, truth, metrics, **settings):
    forecasts = {name: values.to_dataset() for name, values in forecasts.items()}
    return tailcast.verify(forecasts, truth.to_dataset(), metrics=metrics, **settings)


def says(results, words):
    return results.coverage.reason.str.contains(words, regex=False).any()
