"""Tropical cyclones: a deck, a cohort of track forecasts, and vortices in gridded fields."""

import gzip
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from pyarrow import csv

import tailcast

LEADS = 21
START, HOUR = np.datetime64("2024-09-01T00:00", "ns"), np.timedelta64(3600, "s")
STORMS = np.array([(14.1, 140.3), (16.2, 310.4), (13.3, 250.1), (-13.4, 80.2)])


def deck(folder: Path, issues: int, aids: int) -> None:
    """An ATCF a-deck with the official forecast and an ensemble."""
    names = ["OFCL", *(f"E{chr(65 + number // 100)}{number % 100:02}" for number in range(aids))]
    times = pd.date_range("2023-09-01", periods=issues, freq="6h").strftime("%Y%m%d%H")
    keys = list(itertools.product(times, names, range(0, 6 * LEADS, 6)))
    low, high = (100, 250, 35, 920, 20), (400, 800, 140, 1005, 200)
    values = np.random.default_rng(0).integers(low, high, (len(keys), 5)).tolist()
    text = "".join(
        f"AL, 14, {time}, 03, {aid}, {lead:3}, {lat}N, {lon:4}W, {wind:3}, {pressure:4}, TS,  34, "
        f"NEQ,{f' {radius:4},' * 4}"
        "    0,    0,  70,   0,   0,   L,   0,    ,   0,   0,  SIMULATED,  ,\n"
        for (time, aid, lead), (lat, lon, wind, pressure, radius) in zip(keys, values, strict=True)
    )
    (folder / "aal142023.dat.gz").write_bytes(gzip.compress(text.encode(), 6))


def cohort(folder: Path, storms: int, issues: int, members: int) -> None:
    """A best track, and an ensemble of positions, pressures and winds."""
    rng = np.random.default_rng(0)
    steps = 4 * (issues // storms) + LEADS
    ids = np.array([f"SIMULATED{number:03}" for number in range(storms)])
    first = np.datetime64("2015-01-01T00:00:00") + np.arange(storms) * np.timedelta64(12, "D")
    times = first[:, None] + np.arange(steps) * np.timedelta64(6, "h")
    drifts = {
        "lat": (12, 0.5, 0.3),
        "lon": (160, -0.8, 0.3),
        "USA_PRES": (990, -0.7, 3),
        "USA_WIND": (60, 0.8, 5),
    }
    storm, start = np.arange(issues) % storms, 4 * (np.arange(issues) // storms)
    case, lead, member = np.indices((issues, LEADS, members)).reshape(3, -1)
    truth = {"SID": ids.repeat(steps), "ISO_TIME": times.ravel(), "simulated": True}
    forecast = {
        "storm_id": pd.Categorical(ids)[storm[case]],
        "init_time": times[storm, start][case],
    }
    forecast |= {"lead_hours": 6 * lead, "member": member}
    for (name, (origin, drift, noise)), column in zip(
        drifts.items(), ("lat", "lon", "pressure_hpa", "wind_kt"), strict=True
    ):
        values = origin + rng.normal(drift, noise, (storms, steps)).cumsum(axis=1)
        errors = rng.normal(0, noise, (issues, LEADS, members + 1)).cumsum(axis=1)
        truth[name] = values.ravel().round(1)
        spread = (errors[..., 1:] - errors[..., :1]).ravel()
        forecast[column] = (values[storm[case], start[case] + lead] + spread).round(2)
    pd.DataFrame(truth).to_csv(folder / "best.csv", index=False)
    csv.write_csv(pa.table(pd.DataFrame(forecast)), folder / "ens.csv")


def position(storm: np.ndarray, member: np.ndarray, hours: np.ndarray) -> tuple:
    lat, lon = STORMS[storm].T
    return lat + np.sign(lat) * (0.05 + 0.002 * member) * hours, lon - 0.12 * hours


def vortices(folder: Path, step: float, members: int, leads: int) -> None:
    """Four storms on a noisy globe, 6-hourly, as Zarr and as NetCDF, and where they begin."""
    lat, lon = np.arange(90, -90 - step / 2, -step), np.arange(0, 360, step)
    shape, rng = (1, leads, members, lat.size, lon.size), np.random.default_rng(0)
    pressure, u, v = (
        mean + spread * rng.standard_normal(shape, np.float32)
        for mean, spread in ((101_000, 5), (0, 1), (0, 1))
    )
    for lead, member, storm in np.ndindex(leads, members, len(STORMS)):
        north, east = position(storm, member, 6 * lead)
        rows, columns = np.flatnonzero(abs(lat - north) < 12), np.flatnonzero(abs(lon - east) < 14)
        box = 0, lead, member, rows[:, None], columns
        r = tailcast.cyclones.great_circle_km(north, east, lat[rows, None], lon[columns])
        pressure[box] -= 4000 / (1 + (r / 200) ** 2) ** 1.5
        u[box] += 45 * np.minimum(r / 120, 120 / np.maximum(r, 1))
    dims = "init", "lead", "member", "lat", "lon"
    fields = {"msl": (pressure, "Pa"), "u10": (u, "m/s"), "v10": (v, "m/s")}
    forecast = xr.Dataset(
        {name: (dims, values, {"units": units}) for name, (values, units) in fields.items()},
        {"init": [START], "lead": np.arange(leads) * 6 * HOUR, "lat": lat, "lon": lon},
        {"simulated": "true"},
    )
    chunks = {name: {"chunks": (1, 1, *shape[2:])} for name in fields}
    forecast.to_zarr(folder / "run.zarr", encoding=chunks, zarr_format=2)
    forecast.to_netcdf(folder / "run.nc")
    seeds = pd.DataFrame(STORMS, columns=["lat", "lon"]).assign(sid=list("0123"), iso_time=START)
    seeds.to_csv(folder / "best.csv", index=False)
