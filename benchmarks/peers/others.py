"""Peers for tail fits, decks, baselines and the wind desk."""

from typing import Any

import numpy as np

from benchmarks.peers.floors import data_frame
from benchmarks.peers.loops import VARIABLE


def scipy_shapes(series: np.ndarray) -> list[float]:
    """The generalised Pareto shape of each row's top 5%."""
    from scipy.stats import genpareto

    thresholds = np.quantile(series, 0.95, axis=1)
    excesses = (row[row > limit] - limit for row, limit in zip(series, thresholds, strict=True))
    return [genpareto.fit(excess, floc=0)[0] for excess in excesses]


def station_shape(path: str) -> list[float]:
    return scipy_shapes(data_frame(path).obs.to_numpy()[None])


def stormevents_winds(path: str) -> np.ndarray:
    import gzip

    from stormevents.nhc.atcf import read_atcf

    with gzip.open(path, "rt") as file:
        return read_atcf(file).query("advisory == 'OFCL'").max_sustained_wind_speed.to_numpy(float)


def tropycal_winds(path: str) -> np.ndarray:
    """Its parser is reached only through a download, so it is handed the file's bytes."""
    from datetime import datetime
    from pathlib import Path
    from types import SimpleNamespace
    from unittest import mock

    from tropycal.tracks import Storm

    storm = {"operational_id": "deck", "id": "deck", "year": 2023}
    storm["time"] = [datetime(1900, 1, 1), datetime(2100, 1, 1)]
    with (
        Path(path).open("rb") as file,
        mock.patch("requests.get", return_value=SimpleNamespace(status_code=200)),
        mock.patch("urllib.request.urlopen", return_value=file),
    ):
        aids = Storm.get_operational_forecasts(SimpleNamespace(source="hurdat", dict=storm))
    return np.concatenate([issue["vmax"] for issue in aids["OFCL"].values()])


def baseline(path: str, start: str, end: str, days: int, years: int) -> Any:
    """Write persistence, or climatology from so many `years`. Gives the last start's values."""
    import pandas as pd
    import xarray as xr

    truth = xr.open_zarr(path, chunks=None)[VARIABLE].drop_encoding()
    init, lead = pd.date_range(start, end), pd.timedelta_range("1D", periods=days)
    if years:
        valid = pd.DatetimeIndex(np.add.outer(init.values, lead.values).ravel())
        past = np.stack([valid - pd.DateOffset(years=n + 1) for n in range(years)], axis=1)
        times = xr.DataArray(past.reshape(init.size, days, years), dims=["init", "lead", "member"])
        forecast = truth.sel(time=np.unique(past)).load().sel(time=times).drop_vars("time")
    else:
        forecast = truth.sel(time=init).rename(time="init").load().expand_dims(lead=days, axis=1)
    from numcodecs import Blosc

    encoding = {VARIABLE: {"chunks": (1, *forecast.shape[1:]), "compressors": Blosc("lz4")}}
    forecast = forecast.assign_coords(init=init, lead=lead)
    forecast.to_zarr("out.zarr", zarr_format=2, encoding=encoding)
    return forecast[-1].mean(["latitude", "longitude"]).values


def two_bids(folder: str) -> list[float]:
    """The mean imbalance costs of a 100 MW farm that bids its mean, and its 1/3 quantile."""
    import xarray as xr

    def energy(name: str) -> np.ndarray:
        wind = xr.load_dataarray(f"{folder}/{name}.nc").values
        return 50 * np.clip((wind**3 - 27) / (12**3 - 27), 0, 1) * (wind <= 25)

    actual, prices = energy("truth").ravel(), data_frame(f"{folder}/prices.csv")
    members = energy("forecast").reshape(actual.size, -1)
    short, surplus = (prices.up - prices.spot).values, (prices.spot - prices.down).values
    bids = members.mean(axis=1), np.quantile(members, 1 / 3, axis=1)
    return [np.maximum(short * (bid - actual), surplus * (actual - bid)).mean() for bid in bids]
