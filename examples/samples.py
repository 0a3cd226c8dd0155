"""Write the inputs of the guides to ./samples. All are simulated: none is real weather.

The forecasts come from tailcast's demo world, so their faults are known. `new` and `vendor_b` are
calibrated, `old` and `vendor_a` spread too little and cap their gales, and `single` is one smooth
run.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import tailcast

FOLDER = Path("samples")
LEADS = np.arange(0, 121, 6)  # Of the cyclone forecasts, in hours.


def write_grids(folder: Path) -> None:
    """Two years of daily forecasts for north-west Europe, their truth, and ten years before."""
    world = tailcast.demo.simulate(
        members=10, leads=["24h", "72h"], step_degrees=3, history_years=10
    )
    kept = ["10m_wind_speed", "2m_temperature"]
    world.truth[kept].to_netcdf(folder / "truth.nc")
    world.history[kept].to_netcdf(folder / "history.nc")
    for name, model in {"old": "overconfident", "new": "calibrated"}.items():
        world.forecasts[model][kept].to_netcdf(folder / f"{name}.nc")


def write_wind_farm(folder: Path, rng: np.random.Generator) -> None:
    """A year of hourly forecasts around a 100 MW farm at 54 N 4 E, its meter and its market."""
    hours = [f"{hour}h" for hour in range(36, 60)]
    world = tailcast.demo.simulate(
        starts=365, members=10, leads=hours, step_degrees=9, history_years=0
    )
    names = {"vendor_a": "overconfident", "vendor_b": "calibrated", "single": "blurred"}
    for name, model in names.items():
        world.forecasts[model][["10m_wind_speed"]].to_netcdf(folder / f"{name}.nc")

    speed = np.arange(26.0)
    curve = pd.DataFrame({"wind_speed": speed, "power": 5000 * np.clip(speed / 12, 0, 1) ** 3})
    wind = world.truth["10m_wind_speed"].sel(lat=54, lon=4).to_series() * 10 ** (1 / 7)
    share = np.interp(wind, curve.wind_speed, curve.power / 5000, right=0)
    spot = 70 - 30 * share + rng.normal(0, 8, wind.size)
    up, down = spot + rng.exponential(20, wind.size), spot - rng.exponential(10, wind.size)
    tables = {
        "curve": curve,
        "meter": pd.DataFrame({"time": wind.index, "power (MW)": 90 * share}),  # 10% is lost.
        "prices": pd.DataFrame({"time": wind.index, "spot_eur": spot, "up": up, "down": down}),
    }
    for name, table in tables.items():
        text = table.to_csv(index=False, float_format="%.2f", lineterminator="\n")
        (folder / f"{name}.csv").write_text(f"# Simulated\n{text}")


def write_cyclones(folder: Path, rng: np.random.Generator) -> None:
    """Thirty storms. `ai` has the better tracks, but only `physics` makes them strong enough."""
    storms = [storm(number, rng) for number in range(30)]
    pd.concat(storms).to_csv(folder / "best_track.csv", index=False, float_format="%.1f")
    for name, (drift, strength) in {"physics": (0.5, 1.0), "ai": (0.35, 0.7)}.items():
        issues = [
            issue(best.iloc[row : row + LEADS.size], drift, strength, rng)
            for best in storms
            for row in range(0, 16, 2)
        ]
        pd.concat(issues).to_csv(folder / f"{name}.csv", index=False, float_format="%.1f")
    pressure_maps(issues[0]).to_netcdf(folder / "storm_fields.nc")


def storm(number: int, rng: np.random.Generator) -> pd.DataFrame:
    age = np.linspace(0, 1, 40)
    wind = 30 + rng.uniform(30, 110) * np.sin(np.pi * age) ** 2
    columns = {
        "SID": f"SIMULATED{number:02}",
        "ISO_TIME": pd.date_range("2021-06-01", periods=age.size, freq="6h")
        + pd.Timedelta(days=12 * number),
        "LAT": rng.uniform(10, 18) + 20 * age**2,
        "LON": rng.uniform(140, 160) - 40 * age + 25 * age**2,
        "USA_WIND": wind,
        "USA_PRES": 1025 - 0.8 * wind,
        "USA_STATUS": "TS",
        "simulated": True,
    }
    return pd.DataFrame(columns)


def issue(
    best: pd.DataFrame, drift: float, strength: float, rng: np.random.Generator
) -> pd.DataFrame:
    """One forecast, whose errors start at zero and wander."""
    north, east, gust = np.cumsum(rng.normal(size=(3, LEADS.size)) * (LEADS > 0), axis=1)
    wind = np.maximum(30 + strength * (best.USA_WIND - 30) + 3 * gust, 15)
    columns = {
        "storm_id": best.SID,
        "init_time": best.ISO_TIME.iloc[0],
        "lead_hours": LEADS,
        "lat": best.LAT + drift * north,
        "lon": best.LON + drift * east,
        "wind_kt": wind,
        "wind_averaging_minutes": 1,
        "pressure_hpa": 1025 - 0.8 * wind,
        "simulated": True,
    }
    return pd.DataFrame(columns)


def pressure_maps(track: pd.DataFrame) -> xr.Dataset:
    """One forecast as a gridded model would give it: a round low that follows the track."""
    low = track.set_index(pd.to_timedelta(LEADS, unit="h").rename("lead")).to_xarray()
    grid = xr.Dataset(coords={"lat": np.arange(0, 45, 0.5), "lon": np.arange(110, 170, 0.5)})
    north, east = grid.lat - low.lat.variable, grid.lon - low.lon.variable
    pressure = 1015 - (1015 - low.pressure_hpa) * np.exp(-(north**2 + east**2) / 8)
    maps = pressure.expand_dims(init=[track.init_time.iloc[0]]).assign_attrs(units="hPa")
    return xr.Dataset({"mean_sea_level_pressure": maps}, attrs={"simulated": "true"})


if __name__ == "__main__":
    if not FOLDER.exists():
        draft = FOLDER.with_suffix(".unfinished")
        draft.mkdir(exist_ok=True)
        write_grids(draft)
        write_wind_farm(draft, np.random.default_rng(1))
        write_cyclones(draft, np.random.default_rng(2))
        draft.rename(FOLDER)
        print(f"Simulated inputs are in {FOLDER}/")
    else:
        print(f"{FOLDER}/ exists already, and is left as it is.")
